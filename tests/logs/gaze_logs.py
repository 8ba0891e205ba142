"""One small drive, written in the layout of each tracker."""

import json

import numpy as np

COUNT = 120
LOST = range(50, 58)
X = np.round(400 + 3 * np.sin(np.arange(COUNT)) + 90 * (np.arange(COUNT) // 12 % 3), 2)
Y = np.round(300 + 2 * np.cos(np.arange(COUNT)) - 40 * (np.arange(COUNT) // 12 % 2), 2)
SEEN_X, SEEN_Y = (np.where(np.isin(np.arange(COUNT), LOST), np.nan, axis) for axis in (X, Y))


def lines(header, row, rate, end="\n"):
    """`row` gets the index, the time, the point, and whether the tracker saw the eye."""
    rows = [row(i, i / rate, X[i], Y[i], i not in LOST) for i in range(COUNT)]
    return "".join(line + end for line in [*header, *rows])


def plain(rate=25):
    return lines(["t,x,y"], lambda i, t, x, y, ok: f"{t:.6f},{x},{y}" if ok else f"{t:.6f},,", rate)


def tabs(*cells):
    return "\t".join(map(str, cells))


def clock(t):
    return f"00:{int(t // 60):02}:{t % 60:06.3f}"


def dikablis(calibrated=True):
    names = (
        "index timestamp eyeroihoriz eyeroivert eyeroizoomx eyeroizoomy blendmode blendfactor onlinecalib "
        "eye_valid eye_x eye_y eye_w eye_h eye_a field_x field_y displaymode displayeyedetection event"
    )

    def row(i, t, x, y, ok):
        eye, field = ((x / 4, y / 4), (x, y)) if calibrated else ((x, y), (0, 0))
        event = 'mirror 5"' if i in (7, 30) else ""
        return tabs(
            i % 7, round(t * 1000), 0, 0, 9, 9, 1, 128, 0, int(ok), *eye, 30, 30, 700, *field, 2, 1, event
        )

    return lines([tabs("Version", 1.08, "gmtime", 1400000000), tabs(*names.split())], row, 25, "\r\r\n")


def d_lab():
    sets = [f"Dikablis Glasses 3_Field Data_Scene Cam_{kind}_Gaze_Gaze" for kind in ("Processed", "Original")]

    def row(i, t, x, y, ok):
        def at(delay, *cells):
            return tabs(clock(t + delay), 1500000000000 + round((t + delay) * 1000), *cells)

        rows = [at(0, "", 1, 1, *((x, y) if ok else (0, 0))), at(0.008, 13.9, "", "", "", "")]
        return "\n".join(rows + [at(0.004, "", "", "", 0, 0)] * (i % 20 == 3))

    return lines(
        [tabs("rec_time", "UTC", "CAN_Speed", *(f"{s} {axis}" for s in sets for axis in "XY"))], row, 60
    )


def smart_eye():
    def row(i, t, x, y, ok):
        return tabs(i, 133500000000000000 + round(t * 1e7), x, y, 0.9 if ok else 0.1)

    names = "FrameNumber RealTimeClock FilteredGazeHeading FilteredGazePitch FilteredGazeDirectionQ"
    return lines([tabs(*names.split())], row, 60, "\r\n").encode("utf-16")


def gazepoint():
    names = "MEDIA_ID,MEDIA_NAME,CNT,TIME(2024/01/31 09:00:00.000),TIMETICK(f=10000000),BPOGX,BPOGY,BPOGV,"
    return lines([names], lambda i, t, x, y, ok: f"0,road,{i},{t:.5f},{i},{x},{y},{int(ok)},", 150)


def dreyeve():
    def row(i, t, x, y, ok):
        gaze = f"{x} {y} Fixation" if ok else f"{x} {y} Blink" if i % 2 else "NaN NaN -"
        return f"{i // 2} {i // 3} {gaze} {1124227934 + round(t * 1e6)}"

    return lines(["frame_etg frame_gar X Y event_type code"], row, 60)


def pupil_surface(recording="a1", day=0):
    def row(i, t, x, y, ok):
        return f"s,{recording},{1700000000123456789 + day * 86400 * 10**9 + i * 5_000_000},{ok},{x},{y},"

    position = "gaze position on surface x [normalized],gaze position on surface y [normalized]"
    return lines(
        [f"section id,recording id,timestamp [ns],gaze detected on surface,{position},fixation id"], row, 200
    )


def tobii_without_units():
    def row(i, t, x, y, ok):
        gaze = tabs(round(t * 1e6), "Eye Tracker", *((x, y) if ok else ("", ""))).replace(".", ",")
        return gaze + "\n" + tabs(round(t * 1e6) + 900, "Gyroscope", "", "")

    return lines([tabs("Recording timestamp", "Sensor", "Gaze point X", "Gaze point Y")], row, 100)


def tobii_glasses_2():
    def row(i, t, x, y, ok):
        gaze = {"ts": 5 * 10**8 + round(t * 1e6), "s": int(not ok), "gp": [x, y] if ok else [0.0, 0.0]}
        return json.dumps(gaze) + "\n" + json.dumps({"ts": 17, "s": 0, "ac": [0.1, 9.8, 0.2]})

    return lines([], row, 50)


def tobii_glasses_3():
    def row(i, t, x, y, ok):
        return json.dumps(
            {"type": "gaze", "timestamp": t, "data": {"gaze2d": [x, y], "eyeleft": {}} if ok else {}}
        )

    return lines([], row, 100)


def smi_two_eyes():
    names = [f"Point of Regard {eye} {axis} [px]" for eye in ("Right", "Left") for axis in "XY"]

    def row(i, t, x, y, ok):
        left = ("-", "-") if i == 20 else (x - 8, y)
        return tabs(f"{t * 1000:.3f}", "Eye", *["Fixation" if ok else "Blink"] * 2, x + 8, y, *left)

    return lines(
        [tabs("RecordingTime [ms]", "Category Group", "Category Right", "Category Left", *names)], row, 250
    )


def smi_iview():
    def row(i, t, x, y, ok):
        sample = tabs(70590724309 + round(t * 1e6), "SMP", 1, *((x, y) if ok else ("0.00", "0.00")))
        return sample if i else tabs(70590724000, "MSG", 1, "# Message: road.bmp") + "\n" + sample

    return lines(
        ["## [iView]", "## Sample Rate:\t250", tabs("Time", "Type", "Trial", "R POR X [px]", "R POR Y [px]")],
        row,
        250,
    )


def eyelink(rate=500, start=1000):
    def row(i, t, x, y, ok):
        sample = tabs(
            start + int(t * 1000 + 1e-6), *(f"{v:>7}" for v in ((x, y) if ok else "..")), 778.0, 127.0, "..."
        )
        return sample + (f"\nMSG\t{start} 12 3 4 5" if i == 9 else "")

    return lines([f"START\t{start} \tRIGHT\tSAMPLES\tEVENTS"], row, rate) + "END\t9 \tSAMPLES\n"


# name -> content, rate, a word of the format's title
TRACKERS = {
    "journal-0000.txt": (dikablis(), 25, "Dikablis"),
    "journal-0001.txt": (dikablis(calibrated=False), 25, "Dikablis"),
    "drive_CsvData.txt": (d_lab(), 60, "D-Lab"),
    "smart_eye.log": (smart_eye(), 60, "Smart Eye"),
    "User 1_all_gaze.csv": (gazepoint(), 150, "Gazepoint"),
    "etg_samples.txt": (dreyeve(), 60, "DR(eye)VE"),
    "gaze.csv": (pupil_surface(), 200, "surface"),
    "export.tsv": (tobii_without_units(), 100, "Pro Lab"),
    "livedata.json": (tobii_glasses_2(), 50, "Glasses 2"),
    "gazedata": (tobii_glasses_3(), 100, "Glasses 3"),
    "raw.txt": (smi_two_eyes(), 250, "BeGaze"),
    "samples.txt": (smi_iview(), 250, "iView"),
    "right.asc": (eyelink(), 500, "EyeLink"),
    "fast.asc": (eyelink(2000), 2000, "EyeLink"),
    "plain.csv": (plain(), 25, "table"),
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def assert_is_the_drive(trace, rate=25):
    np.testing.assert_allclose(trace.x, SEEN_X, rtol=1e-7)
    np.testing.assert_allclose(trace.y, SEEN_Y, rtol=1e-7)
    np.testing.assert_allclose(trace.t - trace.t[0], np.arange(COUNT) / rate, atol=0.04 / rate)
    assert abs(trace.rate / rate - 1) < 0.002
    assert abs(trace.duration - (COUNT - 1) / rate) < 0.001
    assert trace.lost == len(LOST)

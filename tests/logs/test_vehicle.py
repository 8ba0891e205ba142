import struct
from functools import reduce
from operator import xor

import numpy as np
import pytest
from logs.gaze_logs import COUNT, LOST, SEEN_X, X, Y, assert_is_the_drive

from mercygen.errors import InputError
from mercygen.logs import find_logs, read_log
from mercygen.logs.frames import NoFramesError, read_frames
from mercygen.project.models import load_model
from mercygen.project.settings import Settings, load_settings
from mercygen.wire.can_frames import describe_bus

can, cantools, asammdf = map(pytest.importorskip, ("can", "cantools", "asammdf"))

DBC = """VERSION ""
BS_:
BU_: DMS
BO_ 256 Horizontal: 8 DMS
 SG_ DMS_GazeX : 0|16@1+ (0.01,0) [0|655] "px" DMS
 SG_ DMS_GazeValid : 16|1@1+ (1,0) [0|1] "" DMS
 SG_ Counter : 24|4@1+ (1,0) [0|15] "" DMS
BO_ 257 Vertical: 8 DMS
 SG_ DMS_GazeY : 0|16@1+ (0.01,0) [0|655] "px" DMS
 SG_ Counter : 24|4@1+ (1,0) [0|15] "" DMS
BO_ 512 Wheels: 8 DMS
 SG_ Speed : 0|16@1+ (0.01,0) [0|655] "m/s" DMS
VAL_ 256 DMS_GazeValid 0 "closed" 1 "open" ;
"""


def record(path, delay=0.001, counter_offset=0, missing=()):
    path.with_suffix(".dbc").write_text(DBC)
    database = cantools.database.load_string(DBC)
    with can.Logger(path) as log:
        for i in range(COUNT):
            for name, after, signals in [
                (
                    "Horizontal",
                    0,
                    {"DMS_GazeX": X[i], "DMS_GazeValid": int(i not in LOST), "Counter": i % 16},
                ),
                ("Wheels", 0, {"Speed": 13.9}),
                ("Vertical", delay, {"DMS_GazeY": Y[i], "Counter": (i + counter_offset) % 16}),
            ][: 2 if i in missing else 3]:
                message = database.get_message_by_name(name)
                frame = {
                    "arbitration_id": message.frame_id,
                    "is_extended_id": False,
                    "data": message.encode(signals),
                }
                log(can.Message(timestamp=1.7e9 + i / 25 + after, **frame))
    return path.with_suffix(".dbc")


@pytest.mark.parametrize("name", ["bus.blf", "bus.asc"])
@pytest.mark.parametrize("timing", [{}, {"delay": 0.03}, {"counter_offset": 1}, {"counter_offset": 5}])
def test_gaze_in_two_frames(tmp_path, name, timing):
    trace = read_log(tmp_path / name, dbc=record(tmp_path / name, **timing))
    assert_is_the_drive(trace)
    assert (trace.format, trace.dropped) == ("CAN log", {"of other streams": COUNT})


def test_a_missing_frame_loses_its_sample_only(tmp_path):
    dbc = record(tmp_path / "bus.blf", missing=[9])
    trace = read_log(tmp_path / "bus.blf", dbc=dbc, x="Horizontal.DMS_GazeX", y="dms_gazey")
    assert np.flatnonzero(np.isnan(trace.x)).tolist() == [9, *LOST]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_our_own_frames_with_the_generated_dbc(cli, dtype):
    assert cli("generate", "-o", "code", "--export", "dbc", "--dtype", dtype).status == 0
    settings = Settings(dtype=dtype)
    gaze = describe_bus(load_model(settings), settings).input
    with can.Logger("bus.blf") as log:
        for i in range(COUNT):
            for identifier, data in gaze.pack(
                {"x": X[i], "y": Y[i], "valid": i not in LOST, "RESTART": 0}, i
            ):
                log(can.Message(1.7e9 + i / 25, identifier, is_extended_id=False, data=data))
    trace = read_log("bus.blf", dbc="code/mercy.dbc")
    np.testing.assert_array_equal(trace.x, SEEN_X.astype(dtype))
    assert_is_the_drive(trace)
    assert trace.label is None


def test_can_errors_name_the_remedy(tmp_path):
    log = tmp_path / "bus.blf"
    dbc = record(log)
    with pytest.raises(InputError, match="--dbc"):
        read_log(log)
    with pytest.raises(InputError, match="Cannot read the DBC"):
        read_log(log, dbc=log)
    (tmp_path / "other.dbc").write_text(DBC.replace("256", "300"))
    with pytest.raises(InputError, match=r"no frame that decodes as Horizontal \(0x12C\)"):
        read_log(log, dbc=tmp_path / "other.dbc")
    log.write_bytes(log.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut off"):
        read_log(log, dbc=dbc)


@pytest.mark.parametrize("together", [True, False])
def test_mdf_channels_with_invalidation_bits(tmp_path, together):
    t, path = np.arange(COUNT) / 25, tmp_path / "drive.mf4"
    x = asammdf.Signal(X, t, name="Gaze_X", invalidation_bits=np.isnan(SEEN_X))
    y = asammdf.Signal(Y, t if together else t + 0.002, name="Gaze_Y")
    with asammdf.MDF() as mdf:
        for group in [
            [asammdf.Signal(t[::5], t[::5], name="Speed")],
            *([[x, y]] if together else [[x], [y]]),
        ]:
            mdf.append(group)
        mdf.save(path)
    assert_is_the_drive(read_log(path))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="MDF file"):
        read_log(path)


CAR = """VERSION ""
BS_:
BU_: DMS
BO_ 1040 DMS_Gaze: 8 DMS
 SG_ Crc : 0|8@1+ (1,0) [0|255] "" DMS
 SG_ Alive : 8|4@1+ (1,0) [0|14] "" DMS
 SG_ {status} : 12|2@1+ (1,0) [0|3] "" DMS
 SG_ HeadSts : 14|2@1+ (1,0) [0|3] "" DMS
 SG_ DMS_GazeYaw : 16|16@1+ (0.01,0) [0|600] "deg" DMS
 SG_ DMS_GazePitch : 32|16@1+ (0.01,0) [0|600] "deg" DMS
 SG_ DMS_GazeConf : 48|8@1+ (1,0) [0|100] "%" DMS
BO_ 256 Vehicle: 2 DMS
 SG_ VehSpd : 0|16@1+ (0.01,0) [0|300] "km/h" DMS
VAL_ 1040 DMS_GazeYaw 65535 "SNA" 1 "Init" ;
VAL_ 1040 DMS_GazeConf 255 "SNA" ;
VAL_ 1040 HeadSts 0 "Error" 1 "Valid" ;
VAL_ 1040 {status} {table} ;
VAL_ 256 VehSpd 65535 "SNA" ;
"""
STATUS = '0 "Valid" 1 "NotTracked" 2 "Init" 3 "Error"'


def car_frames(lose=lambda frame: None, good=0):
    """Gaze at 25 Hz with a counter and a checksum, and a speed of 50, 51, ... at 5 Hz from 0.1 s."""
    for i in range(COUNT):
        frame = {"status": good, "yaw": round(X[i] * 100)}
        if i in LOST:
            lose(frame)
        body = bytes([i % 15 | frame["status"] << 4]) + struct.pack(
            "<HHH", frame["yaw"], round(Y[i] * 100), 90
        )
        yield can.Message(100 + i / 25, 1040, False, data=bytes([reduce(xor, body)]) + body)
        if i % 5 == 2:
            speed = 65535 if i == 12 else 5000 + 100 * (i // 5)
            yield can.Message(100.02 + i / 25, 256, False, data=struct.pack("<H", speed))


@pytest.fixture
def car(tmp_path):
    def write(frames, name="car.blf", status="DMS_GazeSts", table=STATUS):
        (tmp_path / "car.dbc").write_text(CAR.format(status=status, table=table))
        with can.Logger(tmp_path / name) as log:
            for frame in frames:
                log(frame)
        return tmp_path / name, str(tmp_path / "car.dbc")

    return write


def not_tracked(frame):
    frame["status"] = 1


@pytest.mark.parametrize("suffix", ["asc", "blf", "csv", "db", "log", "mf4", "trc"])
def test_every_format_of_python_can(car, suffix):
    path, dbc = car(car_frames(not_tracked), f"car.{suffix}")
    trace = read_log(path, dbc=dbc)
    assert_is_the_drive(trace)
    assert trace.dropped == {"of other streams": 24}
    assert "not used: 'HeadSts', 'DMS_GazeConf'" in trace.describe()
    assert [frame.data for frame in read_frames(path)] == [frame.data for frame in car_frames(not_tracked)]
    assert find_logs([path.parent]) == [path]
    with pytest.raises(InputError, match="--dbc"):
        read_log(path)


@pytest.mark.parametrize("raw", [65535, 1, 60001])
def test_a_value_that_is_named_as_absent_or_out_of_range_is_lost(car, raw):
    path, dbc = car(car_frames(lambda frame: frame.update(yaw=raw)))
    assert_is_the_drive(read_log(path, dbc=dbc))


@pytest.mark.parametrize(
    ("status", "table", "good", "bad"),
    [
        ("DMS_GazeValid", '0 "Invalid" 1 "Valid" 2 "Error" 3 "SNA"', 1, 2),
        ("DMS_GazeValid", '2 "Error" 3 "SNA"', 1, 3),
        ("DMS_GazeInvalid", '0 "False" 1 "True"', 0, 1),
        ("EyeTrackingState", '0 "Init" 1 "Lost" 2 "Tracking"', 2, 1),
    ],
)
def test_the_value_table_says_which_status_is_valid(car, status, table, good, bad):
    path, dbc = car(car_frames(lambda frame: frame.update(status=bad), good), status=status, table=table)
    assert_is_the_drive(read_log(path, dbc=dbc))


def test_a_status_that_its_table_leaves_open_is_named_and_can_be_given(car):
    path, dbc = car(car_frames(not_tracked), table='0 "Mode A" 1 "Mode B"')
    assert "not used: 'DMS_GazeSts'" in read_log(path, dbc=dbc).describe()
    with pytest.raises(InputError, match="does not say which value means valid"):
        read_log(path, dbc=dbc, valid="DMS_GazeSts")
    valid = {"signal": "DMS_Gaze.DMS_GazeSts", "valid": ["Mode A"]}
    assert_is_the_drive(read_log(path, load_settings(bus={"dbc": dbc, "inputs": {"valid": valid}})))
    own = {"x": "DMS_GazeYaw", "y": "DMS_GazePitch", "lost_when": {"DMS_GazeSts": "Mode B"}}
    assert_is_the_drive(read_log(path, load_settings(formats={"ours": own}), dbc=dbc))


def test_a_users_format_comes_first_on_a_bus_and_needs_no_time(car):
    path, dbc = car(car_frames(not_tracked))
    swapped = load_settings(formats={"ours": {"x": "DMS_GazePitch", "y": "DMS_GazeYaw"}})
    np.testing.assert_allclose(read_log(path, swapped, dbc=dbc).y, SEEN_X)


def test_configured_counters_and_checksums_are_checked(car):
    frames = [frame for frame in car_frames(not_tracked) if frame.arbitration_id == 1040]
    frames[7].data[3] ^= 0x40
    frames[21].data = frames[20].data
    path, dbc = car(frames)

    def protected(profile):
        protection = {"DMS_Gaze": {"counter": "Alive", "crc": "Crc", "profile": profile}}
        return read_log(path, load_settings(bus={"dbc": dbc, "protection": protection}))

    trace = protected("xor")
    assert trace.dropped == {"with a wrong checksum or counter": 1, "with a repeated counter": 1}
    np.testing.assert_allclose(trace.x, np.delete(SEEN_X, [7, 21]))
    with pytest.raises(
        InputError, match=r"fail their checksum or counter. Check \[bus.protection.DMS_Gaze\]"
    ):
        protected("8h2f")


@pytest.mark.parametrize(
    ("header", "time"),
    [
        ("base hex  timestamps absolute\nno internal events logged", lambda i: i / 25 - 2),
        ("base hex  no internal events logged\n// version 7.1.0", lambda i: i / 25),
        ("base hex  timestamps relative", lambda i: 0.04),
        ("base hex  timestamps relative", lambda i: i / 25),
    ],
)
@pytest.mark.parametrize("end", ["\n", ""])
def test_no_frame_of_an_asc_log_vanishes(car, read, header, time, end):
    _, dbc = car([])
    gaze = (frame for frame in car_frames(not_tracked) if frame.arbitration_id == 1040)
    body = "\n".join(f"{time(i):.6f} 1 410 Rx d 8 {frame.data.hex(' ')}" for i, frame in enumerate(gaze))
    text = f"date Mon Jan 8 09:00:00 am 2024\n{header}\n{body}{end}"
    trace = read(text, dbc=dbc)
    assert_is_the_drive(trace)
    assert trace.dropped == {}
    assert read(text.rstrip()[:-1], dbc=dbc).dropped == {"cut off": 1}
    assert read(f"{text.rstrip()}\n9.000000 1 Statistic: D 0\n", dbc=dbc).dropped == {"that are no frames": 1}


def test_other_signals_keep_their_own_times(car):
    path, dbc = car(car_frames(not_tracked), "car.log")
    trace = read_log(path, dbc=dbc, also=["Vehicle.VehSpd"])
    t, values, unit = trace.signals["car"]["Vehicle.VehSpd"]
    np.testing.assert_allclose(t, 100.1 + np.arange(24) / 5)
    np.testing.assert_allclose(values, np.where(np.arange(24) == 2, np.nan, 50 + np.arange(24)))
    assert (unit, trace.dropped) == ("km/h", {})
    assert_is_the_drive(trace)


@pytest.mark.parametrize("version", ["3.30", "4.10"])
def test_an_mdfs_own_description_decides(tmp_path, version):
    t, seen = np.arange(COUNT) / 25, ~np.isnan(SEEN_X)
    status = {"val_0": 0, "text_0": b"Valid", "val_1": 1, "text_1": b"NotTracked"}
    scaled = {"lower_0": 65535, "upper_0": 65535, "text_0": b"SNA", "default_addr": {"a": 0.01, "b": 0}}
    early = np.arange(COUNT) < LOST[3]
    yaw = np.where(seen | early, np.round(X * 100), 65535).astype("u2")
    channels = [
        asammdf.Signal(yaw, t, name="GazeYaw", conversion=scaled)
        if version > "4"
        else asammdf.Signal(np.where(seen | early, X, np.nan), t, name="GazeYaw"),
        asammdf.Signal(Y, t, name="GazePitch"),
        asammdf.Signal((~seen & early).astype("u1"), t, name="GazeStatus", conversion=status),
    ]
    with asammdf.MDF(version=version) as mdf:
        mdf.append(channels)
        mdf.append([asammdf.Signal(t[::5], t[::5], name="Speed")])
        path = mdf.save(tmp_path / "drive.mf4")
    trace = read_log(path, also=["Vehicle.Speed"])
    assert_is_the_drive(trace)
    np.testing.assert_array_equal(trace.signals["drive"]["Vehicle.Speed"].values, t[::5])


def test_an_mdfs_limits_mark_lost_samples(tmp_path):
    t = np.arange(COUNT) / 25
    with asammdf.MDF() as mdf:
        mdf.append(
            [asammdf.Signal(np.nan_to_num(SEEN_X, nan=6553), t, name="x"), asammdf.Signal(Y, t, name="y")]
        )
        channel = mdf.groups[0].channels[1]
        channel.lower_limit, channel.upper_limit, channel.flags = 0, 1000, channel.flags | 1 << 4
        mdf.save(tmp_path / "drive.mf4")
    assert_is_the_drive(read_log(tmp_path / "drive.mf4"))


def test_an_mdf_that_asammdf_decoded_reads_as_its_frames(car, tmp_path):
    path, dbc = car(car_frames(lambda frame: frame.update(yaw=65535)), "car.mf4")
    with asammdf.MDF(path) as mdf, mdf.extract_bus_logging({"CAN": [(dbc, 0)]}) as decoded:
        decoded.save(tmp_path / "decoded.mf4")
    trace = read_log(tmp_path / "decoded.mf4", also=["Vehicle.VehSpd"])
    assert_is_the_drive(trace)
    assert trace.columns["valid"] == "DMS_GazeSts"
    named = read_log(tmp_path / "decoded.mf4", valid="DMS_Gaze.DMS_GazeSts")
    assert named.lost == trace.lost and "'DMS_GazeSts'" not in named.describe()
    assert np.nanmax(trace.signals["decoded"]["Vehicle.VehSpd"].values) == 73
    with pytest.raises(NoFramesError):
        list(read_frames(tmp_path / "decoded.mf4"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" (1.000000)  can0  410   [2]  85 1E\n", "candump -l"),
        ("base hex  timestamps absolute\n0.5 1 DMS_Gaze Rx d 2 85 1E\n", "at 0.500000 s.*with numbers"),
        ("(1.0) can0 410#0000FFFF00000000\n(1.1) can0 410#0000FFFF00000000\n", "not available or out of"),
    ],
)
def test_a_can_log_is_refused_with_the_cause(car, read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, dbc=car([])[1])


def test_a_confidence_on_the_bus_goes_by_the_cameras_limit(car):
    frames = list(car_frames())
    for i, frame in enumerate(frame for frame in frames if frame.arbitration_id == 1040):
        frame.data[6] = 55 if i in LOST else 90
    path, dbc = car(frames)
    bus = {"dbc": dbc, "inputs": {"confidence": {"signal": "DMS_Gaze.DMS_GazeConf", "factor": 0.01}}}
    assert read_log(path, load_settings(bus=bus)).lost == 0
    assert_is_the_drive(read_log(path, load_settings(bus=bus, camera={"min_confidence": 0.6})))


@pytest.mark.parametrize(
    ("title", "line"),
    [
        ("base hex  timestamps absolute", "{t} 1 1A TxRq d 2 {x} {y}\n{t}1 1 1A Tx d 2 {x} {y}"),
        ("base hex  timestamps absolute", "{t} 1 Gaze Rx d 2 {x} {y}  Length = 1 BitCount = 64 ID = 26"),
        (
            "# a drive",
            "({t}) can0 01A#{x}{y}\nDROPCOUNT: dropped 1 CAN frame on 'can0' socket (total drops 1)",
        ),
        ("", "({t}) can0 01A#{x}{y}\n({t}) can0 123#1122334455667788_E"),
    ],
)
def test_what_canoe_and_candump_write_beside_the_frames(tmp_path, title, line):
    signals = "".join(
        f' SG_ Gaze{axis} : {bit}|8@1+ (1,0) [0|255] "" A\n' for axis, bit in (("X", 0), ("Y", 8))
    )
    (tmp_path / "a.dbc").write_text(f'VERSION ""\nBS_:\nBU_: A\nBO_ 26 Gaze: 2 A\n{signals}')
    rows = [line.format(t=f"{i / 25:.3f}", x=f"{i:02X}", y="07") for i in range(50)]
    (tmp_path / "a.log").write_text("\n".join([title, *rows, ""]))
    trace = read_log(tmp_path / "a.log", dbc=tmp_path / "a.dbc")
    assert (trace.x.tolist(), trace.rate) == (list(range(50)), 25)

import numpy as np
import pytest
from logs.gaze_logs import COUNT, LOST, SEEN_X, X, Y, assert_is_the_drive

from mercygen.errors import InputError
from mercygen.logs import read_log
from mercygen.project.models import load_model
from mercygen.project.settings import Settings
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
    gaze = describe_bus(load_model(settings), settings).gaze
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

"""Two vehicles' buses, and units that someone else wrote for them with cantools."""

from pathlib import Path

import can
import cantools
import numpy as np

from mercygen.backends import make_backend
from mercygen.project.models import load_camera, load_model
from mercygen.project.settings import load_settings

HERE = Path(__file__).with_name("bus")
MODELS = HERE.parent / "sample_models"

PLAIN_DBC = """VERSION ""
BU_: CAM UNIT
BO_ 768 Eyes: 8 CAM
 SG_ State : 0|2@1+ (1,0) [0|3] "" UNIT
 SG_ Yaw : 4|16@1- (0.01,0) [-120|120] "deg" UNIT
 SG_ Pitch : 20|16@1- (0.01,0) [-90|90] "deg" UNIT
BO_ 512 Motion: 2 CAM
 SG_ Speed : 0|16@1+ (0.01,0) [0|400] "km/h" UNIT
BO_ 784 Answer: 8 UNIT
 SG_ Label : 0|2@1+ (1,0) [0|2] "" CAM
 SG_ Threshold : 8|16@1+ (0.01,0) [0|655] "deg" CAM
VAL_ 768 State 0 "Valid" 1 "NotTracked" 3 "Error" ;
VAL_ 768 Yaw 32767 "SNA" ;
"""
PLAIN = {
    "inputs": {"x": "Eyes.Yaw", "y": "Eyes.Pitch", "valid": "Eyes.State"},
    "outputs": {"label": "Answer.Label", "threshold": "Answer.Threshold"},
}
CAR = {
    "inputs": {"x": "DMS_Gaze.DMS_GazeYaw", "y": "DMS_Gaze.DMS_GazePitch", "valid": "DMS_Gaze.DMS_GazeSts"},
    "outputs": {"label": "ECU_GazeClass.ECU_GazeLabel", "threshold": "ECU_GazeClass.ECU_GazeThr"},
}
FLEET = {
    "dbc": str(HERE / "fleet.dbc"),
    "inputs": {"x": "CAM_Yaw", "y": "CAM_Pitch", "valid": "CAM_State", "confidence": "CAM_Quality"},
    "outputs": {
        "label": "UNIT_Label",
        "threshold": "UNIT_Threshold",
        "status": "UNIT_Status",
        "speed": "UNIT_Speed",
    },
    "protection": {
        "CAM_Data": {
            "counter": "CAM_Alive",
            "crc": "CAM_Crc",
            "profile": "e2e-p02",
            "data_id": list(range(7, 23)),
        },
        "GW_Motion": {"counter": "GW_Alive", "crc": "GW_Crc", "profile": "sae-j1850"},
        "UNIT_Result": {"counter": "UNIT_Alive", "crc": "UNIT_Crc", "profile": "e2e-p01", "data_id": 0x456},
    },
}
GLANCES = FLEET | {
    "inputs": FLEET["inputs"] | {"vehicle_speed": "GW_Speed"},
    "outputs": {"gaze.label": "UNIT_Label", "share": "UNIT_Speed", "warning": "UNIT_Status"},
}
CONTROLLER = FLEET | {
    "inputs": {
        "wanted": "CAM_HeadRange",
        "measured": "GW_Speed",
        "slope": {"signal": "CAM_Eyelid", "factor": 0.5, "fallback": 1.5},
        "braking": "GW_Brake",
        "mode": "CAM_State",
        "gear": "GW_Gear",
        "engine_speed": {"signal": "CAM_Yaw", "factor": 50},
        "stamp": "CAM_Serial",
    },
    "outputs": {"torque": "UNIT_Speed", "request": "UNIT_Threshold", "active": "UNIT_Label"},
}


def plain_settings(folder, table=None, dbc=PLAIN_DBC, **settings):
    (folder / "plain.dbc").write_text(dbc)
    return load_settings(bus=PLAIN | {"dbc": str(folder / "plain.dbc")} | (table or {}), **settings)


def gaze(seconds, rate=25.0, jitter=0.0, seed=0):
    """Times, and fixations with saccades between them and a blink now and then."""
    random, count = np.random.default_rng(seed), round(seconds * rate)
    jumps = random.random(count) < 2.5 / rate
    targets = random.normal(0, 8, (count, 2))[np.maximum.accumulate(np.where(jumps, np.arange(count), 0))]
    x, y = (targets + random.normal(0, 0.15, (count, 2))).T
    blinking = (np.arange(count) / rate) % 4.3 > 4.15
    x[blinking] = y[blinking] = np.nan
    return (np.arange(count) + random.uniform(0, jitter, count)) / rate, x, y


def write_table(path, t, **columns):
    np.savetxt(
        path,
        np.column_stack([t, *columns.values()]),
        "%.6f",
        ",",
        header=",".join(["t", *columns]),
        comments="",
    )
    return path


def camera_frames(t, x, y):
    eyes = cantools.database.load_string(PLAIN_DBC).get_message_by_name("Eyes")
    for at, yaw, pitch in zip(t, x.tolist(), y.tolist(), strict=True):
        values = (
            {"State": 1, "Yaw": 0, "Pitch": 0} if np.isnan(yaw) else {"State": 0, "Yaw": yaw, "Pitch": pitch}
        )
        yield can.Message(float(at), eyes.frame_id, False, data=eyes.encode(values))


class Unit:
    """It answers each camera frame, or with a `phase` every `cycle` seconds. `fault` may change an answer."""

    def __init__(self, settings, phase=None, cycle=0.04, delay=0.001, fault=None, staged=False, noise=0.0):
        self.database = cantools.database.load_string(PLAIN_DBC)
        self.model = make_backend(load_model(settings), "python")
        self.stage = make_backend(load_camera(settings), "c") if staged else None
        self.due, self.cycle, self.delay, self.fault = (
            phase,
            cycle,
            delay,
            fault or (lambda step, values: values),
        )
        self.steps, self.values, self.sent = 0, {"Label": 0, "Threshold": 0}, []
        self.noise, self.random = noise, np.random.default_rng(5)

    def take(self, frame):
        self.run_until(frame.timestamp)
        if frame.arbitration_id == 768:
            eyes = self.database.decode_message(768, frame.data, decode_choices=False)
            self._feed(frame.timestamp, True, eyes["Yaw"], eyes["Pitch"], eyes["State"] == 0)
            if self.due is None:
                self._answer(frame.timestamp)

    def run_until(self, t):
        while self.due is not None and self.due <= t:
            if self.stage:
                self._feed(self.due, False, 0.0, 0.0, False)
            self._answer(self.due)
            self.due += self.cycle

    def _feed(self, t, fresh, x, y, valid):
        if not self.stage:
            return self._step(x, y, valid)
        stamp, again = round((t + self.random.uniform(0, self.noise)) * 1e6) + 777, True
        while again:
            values = self.stage.step(stamp, fresh, x, y, 0.0, float(valid))
            out = dict(zip(self.stage.unit.output.dtype.names, values, strict=True))
            fresh, again = False, out["again"]
            if out["ready"]:
                self._step(out["gaze_x"], out["gaze_y"], out["valid"])

    def _step(self, x, y, valid):
        out = dict(zip(self.model.unit.output.dtype.names, self.model.step(x, y, valid), strict=True))
        self.values = self.fault(self.steps, {"Label": out["label"], "Threshold": min(out["threshold"], 655)})
        self.steps += 1

    def _answer(self, t):
        if self.values is not None:
            values = dict(self.values)
            at = max([t + values.pop("delay", self.delay), *(each.timestamp for each in self.sent[-1:])])
            self.sent.append(can.Message(at, 784, False, data=self.database.encode_message(784, values)))


def drive(unit, frames):
    """All that a logger would see."""
    frames = list(frames)
    for frame in frames:
        unit.take(frame)
    end = frames[-1].timestamp + 0.5
    unit.run_until(end)
    return sorted([*frames, *unit.sent, can.Message(end, 1, False)], key=lambda frame: frame.timestamp)


def write_log(path, frames):
    with can.Logger(path) as logger:
        for frame in frames:
            logger(frame)
    return path


def write_signals(path, frames):
    """As an MDF file of the decoded signals."""
    from asammdf import MDF, Signal

    database, mdf = cantools.database.load_string(PLAIN_DBC), MDF()
    states = {"val_0": 0, "text_0": "Valid", "val_1": 1, "text_1": "NotTracked"}
    for number in (768, 784):
        own = [frame for frame in frames if frame.arbitration_id == number]
        rows = [database.decode_message(number, frame.data, decode_choices=False) for frame in own]
        t = np.array([frame.timestamp for frame in own])
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        mdf.append(
            [
                Signal(values, t, name=name, conversion=states if name == "State" else None)
                for name, values in columns.items()
            ]
        )
    return mdf.save(path)


class SimulatedBus:
    """A bus with a unit on it, and a clock that moves only while the rig waits."""

    def __init__(self, unit):
        self.unit, self.now, self.taken = unit, 0.0, 0

    def perf_counter(self):
        return self.now

    def send(self, message, timeout=None):
        message.timestamp = self.now
        self.unit.take(message)

    def recv(self, timeout):
        until = self.now + timeout + 1e-7
        self.unit.run_until(until)
        if self.taken < len(self.unit.sent) and (frame := self.unit.sent[self.taken]).timestamp <= until:
            self.taken, self.now = self.taken + 1, max(self.now, frame.timestamp)
            return frame
        self.now = until
        return None

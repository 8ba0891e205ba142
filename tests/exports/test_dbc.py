import ctypes
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from mercygen import load_settings
from mercygen.project.models import load_model
from mercygen.wire.can_frames import Received, Receiver, checksum, describe_bus

MANUAL = Path(__file__).parents[2] / "docs/can.md"
BUSES = [
    ("default", {}),
    ("double", {}),
    ("user", {"base_id": 0x18FF0000, "extended": True}),
    ("awkward", {"fd": True}),
    ("awkward-double", {}),
    ("awkward-double", {"fd": True, "extended": True}),
]


def address(array):
    return None if array is None else ctypes.c_void_p(array.ctypes.data)


def members_of(fields):
    return [(field.name, field.type.dtype) for field in fields]


class Codec:
    """The generated C for one message."""

    def __init__(self, library, code, bus, message):
        self.library, self.prefix, self.message = library, code.model.prefix, message
        members = [
            ("COUNTER", "u1"),
            *members_of(each for each in message.fields if each not in message.outputs),
        ]
        if message is bus.result:
            latest = np.dtype([("COUNTER", "u1"), *members_of(bus.input.fields)], align=True)
            members += [("OUT", code.model.unit.output.dtype), ("LATEST", latest)]
        self.struct = np.zeros(1, np.dtype(members, align=True))
        longest = max(frame.length for each in bus.messages for frame in each.frames)
        self.frame_type = np.dtype([("id", "u4"), ("length", "u1"), ("data", "u1", longest)], align=True)
        self.receiver = np.zeros(len(message.frames), self.frame_type)

    def cell(self, name):
        return self.struct[name] if name in self.struct.dtype.names else self.struct["OUT"][name]

    def call(self, verb, *arrays):
        function = self.library[f"{self.prefix}_can_{verb}_{self.message.name}"]
        function.restype = ctypes.c_uint8
        return function(*map(address, arrays))

    def pack(self, values, counter):
        for name, value in (values | {"COUNTER": counter}).items():
            self.cell(name)[0] = value
        frames = np.full(self.receiver.nbytes, 0xAA, np.uint8).view(self.frame_type)
        self.call("pack", self.struct, frames)
        return [(int(frame["id"]), frame["data"][: frame["length"]].tobytes()) for frame in frames]

    def take(self, identifier, data):
        frame = np.zeros(1, self.frame_type)
        frame["id"], frame["length"], frame["data"][0, : len(data)] = identifier, len(data), list(data)
        return Received(self.call("unpack", self.receiver, frame, self.struct))

    @property
    def values(self):
        return {field.name: self.cell(field.name)[0] for field in self.message.fields}


@pytest.fixture
def wired(generated, load_c):
    def wire(name, **can):
        code = generated(name, "dbc", **can)
        bus = describe_bus(code.model, code.settings)
        library = load_c(code, f"{code.model.prefix}_can.h", f"{code.model.prefix}_can.c")
        return code, bus, {message.name: Codec(library, code, bus, message) for message in bus.messages}

    return wire


def random_values(message, random):
    """The ends of each range, and values between."""
    values = {}
    for field in message.fields:
        dtype = field.type.dtype
        if dtype.kind == "f":
            low, high = field.range or (-1e30, 1e30)
            choices = [low, high, random.uniform(low, high)]
        else:
            low, high = map(int, field.range or (field.type.limits if field.type.is_integer else (0, 1)))
            choices = [
                low,
                high,
                random.integers(low, high, dtype=np.int64 if low < 0 else np.uint64, endpoint=True),
            ]
        values[field.name] = dtype.type(choices[random.integers(3)])
    return values


def bits(values):
    return {name: value.tobytes() for name, value in values.items()}


@pytest.mark.parametrize(("name", "can"), BUSES)
def test_c_python_and_cantools_agree_on_every_byte(wired, name, can):
    cantools = pytest.importorskip("cantools")
    from crccheck.crc import Crc8SaeJ1850  # comes with cantools

    code, bus, codecs = wired(name, **can)
    database = cantools.database.load_file(code.folder / f"{code.model.prefix}.dbc", strict=True)
    assert len(database.messages) == sum(len(message.frames) for message in bus.messages)
    random = np.random.default_rng(1)
    for message in bus.messages:
        codec, receiver = codecs[message.name], Receiver(message)
        for counter in range(0, 256, 15):
            values = random_values(message, random)
            signals = {name: value.item() for name, value in values.items()}
            for name, value in values.items():
                if value.itemsize == 8:
                    signals[f"{name}__high"], signals[f"{name}__low"] = divmod(int(value.view("u8")), 2**32)
            packed = codec.pack(values, counter)
            assert packed == message.pack(values, counter)
            for identifier, data in packed:
                (frame,) = (each for each in database.messages if each.frame_id == identifier)
                assert (frame.is_fd, frame.is_extended_frame) == (bus.settings.fd, bus.settings.extended)
                assert frame.name.startswith(f"{code.model.prefix}_{message.name}")
                crc = Crc8SaeJ1850.calc(identifier.to_bytes(4, "little") + message.data_id + data[1:])
                known = signals | {"CRC": crc, "COUNTER": counter}
                assert frame.encode({signal.name: known[signal.name] for signal in frame.signals}) == data

            codec.struct[:] = np.zeros_like(codec.struct)
            random.shuffle(packed)
            for end in (codec, receiver):
                answers = [end.take(*frame) for frame in packed]
                assert answers == [Received.PARTIAL] * (len(packed) - 1) + [Received.COMPLETE]
                assert bits(end.values) == bits(values)


def test_the_database_describes_signals(generated):
    cantools = pytest.importorskip("cantools")
    database = cantools.database.load_file(generated("awkward", "dbc", fd=True).folder / "mercy.dbc")
    result = database.get_message_by_name("mercy_result")
    assert result.cycle_time == 40
    assert result.get_signal_by_name("label").choices == {0: "NO_DECISION", 1: "FIXATION", 2: "SACCADE"}
    threshold = result.get_signal_by_name("threshold")
    assert threshold.is_float
    assert threshold.unit == "°/s '<&>' /"
    assert threshold.comment.endswith("/end PROJECT é ? line /")


def test_nan_and_infinity_travel(wired):
    _, bus, codecs = wired("default")
    values = {"x": np.uint32(0x7FC01234).view("f4"), "y": np.float32("-inf"), "valid": np.True_}
    values["RESTART"] = np.False_
    for frame in bus.input.pack(values, 1):
        codecs["gaze"].take(*frame)
    assert bits(codecs["gaze"].values) == bits(values)


@pytest.mark.parametrize("language", ["c", "python"])
def test_a_receiver_takes_only_whole_and_sound_messages(wired, language):
    _, bus, codecs = wired("default")
    end = codecs["gaze"] if language == "c" else Receiver(bus.input)
    one, two, three = (
        bus.input.pack({"x": n, "y": n, "valid": True, "RESTART": False}, n) for n in (1, 2, 3)
    )
    assert [end.take(*frame) for frame in one] == [Received.PARTIAL, Received.COMPLETE]
    assert end.take(*one[0]) == Received.REPEATED

    identifier, data = two[0]
    for bit in range(64):
        flipped = (int.from_bytes(data, "little") ^ 1 << bit).to_bytes(8, "little")
        assert end.take(identifier, flipped) == Received.CORRUPT
    assert end.take(identifier, bytes([checksum(identifier, data[:7])]) + data[1:7]) == Received.CORRUPT
    assert end.take(identifier + 1, data) == Received.CORRUPT
    assert end.take(identifier - 1, data) == end.take(identifier + 2, data) == Received.OTHER

    # The x of one sample never meets the y of another.
    assert [end.take(*frame) for frame in (two[0], three[1], two[0], three[0])] == [Received.PARTIAL] * 4
    assert (end.values["x"], end.values["y"]) == (1, 1)
    assert end.take(*three[1]) == Received.COMPLETE
    assert (end.values["x"], end.values["y"]) == (3, 3)


def test_results_tell_which_samples_were_taken(wired, reference, gaze):
    code, _, codecs = wired("default")
    model, sample, result = code.model, codecs["gaze"], codecs["result"]
    params, state = model.params_record(), np.zeros(1, model.unit.state.dtype)
    x, y, valid = gaze
    arrived = np.arange(len(x)) % 7 != 3
    expected = reference(model, x, y, valid & arrived)
    for _ in range(2):  # the second run starts from the first one's state
        for i in range(len(x)):
            sample.pack({"x": x[i], "y": y[i], "valid": valid[i], "RESTART": i == 0}, i % 256)
            arguments = (state, params, sample.struct if arrived[i] else None, result.struct)
            result.library.mercy_can_step(*map(address, arguments))
            answer = result.values
            assert answer["STEP"] == i + 1
            assert (answer["label"], answer["threshold"]) == (expected["label"][i], expected["threshold"][i])
            last = i if arrived[i] else i - 1
            assert answer["GAZE_COUNTER"] == last % 256
            if i > 8:
                assert answer["STEPS_FED"] == sum(int(arrived[i - k]) << k for k in range(8))
                assert answer["GAZE_TAKEN"] == sum(int(arrived[last - k]) << k for k in range(8))
    assert result.cell("COUNTER")[0] == 2 * len(x) % 256


@pytest.mark.parametrize(
    ("table", "reason"),
    [("base_id = 0x7FE", "extended = true"), ("base_id = -1", "base_id"), ("fb = true", "fb")],
)
def test_bad_settings_are_refused(cli, tmp_path, table, reason):
    (tmp_path / "bus.toml").write_text(f"[can]\n{table}\n", "utf-8")
    outcome = cli("generate", "--export", "dbc", "--config", "bus.toml")
    assert outcome.status == 2
    assert reason in outcome.err
    assert not (tmp_path / "gen").exists()


@pytest.mark.parametrize(("can", "switch"), [({"fd": True}, 1), ({"fd": True, "bit_rate_switch": False}, 0)])
def test_the_database_and_the_header_say_whether_the_bit_rate_switches(generated, can, switch):
    cantools = pytest.importorskip("cantools")
    folder = generated("default", "dbc", **can).folder
    messages = cantools.database.load_file(folder / "mercy.dbc", strict=True).messages
    assert {message.dbc.attributes["CANFD_BRS"].value for message in messages} == {switch}
    assert f"MERCY_CAN_BIT_RATE_SWITCH {switch}\n" in (folder / "mercy_can.h").read_text("utf-8")
    assert "CANFD_BRS" not in (generated("default", "dbc").folder / "mercy.dbc").read_text("cp1252")


def test_prefixes_have_their_own_identifiers_or_refuse_each_others_frames():
    model = load_model(load_settings())
    prefixes = ["mercy", "left", "right", "driver", "passenger", *(f"seat{n}" for n in range(30))]
    buses = {prefix: describe_bus(replace(model, prefix=prefix), load_settings()) for prefix in prefixes}
    assert buses["mercy"].base_id == 0x300
    assert buses["left"].base_id != buses["right"].base_id
    sharing = [
        pair for pair in combinations(buses.values(), 2) if abs(pair[0].base_id - pair[1].base_id) < 32
    ]
    assert sharing  # there are more of them than blocks
    for one, other in sharing:
        frames = one.input.pack({"x": 1, "y": 2, "valid": True, "RESTART": False}, 0)
        assert {Receiver(other.input).take(*frame) for frame in frames} == {Received.CORRUPT}


def test_the_manual_shows_what_generate_says_of_a_prefix(cli):
    notice = (
        cli("generate", "--prefix", "left", "--export", "dbc").out.partition("The prefix")[2].splitlines()[0]
    )
    assert "CAN identifiers" in notice and notice in MANUAL.read_text("utf-8")


def test_the_manuals_example_builds(generated, cc):
    code = generated("default", "dbc")
    (example,) = re.findall(r"```c\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    files = code.sources(code.model, "_can.h", "_can.c")
    files["unit.c"] = f"{example}void can_send(const mercy_can_frame *frame) {{ (void)frame; }}\n"
    assert cc.build(files, cc.library_flags(["-std=c89", "-Wall", "-Wextra", "-Werror"]), ".so").is_file()

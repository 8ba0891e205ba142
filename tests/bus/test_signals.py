from pathlib import Path

import numpy as np
import pytest
from cantools.autosar import compute_profile2_crc
from cantools.database.can import Message
from cantools.database.can import Signal as DbcSignal

from mercygen.errors import InputError
from mercygen.project.tables.bus import ProtectionTable
from mercygen.wire.protection import CRCS, describe_protection
from mercygen.wire.signals import Meaning, Span, describe_signal, load_dbc, means_absent

FLEET = Path(__file__).with_name("fleet.dbc")


def random_payloads(message, count=200):
    return np.random.default_rng(0).integers(0, 256, (count, message.length), np.uint8)


def test_every_position_reads_and_writes_as_in_cantools():
    random = np.random.default_rng(1)
    for _ in range(300):
        order, signed = random.choice(["little_endian", "big_endian"]), bool(random.integers(2))
        signal = DbcSignal("S", int(random.integers(56)), int(random.integers(1, 65)), order, signed)
        message = Message(1, "M", 16, [signal])
        payloads, ours = random_payloads(message, 5), describe_signal(message, "S")
        raw = ours.raw(payloads)
        assert raw.tolist() == [message.decode(row.tobytes())["S"] for row in payloads]
        written = np.zeros_like(payloads)
        ours.put(written, raw)
        assert [row.tobytes() for row in written] == [message.encode({"S": value}) for value in raw.tolist()]


def test_multiplexed_signals_and_floats_read_as_in_cantools():
    message = load_dbc(FLEET).get_message_by_name("CAM_Data")
    payloads = random_payloads(message)
    describe_signal(message, "CAM_Page").put(payloads, 2 + np.arange(len(payloads)) % 3)
    decoded = [message.decode(row.tobytes(), decode_choices=False) for row in payloads]
    for name in (signal.name for signal in message.signals):
        signal = describe_signal(message, name)
        assert signal.present(payloads).tolist() == [name in each for each in decoded]
        values = signal.physical(payloads)
        there = np.flatnonzero(~np.isnan(values))
        assert values[there].tolist() == [decoded[row][name] for row in there] != []


def test_named_and_out_of_range_values_are_not_available():
    database = load_dbc(FLEET)
    yaw = describe_signal(database.get_message_by_name("CAM_Data"), "CAM_Yaw").meaning
    assert yaw.absent == (-4096, 4095)
    assert np.isnan(yaw.physical(np.array([-4001, -4000, 4000, 4001]))).tolist() == [True, False, False, True]
    speed = describe_signal(database.get_message_by_name("GW_Motion"), "GW_Speed").meaning
    assert speed.available == (Span(0, 4093),)
    floats = Meaning("Yaw", {-999: "invalid"}, is_float=True).physical(np.float32([-999, -998.5, np.inf]))
    assert np.isnan(floats).tolist() == [True, False, True]


def test_names_of_absent_values():
    absent = ["SNA", "Signal_Not_Available", "NotAvailable", "n/a", "Init", "GAZE_ERROR", "nicht verfügbar"]
    assert all(map(means_absent, absent))
    assert not any(map(means_absent, ["Straight ahead", "NoError", "Standstill", "Infinity", "Terrain"]))


@pytest.mark.parametrize(
    ("name", "table", "valid"),
    [
        ("Sts", ["Valid", "NotTracked", "Init", "Error"], [0]),
        ("Sts", ["Invalid", "Valid", "Error", "SNA"], [1]),
        ("Sts", ["NOT_VALID", "VALID"], [1]),
        ("Sts", ["NoError", "Error"], [0]),
        ("Sts", ["Not OK", "OK"], [1]),
        ("Sts", ["NoFace", "OneEye", "BothEyes", "SNA"], [1, 2]),
        ("GazeValid", [None, None, "Error", "SNA"], [1]),
        ("GazeValid", [], [1, 2, 3]),
        ("GazeValid", ["False", "True"], [1]),
        ("GazeInvalid", ["False", "True"], [0]),
        ("GazeNotValid", [], [0]),
        ("GazeLost", [], [0]),
        ("Sts", [None, "Invalid"], [0]),
    ],
)
def test_which_values_of_a_status_are_valid(name, table, valid):
    meaning = Meaning(name, {raw: text for raw, text in enumerate(table) if text})
    assert np.flatnonzero(meaning.says_valid(np.arange(4))).tolist() == valid


def test_a_status_that_does_not_say_is_refused():
    with pytest.raises(InputError, match="which value means valid: 0 'ModeA'"):
        Meaning("Sts", {0: "ModeA", 1: "ModeB"}).says_valid(np.arange(2))


@pytest.mark.parametrize(
    ("profile", "check"),
    [("sae-j1850", 0x4B), ("sae-j1850-zero", 0x37), ("8h2f", 0xDF), ("smbus", 0xF4), ("xor", 0x31)],
)
def test_published_check_values(profile, check):
    assert CRCS[profile].of(np.frombuffer(b"123456789", np.uint8)[None]).tolist() == [check]


def protection(name, **table):
    message = load_dbc(FLEET).get_message_by_name(name)
    stem = name.partition("_")[0]
    return message, describe_protection(
        message, ProtectionTable(counter=f"{stem}_Alive", crc=f"{stem}_Crc", **table)
    )


def test_profile_1_gives_autosars_example():
    message = Message(1, "M", 8, [DbcSignal("Crc", 0, 8), DbcSignal("Alive", 8, 4)])
    table = ProtectionTable(counter="Alive", crc="Crc", profile="e2e-p01", data_id=0x123)
    payloads = np.zeros((2, 8), np.uint8)
    describe_protection(message, table).seal(payloads)
    assert payloads[:, 0].tolist() == [0xCC, 0x91]


def test_profile_2_agrees_with_cantools():
    message, sealed = protection("CAM_Data", profile="e2e-p02", data_id=tuple(range(100, 116)))
    payloads = random_payloads(message, 40)
    sealed.seal(payloads)
    expected = [compute_profile2_crc(row.tobytes(), 100 + index % 16) for index, row in enumerate(payloads)]
    assert payloads[:, 0].tolist() == expected


def test_corrupt_repeated_and_missing_frames_are_told_apart():
    message, sealed = protection("UNIT_Result", profile="sae-j1850")
    payloads = random_payloads(message, 20)
    sealed.seal(payloads)
    payloads[3, 5] ^= 1
    checked = sealed.check(payloads[[0, 1, 1, 2, 3, 4, 13, 14, 15, 16]])
    assert np.flatnonzero(checked.corrupt).tolist() == [4]
    assert np.flatnonzero(checked.repeated).tolist() == [2]
    assert checked.skipped.tolist() == [0, 0, 0, 0, 0, 1, 8, 0, 0, 0]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({}, "with its `profile`"),
        ({"profile": "e2e-p01"}, "one number"),
        ({"profile": "e2e-p02"}, "16 bytes"),
    ],
)
def test_incomplete_protection_is_refused(table, said):
    with pytest.raises(InputError, match=said):
        protection("CAM_Data", **table)

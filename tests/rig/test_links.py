"""Real processes and sockets, all on loopback."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import which

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models_in_docs import USER_MODEL

from mercygen import classify, generate, load_settings, read_log
from mercygen.hil_harness import builds, host, replay
from mercygen.hil_harness.targets import Targets
from mercygen.toolchain.compiler import zig
from mercygen.wire import protocol

LOOPBACKS = ["loopback-udp", "loopback-serial", "loopback-can"]
QEMU = pytest.param("qemu-cortex-m4f", marks=pytest.mark.slow)
ON_THE_WIRE = [
    {"kind": "loss", "at": 0.4, "duration": 0.12},
    {"kind": "loss", "at": 0.8, "duration": 0.16, "frames": "input"},
    {"kind": "corruption", "at": 1.2, "duration": 0.4},
    {"kind": "corruption", "at": 2.0, "duration": 0.4, "frames": "input"},
    {"kind": "duplicate", "at": 2.8, "duration": 0.08},
    {"kind": "delay", "at": 3.2, "delay_ms": 500},
    {"kind": "reset", "at": 3.6},
]


@pytest.fixture
def started(monkeypatch):
    """The processes that are started. None may be left."""
    processes = []

    class Watched(subprocess.Popen):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            processes.append(self)

    monkeypatch.setattr(subprocess, "Popen", Watched)
    yield processes
    assert [process.args for process in processes if process.poll() is None] == []


@contextmanager
def node(*command):
    """A node that the user started. Gives its address."""
    with subprocess.Popen([*command, "udp", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


@contextmanager
def impostor(reply):
    """Something else on a UDP port, which replies to each datagram."""

    def serve():
        while not done.is_set():
            with suppress(TimeoutError):
                frame, sender = server.recvfrom(100)
                server.sendto(reply(frame), sender)

    done = threading.Event()
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(0.02)
        (thread := threading.Thread(target=serve)).start()
        try:
            yield f"udp://127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()
            thread.join()


def patient(**table):
    """For a node on this computer that the rig takes for a separate unit."""
    return load_settings(replay={"speed": 0, "budgets": {"round_trip_ms": 3000}} | table)


@given(st.lists(st.binary(min_size=1) | st.just(b"\xdb\xdc\xc0\xdb\xdd")), st.integers(1, 9))
def test_slip_gives_back_the_frames_however_the_bytes_are_split(frames, size):
    line, decoder = b"".join(map(protocol.slip_encode, frames)), protocol.SlipDecoder()
    assert [each for at in range(0, len(line), size) for each in decoder.feed(line[at : at + size])] == frames


@pytest.mark.parametrize("target", [*LOOPBACKS, QEMU], indirect=True)
def test_requirements_are_judged_alike_on_every_link(code, drive, target):
    requirements = [
        {"name": "Met", "when": "label == SACCADE", "then": "label != SACCADE", "within": 1},
        {"name": "Broken", "never": "label == SACCADE"},
    ]
    settings = load_settings(requirements=requirements)
    here, there = (replay(drive, code, settings, target=each, speed=0) for each in ("in-process", target))
    met, broken = there.requirements
    assert met.met and not met.failure and broken.violations
    assert (there.device_failures, there.failures) == ([], here.failures)
    assert (met.met, met.slowest) == (here.requirements[0].met, here.requirements[0].slowest)


@pytest.mark.parametrize("target", ["in-process", *LOOPBACKS, QEMU], indirect=True)
def test_faults_are_counted_exactly_on_every_link(code, drive, target, started):
    result = replay(drive, code, load_settings(faults=ON_THE_WIRE), target=target, speed=0)
    assert result.failures == []
    *exact, reset = (dict(fault.detected) for fault in result.faults)
    assert exact == [
        {"missing": 3},
        {"lost_inputs": 4},
        {"corrupt": 10},
        {"lost_inputs": 10},
        {"duplicate": 2},
        {"late": 1},
    ]
    assert reset["resets"] == 1
    assert result.compared == 200 - 13 - reset.get("missing", 0)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["in-process", *LOOPBACKS, QEMU], indirect=True)
@pytest.mark.parametrize(
    "choice",
    [
        {"dtype": "float64", "prefix": "eye"},
        {"model": "own.py", "rate": 60.0, "can": {"fd": True, "extended": True, "base_id": 0x12340}},
    ],
)
def test_any_model_runs_on_every_link(drive, target, choice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(USER_MODEL, "utf-8")
    result = replay(drive, settings=load_settings(**choice), target=target, speed=0)
    assert (result.failures, result.compared) == ([], 200)


@pytest.mark.slow
@pytest.mark.parametrize("target", [*LOOPBACKS, QEMU], indirect=True)
def test_a_real_recording_replays_in_real_time(shared, code, target):
    settings = load_settings(
        replay={"grace_ms": 3.6e6, "budgets": {"slow_percent": 100}}
    )  # on a busy computer too
    result = replay(
        shared / "gaze/lund/UH27_video_TrafikEhuset.csv", code, settings, target=target, duration=3
    )
    assert (result.failures, result.steps) == ([], 75)


@pytest.mark.parametrize("target", ["in-process", *LOOPBACKS, QEMU], indirect=True)
def test_the_node_steps_on_its_own_clock_without_input(code, target):
    with Targets(code) as targets:
        link, answers = targets.open(target), []
        give_up = link.now() + 20 * 10**9
        while link.receive(link.now() + 10**8) is None and link.now() < give_up:
            link.send(protocol.encode(protocol.START, 1, protocol.PACING.pack(10_000, 5_000)))
        link.send(protocol.encode(protocol.INPUT, 0, bytes(9)))
        while len(answers) < 3 and link.now() < give_up:
            if (frame := link.receive(give_up)) and frame[1] == protocol.ANSWER:
                answers.append(
                    (protocol.header(frame)[2], *protocol.STATUS.unpack_from(protocol.payload(frame))[1:3])
                )
    assert answers == [(0, 0, 0b1), (1, 1, 0b10), (2, 2, 0b100)]


def test_a_node_listens_on_loopback_and_serves_one_replay_after_another(code, drive):
    with node(builds.program(code)) as address:
        assert address.startswith("127.0.0.1:")
        assert all(replay(drive, code, patient(), target=f"udp://{address}").passed for _ in range(2))


def test_stale_firmware_is_named(code, drive, tmp_path):
    newer = generate(tmp_path, load_settings(rate=50.0))
    with node(builds.program(code)) as address:
        result = replay(drive, newer, target=f"udp://{address}")
    assert result.steps == 0
    assert f"Stale firmware: the device runs model {code.model.hash[:8].upper()}" in result.error


@pytest.mark.parametrize(("version", "age"), [(1, "Older"), (9, "Newer")])
def test_another_protocol_version_is_named(code, drive, version, age):
    def reply(frame):
        covered = bytes([version, protocol.IDENTITY]) + frame[2:6] + bytes(4)
        return covered + protocol.CRC.pack(protocol.crc32(covered))

    with impostor(reply) as address:
        assert (
            f"{age} firmware: the device speaks protocol {version}"
            in replay(drive, code, target=address).error
        )


@pytest.mark.parametrize(
    ("reply", "message"), [(lambda frame: b"HTTP/1.1 400", "rubbish"), (bytes, "handshake")]
)
def test_rubbish_and_an_echo_fail(code, drive, reply, message):
    with impostor(reply) as address:
        assert message in replay(drive, code, patient(timeout=0.5), target=address).error


@pytest.mark.parametrize("target", ["loopback-serial"], indirect=True)
def test_noise_on_a_serial_line_fails(code, drive, target):
    noise = "import os, random\nwhile True: os.write(1, random.Random(0).randbytes(4096))"
    with host.pseudo_terminal() as (theirs, ours):
        import tty

        tty.setraw(theirs)
        with subprocess.Popen([sys.executable, "-c", noise], stdout=theirs) as process:
            try:
                select.select([terminal := os.open(ours, os.O_RDONLY | os.O_NOCTTY)], [], [])  # it has begun
                os.close(terminal)
                result = replay(drive, code, patient(timeout=0.5), target=f"serial://{ours}")
            finally:
                process.kill()
    assert "rubbish" in result.error


@pytest.mark.slow
@pytest.mark.parametrize("target", [QEMU], indirect=True)
def test_an_emulator_that_dies_leaves_the_report_so_far(code, drive, target, started):
    result = replay(drive, code, target=target, speed=4, progress=lambda *_: started[-1].kill())
    assert 0 < result.compared < 200
    assert "The link to the device broke" in result.error


def test_an_absent_device_fails_and_costs_no_earlier_record(code, drive, tmp_path):
    record = tmp_path / "record.csv"
    record.write_text("earlier")
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address, message in (
            (f"udp://127.0.0.1:{deaf.getsockname()[1]}", "did not answer"),
            (f"serial://{tmp_path / 'absent'}", "Cannot open"),
            ("can://virtual/nobody", "did not answer"),
        ):
            result = replay(drive, code, patient(timeout=0.1), target=address, record=record)
            assert not result.passed and message in result.error
    assert record.read_text() == "earlier"


@pytest.mark.slow
@pytest.mark.parametrize("target", LOOPBACKS, indirect=True)
def test_a_node_that_dies_leaves_the_report_so_far(edited, drive, target, started):
    result = replay(drive, edited("if (calls == 41) exit(7);"), patient(timeout=1.0), target=target)
    assert result.compared == 40
    assert "stopped answering after 40 steps" in result.error and "status 7" in result.error


@pytest.mark.parametrize("switch", [True, False])
def test_both_ends_switch_the_bit_rate_as_configured(drive, tmp_path, switch):
    import can

    code = generate(tmp_path, load_settings(can={"fd": True, "bit_rate_switch": switch}))
    with Targets(code) as targets:
        link = targets.open("loopback-can")
        with can.Bus(link._bus.channel_id, "virtual") as tap:
            assert replay(drive, code, target=link, speed=0, duration=0.2).passed
            traffic = list(iter(lambda: tap.recv(0), None))
    assert {0x300, 0x305} <= {each.arbitration_id for each in traffic}
    assert {(each.is_fd, each.bitrate_switch) for each in traffic} == {(True, switch)}


def test_the_bus_carries_the_messages_of_the_dbc(drive, tmp_path):
    import can
    import cantools

    code = generate(tmp_path / "gen", exports=["dbc"])
    with Targets(code) as targets:
        link = targets.open("loopback-can")
        with can.Bus(link._bus.channel_id, "virtual") as tap:
            assert replay(drive, code, target=link, speed=0, record=tmp_path / "record.csv").passed
            traffic = list(iter(lambda: tap.recv(0), None))
    database = cantools.database.load_file(code.folder / "mercy.dbc")
    known = {message.frame_id for message in database.messages}
    decoded = [
        database.decode_message(each.arbitration_id, each.data, False)
        for each in traffic
        if each.arbitration_id in known
    ]

    def signal_values(name):
        return [values[name] for values in decoded if name in values]

    assert signal_values("STEP") == list(range(1, 201))
    assert signal_values("RESTART") == [1] + [0] * 199
    assert signal_values("GAZE_COUNTER") == list(range(200))
    assert set(signal_values("MODEL_HASH")) == {int(code.model.hash[:8], 16)}
    assert signal_values("threshold") == classify(drive.x, drive.y).threshold.tolist()

    # The same traffic as a bus logger stores it, replayed.
    for suffix in ("blf", "asc"):
        with can.Logger(tmp_path / f"bus.{suffix}") as logger:
            step = -1
            for each in traffic:
                step += each.arbitration_id == min(known)
                each.timestamp = 1000 + max(step, 0) / 25
                logger(each)
        settings = load_settings(logs={"dbc": str(code.folder / "mercy.dbc")})
        result = replay(tmp_path / f"bus.{suffix}", code, settings, speed=0)
        assert (result.passed, result.steps) == (True, 200)
        assert read_log(tmp_path / f"bus.{suffix}", settings).x[5] == drive.x[5].astype("f4")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("target", ["loopback-udp", QEMU], indirect=True)
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_node_outlives_the_command(code, log, target, how, tmp_path):
    builds.firmware(code) if target.startswith("qemu") else builds.program(code)
    command = [sys.executable, "-m", "mercygen", "replay", log, "--code", code.folder, "--target", target]
    with subprocess.Popen(
        [*command, "--speed", "0.1", "--record", "r.csv"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as rig:
        # The record opens before the first step, so wait for a row below its title and header.
        while rig.poll() is None and not any(
            f.read_bytes().count(b"\n") > 2 for f in tmp_path.rglob("r.csv")
        ):
            time.sleep(0.05)
        (child,) = Path(f"/proc/{rig.pid}/task/{rig.pid}/children").read_text().split()
        rig.send_signal(getattr(signal, how))
        out = rig.communicate(timeout=30)[0]
    if how != "SIGKILL":
        assert rig.returncode == 130 and "Interrupted after" in out
    for _ in range(100):
        try:
            if "zombie" in Path(f"/proc/{child}/status").read_text():
                return
        except (FileNotFoundError, ProcessLookupError):
            return
        time.sleep(0.1)
    pytest.fail("the node still runs")


@pytest.mark.slow
def test_the_node_runs_on_windows(code, drive, require, tmp_path, monkeypatch):
    wine, compiler = require(which("wine"), "wine"), require(zig(), "zig")
    monkeypatch.setenv("WINEDEBUG", "-all")
    flags = ["-target", "x86_64-windows-gnu", "-O2", "-Wall", "-Werror", "-lws2_32"]
    with node(wine, compiler.build(builds.sources(code, "posix"), flags, ".exe")) as address:
        result = replay(drive, code, patient(), target=f"udp://{address}")
    assert (result.failures, result.compared) == ([], 200)
    assert 0 < result.step_time.spread().median_ms < 1


@pytest.mark.slow
def test_the_exported_node_builds_with_cmake_for_this_computer_and_for_cortex_m(
    drive, require, tmp_path, monkeypatch
):
    cmake, gcc = require(which("cmake"), "cmake"), require(which("arm-none-eabi-gcc"), "arm-none-eabi-gcc")
    require(which("qemu-system-arm"), "qemu-system-arm")
    code = generate(tmp_path / "gen", exports=["node"])
    strict = "-O2 -Wall -Wextra -pedantic -Wconversion -Werror"
    cross = [
        "-DCMAKE_SYSTEM_NAME=Generic",
        f"-DCMAKE_C_COMPILER={gcc}",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
        f"-DCMAKE_C_FLAGS={strict} -mcpu=cortex-m4 -mfloat-abi=hard",
    ]
    for name, options in (("host", [f"-DCMAKE_C_FLAGS={strict}"]), ("arm", cross)):
        subprocess.run([cmake, "-S", code.folder / "node", "-B", tmp_path / name, *options], check=True)
        subprocess.run([cmake, "--build", tmp_path / name, "--target", "rig_node"], check=True)

    with node(tmp_path / "host/rig_node") as address:
        assert replay(drive, code, patient(), target=f"udp://{address}").failures == []
    monkeypatch.setattr(builds, "firmware", lambda _: tmp_path / "arm/rig_node")
    assert replay(drive, code, target="qemu-cortex-m4f", speed=0).failures == []

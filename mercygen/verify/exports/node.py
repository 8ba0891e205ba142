"""The node's sources: built for this computer and for a Cortex-M4F, and talked to as the rig would."""

import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from zlib import crc32

import numpy as np

from mercygen.exports.node import node_sources
from mercygen.toolchain.flags import EXACT_FLAGS
from mercygen.toolchain.processors import cortex_m4f
from mercygen.toolchain.tools import locate
from mercygen.verify.exports.bench import Bench, Columns, ExportCheck, compare, rows_of
from mercygen.verify.exports.programs import Finding, running
from mercygen.verify.exports.trial import STEPS, TUNED_AT, in_python, over_a_link
from mercygen.wire import protocol
from mercygen.wire.can_frames import describe_bus
from mercygen.wire.envelopes import Envelopes

MAX_REPLY_SECONDS = 10.0
_QEMU = "-M mps2-an386 -nic none -display none -monitor none -serial stdio -kernel"
_SOCKET_CAN, _EXTENDED = struct.Struct("=IB3x"), 1 << 31  # identifier and length, before the data

Script = list[tuple[bytes, int]]  # each frame for the node, and how many it sends back


def check(bench: Bench) -> Iterator[ExportCheck]:
    session = _Session(bench)
    posix, cortex_m = (_files(bench, port) for port in ("posix", "cortex-m"))
    libraries = ["-lws2_32"] if sys.platform == "win32" else []
    program = cache(lambda: bench.build(bench.read(posix), [bench.model], libraries))
    runs: dict[str, tuple[list[str], Callable[[], list[bytes]]]] = {
        "UDP": (posix, lambda: _over_udp(program(), session.script)),
        "CAN": (posix, lambda: _over_can(program(), session.script, bench)),
        "Cortex-M4F in QEMU": (cortex_m, lambda: _in_qemu(bench, cortex_m, session.script)),
    }
    summary = "Started, stepped with losses, and tuned."
    for link, (files, play) in runs.items():
        yield bench.attempt(f"node: {link}", files, summary, partial(session.judge, play))


def _files(bench: Bench, port: str) -> list[str]:
    names = node_sources(bench.model, bench.code.settings, port)
    return [f"node/{name}" if name.startswith("rig_") else name for name in names]


class _Session:
    """The frames of a start, of steps with some inputs lost, and of one tuning on the way."""

    def __init__(self, bench: Bench) -> None:
        self.model, self.in_force = bench.model, bench.trial.in_force
        sent, self.received, self.stepped = over_a_link(self.model)
        self.parameters = [row.tobytes() for row in rows_of(self.in_force, STEPS)[[0, TUNED_AT]]]
        self.script: Script = [(protocol.encode(protocol.START, 1, protocol.PACING.pack(0, 0)), 1)]
        inputs, taken = rows_of(sent, STEPS), np.flatnonzero(self.received)
        for step, answers in zip(taken.tolist(), np.diff(taken, prepend=-1).tolist(), strict=True):
            if step == TUNED_AT:
                self.script += _tuning(self.parameters[1])
            self.script.append((protocol.encode(protocol.INPUT, step, inputs[step].tobytes()), answers))

    def judge(self, play: Callable[[], list[bytes]]) -> int:
        replies = play()
        if not all(map(protocol.intact, replies)):
            raise Finding("It sent a frame with a wrong checksum.")
        identity = protocol.IDENTIFICATION.pack(int(self.model.short_hash, 16), crc32(self.parameters[0]))
        if replies[0] != protocol.encode(protocol.IDENTITY, 1, identity):
            raise Finding("It names another model, other defaults or another version of the protocol.")
        expected = self._expected()
        answers = [frame for frame in replies if protocol.header(frame)[1] == protocol.ANSWER]
        outputs = protocol.wire_dtype(self.model.unit.output.fields)
        if [len(protocol.payload(frame)) for frame in answers] != [
            protocol.STATUS.size + outputs.itemsize
        ] * STEPS:
            raise Finding("It did not send one whole answer for each step.")
        payloads = [protocol.payload(frame) for frame in answers]
        rows = np.frombuffer(b"".join(each[protocol.STATUS.size :] for each in payloads), outputs)
        origin, lost, history, _, fingerprint, *_ = np.array(
            [protocol.STATUS.unpack_from(each) for each in payloads]
        ).T
        actual = {name: rows[name] for name in outputs.names or ()}
        actual |= {"the step": np.array([protocol.header(frame)[2] for frame in answers], np.int64)}
        actual |= {"the origin": origin, "the lost count": lost, "the history": history}
        return compare(expected, actual | {"the parameters' fingerprint": fingerprint})

    def _expected(self) -> Columns:
        step = np.arange(STEPS, dtype=np.int64)
        results = in_python(self.model, self.stepped, np.zeros(STEPS, bool), self.in_force)
        return {
            "the step": step,
            "the origin": np.zeros_like(step),
            "the lost count": np.cumsum(~self.received, dtype=np.int64),
            "the history": np.convolve(self.received, 1 << step[: protocol.HISTORY_STEPS])[:STEPS],
            "the parameters' fingerprint": np.where(step < TUNED_AT, *map(crc32, self.parameters)),
            **{field.name: results[field.name] for field in self.model.unit.output.fields},
        }


def _tuning(parameters: bytes) -> Script:
    starts = range(0, len(parameters), protocol.PIECE_BYTES)
    pieces = [protocol.encode(protocol.TUNE, at, parameters[at : at + protocol.PIECE_BYTES]) for at in starts]
    return [*((piece, 1) for piece in pieces), (protocol.encode(protocol.APPLY, crc32(parameters)), 0)]


@contextmanager
def _on_loopback(program: Path, mode: str) -> Iterator[socket.socket]:
    with running([program, mode, "0"]) as node, socket.socket(type=socket.SOCK_DGRAM) as link:
        assert node.stdout
        port = node.stdout.readline(100).strip().rpartition(b":")[2]
        if not port.isdigit():
            raise Finding("It did not start.")
        link.settimeout(MAX_REPLY_SECONDS)
        try:
            link.connect(("127.0.0.1", int(port)))
            yield link
        except OSError:
            raise Finding("It does not answer.") from None


def _over_udp(program: Path, script: Script) -> list[bytes]:
    replies = []
    with _on_loopback(program, "udp") as link:
        for frame, count in script:
            link.send(frame)
            replies += [link.recv(protocol.MAX_FRAME_BYTES) for _ in range(count)]
    return replies


def _over_can(program: Path, script: Script, bench: Bench) -> list[bytes]:
    """Each datagram is one CAN frame."""
    bus = describe_bus(bench.model, bench.code.settings)
    envelopes, flag = Envelopes(bus, bench.model.unit), _EXTENDED if bus.settings.extended else 0
    replies: list[bytes] = []
    with _on_loopback(program, "can-udp") as link:
        for frame, count in script:
            for identifier, data in envelopes.split(frame):
                link.send(_SOCKET_CAN.pack(identifier | flag, len(data)) + data)
            wanted = len(replies) + count
            while len(replies) < wanted:
                datagram = link.recv(protocol.MAX_FRAME_BYTES).ljust(_SOCKET_CAN.size, b"\0")
                identifier, length = _SOCKET_CAN.unpack_from(datagram)
                if reply := envelopes.take(identifier ^ flag, datagram[_SOCKET_CAN.size :][:length]):
                    replies.append(reply)
    return replies


def _in_qemu(bench: Bench, names: list[str], script: Script) -> list[bytes]:
    """It is built first, so that a computer without QEMU still finds what a compiler can."""
    compiler, flags = cortex_m4f()
    files = bench.read([*names, *(bench.model.prefix + suffix for suffix in (".h", ".c"))])
    flags += ["-O2", *EXACT_FLAGS, bench.code.include_flag, "-Wl,-T,rig_cortex_m.ld"]
    firmware = compiler.build(files, flags, ".elf")
    line = b"".join(protocol.slip_encode(frame) for frame, _ in script)
    decoder, wanted = protocol.SlipDecoder(), sum(count for _, count in script)
    replies: list[bytes] = []
    with running([locate("qemu-system-arm"), *_QEMU.split(), firmware], stdin=line) as qemu:
        assert qemu.stdout
        while len(replies) < wanted:
            if not (byte := qemu.stdout.read(1)):
                raise Finding("It does not answer.")
            replies += decoder.feed(byte)
    return replies

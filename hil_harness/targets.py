"""From the name of a target to a link. A local target builds and starts its node, and stops it afterwards."""

import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from mercygen.errors import InputError, ToolError, require_extra, unknown
from mercygen.hil_harness import builds, host
from mercygen.hil_harness.links import DeviceError, InProcessLink, Link
from mercygen.hil_harness.options import BLACK_BOXES
from mercygen.hil_harness.wires import SerialLink, SocketPort, UdpLink
from mercygen.project.manifest import GeneratedCode
from mercygen.wire.can_frames import describe_bus

if TYPE_CHECKING:
    import can

_LOOPBACK = "127.0.0.1"
_START_SECONDS = 30.0
# With -icount the node's clock counts instructions, so a busy computer cannot stretch a step.
_QEMU = "-M mps2-an386 -nic none -display none -monitor none -icount shift=5"


class Targets(ExitStack):
    """Opens links. Leaving the block closes them, and stops every node that it started."""

    def __init__(self, code: GeneratedCode) -> None:
        super().__init__()
        self._code = code
        self.last_words: Callable[[], str] = str  # of a node that we started, if it has ended

    def open(self, target: str) -> Link:
        local = {
            "in-process": lambda: InProcessLink(builds.library(self._code)),
            "loopback-udp": lambda: self._node_on_udp("udp"),
            "loopback-serial": self._loopback_serial,
            "loopback-can": self._loopback_can,
            "qemu-cortex-m4f": self._qemu,
        }
        if target in local:
            link: Link = local[target]()
            link.local = True
            return link
        scheme, _, address = target.partition("://")
        remote = {"udp": self._udp, "serial": self._serial, "can": self._can}
        if scheme.lower() not in remote or not address:
            raise unknown(
                "target",
                target,
                [*local, *BLACK_BOXES, "udp://HOST:PORT", "serial://PORT", "can://INTERFACE/CHANNEL"],
            )
        return remote[scheme.lower()](address)

    def _udp(self, address: str) -> UdpLink:
        try:
            parts = urlsplit(f"//{address}")
            if not (parts.hostname and parts.port) or parts.path.strip("/") or parts.query:
                raise ValueError
            found = socket.getaddrinfo(parts.hostname, parts.port, type=socket.SOCK_DGRAM)
            family, kind, _, _, peer = min(found, key=lambda each: each[0] != socket.AF_INET)
            connection = self.enter_context(socket.socket(family, kind))
            connection.connect(peer)
        except ValueError:
            raise InputError(f"Write the target as udp://HOST:PORT, not udp://{address}.") from None
        except OSError as error:
            raise DeviceError(f"Cannot reach {address}: {error.strerror}.") from None
        return UdpLink(connection)

    def _serial(self, address: str) -> SerialLink:
        require_extra("serial", "vehicle")
        import serial

        name, options = _with_options(address)
        baud = options.pop("baud", 115200)
        if options or type(baud) is not int or not 0 < baud < 10**8:
            raise InputError(f"Write the target as serial://PORT?baud=115200, not serial://{address}.")
        try:
            port = serial.Serial(name, baud, timeout=0, write_timeout=1.0, exclusive=True)
        except (OSError, ValueError) as error:
            raise DeviceError(f"Cannot open the serial port {name}: {error}.") from None
        return SerialLink(self.enter_context(port))

    def _can(self, address: str) -> Link:
        require_extra("can", "vehicle")
        from mercygen.hil_harness.can_link import CanLink

        layout = describe_bus(self._code.model, self._code.settings)
        return CanLink(self.can_bus(address, layout.settings.fd), layout, self._code.model.unit)

    def can_bus(self, address: str, fd: bool = False) -> "can.BusABC":
        import can

        name, options = _with_options(address)
        interface, _, channel = name.partition("/")
        if not channel:
            raise InputError(f"Write the target as can://INTERFACE/CHANNEL, not can://{address}.")
        if interface not in can.VALID_INTERFACES:
            raise unknown("CAN interface", interface, sorted(can.VALID_INTERFACES))
        if fd:
            options.setdefault("fd", True)
        try:
            return self.enter_context(can.Bus(_typed(channel), interface, **options))
        except Exception as error:  # each vendor's driver has its own
            raise DeviceError(f"Cannot open the CAN channel {name}: {error}") from None

    def start(
        self, command: Sequence[str | Path], stdin: int = subprocess.DEVNULL
    ) -> "subprocess.Popen[bytes]":
        said = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = self.enter_context(host.child(command, stdin, said))

        def last_words() -> str:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.2)
                said.seek(0)
                how = f"signal {-status}" if status < 0 else f"status {status}"
                return f" The node ended with {how}. {said.read(300).decode(errors='replace')}".rstrip()
            return ""

        self.last_words = last_words
        return process

    def _node_on_udp(self, kind: str) -> UdpLink:
        node = self.start([builds.program(self._code), kind, "0"])
        assert node.stdout
        if not (address := node.stdout.readline().decode().removeprefix("listening on ").strip()):
            raise DeviceError("The node did not start.")
        return self._udp(address)

    def _loopback_serial(self) -> SerialLink:
        theirs, ours = self.enter_context(host.pseudo_terminal())
        link = self._serial(ours)
        self.start([builds.program(self._code), "serial", "-"], theirs)
        return link

    def _loopback_can(self) -> Link:
        require_extra("can", "vehicle")
        from mercygen.hil_harness.can_link import BridgedCanLink

        address, model = f"virtual/mercygen-{secrets.token_hex(8)}", self._code.model
        near, far = self.can_bus(address), self.can_bus(address)
        layout = describe_bus(model, self._code.settings)
        return BridgedCanLink(near, layout, model.unit, far, self._node_on_udp("can-udp"))

    def _qemu(self) -> SerialLink:
        qemu = shutil.which("qemu-system-arm")
        if qemu is None:
            raise ToolError(
                "This needs QEMU's qemu-system-arm on the PATH. On Debian: apt install qemu-system-arm"
            )
        firmware = builds.firmware(self._code)
        with socket.create_server((_LOOPBACK, 0)) as server:
            serial = f"tcp:{_LOOPBACK}:{server.getsockname()[1]},nodelay=on"
            process = self.start([qemu, *_QEMU.split(), "-serial", serial, "-kernel", firmware])
            server.settimeout(_START_SECONDS / 100)
            for _ in range(100):
                with suppress(TimeoutError):
                    return SerialLink(SocketPort(self.enter_context(server.accept()[0])))
                if process.poll() is not None:
                    break
        raise DeviceError("QEMU did not start.")


def _with_options(address: str) -> tuple[str, dict[str, Any]]:
    name, _, query = address.partition("?")
    return name, {key: _typed(value) for key, value in parse_qsl(query, keep_blank_values=True)}


def _typed(text: str) -> int | str:
    return int(text) if text.isdecimal() else {"true": True, "false": False}.get(text, text)

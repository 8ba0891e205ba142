"""The frames of a CAN log, in every format that python-can reads, with none left out uncounted."""

import io
import logging
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from mercygen.errors import InputError, require_extra
from mercygen.logs import text
from mercygen.logs.content import read_bytes
from mercygen.logs.libraries import open_mdf, parsing
from mercygen.logs.options import check_rows, check_unpacked
from mercygen.logs.rows import CUT_OFF
from mercygen.logs.trace import printable

if TYPE_CHECKING:
    from can import Message

MDF_SIGNATURES = (b"MDF     ", b"UnFinMF ")
MDF_FRAME = "CAN_DataFrame"
_BLF, _SQLITE = b"LOGG\x90", b"SQLite format 3\0"
BINARY_SIGNATURES = (_BLF, _SQLITE, *MDF_SIGNATURES)

_NO_FRAMES = "that are no frames"
_TEXT_KINDS = {
    "asc": re.compile(rb"(?m)^[ \t]*base\s+(hex|dec)\b"),
    "candump": re.compile(rb"(?m)^[ \t]*\(\d+\.\d+\)\s+\S+\s+[0-9A-Fa-f]+#"),
    "screen": re.compile(rb"\A\s*(\(.+\)\s+)?\w*can\d+\s+[0-9A-F]+\s+\[\d+\]"),
    "trc": re.compile(rb"\A(;\$FILEVERSION|;#{20})"),
    "csv": re.compile(rb"\Atimestamp,arbitration_id,extended,remote,error,dlc,data\s"),
}
_SIGNS = (b"base", b"can", b"#", b";$", b"arbitration_id")  # far quicker to look for than the patterns
_WHOLE_BYTES = re.compile(r"[ #]([0-9A-Fa-f]{2})+( [RT])?$|=$")
_EVENT = re.compile(r"\s*[-(]?\d(?!.*Start )")
_ASC_EVENT = re.compile(r"\s*(-?\d+\.\d+)(\s.*)")
_ASC_NAMED = re.compile(r"^(\s+\d+\s+)\w+(\s.* ID = (\d+)(x?).*)")


class NoFramesError(InputError):
    """A file that may be a log, but not one of CAN frames."""


def is_can_log(data: bytes) -> bool:
    """Whether this is a binary CAN log, or the decoded text of one."""
    return data.startswith((_BLF, _SQLITE)) or _text_kind(data) is not None


def read_frames(path: Path | str, dropped: Counter[str] | None = None) -> Iterator["Message"]:
    """The frames in a file, at its own times. `dropped` counts the lines that gave none."""
    try:
        data = read_bytes(Path(path))
        data = data if data.startswith(BINARY_SIGNATURES) else text.decode(data)
        yield from frames_in(data, Counter() if dropped is None else dropped)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except InputError as error:
        raise type(error)(printable(f"{path}: {error}")) from None


def frames_in(data: bytes, dropped: Counter[str]) -> Iterator["Message"]:
    """As `read_frames`, from a binary log or decoded text."""
    require_extra("can", "vehicle")
    import can

    with parsing("CAN log"):
        if data.startswith(_BLF):
            reader = can.BLFReader(io.BytesIO(data))
            check_unpacked(reader.uncompressed_size, len(data))
            if reader.file_size > len(data):
                raise InputError(f"It is cut off: {len(data):,} of {reader.file_size:,} bytes are there.")
            yield from reader
        elif data.startswith(_SQLITE):
            with TemporaryDirectory() as folder:  # this reader takes only a path
                Path(folder, "log.db").write_bytes(data)
                with can.SqliteReader(Path(folder, "log.db")) as database:
                    yield from database
        elif data.startswith(MDF_SIGNATURES):
            with closing(open_mdf(data)) as mdf:
                if MDF_FRAME not in mdf.channels_db:
                    raise NoFramesError("It holds decoded signals, and no CAN frames.")
                yield from frames_in_mdf(mdf)
        else:
            yield from _frames_in_text(data, dropped)


def frames_in_mdf(mdf: Any) -> Iterator["Message"]:
    """Loggers differ in the flags that they set, so every group that has frames counts."""
    import can

    groups = [group for group, _ in mdf.channels_db[MDF_FRAME] if mdf.groups[group].channel_group.cycles_nr]
    check_rows(sum(mdf.groups[group].channel_group.cycles_nr for group in groups))
    rows: list[tuple[Any, ...]] = []
    for group in groups:
        frames = mdf.get(MDF_FRAME, group)
        parts = {name.rpartition(".")[2]: frames.samples[name] for name in frames.samples.dtype.names}
        numbers = parts["ID"].astype(np.int64)
        extended = parts["IDE"].astype(bool) if "IDE" in parts else numbers > 0x7FF
        channels = parts.get("BusChannel", np.zeros(len(numbers), int))
        data = np.ascontiguousarray(parts["DataBytes"]).view(np.uint8).reshape(len(numbers), -1)
        payloads = (row[:length].tobytes() for row, length in zip(data, parts["DataLength"], strict=True))
        columns = frames.timestamps, numbers & 0x1FFFFFFF, extended, channels
        rows += zip(*(column.tolist() for column in columns), payloads, strict=True)
    for t, number, is_extended, channel, payload in sorted(rows, key=lambda row: row[0]):
        yield can.Message(t, number, is_extended, channel=channel, data=payload, is_fd=len(payload) > 8)


def _text_kind(data: bytes) -> str | None:
    head = data[:1024]
    if not any(sign in head for sign in _SIGNS):
        return None
    return next((kind for kind, pattern in _TEXT_KINDS.items() if pattern.search(head)), None)


class _Lines(io.TextIOBase):
    """A file for python-can whose lines are made as it reads them, since a log can have gigabytes."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return next(self._lines, "")


def _frames_in_text(data: bytes, dropped: Counter[str]) -> Iterator["Message"]:
    import can

    kind = _text_kind(data)
    if kind is None:
        raise NoFramesError("It is not a CAN log.")
    if kind == "screen":
        raise InputError("It is candump's screen output. Log with `candump -l`, which python-can reads.")
    is_decimal = kind == "asc" and re.search(rb"base\s+dec", data[:1024]) is not None

    def lines() -> Iterator[str]:
        """Each line that could be a frame counts as none, until it has given one."""
        for line in map(bytes.decode, io.BytesIO(data)):
            whole = line.rstrip()
            # A last frame that was cut within a byte would decode to another value.
            if not line.endswith("\n") and (is_decimal or not _WHOLE_BYTES.search(whole)):
                dropped[CUT_OFF] += bool(_EVENT.match(line))
            elif whole:
                dropped[_NO_FRAMES] += bool(_EVENT.match(line))
                yield whole

    logging.getLogger("can.io").setLevel(logging.ERROR)  # it warns of each line that is counted here
    readers: dict[str, Any] = {"candump": can.CanutilsLogReader, "trc": can.TRCReader, "csv": can.CSVReader}
    plain = _candump_lines(lines()) if kind == "candump" else lines()
    for frame in _asc_frames(plain, data, is_decimal) if kind == "asc" else readers[kind](_Lines(plain)):
        dropped[_NO_FRAMES] -= 1
        yield frame


def _candump_lines(lines: Iterator[str]) -> Iterator[str]:
    """python-can stops at a comment, at a report of dropped frames, and at a length code after the data."""
    for line in lines:
        if line.lstrip().startswith("("):
            yield re.sub(r"(#\w+)_[0-9A-F]\b", r"\1", line) if "_" in line else line


def _asc_frames(lines: Iterator[str], data: bytes, is_decimal: bool) -> Iterator["Message"]:
    """python-can skips negative times and the line after a short header, and does not add up relative times.

    So it gets a full header, and each line's number in place of its time.
    """
    import can

    head = data[: text.HEAD_BYTES].decode(errors="replace")
    steps = np.diff([float(event[1]) for event in map(_ASC_EVENT.match, head.splitlines()) if event])
    # Some converters call times relative that count from the start, and so keep rising.
    keeps_rising = steps.min(initial=0) >= 0 and np.count_nonzero(steps) > len(steps) / 2
    is_relative = re.search(r"timestamps\s+relative", head) is not None and not keeps_rising
    times = array("d")

    def with_identifier(event: str) -> str:
        """CANoe can write a message's name in its place, and the number at the end of the line."""
        named = _ASC_NAMED.match(event) if " ID = " in event else None
        return (
            f"{named[1]}{int(named[3]):{'d' if is_decimal else 'X'}}{named[4]}{named[2]}" if named else event
        )

    def numbered() -> Iterator[str]:
        yield from (
            f"base {'dec' if is_decimal else 'hex'}  timestamps absolute",
            "no internal events logged",
        )
        for event in filter(None, map(_ASC_EVENT.match, lines)):
            times.append(float(event[1]) + (times[-1] if is_relative and times else 0.0))
            # A request to send is logged beside the frame that was then sent, and would double it.
            if " TxRq " not in event[2]:
                yield f"{len(times) - 1}.0{with_identifier(event[2])}"

    file: Any = _Lines(numbered())
    try:
        for frame in can.ASCReader(file):
            frame.timestamp = times[int(frame.timestamp)]
            yield frame
    except ValueError as error:
        raise InputError(
            f"Its frame at {times[-1]:.6f} s cannot be read: {str(error)[:100]}. "
            "If it has messages' names in place of their identifiers, export it with numbers."
        ) from None

"""Send frames at their times on a python-can bus, and listen to the unit meanwhile."""

import itertools
import secrets
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import can
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mercygen.hil_harness import host
from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.bus.local import PHASE
from mercygen.hil_harness.device import Job
from mercygen.hil_harness.links import DeviceError
from mercygen.hil_harness.options import SECOND
from mercygen.hil_harness.result import Replay
from mercygen.hil_harness.timing import Drift
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_messages import BusMessage, TimedFrame, sort_out
from mercygen.wire.bus_program import EVENT, EventKind, frames_among, with_ticks

_SEND_SECONDS, _LONGEST_WAIT = 1.0, 0.05
_MOST_AT_ONCE = 256  # frames taken before a send that is due, so that a busy bus cannot hold it up
_CLOCK_WINDOW = 251  # frames over which the adapter's clock is tied to ours


def as_message(frame: TimedFrame, messages: Sequence[BusMessage]) -> can.Message:
    message = next(each for each in messages if (each.id, each.is_extended) == (frame.id, frame.is_extended))
    return can.Message(
        arbitration_id=frame.id,
        is_extended_id=frame.is_extended,
        is_fd=message.is_fd,
        bitrate_switch=message.switches_rate,
        data=frame.data,
    )


class Tester:
    """The rest of the vehicle, for one run. It notes when each frame really left, and judges by that."""

    def __init__(self, bus: can.BusABC, layout: BusLayout, job: Job, result: Replay) -> None:
        self._bus, self._layout, self._job, self._result = bus, layout, job, result
        self._wanted = {(each.id, each.is_extended) for each in layout.given}
        self._sent: list[TimedFrame] = []
        self._heard: list[tuple[float, can.Message]] = []
        self._start = self._shown = 0.0

    def play(self, frames: list[TimedFrame]) -> Capture:
        """A bus that fails and Ctrl-C give the capture so far."""
        speed, taken = self._job.options.speed, self._layout.taken
        self._start = time.perf_counter()
        try:
            for frame in frames:
                message = as_message(frame, taken)
                if not self._listen(frame.t / speed):
                    break
                self._sent.append(frame._replace(t=self._now() * speed))
                self._bus.send(message, _SEND_SECONDS)
                self._show_progress(frame.t, frames[-1].t)
            else:
                self._listen(self._now() + self._layout.linger / speed)
        except (can.CanError, OSError) as error:
            self._result.error = f"The CAN bus failed: {error}"
        except DeviceError as error:
            self._result.error = str(error)
        end = self._now()
        self._result.seconds += end
        self._note_lateness(frames)
        heard = [
            TimedFrame(t * speed, message.arbitration_id, message.is_extended_id, bytes(message.data))
            for t, (_, message) in zip(self._arrivals(), self._heard, strict=True)
        ]
        return Capture(sort_out(self._sent, taken) | sort_out(heard, self._layout.given), end * speed)

    def _now(self) -> float:
        return time.perf_counter() - self._start

    def _listen(self, until: float) -> bool:
        """Gives whether to go on."""
        overdue = 0
        while overdue < _MOST_AT_ONCE and not self._job.stop.is_set():
            wait = until - self._now()
            message = self._bus.recv(host.blocking_time(min(wait, _LONGEST_WAIT)))
            overdue += wait <= 0
            if message is None:
                silence = self._now() - (self._heard[-1][0] if self._heard else 0.0)
                if silence > self._patience:
                    names = " or ".join(each.name for each in self._layout.given)
                    raise DeviceError(f"The unit has sent no {names} for {silence:.1f} s.")
                if wait <= 0:
                    break
            elif (message.arbitration_id, message.is_extended_id) in self._wanted and not (
                message.is_error_frame or message.is_remote_frame
            ):
                self._heard.append((self._now(), message))
        return not self._job.stop.is_set()

    @property
    def _patience(self) -> float:
        options = self._job.options
        return options.timeout + self._layout.linger / options.speed

    def _arrivals(self) -> list[float]:
        """The adapter's stamps, where it has them, so that a busy moment here does not make the unit late."""
        ours = np.array([t for t, _ in self._heard])
        theirs = np.array([message.timestamp for _, message in self._heard])
        if (
            len(ours) < 2
            or np.diff(theirs).min() < 0
            or abs(np.ptp(theirs) - np.ptp(ours)) > 0.05 * np.ptp(ours) + 0.25
        ):
            return list(ours)
        theirs -= theirs[0]
        offsets = np.pad(ours - theirs, _CLOCK_WINDOW // 2, "edge")
        return list(np.maximum.accumulate(theirs + sliding_window_view(offsets, _CLOCK_WINDOW).min(axis=1)))

    def _note_lateness(self, frames: list[TimedFrame]) -> None:
        due = np.array([frame.t for frame in frames[: len(self._sent)]])
        late, rate = np.array([frame.t for frame in self._sent]) - due, self._layout.model.unit.rate
        if len(late):
            lateness, drift = np.rint(late / self._job.options.speed * SECOND).astype(np.int64), Drift()
            self._result.lateness.add(lateness)
            drift.add(lateness)
            self._result.drift_ms = max(self._result.drift_ms or 0.0, drift.ms, key=abs)
            self._result.count_slow([], np.unique((due[late > 1 / rate] * rate).astype(int)))

    def _show_progress(self, done: float, total: float) -> None:
        if self._job.progress and self._now() - self._shown > 0.25:
            self._shown, rate = self._now(), self._layout.model.unit.rate
            doing = f"{len(self._sent):,} frames sent, {len(self._heard):,} heard"
            self._job.progress(doing, int(done * rate), int(total * rate) + 1)


@contextmanager
def local_unit(program: Path, layout: BusLayout, job: Job) -> Iterator[can.BusABC]:
    """The exported C on a virtual bus, with a task that runs in real time. Gives our end of the bus."""
    address = f"virtual/mercygen-{secrets.token_hex(8)}"
    ours, theirs = job.targets.can_bus(address), job.targets.can_bus(address)
    unit, ended = job.targets.start([program], subprocess.PIPE), threading.Event()

    def run() -> None:
        with suppress(OSError, ValueError, can.CanError):  # the rig reports a unit that has gone silent
            _run_task(unit, theirs, layout, job.options.speed, ended)

    task = threading.Thread(target=run, daemon=True)
    task.start()
    try:
        yield ours
    finally:
        ended.set()
        task.join(1.0)
        unit.kill()


def _run_task(
    unit: "subprocess.Popen[bytes]", bus: can.BusABC, layout: BusLayout, speed: float, ended: threading.Event
) -> None:
    """It starts at the first frame. A virtual bus stamps frames as they are sent, with the time of day."""
    assert unit.stdin and unit.stdout
    while (first := bus.recv(_LONGEST_WAIT)) is None:
        if ended.is_set():
            return
    waiting, start, given = [first], first.timestamp, layout.given
    for tick in itertools.count():
        if ended.wait(start + (tick + PHASE) / layout.model.unit.rate / speed - time.time()):
            return
        now = (time.time() - start) * speed
        waiting += iter(lambda: bus.recv(0), None)
        frames = [
            TimedFrame(
                (each.timestamp - start) * speed, each.arbitration_id, each.is_extended_id, bytes(each.data)
            )
            for each in waiting
        ]
        unit.stdin.write(with_ticks(frames, np.array([max([now, *(each.t for each in frames)])])).tobytes())
        unit.stdin.flush()
        waiting = []
        while (
            len(answer := np.frombuffer(unit.stdout.read(EVENT.itemsize), EVENT))
            and answer["kind"] != EventKind.TICK
        ):
            for frame in frames_among(answer, [now]):
                bus.send(as_message(frame, given))

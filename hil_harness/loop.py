"""The replay loop, the same for every link: shake hands, send each step on time, and listen in between."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import Event

from mercygen.hil_harness.ledger import NEVER, Entry, Ledger
from mercygen.hil_harness.links import DeviceError, Link
from mercygen.hil_harness.options import MILLISECOND, SECOND, Pace
from mercygen.wire import protocol

SPIN = 500_000  # the last stretch before a step is polled, because a sleep ends late
GLANCE = 2 * MILLISECOND  # the longest wait while an answer is out, which bounds when it can have come
NAP = 50 * MILLISECOND  # the longest wait otherwise
RETRY = 250 * MILLISECOND

Settle = Callable[[list[Entry]], None]


@dataclass
class Loop:
    link: Link
    pace: Pace
    grace: int
    timeout: int
    model_hash: int
    output_bytes: int
    batch: int  # steps that are judged at a time
    is_silenced: Callable[[int], bool]  # whether an injected fault keeps a step from being answered
    stop: Event
    _silent_since: int | None = field(default=None, init=False)  # the first input after the latest answer
    _rubbish: int = field(default=0, init=False)
    _greetings: int = field(default=0, init=False)

    def play(self, first: int, count: int, inputs: Iterable[bytes], judge: Settle) -> None:
        """One recording, after a handshake and ending in the next. Every step that was sent is judged."""
        ledger = Ledger(first, first + count, self.output_bytes)
        try:
            self._send_all(ledger, inputs, judge)
            self._drain(ledger)
        finally:
            judge(ledger.settle(None))
        self.shake_hands()

    def shake_hands(self) -> None:
        """Stop the node, so that its next input starts it cold, and check what it runs."""
        link, self._silent_since, self._rubbish = self.link, None, 0
        self._greetings += 1
        again = link.now()
        give_up = again + self.timeout
        while (now := link.now()) < give_up:
            if now >= again:
                self._send_pace(protocol.START)
                again = now + RETRY
            if self.stop.is_set():
                return None
            if (frame := link.receive(min(again, now + NAP))) is None:
                continue
            _, kind, greeting = protocol.header(frame)
            if not protocol.intact(frame):
                self._rubbish += 1
            elif (kind, greeting) == (protocol.IDENTITY, self._greetings):
                return self._check_identity(frame)
        raise self._silence("did not answer the handshake")

    def _check_identity(self, frame: bytes) -> None:
        if frame[0] != protocol.VERSION or len(protocol.payload(frame)) != protocol.IDENTIFICATION.size:
            raise DeviceError(
                f"Stale firmware: the device speaks protocol {frame[0]}, and this rig {protocol.VERSION}."
            )
        (found,) = protocol.IDENTIFICATION.unpack(protocol.payload(frame))
        if found != self.model_hash:
            raise DeviceError(
                f"Stale firmware: the device runs model {found:08X}, not {self.model_hash:08X}. "
                "Generate the code again, and rebuild the device from it."
            )

    def _send_pace(self, kind: int) -> None:
        period = round(self.pace.tick / 1000) if self.pace.real_time else 0
        self.link.send(
            protocol.encode(kind, self._greetings, protocol.PACING.pack(period, self.grace // 1000))
        )

    def _send_all(self, ledger: Ledger, inputs: Iterable[bytes], judge: Settle) -> None:
        link, tick, real_time = self.link, self.pace.tick, self.pace.real_time
        numerator, denominator = tick.as_integer_ratio()
        patience = int(tick / 2) if real_time else self.pace.period
        epoch = None
        for index, payload in enumerate(inputs):
            frame = protocol.encode(protocol.INPUT, ledger.next, payload)
            if epoch is None:
                epoch = link.now() + 2 * SPIN * bool(numerator)
            due = epoch + index * numerator // denominator if numerator else NEVER
            while (now := link.now()) < due and not self.stop.is_set():
                self._listen(ledger, due - SPIN, now)
            if self.stop.is_set():
                return
            entry = ledger.send(payload, due, now)
            link.send(frame)
            entry.left = link.now()

            if self.is_silenced(entry.step):
                self._silent_since = None
            elif self._silent_since is None:
                self._silent_since = now
            self._await_answer(ledger, entry, (due if real_time else now) + patience)
            if self._silent_since is not None and now - self._silent_since > self.timeout:
                raise self._silence(f"stopped answering after {ledger.newest + 1:,} steps")
            if ledger.blind or ledger.rebooted:
                self._send_pace(protocol.START if ledger.blind else protocol.PACE)
                ledger.rebooted = False
            if (index + 1) % self.batch == 0:
                judge(ledger.settle(now - self.timeout))

    def _await_answer(self, ledger: Ledger, entry: Entry, until: int) -> None:
        """Listen until the step is answered: at least once, even when the rig is behind."""
        while entry.answered == NEVER and not entry.corrupt:
            now = self.link.now()
            newest = ledger.newest
            self._listen(ledger, until, now)
            if now >= until and ledger.newest == newest:
                return

    def _drain(self, ledger: Ledger) -> None:
        """Wait for the answers that are still out, and a moment longer for a duplicate of the last."""
        give_up = self.link.now() + self.timeout
        for entry in list(ledger.entries.values()):
            hopeless = entry.lost or (entry.step < ledger.newest and self.is_silenced(entry.step))
            if entry.sent != NEVER and not hopeless:
                self._await_answer(ledger, entry, give_up)
        self._await_answer(ledger, Entry(NEVER), self.link.now() + GLANCE)

    def _listen(self, ledger: Ledger, until: int, now: int) -> None:
        longest = GLANCE if ledger.newest + 1 < ledger.next else NAP
        frame = self.link.receive(min(until, now + longest))
        if frame is not None:
            arrived = self.link.now()
            if ledger.take(frame, now, arrived):
                self._silent_since, self._rubbish = None, 0
            else:
                self._rubbish += not protocol.intact(frame)

    def _silence(self, what: str) -> DeviceError:
        hint = (
            f"It sent {self._rubbish:,} frames of rubbish: check its firmware and the link's settings."
            if self._rubbish
            else "Check that it is connected and running."
        )
        return DeviceError(f"The device {what} (waited {self.timeout / SECOND:g} s). {hint}")

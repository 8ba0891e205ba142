"""The replay loop, the same for every link: shake hands, send each step on time, and listen in between."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from zlib import crc32

from mercygen.hil_harness.links import DeviceError, Link
from mercygen.hil_harness.node.faults import FaultPlan
from mercygen.hil_harness.node.ledger import NEVER, Entry, Ledger
from mercygen.hil_harness.node.stimulus import Stretch
from mercygen.hil_harness.node.tuning import Tuner
from mercygen.hil_harness.options import MILLISECOND, SECOND, Pace
from mercygen.wire import protocol

SPIN = 500_000  # the last stretch before a step is polled, because a sleep ends late
GLANCE = 2 * MILLISECOND  # the longest wait while an answer is out, which bounds when it can have come
NAP = 50 * MILLISECOND  # the longest wait otherwise
RETRY = 250 * MILLISECOND
TRIES = 3  # at giving the unit a set of parameters, before it is said to refuse them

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
    plan: FaultPlan
    tuner: Tuner
    stop: Event
    _silent_since: int | None = field(default=None, init=False)  # the first input after the latest answer
    _rubbish: int = field(default=0, init=False)
    _greetings: int = field(default=0, init=False)
    _fingerprint: int = field(default=NEVER, init=False)  # at the latest handshake
    _pieces: dict[int, bytes] = field(
        default_factory=dict, init=False
    )  # of parameters, as the node sent them

    def play(self, stretch: Stretch, judge: Settle) -> None:
        """One recording, after a handshake and ending in the next. Every step that was sent is judged."""
        ledger = Ledger(stretch.first, stretch.end, self.output_bytes, self._fingerprint)
        try:
            self._send_all(ledger, stretch, judge)
            self._drain(ledger)
            self._review_parameters(ledger)
        finally:
            judge(ledger.settle(None))
        self.shake_hands()

    def restore_parameters(self) -> None:
        """Leave the unit tuned as it was found."""
        tuner = self.tuner
        if tuner.tries > TRIES:
            raise DeviceError(f"The device took none of {tuner.tries:,} tries at changing its parameters.")
        if not tuner.restore():
            return
        for _ in range(TRIES):
            self._send_parameters(self._idle_ledger())
            self.shake_hands()
            if self._fingerprint == tuner.fingerprint or self.stop.is_set():
                return
        raise DeviceError("The device did not take back the parameters that it had before the replay.")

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
                self._check_identity(frame)
                if self._fingerprint not in self.tuner.known:
                    self._read_parameters(self._idle_ledger())
                return None
        raise self._silence("did not answer the handshake")

    def _check_identity(self, frame: bytes) -> None:
        if frame[0] != protocol.VERSION or len(protocol.payload(frame)) != protocol.IDENTIFICATION.size:
            age = "Newer" if frame[0] > protocol.VERSION else "Older"
            raise DeviceError(
                f"{age} firmware: the device speaks protocol {frame[0]}, and this rig {protocol.VERSION}. "
                "Generate the code again with --export node, and rebuild the device from it."
            )
        found, self._fingerprint = protocol.IDENTIFICATION.unpack(protocol.payload(frame))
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

    def _send_all(self, ledger: Ledger, stretch: Stretch, judge: Settle) -> None:
        link, tick, real_time = self.link, self.pace.tick, self.pace.real_time
        numerator, denominator = tick.as_integer_ratio()
        patience = int(tick / 2) if real_time else self.pace.period
        epoch = None
        for index, payload in enumerate(stretch.payloads()):
            asked = self._tune(ledger)
            frame = protocol.encode(protocol.INPUT, ledger.next, payload)
            if epoch is None:
                epoch = link.now() + 2 * SPIN
            due = epoch + index * numerator // denominator if numerator else NEVER
            while (now := link.now()) < due and not self.stop.is_set():
                self._listen(ledger, due - SPIN, now)
            if self.stop.is_set():
                return
            entry = ledger.send(payload, due, now)
            link.send(frame)
            entry.left, entry.asked = link.now(), asked

            if self.plan.is_silenced(entry.step):
                self._silent_since = None
            elif self._silent_since is None:
                self._silent_since = now
            self._await_answer(ledger, entry, (due if real_time else now) + patience)
            if self._silent_since is not None and now - self._silent_since > self.timeout:
                raise self._silence(f"stopped answering after {ledger.newest + 1:,} steps")
            if numerator and not real_time and self.plan.injections and entry.answered == NEVER:
                epoch += link.now() - now  # waiting out a fault must not make the later steps late
            self._review_parameters(ledger)
            if ledger.blind or ledger.rebooted:
                self._send_pace(protocol.START if ledger.blind else protocol.PACE)
                ledger.rebooted = False
            if (index + 1) % self.batch == 0:
                judge(ledger.settle(now - self.timeout))

    def _tune(self, ledger: Ledger) -> int:
        """Send what the next step needs. Gives the fingerprint of a change that is due at it."""
        if ledger.next == ledger.first:
            self._review_parameters(ledger)
        is_new = ledger.next in self.tuner.changes and self.tuner.advance(ledger.next)
        if is_new or self.tuner.is_owed:
            self._send_parameters(ledger)
        return self.tuner.fingerprint if is_new else NEVER

    def _send_parameters(self, ledger: Ledger) -> None:
        """Each piece waits for the reply to the one before, so that a table cannot flood a small unit."""
        earlier = None
        self._pieces.clear()
        for offset, piece in self.tuner.pieces(ledger.next):
            if earlier is not None:
                self._await_piece(ledger, earlier, self.pace.period)
            self.link.send(protocol.encode(protocol.TUNE, offset, piece))
            earlier = offset
        self.link.send(protocol.encode(protocol.APPLY, self.tuner.fingerprint))

    def _review_parameters(self, ledger: Ledger) -> None:
        """Tell the tuner what the unit runs with. A set that cannot be read leaves the rig blind."""
        tuner = self.tuner
        if not (ledger.replaced or tuner.tries or ledger.fingerprint != tuner.fingerprint):
            return
        if ledger.fingerprint not in tuner.known:
            self._read_parameters(ledger)
        if any(each not in tuner.known for each in (*ledger.replaced, ledger.fingerprint)):
            ledger.blind = True
            tuner.object_to("The unit ran with parameters that could not be read.", max(ledger.newest, 0))
        if ledger.fingerprint in tuner.known:
            tuner.follow(ledger.fingerprint, ledger.newest, ledger.rebooted)
        ledger.replaced.clear()

    def _read_parameters(self, ledger: Ledger) -> None:
        offsets, fingerprint = range(0, len(self.tuner.wanted), protocol.PIECE_BYTES), ledger.fingerprint
        self._pieces.clear()
        for offset in offsets:
            self.link.send(protocol.encode(protocol.TUNE, offset))
            if not self._await_piece(ledger, offset, RETRY):
                return
        whole = b"".join(self._pieces[offset] for offset in offsets)
        if crc32(whole) == fingerprint and len(whole) == len(self.tuner.wanted):
            self.tuner.learn(whole, max(ledger.newest, 0))

    def _await_piece(self, ledger: Ledger, offset: int, patience: int) -> bool:
        until = self.link.now() + patience
        while offset not in self._pieces:
            now = self.link.now()
            self._listen(ledger, until, now)
            if now >= until:
                break
        return offset in self._pieces

    def _idle_ledger(self) -> Ledger:
        return Ledger(0, 0, self.output_bytes, self._fingerprint)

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
            hopeless = entry.lost or (entry.step < ledger.newest and self.plan.is_silenced(entry.step))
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
            elif not protocol.intact(frame):
                self._rubbish += 1
            elif frame[1] == protocol.VALUES:
                self._pieces[protocol.header(frame)[2]] = protocol.payload(frame)

    def _silence(self, what: str) -> DeviceError:
        hint = (
            f"It sent {self._rubbish:,} frames of rubbish: check its firmware and the link's settings."
            if self._rubbish
            else "Check that it is connected and running."
        )
        return DeviceError(f"The device {what} (waited {self.timeout / SECOND:g} s). {hint}")

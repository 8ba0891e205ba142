"""What was sent and what came back, for each step that is not yet judged."""

from dataclasses import dataclass
from itertools import takewhile

from mercygen.wire import protocol

NEVER = -1  # in place of a time or a fingerprint


@dataclass(slots=True)
class Entry:
    """One step. Times are on the link's clock."""

    step: int
    input: bytes = b""
    due: int = NEVER
    sent: int = NEVER
    left: int = NEVER  # when sending was over
    answered: int = NEVER
    looked: int = NEVER  # when the rig last began to wait for the answer, which had not come before then
    step_time: int = 0
    output: bytes = b""
    fingerprint: int = NEVER  # of the parameters that the device ran it with
    asked: int = NEVER  # that of the new ones, if the rig sent any for this step
    received: bool = False  # whether the device is known to have had the input
    lost: bool = False  # whether it is known to have run the step without
    cold: bool = False  # the device's model started with this step
    reset: bool = False  # and the rig had not asked for that
    followed: bool = True  # false where too much was lost to know the device's state
    corrupt: int = 0
    duplicate: int = 0


class Ledger:
    """The steps `first` to `end` of one recording. It works out from the answers what the device received."""

    def __init__(self, first: int, end: int, output_bytes: int, fingerprint: int) -> None:
        self.entries: dict[int, Entry] = {}
        self.next = first  # to be sent
        self.newest = first - 1  # to be answered
        self.blind = False  # the device has to start cold before it can be followed again
        self.rebooted = False  # the device has forgotten its pace
        self.fingerprint = fingerprint  # of the parameters, at the newest answer
        self.replaced: list[int] = []  # those before it, until the loop has looked at them
        self.first = self._oldest = first
        self._end = end
        self._answer_bytes = protocol.HEADER.size + protocol.STATUS.size + output_bytes + protocol.CRC.size
        self._origin: int | None = None
        self._lost = self._changes = 0
        self._given_up: set[int] = set()

    def entry(self, step: int) -> Entry:
        if step not in self.entries:
            self.entries[step] = Entry(step)
        return self.entries[step]

    def send(self, payload: bytes, due: int, now: int) -> Entry:
        entry = self.entry(self.next)
        entry.input, entry.due, entry.sent = payload, due, now
        self.next += 1
        return entry

    def take(self, frame: bytes, looked: int, now: int) -> bool:
        """Enter a frame from the device. Gives whether it was the first answer to a step."""
        version, kind, step = protocol.header(frame)
        if not protocol.intact(frame) or version != protocol.VERSION:
            self._blame(step).corrupt += 1
            return False
        if (
            kind in (protocol.IDENTITY, protocol.VALUES)
            or not self.first <= step < self._end
            or step in self._given_up
        ):
            return False  # the node runs on after the last input
        if kind != protocol.ANSWER or len(frame) != self._answer_bytes or step > self.next + protocol.MAX_GAP:
            self._blame(step).corrupt += 1
            return False
        if step < self._oldest or self.entry(step).answered != NEVER:
            self.entry(max(step, self._oldest)).duplicate += 1
            return False

        status = protocol.STATUS.unpack_from(frame, protocol.HEADER.size)
        origin, lost, history, step_time, fingerprint, tuned_at, changes = status
        if step > self.newest:
            if step > self.newest + 1 or origin != self._origin:
                start = self._follow_start(step, origin)
                self._follow_tuning(range(start, step), fingerprint, tuned_at, changes)
                self._follow_inputs(start, step, lost, history)
            if fingerprint != self.fingerprint:
                self.replaced.append(self.fingerprint)
            self.newest, self._lost, self.fingerprint, self._changes = step, lost, fingerprint, changes
        entry = self.entries[step]
        entry.answered, entry.looked, entry.step_time, entry.fingerprint = now, looked, step_time, fingerprint
        entry.output = frame[protocol.HEADER.size + protocol.STATUS.size : -protocol.CRC.size]
        entry.received, entry.lost = bool(history & 1), not history & 1
        entry.followed &= not self.blind
        return True

    def settle(self, sent_before: int | None) -> list[Entry]:
        """Take the oldest steps: those answered, or sent before this time and passed over. None is all."""

        def is_settled(entry: Entry) -> bool:
            if sent_before is None or entry.answered != NEVER:
                return True
            return entry.step < self.newest and entry.sent < sent_before

        # The latest stays, so that a duplicate or noise has a step to be counted with.
        steps = range(self._oldest, self.next - (sent_before is not None))
        settled = list(takewhile(is_settled, map(self.entries.__getitem__, steps)))
        for entry in settled:
            if self.entries.pop(entry.step).answered == NEVER:
                self._given_up.add(entry.step)
        self._oldest += len(settled)
        return settled

    def _blame(self, claimed: int) -> Entry:
        """The step that a damaged frame most likely answers, so that it is not counted as missing too."""
        waiting = range(max(self.newest + 1, self._oldest), self.next)
        if claimed not in waiting:
            unblamed = (step for step in waiting[-protocol.HISTORY_STEPS :] if not self.entries[step].corrupt)
            claimed = next(unblamed, max(self.next - 1, self._oldest))
        return self.entry(claimed)

    def _follow_start(self, step: int, origin: int) -> int:
        """The first step after the newest answer that has a bearing on this one."""
        if origin == self._origin:
            return self.newest + 1
        start = min(max(origin, self.newest + 1), step)
        entry = self.entry(start)
        entry.cold, entry.reset = True, self._origin is not None and not self.blind
        self.rebooted = entry.reset
        self._origin, self._lost, self._changes, self.blind = origin, 0, 0, False
        return start

    def _follow_tuning(self, gap: range, fingerprint: int, tuned_at: int, changes: int) -> None:
        """Work out the parameters of unanswered steps. An answer tells only of the latest change."""
        if gap and changes - self._changes > (0 if self.entry(gap.start).cold else 1):
            self.blind = True
        for each in gap:
            self.entry(each).fingerprint = fingerprint if each >= tuned_at else self.fingerprint

    def _follow_inputs(self, start: int, step: int, lost: int, history: int) -> None:
        """Work out which of the steps from `start` to this one had their inputs."""
        told = range(max(start, step + 1 - protocol.HISTORY_STEPS), step + 1)
        fates = {each: bool(history >> (step - each) & 1) for each in told}
        untold = range(start, told.start)
        untold_lost = lost - self._lost - list(fates.values()).count(False)
        if untold_lost in (0, len(untold)):
            fates |= dict.fromkeys(untold, untold_lost == 0)
        elif untold:
            self.blind = True
        for each, received in fates.items():
            entry = self.entry(each)
            entry.received, entry.lost, entry.followed = received, not received, not self.blind

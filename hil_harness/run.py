"""`replay`: one log against one target."""

import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path

import msgspec

from mercygen.errors import InputError
from mercygen.files import check_outputs
from mercygen.generation import generate
from mercygen.hil_harness.faults import FaultyLink, Plan
from mercygen.hil_harness.judge import Block, Judge, Reference
from mercygen.hil_harness.ledger import Entry
from mercygen.hil_harness.links import DeviceError, Link
from mercygen.hil_harness.loop import Loop
from mercygen.hil_harness.options import MILLISECOND, SECOND, Pace, replay_options, target_for
from mercygen.hil_harness.record import read_record, recording_to
from mercygen.hil_harness.recovery import Recovery
from mercygen.hil_harness.result import Replay
from mercygen.hil_harness.stimulus import Stretch, first_steps
from mercygen.hil_harness.targets import Targets
from mercygen.logs import Recording, load_recordings
from mercygen.project.manifest import GeneratedCode, open_code
from mercygen.project.settings import Settings
from mercygen.project.tables.replay import ReplayOptions
from mercygen.report.terminal import Progress

Source = Path | str | Recording | Sequence[Recording]

_LOCAL_GRACE = SECOND  # a node on this computer must not take a busy moment for a lost input
_PYTHON_STEPS, _PYTHON_RATE = 30_000, 500  # beyond either, the reference is the model's Numba twin


def replay(
    log: Source,
    code: GeneratedCode | Path | str | None = None,
    settings: Settings | None = None,
    *,
    target: str | Link | None = None,
    speed: float | None = None,
    duration: float | None = None,
    record: Path | str | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Play a log, a record, or recordings at the model's rate to a target, and check every answer.

    `code` decides the model; without it, that of `settings` is generated into a scratch folder. The
    keywords override the `[replay]` table. A device that fails, and Ctrl-C, give the result so far.
    """
    settings = settings or Settings()
    path = Path(log) if isinstance(log, Path | str) else None
    named = None if isinstance(target, Link) else target
    options = replay_options(settings, path, target=named, speed=speed, duration=duration)
    faults = settings.faults
    check_outputs([Path(record) if record else None], [path])
    with ExitStack() as stack:
        code = stack.enter_context(code_to_replay(code, settings))
        model, pace = code.model, Pace(code.settings.rate, options.speed)
        name, stretches, notes = _read(log, code, settings, options)
        if faults and stretches[0].recorded is not None:
            faults, notes = [], [*notes, "No fault was injected: a record holds its own."]
        if edited := code.edited():
            notes.append(f"Changed since generation: {', '.join(edited)}.")
        steps = stretches[-1].end
        plan = Plan(faults, options, pace, steps)
        brisk = steps > _PYTHON_STEPS or (
            pace.rate * pace.speed > _PYTHON_RATE and steps > _PYTHON_STEPS / 10
        )
        result = Replay(
            name=name,
            target=type(target).__name__ if isinstance(target, Link) else target_for(options, code),
            model=f"{model.name} ({code.settings.dtype})",
            model_hash=model.hash,
            reference="numba" if brisk else "python",
            pace=pace,
            budgets=options.budgets,
            planned_steps=steps,
            notes=notes,
        )
        targets = stack.enter_context(Targets(code))
        try:
            link = target if isinstance(target, Link) else targets.open(result.target)
            result.local = link.local
            run = _Run(result, code, options, plan, link, progress)
            stack.enter_context(_stopping_on_signals(run.loop.stop))
            run.play(stretches, Path(record) if record else None)
        except DeviceError as error:
            result.error = str(error)
        if result.error:
            result.error += targets.last_words()
        return result


@contextmanager
def code_to_replay(code: GeneratedCode | Path | str | None, settings: Settings) -> Iterator[GeneratedCode]:
    if code is not None:
        yield code if isinstance(code, GeneratedCode) else open_code(code)
        return
    with tempfile.TemporaryDirectory(prefix="mercygen-") as scratch:
        yield generate(scratch, settings)


def _read(
    log: Source, code: GeneratedCode, settings: Settings, options: ReplayOptions
) -> tuple[str, list[Stretch], list[str]]:
    """The source's name, its steps, and notes on them."""
    rate, stretches, notes = code.settings.rate, None, []
    if not isinstance(log, Path | str):
        recordings = [log] if isinstance(log, Recording) else list(log)
        name = ", ".join(recording.name for recording in recordings[:3])
    elif (stretches := read_record(Path(log), code.model)) is None:
        trace, recordings = load_recordings(log, msgspec.structs.replace(settings, rate=rate))
        name, notes = str(log), [trace.describe()]
    else:
        name, notes = str(log), ["This is a record: answers are also compared with the recorded ones."]
    if stretches is None:
        firsts = accumulate((len(each.x) for each in recordings), initial=0)
        stretches = [
            Stretch(first, each.x, each.y)
            for first, each in zip(firsts, recordings, strict=False)
            if len(each.x)
        ]
    if not stretches:
        raise InputError("There are no samples to replay.")
    if options.duration is not None:
        stretches = first_steps(stretches, max(1, round(options.duration * rate)))
    return name, stretches, notes


class _Run:
    """The loop, joined to all that follows it: the checks, the record and the progress bar."""

    def __init__(
        self,
        result: Replay,
        code: GeneratedCode,
        options: ReplayOptions,
        plan: Plan,
        link: Link,
        progress: Progress | None,
    ) -> None:
        self._result, self._model, self._plan, self._progress = result, code.model, plan, progress
        self._reference = Reference(code.model, result.reference)
        self._judge = Judge(result, self._reference, Recovery(result, plan, code.model).explain)
        self._shown = 0.0
        pace = result.pace
        grace = _LOCAL_GRACE if link.local else pace.period
        self.loop = Loop(
            link=FaultyLink(link, plan) if plan.injections else link,
            pace=pace,
            grace=grace if options.grace_ms is None else round(options.grace_ms * MILLISECOND),
            timeout=round(options.timeout * SECOND),
            model_hash=int(code.model.short_hash, 16),
            output_bytes=self._reference.output_dtype.itemsize,
            batch=max(8, min(1024, round(pace.rate * pace.speed / 20))) if pace.speed else 1024,
            is_silenced=plan.is_silenced,
            stop=threading.Event(),
        )

    def play(self, stretches: Sequence[Stretch], record: Path | None) -> None:
        result, loop = self._result, self.loop
        with ExitStack() as stack:
            started, sent = loop.link.now(), []
            try:
                loop.shake_hands()
                # Only now, so that a device that is absent costs no earlier record.
                write = stack.enter_context(recording_to(record, self._model)) if record else None
                for stretch in stretches:
                    sent.append(self._plan.disturb(stretch))
                    payloads = sent[-1].payloads(self._reference.input_dtype)
                    loop.play(stretch.first, len(stretch.x), payloads, partial(self._take, stretch, write))
                    if loop.stop.is_set():
                        break
            except DeviceError as error:
                result.error = str(error)
            result.seconds = (loop.link.now() - started) / SECOND
            result.gaze = first_steps(sent, result.steps)
            result.interrupted = loop.stop.is_set() and result.steps < result.planned_steps

    def _take(self, stretch: Stretch, write: Callable[[Block], None] | None, entries: list[Entry]) -> None:
        if not entries:
            return
        result, block = self._result, self._judge.take(stretch, entries)
        if write:
            write(block)
        if self._progress and time.monotonic() - self._shown > 0.25:
            self._shown = time.monotonic()
            doing = f"Step {result.steps:,}: {result.mismatches:,} wrong, {result.deadline_misses:,} overdue"
            self._progress(doing, result.steps, result.planned_steps)


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C and a request to terminate end the loop between two steps."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

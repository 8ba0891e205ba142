"""`replay`: one log against one device."""

import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mercygen.errors import InputError
from mercygen.files import check_outputs
from mercygen.generation import generate
from mercygen.generation.staleness import require_current
from mercygen.hil_harness import node
from mercygen.hil_harness.device import Job, Source
from mercygen.hil_harness.links import DeviceError, Link
from mercygen.hil_harness.node.record import check_record_name, read_record
from mercygen.hil_harness.options import Pace, is_black_box, replay_options, require_matches, target_for
from mercygen.hil_harness.requirements.judge import RequirementsJudge
from mercygen.hil_harness.result import Replay
from mercygen.hil_harness.targets import Targets
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode, open_code
from mercygen.project.settings import Settings, Values
from mercygen.project.tables.replay import ReplayOptions
from mercygen.report.terminal import Progress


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

    `code` decides the model; without it, that of `settings` is generated into a scratch folder. Parameters
    given to `load_settings` tune the running unit. The keywords override the `[replay]` table. A device
    that fails, and Ctrl-C, give the result so far.
    """
    asked = settings or Settings()
    link = target if isinstance(target, Link) else None
    named = type(target).__name__ if isinstance(target, Link) else target
    path = Path(log) if isinstance(log, Path | str) else None
    options = replay_options(asked, path, target=named, speed=speed, duration=duration)
    if path:  # a test may take the logs of a folder one by one
        require_matches(options, [path, *path.parent.glob("*")] if options.per_log else [])
    with code_to_replay(code, settings) as (generated, not_checked):
        kept = Path(record) if record else None
        check_outputs([kept], [path, *asked.files, *generated.paths()])
        result = replay_checked(log, generated, asked, options, link, kept, progress)
    result.not_checked |= not_checked
    return result


@contextmanager
def code_to_replay(
    code: GeneratedCode | Path | str | None, settings: Settings | None
) -> Iterator[tuple[GeneratedCode, dict[str, str]]]:
    """Code that is current, and what could not be checked of that."""
    if code is None:
        with tempfile.TemporaryDirectory(prefix="mercygen-") as scratch:
            yield generate(scratch, settings), {}
        return
    if not isinstance(code, GeneratedCode):
        model = settings.origin.options.get("model") if settings else None
        code = open_code(code, Path(model) if model else None)
    not_checked = require_current(code, settings)
    if settings:
        _require_agreement(code, settings)
    yield code, not_checked


def replay_checked(
    log: Source,
    code: GeneratedCode,
    settings: Settings,
    options: ReplayOptions,
    link: Link | None = None,
    record: Path | None = None,
    progress: Progress | None = None,
) -> Replay:
    """`replay`, for code that is known to be current and options that are known to be good."""
    check_record_name(record)
    result = blank_result(_name_of(log), code, settings, options)
    is_on_the_bus = link is None and is_black_box(result.target, settings)
    judge = RequirementsJudge(settings.requirements, code.model.unit, settings.bus if is_on_the_bus else None)
    if edited := code.edited():
        result.notes.append(f"Changed since generation: {', '.join(edited)}.")
    with ExitStack() as stack:
        targets = stack.enter_context(Targets(code))
        job = Job(log, code, settings, options, result.target, progress, threading.Event(), targets)
        try:
            if is_on_the_bus:
                _play_to_black_box(job, result, record)
            else:
                playback = node.Playback(job, result)
                link = link or targets.open(result.target)
                with _stopping_on_signals(job.stop):
                    playback.play(link, record)
        except DeviceError as error:
            result.error = str(error)
        if result.error:
            result.error += targets.last_words()
    path = Path(log) if isinstance(log, Path | str) else None
    result.requirements = judge.judge(result.name, path, result.observed, result.is_whole)
    return result


def blank_result(name: str, code: GeneratedCode, settings: Settings, options: ReplayOptions) -> Replay:
    return Replay(
        name=name,
        target=target_for(options, code, settings),
        model=f"{code.model.name} ({code.settings.dtype})",
        model_hash=code.model.hash,
        pace=Pace(code.settings.rate, options.speed),
        budgets=options.budgets,
    )


def _play_to_black_box(job: Job, result: Replay, record: Path | None) -> None:
    from mercygen.hil_harness import bus

    model = job.code.model
    needing_the_node = {
        "A record": record or (isinstance(job.log, Path | str) and read_record(Path(job.log), model)),
        "[[faults]]": job.settings.faults,
        "[[replay.changes]]": job.options.changes,
        "as_tuned": job.options.as_tuned,
        "Tuning": model.with_parameters(node.parameters_to_set(job.settings)).hash != model.hash,
    }
    for what, is_asked_for in needing_the_node.items():
        if is_asked_for:
            raise InputError(
                f"{what} needs the node, and {job.target} speaks only the DBC of [bus]. "
                "Choose a target such as in-process."
            )
    with _stopping_on_signals(job.stop):
        bus.play(job, result)


def _name_of(log: Source) -> str:
    if isinstance(log, Path | str):
        return str(log)
    return ", ".join(each.name for each in ([log] if isinstance(log, Recording) else log[:3]))


def _require_agreement(code: GeneratedCode, settings: Settings) -> None:
    """Generated code has its model built in, so an option that says otherwise would be ignored."""
    given = settings.origin.options
    built: Values = {"algorithm": code.model.name} | code.manifest.settings
    pairs = {
        key: (given[key], built[key]) for key in ("algorithm", "dtype", "rate", "prefix") if key in given
    }
    for table in ("options", "camera"):
        pairs |= {key: (value, built.get(table, {}).get(key)) for key, value in given.get(table, {}).items()}
    for key, (wanted, found) in pairs.items():
        if wanted != found:
            raise InputError(
                f"{code.folder} was generated with {key} {found}, not {wanted}. Generate it again."
            )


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

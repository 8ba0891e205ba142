"""Run a model on logs and write the results: the function behind `mercygen classify`."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from mercygen.classifier import Classifier, Result
from mercygen.errors import InputError
from mercygen.files import check_outputs, private_folder
from mercygen.language.tree import Unit
from mercygen.logs import Recording, Trace, find_logs, gaze_results, load_recordings
from mercygen.logs.finding import mark_as_results
from mercygen.logs.gaze_results import UNDECIDED, EventCount
from mercygen.logs.reading import log_formats, log_stem
from mercygen.logs.result_tables import Columns, events_table, steps_table
from mercygen.logs.trace import printable
from mercygen.logs.writing import check_kind, join_parts, write_table
from mercygen.project.models import load_models
from mercygen.project.provenance import Provenance, provenance
from mercygen.project.settings import Settings
from mercygen.reads import file_sha256

_GROUP_LOGS, _GROUP_BYTES = 8, 16 << 20


@dataclass(frozen=True)
class LogSummary:
    """What became of one log. It holds no samples, so a fleet's summaries stay small."""

    log: str
    error: str | None = None
    description: str = ""
    read: dict[str, Any] = field(default_factory=dict)  # format, columns, rate, samples and so on
    labels: dict[str, int] = field(default_factory=dict)  # steps with each label, if the model gives labels
    events: dict[str, EventCount] = field(default_factory=dict)  # by kind, if it also takes gaze
    steps: int = 0
    sha256: str | None = None


def is_undecided(summaries: Iterable[LogSummary]) -> bool:
    """Whether most steps of these logs got no decision."""
    labelled = [summary for summary in summaries if summary.labels]
    undecided = sum(summary.labels[UNDECIDED] for summary in labelled)
    return 2 * undecided > sum(summary.steps for summary in labelled)


def provenance_of(summaries: Iterable[LogSummary], settings: Settings) -> Provenance:
    """How these results were made. Each log has been hashed already."""
    return replace(provenance(settings), logs={each.log: each.sha256 for each in summaries if not each.error})


@dataclass(frozen=True)
class _Job:
    log: Path
    name: str  # among the logs of the run, with the folders that tell it from the others
    samples: Path
    events: Path | None
    shares_table: bool


def classify_logs(
    paths: Iterable[Path | str],
    output: Path | str,
    settings: Settings | None = None,
    *,
    events: Path | str | None = None,
    to: str | None = None,
    backend: str = "auto",
    executor: Executor | None = None,
    reports: Sequence[Path | None] = (),
    keep: Sequence[Path | None] = (),
    progress: Callable[[LogSummary, int], None] | None = None,
) -> list[LogSummary]:
    """Run the model on the logs and folders in `paths`. A bad log gets an `error`, and the others go on.

    `output` and `events` are each a `.csv`, `.parquet` or `.mf4` file for one table, or a folder for one
    file of the kind `to` for each log. The workers of an `executor` must see the same files. `reports`,
    which the caller will write, and the files in `keep` are checked with the rest so that nothing is
    overwritten. `progress` gets each summary and the number of logs.
    """
    settings, given = settings or Settings(), [Path(path) for path in paths]
    log_formats(settings)  # bad options are reported once, and not for each log
    classifier = Classifier(settings, backend)
    if events is not None:
        gaze_results.require_events(classifier.unit)
    if settings.events or settings.camera:
        load_models(settings)
    logs = find_logs(given)
    names = _names(logs, given)
    targets = [_Target(Path(output), to, names, "")]
    if events is not None:
        targets.append(_Target(Path(events), to, names, ".events"))
    inputs = [*logs, *keep, *settings.files]
    check_outputs([*(file for target in targets for file in target.files), *reports], inputs)

    # It takes the translation of every companion model, and CSV has no place for it.
    made = provenance(settings) if any(target.has_metadata for target in targets) else None

    summaries: list[LogSummary] = []
    with ExitStack() as stack:
        files = [stack.enter_context(target.open(given, summaries, settings)) for target in targets]
        jobs = [
            _Job(log, name, files[0][i], files[1][i] if events is not None else None, len(logs) > 1)
            for i, (log, name) in enumerate(zip(logs, names, strict=True))
        ]
        work = partial(_classify_logs, settings=settings, backend=classifier.backend, made=made)
        done = executor.map(work, [[job] for job in jobs]) if executor else map(work, _grouped(jobs))
        for summary in chain.from_iterable(done):
            summaries.append(summary)
            if progress:
                progress(summary, len(jobs))
    return summaries


class _Target:
    """Where one sort of table goes: into one file, or into a folder with a file for each log."""

    def __init__(self, path: Path, kind: str | None, names: list[str], infix: str) -> None:
        self.path, self.count = path, len(names)
        self.is_folder = path.is_dir() or not path.suffix
        if not self.is_folder:
            if check_kind(path.suffix[1:].lower()) != (kind or path.suffix[1:].lower()):
                raise InputError(f"{path} is not a {kind} file. Leave out --to, which is for folders.")
            self.files = [path]
        elif path.is_file():
            raise InputError(f"{path} is a file. Name a folder, or end the name in .csv, .parquet or .mf4.")
        else:
            suffix = f"{infix}.{check_kind(kind or 'csv')}"
            self.files = [path / f"{name}{suffix}" for name in names]

    @property
    def has_metadata(self) -> bool:
        return any(file.suffix.lower() != ".csv" for file in self.files[:1])

    @contextmanager
    def open(
        self, given: list[Path], summaries: list[LogSummary], settings: Settings
    ) -> Iterator[list[Path]]:
        """The file that each log's worker writes. The block fills `summaries`."""
        among_logs = any(folder.resolve() in self.path.resolve().parents for folder in given)
        if self.is_folder and among_logs and not self.path.exists():
            mark_as_results(self.path)
        if len(self.files) == self.count:
            yield [file.absolute() for file in self.files]
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            folder = private_folder(self.path.parent)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            parts = [(folder / f"{index}.arrow").absolute() for index in range(self.count)]
            yield parts
            if written := [part for part in parts if part.exists()]:
                metadata = provenance_of(summaries, settings).as_metadata() if self.has_metadata else None
                join_parts(written, self.path, metadata)


def _names(logs: list[Path], given: list[Path]) -> list[str]:
    """Each log's path below the folder that holds all that was given, with its suffix only where it must."""

    def parts(path: Path) -> tuple[str, ...]:
        return Path(os.path.normpath(path.absolute())).parts[1:]

    levels = zip(*(parts(path if path.is_dir() else path.parent) for path in given), strict=False)
    depth = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    paths = [Path(*parts(log)[depth:]) for log in logs]
    short = [(path.parent / log_stem(path)).as_posix() for path in paths]
    uses = Counter(name.casefold() for name in short)
    return [
        name if uses[name.casefold()] == 1 else path.as_posix()
        for name, path in zip(short, paths, strict=True)
    ]


def _grouped(jobs: list[_Job]) -> Iterator[list[_Job]]:
    """Small logs go together, so that they fill the SIMD lanes."""
    group: list[_Job] = []
    total = 0
    for job in jobs:
        size = job.log.stat().st_size if job.log.is_file() else _GROUP_BYTES
        if group and (len(group) == _GROUP_LOGS or total + size > _GROUP_BYTES):
            yield group
            group, total = [], 0
        group.append(job)
        total += size
    yield group


def _classify_logs(
    jobs: list[_Job], settings: Settings, backend: str, made: Provenance | None
) -> list[LogSummary]:
    classifier = Classifier(settings, backend)
    unit = classifier.unit
    summaries, loaded = {}, {}
    for job in jobs:
        try:
            trace, recordings = load_recordings(job.log, settings, unit)
            loaded[job] = trace, [_typed(recording, unit) for recording in recordings]
        except InputError as error:
            summaries[job] = LogSummary(str(job.log), str(error))
    inputs = [each.by_name() for _, recordings in loaded.values() for each in recordings]
    results = iter(classifier.run_many(inputs, details=True))
    for job, (trace, recordings) in loaded.items():
        summaries[job] = _write(
            job, trace, recordings, list(islice(results, len(recordings))), classifier, made
        )
    return [summaries[job] for job in jobs]


def _write(
    job: _Job,
    trace: Trace,
    recordings: list[Recording],
    results: list[Result],
    classifier: Classifier,
    made: Provenance | None,
) -> LogSummary:
    settings, unit = classifier.settings, classifier.unit
    names = [recording.name for recording in recordings]
    if job.shares_table:
        names = [printable(job.name if len(names) == 1 else f"{job.name}: {name}") for name in names]
    sha256 = file_sha256(job.log)
    metadata = replace(made, logs={str(job.log): sha256}).as_metadata() if made else None

    outputs, labelled = [result.columns for result in results], gaze_results.label_column(unit)
    tables = [steps_table(*part, labelled) for part in zip(names, recordings, outputs, strict=True)]
    write_table(pl.concat(tables), job.samples, metadata)
    labels: dict[str, int] = {}
    events: list[Columns] = []
    if labelled:
        labels = gaze_results.count_labels(outputs, labelled)
        events = gaze_results.find_events(recordings, outputs, labelled, classifier.events)
        if warming := gaze_results.count_still_warming(outputs, labelled):
            trace = replace(trace, notes=(*trace.notes, _unfinished(warming, len(outputs), settings)))
    if job.events is not None:
        write_table(pl.concat(map(events_table, names, recordings, events)), job.events, metadata)
    steps = sum(len(recording.t) for recording in recordings)
    read, counts = _facts(trace, names), gaze_results.count_events(events)
    return LogSummary(str(job.log), None, trace.describe(), read, labels, counts, steps, sha256)


def _typed(recording: Recording, unit: Unit | None) -> Recording:
    """With the inputs other than gaze as the model gets them."""
    if unit is None or not recording.signals:
        return recording
    inputs = zip(unit.inputs, recording.inputs_for(unit), strict=True)
    return replace(
        recording, signals={each.name: values for each, values in inputs if each.name in recording.signals}
    )


def _facts(trace: Trace, recordings: list[str]) -> dict[str, Any]:
    return {
        "samples": len(trace.t),
        "recordings": recordings,
        "format": trace.format,
        "columns": trace.columns,
        "rate": trace.rate,
        "duration": trace.duration,
        "origin": trace.origin,
        "lost": trace.lost,
        "dropped": trace.dropped,
        "notes": trace.notes,
    }


def _unfinished(count: int, recordings: int, settings: Settings) -> str:
    which = f"in {count:,} of {recordings:,} recordings " if recordings > 1 else ""
    if settings.model is None and settings.algorithm == "bmm":
        return f"no labels {which}as bmm has too few moves to finish training (see --set training_samples)"
    return f"no labels {which}as the model is still warming up at the end"

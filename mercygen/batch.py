"""Label logs and write the results: the function behind `mercygen classify`."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mercygen.classifier import Classifier, Result
from mercygen.errors import InputError
from mercygen.files import check_outputs
from mercygen.logs import Recording, find_logs, load_recordings
from mercygen.logs.finding import mark_as_results
from mercygen.logs.reading import log_formats, log_stem
from mercygen.logs.trace import printable
from mercygen.logs.writing import RECORDING, check_kind, join_parts, write_table
from mercygen.models.labels import LABELS, STATUS_WARMING_UP
from mercygen.project.models import load_events
from mercygen.project.settings import Settings

LABEL_WORDS = ("none", *(name.lower() for name in LABELS[1:]))  # by code

_WORDS = pl.Series(LABEL_WORDS, dtype=pl.Enum(LABEL_WORDS))


@dataclass(frozen=True)
class LogSummary:
    """What became of one log. It holds no samples, so a fleet's summaries stay small."""

    log: str
    error: str | None = None
    description: str = ""
    read: dict[str, Any] = field(default_factory=dict)  # format, columns, rate, samples and so on
    labels: dict[str, int] = field(default_factory=dict)  # steps with each label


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
    """Label the logs and the folders of logs in `paths`. A bad log gets an `error`, and the others go on.

    `output` and `events` are each a `.csv`, `.parquet` or `.mf4` file for one table, or a folder for one
    file of the kind `to` for each log. The workers of an `executor` must see the same files. `reports`,
    which the caller will write, and the files in `keep` are checked with the rest so that nothing is
    overwritten. `progress` gets each summary and the number of logs.
    """
    settings, given = settings or Settings(), [Path(path) for path in paths]
    dbc = log_formats(settings).options.dbc
    backend = Classifier(settings, backend).backend
    if events is not None:
        load_events(settings)
    logs = find_logs(given)
    names = _names(logs, given)
    targets = [_Target(Path(output), to, names, "")]
    if events is not None:
        targets.append(_Target(Path(events), to, names, ".events"))
    inputs = [*logs, *keep, *(Path(path) for path in (settings.model, dbc) if path)]
    check_outputs([*(file for target in targets for file in target.files), *reports], inputs)

    summaries = []
    with ExitStack() as stack:
        files = [stack.enter_context(target.open(given)) for target in targets]
        jobs = [
            _Job(log, name, files[0][i], files[1][i] if events is not None else None, len(logs) > 1)
            for i, (log, name) in enumerate(zip(logs, names, strict=True))
        ]
        work = partial(_classify_log, settings=settings, backend=backend)
        for summary in executor.map(work, jobs) if executor else map(work, jobs):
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

    @contextmanager
    def open(self, given: list[Path]) -> Iterator[list[Path]]:
        """The file that each log's worker writes."""
        among_logs = any(folder.resolve() in self.path.resolve().parents for folder in given)
        if self.is_folder and among_logs and not self.path.exists():
            mark_as_results(self.path)
        if len(self.files) == self.count:
            yield [file.absolute() for file in self.files]
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=self.path.parent) as folder:
            parts = [Path(folder, f"{index}.arrow").absolute() for index in range(self.count)]
            yield parts
            if written := [part for part in parts if part.exists()]:
                join_parts(written, self.path)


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


def _classify_log(job: _Job, settings: Settings, backend: str) -> LogSummary:
    classifier = Classifier(settings, backend)
    try:
        trace, recordings = load_recordings(job.log, settings)
    except InputError as error:
        return LogSummary(str(job.log), str(error))
    results = classifier.classify_many([(part.x, part.y) for part in recordings], details=True)
    trace = replace(trace, notes=(*trace.notes, *_unfinished(results, settings)))
    names = [recording.name for recording in recordings]
    if job.shares_table:
        names = [printable(job.name if len(names) == 1 else f"{job.name}: {name}") for name in names]
    parts = list(zip(names, recordings, results, strict=True))
    write_table(pl.concat([_samples(*part) for part in parts]), job.samples)
    if job.events is not None:
        write_table(pl.concat([_events(*part, classifier) for part in parts]), job.events)

    labels = {
        word: sum(np.count_nonzero(result.label == code) for result in results)
        for code, word in enumerate(LABEL_WORDS)
    }
    facts = ("format", "columns", "rate", "duration", "origin", "lost", "dropped", "notes")
    read = {"samples": len(trace.t), "recordings": names} | {name: getattr(trace, name) for name in facts}
    return LogSummary(
        str(job.log), None, trace.describe(), read, {word: int(n) for word, n in labels.items()}
    )


def _unfinished(results: list[Result], settings: Settings) -> Iterator[str]:
    """A note on the recordings that were over before the model made its first decision."""
    if count := sum(not each.label.any() and np.any(each.status == STATUS_WARMING_UP) for each in results):
        which = f"in {count:,} of {len(results):,} recordings " * (len(results) > 1)
        if settings.model is None and settings.algorithm == "bmm":
            yield f"no labels {which}as bmm has too few moves to finish training (see --set training_samples)"
        else:
            yield f"no labels {which}as the model is still warming up at the end"


def _samples(name: str, recording: Recording, result: Result) -> pl.DataFrame:
    columns: dict[str, Any] = {"t": recording.t, "x": recording.x, "y": recording.y}
    for key, values in result.columns.items():
        key = f"model_{key}" if key in (*columns, RECORDING) else key
        columns |= (
            {key: values} if values.ndim == 1 else {f"{key}_{i}": part for i, part in enumerate(values.T)}
        )
    return _table(columns | {"label": _words(result.label)}, name)


def _events(name: str, recording: Recording, result: Result, classifier: Classifier) -> pl.DataFrame:
    events = classifier.events(recording.x, recording.y, result.label)
    onset, kind = recording.t[events.pop("onset")], _words(events.pop("kind"))
    return _table({"onset": onset, "duration": events.pop("duration"), "kind": kind, **events}, name)


def _words(codes: NDArray[Any]) -> pl.Series:
    if codes.max(initial=0) >= len(LABEL_WORDS):
        raise InputError(f"The model gave the label {codes.max()}, but labels are 0, 1 and 2.")
    return _WORDS[pl.Series(codes).cast(pl.UInt32)]


def _table(columns: dict[str, Any], name: str) -> pl.DataFrame:
    table = [pl.Series(key, values, nan_to_null=key in ("x", "y")) for key, values in columns.items()]
    return pl.DataFrame([*table, pl.Series(RECORDING, [name]).new_from_index(0, len(table[0]))])

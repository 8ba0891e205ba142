"""`mercygen classify`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options

if TYPE_CHECKING:
    from mercygen.batch import LogSummary
    from mercygen.project.settings import Settings


@with_log_options
def command(
    paths: Annotated[list[Path], Argument(metavar="LOG", help="Trackers' logs, or folders of them.")],
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .csv, .parquet or .mf4 file, or a folder for one file per log."),
    ],
    events: Annotated[
        Path | None, Option(help="Also write the fixations and saccades, to such a file or folder.")
    ] = None,
    to: Annotated[
        str | None, Option(metavar="KIND", help="For a folder: csv, parquet or mf4.", show_default="csv")
    ] = None,
    workers: Annotated[int, Option(min=1, max=256, help="Logs to work on at once.")] = 1,
    backend: Annotated[str, Option(help="auto, c, numba or python. All give the same bits.")] = "auto",
    config: options.Config = None,
    algorithm: options.Algorithm = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    parameters: options.Parameters = None,
    json_file: options.JsonFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Label each step of gaze logs as a fixation or a saccade.

    A log that cannot be read is reported, the others are still written, and the exit status is 2.
    """
    from concurrent.futures import ThreadPoolExecutor

    from mercygen.batch import classify_logs

    settings = options.settings_from(
        config, parameters, algorithm=algorithm, model=model, dtype=dtype, rate=rate, logs=logs
    )
    with _progress() as report, ThreadPoolExecutor(workers) if workers > 1 else nullcontext() as executor:
        summaries = classify_logs(
            paths,
            output,
            settings,
            events=events,
            to=to,
            backend=backend,
            executor=executor,
            reports=[json_file, html],
            keep=[options.config_file(config)],
            progress=report,
        )
    if json_file:
        _write_json(json_file, summaries, settings)
    failed = sum(summary.error is not None for summary in summaries)
    if failed < len(summaries):
        if html:
            _write_html(html, summaries, settings, backend)
        print("Wrote", ", ".join(str(path) for path in (output, events, json_file, html) if path))
    if failed:
        if len(summaries) > 1:
            print(f"error: {failed:,} of {len(summaries):,} logs could not be read.", file=sys.stderr)
        raise Exit(2)


@contextmanager
def _progress() -> Iterator[Callable[["LogSummary", int], None]]:
    """Each log's lines as it ends, above a bar if there is a terminal."""
    if not sys.stdout.isatty():
        yield lambda summary, _: _show(summary)
        return
    from mercygen.report.terminal import progress_bar

    done = count(1)
    with progress_bar() as progress:

        def advance(summary: "LogSummary", total: int) -> None:
            _show(summary)
            progress("Classifying", next(done), total)

        yield advance


def _show(summary: "LogSummary") -> None:
    if summary.error is None:
        print(f"{summary.description}\n  {_shares(summary.labels)}")
    else:
        print(f"error: {summary.error}", file=sys.stderr)


def _shares(labels: dict[str, int]) -> str:
    steps = sum(labels.values())
    return f"{steps:,} steps: " + ", ".join(f"{n / steps:.1%} {word}" for word, n in reversed(labels.items()))


def _write_html(path: Path, summaries: list["LogSummary"], settings: "Settings", backend: str) -> None:
    from dataclasses import replace

    from mercygen.classifier import Classifier
    from mercygen.logs import load_recordings
    from mercygen.report.gaze import gaze_page
    from mercygen.report.page import write_html

    good = [log for log in summaries if log.error is None]
    # Read again one by one, so that no more than one log is in memory.
    recordings = (
        replace(recording, name=name)
        for log in good
        for recording, name in zip(load_recordings(log.log, settings)[1], log.read["recordings"], strict=True)
    )
    verdict = _shares({word: sum(log.labels[word] for log in good) for word in good[0].labels})
    if len(good) < len(summaries):
        verdict += f"; {len(summaries) - len(good):,} of {len(summaries):,} logs could not be read"
    notes = (log.error or log.description for log in summaries)
    write_html(path, gaze_page(verdict, recordings, Classifier(settings, backend), notes))


def _write_json(path: Path, summaries: list["LogSummary"], settings: "Settings") -> None:
    from mercygen.report.machine import write_json

    result = {
        "passed": all(summary.error is None for summary in summaries),
        "algorithm": settings.model or settings.algorithm,
        "dtype": settings.dtype,
        "rate": settings.rate,
        "logs": [
            {
                "log": log.log,
                "error": log.error,
                **log.read,
                "steps": sum(log.labels.values()),
                "labels": log.labels,
            }
            for log in summaries
        ],
    }
    write_json(path, result)

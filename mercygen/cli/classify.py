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
from mercygen.report.prose import complain, say

if TYPE_CHECKING:
    from mercygen.batch import LogSummary
    from mercygen.logs.gaze_results import EventCount
    from mercygen.project.settings import Settings


@with_log_options
@options.with_model_options
def command(
    paths: Annotated[list[Path], Argument(metavar="LOG", help="Trackers' logs, or folders of them.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A .csv, .parquet or .mf4 file, or a folder for one file per log.",
        ),
    ],
    events: Annotated[
        Path | None,
        Option(metavar="PATH", help="Also write the fixations and saccades, to such a file or folder."),
    ] = None,
    to: Annotated[
        str | None, Option(metavar="KIND", help="For a folder: csv (the default), parquet or mf4.")
    ] = None,
    workers: Annotated[int, Option(metavar="N", min=1, max=256, help="Logs to work on at once.")] = 1,
    backend: Annotated[
        str, Option(metavar="NAME", help="auto, c, numba or python. All give the same bits.")
    ] = "auto",
    *,
    choice: options.ModelOptions,
    json_file: options.JsonFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Label each step of gaze logs as a fixation or a saccade, or run your own model on logs.

    A log that cannot be read is reported, the others are still written, and the exit status is 2.
    It is 1 if most steps got no decision.
    """
    from concurrent.futures import ThreadPoolExecutor

    from mercygen.batch import classify_logs, is_undecided
    from mercygen.report.failure import reporting

    # A report named like one of these is refused below, and no failed one may take that file's place.
    taken = (output, events, options.config_file(choice.config), *paths)
    own_json, own_html = (None if path in taken else path for path in (json_file, html))
    with reporting("classify", own_json, None, own_html):
        settings = choice.settings(logs=logs)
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
                progress=report,
            )
        unread = sum(summary.error is not None for summary in summaries)
        failure = "Most steps got no decision." if is_undecided(summaries) else None
        if unread:
            failure = f"{unread:,} of {len(summaries):,} logs could not be read."
        if json_file:
            _write_json(json_file, summaries, settings, failure)
        if html:
            _write_html(html, summaries, settings, backend, failure)
    if unread < len(summaries):
        say("Wrote " + ", ".join(str(path) for path in (output, events, json_file, html) if path))
    if failure:
        if len(summaries) > 1 or not unread:
            complain(f"error: {failure}")
        raise Exit(2 if unread else 1)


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
    from mercygen.batch import is_undecided

    if summary.error is not None:
        complain(f"error: {summary.error}")
        return
    say(f"{summary.description}\n  {_shares([summary])}")
    if summary.events:
        say("  " + ", ".join(_events(kind, events) for kind, events in summary.events.items()))
    if is_undecided([summary]):
        complain(f"warning: most steps of {summary.log} got no decision.")


def _shares(summaries: list["LogSummary"]) -> str:
    steps = sum(summary.steps for summary in summaries)
    counts = {word: sum(each.labels[word] for each in summaries) for word in reversed(summaries[0].labels)}
    shares = ", ".join(f"{count / steps:.1%} {word}" for word, count in counts.items())
    return f"{steps:,} steps: {shares}" if shares else f"{steps:,} steps"


def _events(kind: str, events: "EventCount") -> str:
    count = f"{events.count:,} {kind}{'' if events.count == 1 else 's'}"
    return (
        count
        if events.mean_duration is None
        else f"{count} of {1000 * events.mean_duration:,.0f} ms on average"
    )


def _write_html(
    path: Path, summaries: list["LogSummary"], settings: "Settings", backend: str, failure: str | None
) -> None:
    from dataclasses import replace

    from mercygen.batch import provenance_of
    from mercygen.classifier import Classifier
    from mercygen.logs import load_recordings
    from mercygen.report.gaze import gaze_page
    from mercygen.report.page import Page, Section, write_html

    good = [log for log in summaries if log.error is None]
    verdict = " ".join(filter(None, [failure, _shares(good) if good else None]))
    notes = [log.error or log.description for log in summaries]
    if good and good[0].events:
        # Read again one by one, so that no more than one log is in memory.
        recordings = (
            replace(recording, name=name)
            for log in good
            for recording, name in zip(
                load_recordings(log.log, settings)[1], log.read["recordings"], strict=True
            )
        )
        page = gaze_page(verdict, recordings, Classifier(settings, backend), notes)
    else:
        page = Page("mercygen classify", verdict, None, [Section("What was read", notes)])
    write_html(path, replace(page, passed=False) if failure else page, provenance_of(summaries, settings))


def _write_json(path: Path, summaries: list["LogSummary"], settings: "Settings", failure: str | None) -> None:
    from mercygen.batch import is_undecided, provenance_of
    from mercygen.report.machine import write_json

    result = {
        "passed": failure is None,
        "error": failure,
        "algorithm": settings.model or settings.algorithm,
        "dtype": settings.dtype,
        "rate": settings.rate,
        "logs": [
            {
                "log": log.log,
                "passed": log.error is None and not is_undecided([log]),
                "error": log.error,
                **log.read,
                "steps": log.steps,
                "labels": log.labels,
                "events": log.events,
            }
            for log in summaries
        ],
    }
    write_json(path, result, provenance_of(summaries, settings))

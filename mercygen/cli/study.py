"""`mercygen study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.errors import InputError


@with_log_options
@options.with_model_options
def command(
    table: Annotated[
        Path,
        Argument(metavar="TABLE", help="A table with the columns log, subject, group, task, start, end."),
    ],
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help="Count only this task's steps. Repeatable.")
    ] = None,
    alpha: Annotated[float, Option(metavar="P", help="The significance level.")] = 0.05,
    *,
    choice: options.ModelOptions,
    json: options.JsonFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Compare the threshold, fixations and saccades between groups of drivers and between tasks."""
    from mercygen.analysis.study import study
    from mercygen.analysis.study_page import study_page
    from mercygen.analysis.study_table import Drive, read_drives
    from mercygen.files import check_outputs
    from mercygen.logs import Recording, load_recordings
    from mercygen.project.provenance import provenance
    from mercygen.report.machine import write_json
    from mercygen.report.page import write_html
    from mercygen.report.terminal import progress_bar, show_blocks, show_verdict

    if not 0 < alpha < 1:
        raise InputError(f"--alpha must be between 0 and 1, not {alpha}.")
    settings = choice.settings(logs=logs)
    drives = read_drives(table)
    files = [table, *(drive.log for drive in drives)]
    check_outputs([json, html], [*files, *settings.files])
    descriptions = []

    def load(drive: Drive) -> list[Recording]:
        trace, recordings = load_recordings(drive.log, settings)
        descriptions.append(trace.describe())
        return recordings

    with progress_bar() as progress:
        found = study(drives, settings, task or (), load=load, progress=progress)
    show_blocks(descriptions)

    page = study_page(found, alpha, pictures=html is not None)
    made = provenance(settings, files) if json or html else None
    if json:
        how = {"algorithm": settings.model or settings.algorithm, "rate": settings.rate, "alpha": alpha}
        parts = {"comparisons": found.comparisons, "groups": found.groups, "tasks": found.tasks}
        write_json(json, {**how, **parts, "measures": found.measures, "subjects": found.subjects}, made)
    if html:
        write_html(html, page, made)
    show_blocks(block for section in page.sections for block in section.blocks)
    show_verdict(page)

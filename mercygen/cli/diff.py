"""`mercygen diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.errors import InputError


@with_log_options
def command(
    old: Annotated[Path, Argument(metavar="OLD", help="Folder of generated code, from any release.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The folder that is to take its place.")],
    log: Annotated[
        list[Path], Option(metavar="PATH", help="A log, or folder of logs, to run both on. Repeatable.")
    ],
    budget: Annotated[
        list[str] | None,
        Option(
            metavar="[OUTPUT=]PERCENT",
            help="The share of each log's steps in which an output may differ. 0 unless set. Repeatable.",
        ),
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        Option(metavar="OUTPUT=SIZE", help="A difference up to this size is no change. Repeatable."),
    ] = None,
    config: options.Config = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Run the C of two generated folders on your logs, and show what changes."""
    from mercygen.comparison import Budget, diff, report
    from mercygen.files import check_outputs
    from mercygen.logs import find_logs
    from mercygen.project.manifest import open_folder
    from mercygen.project.provenance import provenance
    from mercygen.report.failure import reporting
    from mercygen.report.machine import write_json, write_junit
    from mercygen.report.page import write_html
    from mercygen.report.terminal import progress_bar, show_blocks, show_verdict

    with reporting("diff", json, junit, html):
        settings = options.settings_from(config, logs=logs)
        before, after, paths = open_folder(old), open_folder(new), find_logs(log)
        check_outputs([json, junit, html], [*paths, *before.paths(), *after.paths(), *settings.files])
        percents = _numbers(budget, "--budget takes PERCENT or OUTPUT=PERCENT, such as 0.5")
        sizes = _numbers(tolerance, "--tolerance takes OUTPUT=SIZE, such as torque=1e-4")
        with progress_bar() as progress:
            limits = Budget(percents.pop("", None), percents, sizes)
            comparison = diff(before, after, paths, settings, limits, progress)

        brief = report.page(comparison, pictures=False)
        show_blocks(block for section in brief.sections for block in section.blocks)
        made = provenance(settings, paths, after, dated=True) if json or html else None
        if json:
            write_json(json, report.as_json(comparison), made)
        if junit:
            write_junit(junit, "mercygen.diff", report.cases(comparison))
        if html:
            write_html(html, report.page(comparison), made)
        show_verdict(brief)
    raise Exit(0 if comparison.passed else 1)


def _numbers(texts: list[str] | None, usage: str) -> dict[str, float]:
    numbers = {}
    for text in texts or []:
        name, _, value = text.rpartition("=")
        try:
            numbers[name.strip()] = float(value.removesuffix("%"))
        except ValueError:
            raise InputError(f"{usage}, not {text!r}.") from None
    return numbers

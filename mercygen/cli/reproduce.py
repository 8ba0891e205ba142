"""`mercygen reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.errors import InputError
from mercygen.report.prose import say


@with_log_options
def command(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="LOG", help="Labelled logs for Table 2. Each folder is one tracker's set."),
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder for report.html.")] = Path(
        "reproduction"
    ),
    seed: Annotated[
        int, Option(metavar="N", min=0, help="Seed of the artificial data and of the calibration.")
    ] = 0,
    config: options.Config = None,
    json: options.JsonFile = None,
    logs: LogOptions = None,
) -> None:
    """Repeat the experiments of the MERCY paper, and put its claims beside the results."""
    from mercygen.analysis.reproduction import ranking_claim, run_readings
    from mercygen.analysis.reproduction_page import reproduction_page
    from mercygen.analysis.scoring import load_labelled
    from mercygen.analysis.table_2 import table_2
    from mercygen.files import check_outputs
    from mercygen.logs import find_logs
    from mercygen.project.provenance import provenance
    from mercygen.project.settings import Settings
    from mercygen.report.machine import write_json
    from mercygen.report.page import write_html
    from mercygen.report.terminal import show_blocks, show_verdict

    # The configuration says only how to read logs. All else is the paper's.
    given = options.settings_from(config, logs=logs)
    settings = Settings(
        algorithm="mercy-2016", logs=given.logs, formats=given.formats, bus=given.bus, camera=given.camera
    )
    files, report = find_logs(paths or []), output / "report.html"
    check_outputs([report, json], [*files, *given.files])
    scores = {}
    for folder in dict.fromkeys(file.parent for file in files):
        recordings = load_labelled([file for file in files if file.parent == folder], settings)
        try:
            scores[str(folder)] = table_2(recordings, seed)
        except InputError as error:
            raise InputError(f"Table 2 on the logs in {folder}: {error}") from None
    readings = run_readings(seed)
    claims = [*next(iter(readings.values())).claims, *(ranking_claim(*each) for each in scores.items())]

    page = reproduction_page(readings, scores, claims, seed)
    made = provenance(settings, files)
    write_html(report, page, made)
    if json:
        figure_3 = {name: reading.interval_errors for name, reading in readings.items()}
        figure_4 = {name: reading.error_counts for name, reading in readings.items()}
        write_json(
            json,
            {"seed": seed, "claims": claims, "figure_3": figure_3, "figure_4": figure_4, "table_2": scores},
            made,
        )
    show_blocks(page.sections[0].blocks)
    show_verdict(page)
    say(f"Wrote {report}")

"""`mercygen calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options


@with_log_options
def command(
    paths: Annotated[list[Path], Argument(metavar="LOG...", help="Logs of one tracker, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="Configuration to write.")] = Path(
        "calibrated.toml"
    ),
    force: Annotated[bool, Option("--force", help="Replace an existing configuration.")] = False,
    segments: Annotated[int, Option(help="How many random segments to fit.")] = 200,
    segment_seconds: Annotated[float, Option(help="The length of each.")] = 10.0,
    seed: Annotated[int, Option(help="Chooses the segments.")] = 0,
    config: options.Config = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    json: options.JsonFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Fit the initial values of mercy-2016 to your tracker, and write them as a configuration."""
    from mercygen.analysis.calibration import calibrate
    from mercygen.analysis.calibration_page import calibration_page
    from mercygen.configuration import write_config
    from mercygen.files import check_outputs
    from mercygen.logs import Recording, find_logs, load_recordings
    from mercygen.report.machine import write_json
    from mercygen.report.page import write_html
    from mercygen.report.terminal import show_blocks, show_verdict

    settings = options.settings_from(config, dtype=dtype, rate=rate, logs=logs)
    files = find_logs(paths)
    check_outputs([output, json, html], [*files, options.config_file(config)])

    def read(file: Path) -> list[Recording]:
        trace, recordings = load_recordings(file, settings)
        show_blocks([trace.describe()])
        return recordings

    gaze = ((each.x, each.y) for file in files for each in read(file))
    found = calibrate(gaze, settings.rate, segments=segments, segment_seconds=segment_seconds, seed=seed)
    calibrated = found.applied_to(settings)
    write_config(output, calibrated, force)

    page = calibration_page(found, settings.rate, pictures=html is not None)
    if json:
        drawn = {"segments": segments, "segment_seconds": segment_seconds, "seed": seed}
        fit = {"threshold": found.threshold, "parameters": calibrated.parameters}
        write_json(json, {"rate": settings.rate, "speeds": len(found.speeds), **drawn, **fit})
    if html:
        write_html(html, page)
    show_blocks(block for section in page.sections for block in section.blocks)
    show_verdict(page)
    print(f"Wrote {output}")
    print(f"Next: mercygen generate --config {output}")

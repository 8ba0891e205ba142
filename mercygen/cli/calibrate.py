"""`mercygen calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.report.prose import say

if TYPE_CHECKING:
    from mercygen.logs import Recording

_INITIAL = "Initial values of mercy-2016"


@with_log_options
def command(
    paths: Annotated[list[Path], Argument(metavar="LOG", help="Logs of one tracker, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Configuration to write.")] = Path(
        "calibrated.toml"
    ),
    force: Annotated[bool, Option("--force", help="Replace an existing configuration.")] = False,
    segments: Annotated[
        int, Option(metavar="N", help="How many random segments to fit.", rich_help_panel=_INITIAL)
    ] = 200,
    segment_seconds: Annotated[
        float, Option(metavar="SECONDS", help="The length of each.", rich_help_panel=_INITIAL)
    ] = 10.0,
    seed: Annotated[int, Option(metavar="N", help="Chooses the segments.", rich_help_panel=_INITIAL)] = 0,
    config: options.Config = None,
    algorithm: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="mercy, mercy-events or mercy-2016. Unless set, mercy with labels and mercy-2016 without.",
            rich_help_panel="Model",
        ),
    ] = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    json: options.JsonFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Tune mercy to your tracker's labelled logs, or mercy-2016 to any, and write a configuration."""
    from mercygen.analysis.calibration import calibrate, positions
    from mercygen.analysis.calibration_page import calibration_page
    from mercygen.analysis.scoring import as_labelled, require_gaze
    from mercygen.analysis.tuning import tune, wants_tuning
    from mercygen.analysis.tuning_page import tuning_page
    from mercygen.configuration import write_config
    from mercygen.files import check_outputs
    from mercygen.logs import find_logs, load_recordings
    from mercygen.project.provenance import provenance
    from mercygen.report.machine import write_json
    from mercygen.report.page import write_html
    from mercygen.report.terminal import show_blocks, show_verdict

    settings = options.settings_from(config, algorithm=algorithm, dtype=dtype, rate=rate, logs=logs)
    require_gaze(settings, "calibrate")
    files = find_logs(paths)
    check_outputs([output, json, html], [*files, *settings.files])

    by_file: dict[Path, list[Recording]] = {}
    for file in files:
        trace, by_file[file] = load_recordings(file, settings)
        show_blocks([trace.describe()])
    recordings = [each for own in by_file.values() for each in own]

    result: dict[str, object]
    if wants_tuning(settings, by_file, is_asked_for=algorithm is not None):
        tuned = tune(as_labelled(recordings), settings)
        names = [each.name for each in recordings]
        calibrated, page = tuned.settings, tuning_page(tuned, names, pictures=html is not None)
        scores = {"f1_before": tuned.f1_before, "f1_left_out": tuned.f1_left_out, "gain": tuned.gain}
        result = scores | {"f1_fixed": tuned.f1_fixed, "recordings": names, "left_out": tuned.parts}
    else:
        gaze = positions(recordings)
        found = calibrate(gaze, settings.rate, segments=segments, segment_seconds=segment_seconds, seed=seed)
        calibrated = found.applied_to(settings)
        page = calibration_page(found, settings.rate, pictures=html is not None)
        drawn = {"segments": segments, "segment_seconds": segment_seconds, "seed": seed}
        result = {"speeds": len(found.speeds), **drawn, "threshold": found.threshold}
    write_config(output, calibrated, force)

    made = provenance(calibrated, files)
    if json:
        how = {"algorithm": calibrated.algorithm, "rate": settings.rate}
        write_json(json, {**how, **result, "parameters": calibrated.parameters}, made)
    if html:
        write_html(html, page, made)
    show_blocks(block for section in page.sections for block in section.blocks)
    show_verdict(page)
    say(f"Wrote {output}, for {calibrated.algorithm}")
    say(f"Next: mercygen generate --config {output}")

"""`mercygen score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.errors import InputError

if TYPE_CHECKING:
    from mercygen.project.settings import Settings

_MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "kappa": "Kappa",
    "event_f1": "Event F1",
}


@with_log_options
def command(
    paths: Annotated[
        list[Path], Argument(metavar="LOG...", help="Labelled logs, or folders of them. Each is one set.")
    ],
    config: options.Config = None,
    algorithm: Annotated[
        list[str] | None,
        Option(
            help="mercy, mercy-2016, ivt, idt, bmm or all. Repeat it to compare.",
            show_default="mercy",
            rich_help_panel="Model",
        ),
    ] = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    parameters: options.Parameters = None,
    json: options.JsonFile = None,
    logs: LogOptions = None,
) -> None:
    """Measure how well algorithms find the saccades of labelled recordings."""
    from dataclasses import asdict
    from math import isnan

    from mercygen.analysis.scoring import find_sets, load_labelled, score
    from mercygen.classifier import Classifier
    from mercygen.files import check_outputs
    from mercygen.report.machine import write_json
    from mercygen.report.page import Table
    from mercygen.report.terminal import show_blocks

    settings = options.settings_from(config, parameters, dtype=dtype, rate=rate, logs=logs)
    rivals = _rivals(settings, algorithm or [], model)
    if parameters and len(rivals) > 1:
        raise InputError("--set tunes one algorithm. To compare a tuned one, put it in a configuration.")
    classifiers = {name: Classifier(each) for name, each in rivals.items()}
    sets = find_sets(paths)
    inputs = [*(file for files in sets.values() for file in files), options.config_file(config)]
    check_outputs([json], [*inputs, *(Path(each.model) for each in rivals.values() if each.model)])

    records, rows = [], []
    for set_name, files in sets.items():
        recordings = load_labelled(files, settings)
        for name, classifier in classifiers.items():
            found = score(recordings, classifier)
            measures = {measure: getattr(found, measure) for measure in _MEASURES}
            sizes = {"recordings": len(recordings), "samples": found.samples}
            records.append({"set": set_name, "algorithm": name, **sizes, **measures, **asdict(found)})
            cells = ("-" if isnan(value) else f"{value:.3f}" for value in measures.values())
            rows.append([set_name, name, f"{found.samples:,}", *cells])
    if json:
        write_json(json, {"rate": settings.rate, "scores": records})
    caption = f"The saccade class at {settings.rate:g} Hz, with a cold start for each recording."
    show_blocks([Table(["Set", "Algorithm", "Samples", *_MEASURES.values()], rows, caption)])


def _rivals(settings: "Settings", algorithms: list[str], model: Path | None) -> dict[str, "Settings"]:
    """What to score, by name. In a comparison, the configuration tunes only its own algorithm."""
    from msgspec.structs import replace

    from mercygen.project.models import ALGORITHMS, HOST_ONLY

    names = [name for each in algorithms for name in ([*ALGORITHMS, *HOST_ONLY] if each == "all" else [each])]
    rivals = {name: replace(settings, algorithm=name, model=None) for name in names}
    if model:
        rivals[str(model)] = replace(settings, model=str(model))
    rivals = rivals or {settings.model or settings.algorithm: settings}
    if len(rivals) == 1:
        return rivals
    own = settings.model or settings.algorithm
    return {
        name: each if name == own else replace(each, parameters={}, options={})
        for name, each in rivals.items()
    }

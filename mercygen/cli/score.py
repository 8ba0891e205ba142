"""`mercygen score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.errors import InputError

if TYPE_CHECKING:
    from mercygen.project.settings import Settings

_FIXED = "best fixed"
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
        list[Path], Argument(metavar="LOG", help="Labelled logs, or folders of them. Each is one set.")
    ],
    config: options.Config = None,
    algorithm: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="mercy (the default), mercy-2016, ivt, idt, bmm or all. Repeat it to compare.",
            rich_help_panel="Model",
        ),
    ] = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    parameters: options.Parameters = None,
    parameter_file: options.ParameterFile = None,
    json: options.JsonFile = None,
    logs: LogOptions = None,
) -> None:
    """Measure how well algorithms find the saccades of labelled recordings."""
    from dataclasses import asdict

    from mercygen.analysis import scoring
    from mercygen.classifier import Classifier
    from mercygen.files import check_outputs
    from mercygen.project.provenance import provenance
    from mercygen.report.machine import write_json
    from mercygen.report.page import Table
    from mercygen.report.terminal import show_blocks

    settings = options.settings_from(config, parameters, parameter_file, dtype=dtype, rate=rate, logs=logs)
    rivals = _rivals(settings, algorithm or [], model)
    if (parameters or parameter_file) and len(rivals) > 1:
        raise InputError("--set tunes one algorithm. To compare a tuned one, put it in a configuration.")
    for each in rivals.values():
        scoring.require_gaze(each, "score")
    classifiers = {name: Classifier(each) for name, each in rivals.items()}
    sets = scoring.find_sets(paths)
    files = [file for own in sets.values() for file in own]
    check_outputs([json], [*files, *(file for each in (settings, *rivals.values()) for file in each.files)])

    scores, fixed, rows = [], [], []

    def record(set_name: str, name: str, count: int, found: scoring.Score) -> dict[str, object]:
        measures = {measure: getattr(found, measure) for measure in _MEASURES}
        rows.append([set_name, name, f"{found.samples:,}", *map(scoring.figure, measures.values())])
        sizes = {"recordings": count, "samples": found.samples}
        return {"set": set_name, "algorithm": name, **sizes, **measures, **asdict(found)}

    for set_name, own in sets.items():
        # A user's model may need further columns of the logs.
        by_model = {each.model: each for each in rivals.values()}
        read = {file: scoring.read_labelled(own, each) for file, each in by_model.items()}
        for name, classifier in classifiers.items():
            recordings = read[rivals[name].model]
            scores.append(record(set_name, name, len(recordings), scoring.score(recordings, classifier)))
        labelled = scoring.as_labelled(recordings)
        _, threshold = scoring.best_fixed_threshold(labelled)
        best = record(set_name, _FIXED, len(labelled), scoring.score_fixed(labelled, threshold))
        fixed.append(best | {"threshold": threshold})
    if json:
        first, *others = rivals
        rest = {name: provenance(rivals[name]).as_dict() for name in others}
        result = {"rate": settings.rate, "scores": scores, "best_fixed": fixed, "other_models": rest}
        write_json(json, result, provenance(rivals[first], files))
    caption = (
        f"The saccade class at {settings.rate:g} Hz, with a cold start for each recording.\n"
        f"{_FIXED.capitalize()}: the one speed threshold that suits the set's labels best."
    )
    show_blocks([Table(["Set", "Algorithm", "Samples", *_MEASURES.values()], rows, caption)])


def _rivals(settings: "Settings", algorithms: list[str], model: Path | None) -> dict[str, "Settings"]:
    """What to score, by name. In a comparison, the configuration tunes only its own algorithm."""
    from msgspec.structs import replace

    from mercygen.project.models import ALGORITHMS, HOST_ONLY

    every = [name for name in (*ALGORITHMS, *HOST_ONLY) if name != "mercy-events"]  # it has mercy's labels
    names = [name for each in algorithms for name in (every if each == "all" else [each])]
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

"""`mercygen refit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mercygen.cli import options
from mercygen.errors import InputError
from mercygen.report.prose import say


def command(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The labelled sets that docs/mercy.md lists, one to a folder.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The weights to write.")] = Path(
        "mercy_weights.py"
    ),
    seed: Annotated[int, Option(metavar="N", min=0, help="Seed of all that is drawn.")] = 0,
    json: options.JsonFile = None,
) -> None:
    """Fit the weights of mercy again, and score them on people and sets that are left out."""
    from mercygen.analysis.fitting.network import is_weights_file
    from mercygen.analysis.fitting.refit import refit
    from mercygen.analysis.fitting.refit_page import refit_blocks
    from mercygen.analysis.fitting.sets import files_of
    from mercygen.files import check_outputs, write_atomically
    from mercygen.project.provenance import provenance
    from mercygen.project.settings import Settings
    from mercygen.report.machine import write_json
    from mercygen.report.terminal import progress_bar, show_blocks

    files = files_of(folder)
    check_outputs([output, json], files)
    if output.exists() and not is_weights_file(output):
        raise InputError(f"{output} exists, and holds no weights of mercy. Choose another name with -o.")
    with progress_bar() as progress:
        found = refit(folder, seed, progress)
    write_atomically(output, found.network.source(seed))
    if json:
        result = {"seed": seed, "sets": {name: each.as_dict() for name, each in found.scores.items()}}
        write_json(json, result, provenance(Settings(), files))
    show_blocks(refit_blocks(found))
    say(f"Wrote {output}. mercy reads its weights from mercygen/models/mercy_weights.py.")

"""`mercygen init`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mercygen.cli import options
from mercygen.report.prose import say


def command(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="File to write.")] = Path(
        "mercy.toml"
    ),
    force: Annotated[bool, Option("--force", help="Replace an existing file.")] = False,
    algorithm: options.Algorithm = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
) -> None:
    """Write a commented configuration."""
    from mercygen.configuration import write_config
    from mercygen.files import check_outputs
    from mercygen.project.settings import load_settings

    check_outputs([output], [model])
    write_config(output, load_settings(algorithm=algorithm, model=model, dtype=dtype, rate=rate), force)
    say(f"Wrote {output}")

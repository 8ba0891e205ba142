"""`mercygen generate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mercygen.cli import options
from mercygen.report.prose import say


@options.with_model_options
def command(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder for the code.")] = Path(
        "gen"
    ),
    export: Annotated[
        list[str] | None,
        Option(metavar="KIND", help="Also write: fmi2, fmi3, simulink, a2l, dbc, node or bus. Repeatable."),
    ] = None,
    prefix: Annotated[
        str | None, Option(metavar="NAME", help="Start of every C name and file name. mercy unless set.")
    ] = None,
    *,
    choice: options.ModelOptions,
) -> None:
    """Write fixed-step, allocation-free C, with a CMake project, an example and a self-test."""
    from mercygen.exports.bus import rate_notice
    from mercygen.generation import generate
    from mercygen.generation.exports import tables_used
    from mercygen.wire.can_frames import identifier_notice

    settings = choice.settings(prefix=prefix)
    code = generate(output, settings, export or [])
    say(f"Generated {code.model.name} ({settings.dtype}, {settings.rate:g} Hz) in {output}:")
    for name in code.manifest.files:
        say(f"  {name}")
    if "can" in tables_used(export or []) and (notice := identifier_notice(code.model, settings)):
        say(notice)
    if "bus" in (export or []) and (notice := rate_notice(code.model, settings)):
        say(notice)
    if code.companion("camera") and "rate" not in settings.camera and not settings.bus:
        say(f"The camera stage expects {settings.rate:g} frames a second. If not, set rate in [camera].")
    say(f"Next: mercygen verify {output}")

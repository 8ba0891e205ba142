"""`mercygen generate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mercygen.cli import options


def command(
    output: Annotated[Path, Option("--output", "-o", help="Folder for the code.")] = Path("gen"),
    export: Annotated[
        list[str] | None, Option(help="Also write: fmi2, fmi3, simulink, a2l, dbc, node or bus. Repeatable.")
    ] = None,
    prefix: Annotated[
        str | None, Option(help="Start of every C name and file name.", show_default="mercy")
    ] = None,
    config: options.Config = None,
    algorithm: options.Algorithm = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    parameters: options.Parameters = None,
    parameter_file: options.ParameterFile = None,
) -> None:
    """Write fixed-step, allocation-free C, with a CMake project, an example and a self-test."""
    from mercygen.exports.bus import rate_notice
    from mercygen.generation import generate
    from mercygen.generation.exports import tables_used
    from mercygen.wire.can_frames import identifier_notice

    settings = options.settings_from(
        config,
        parameters,
        parameter_file,
        algorithm=algorithm,
        model=model,
        dtype=dtype,
        rate=rate,
        prefix=prefix,
    )
    code = generate(output, settings, export or [])
    print(f"Generated {code.model.name} ({settings.dtype}, {settings.rate:g} Hz) in {output}:")
    for name in code.manifest.files:
        print(f"  {name}")
    if "can" in tables_used(export or []) and (notice := identifier_notice(code.model, settings)):
        print(notice)
    if "bus" in (export or []) and (notice := rate_notice(code.model, settings)):
        print(notice)
    if code.companion("camera") and "rate" not in settings.camera and not settings.bus:
        print(f"The camera stage expects {settings.rate:g} frames a second. If not, set rate in [camera].")
    print(f"Next: mercygen verify {output}")

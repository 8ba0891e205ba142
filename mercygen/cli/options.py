"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mercygen.errors import InputError

if TYPE_CHECKING:
    from mercygen.project.settings import Settings

_MODEL, _REPORTS = "Model", "Reports"

Config = Annotated[
    Path | None,
    Option(help="Configuration file.", show_default="mercy.toml, if present", rich_help_panel=_MODEL),
]
Algorithm = Annotated[
    str | None,
    Option(
        help="mercy, mercy-events, mercy-2016, ivt, idt or bmm.", show_default="mercy", rich_help_panel=_MODEL
    ),
]
ModelFile = Annotated[
    Path | None, Option("--model", help="Your own model, in the subset.", rich_help_panel=_MODEL)
]
Dtype = Annotated[
    str | None, Option(help="float32 or float64.", show_default="float32", rich_help_panel=_MODEL)
]
Rate = Annotated[
    float | None, Option(help="The model's steps per second.", show_default="25", rich_help_panel=_MODEL)
]
Parameters = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Set a parameter of the model.", rich_help_panel=_MODEL),
]
ParameterFile = Annotated[
    Path | None,
    Option(
        "--parameters",
        metavar="FILE.dcm",
        help="Take parameters from a calibration tool. --set wins.",
        rich_help_panel=_MODEL,
    ),
]
JsonFile = Annotated[
    Path | None, Option("--json", help="Write the result as JSON.", rich_help_panel=_REPORTS)
]
JunitFile = Annotated[Path | None, Option("--junit", help="Write JUnit XML.", rich_help_panel=_REPORTS)]
HtmlFile = Annotated[Path | None, Option("--html", help="Write an HTML report.", rich_help_panel=_REPORTS)]


def config_file(config: Path | None) -> Path | None:
    """The configuration that a command reads: the one named, or else `mercy.toml` in this folder."""
    from mercygen.project.settings import DEFAULT_FILE

    return DEFAULT_FILE if config is None and DEFAULT_FILE.is_file() else config


def settings_from(
    config: Path | None,
    parameters: list[str] | None = None,
    parameter_file: Path | None = None,
    **overrides: object,
) -> "Settings":
    """The settings of a command: its configuration file, then `--parameters`, then its other options."""
    from mercygen.project.settings import load_settings, with_origin

    path = config_file(config)
    if path != config:
        print(f"Using {path}")
    assigned = dict(map(assignment, parameters or []))
    settings = with_origin(load_settings(path, parameters=assigned, **overrides), by_default=config is None)
    if parameter_file is None:
        return settings
    from mercygen.generation.calibrated import with_parameter_file

    return with_parameter_file(settings, parameter_file)


def assignment(text: str) -> tuple[str, object]:
    import tomllib

    name, _, value = text.partition("=")
    try:
        return name.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"--set takes NAME=VALUE, such as window=7.5 or limits=[1.5,2], not {text!r}."
        ) from None

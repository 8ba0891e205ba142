"""The options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from mercygen.cli.groups import option_group
from mercygen.errors import InputError
from mercygen.report.prose import say

if TYPE_CHECKING:
    from mercygen.project.settings import Settings

_MODEL, _REPORTS = "Model", "Reports"

Config = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="The configuration, if not mercy.toml in this folder.", rich_help_panel=_MODEL
    ),
]
Algorithm = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="mercy (the default), mercy-events, mercy-2016, ivt, idt or bmm.",
        rich_help_panel=_MODEL,
    ),
]
ModelFile = Annotated[
    Path | None,
    Option(
        "--model", metavar="FILE.py", help="Your own model, in the subset of Python.", rich_help_panel=_MODEL
    ),
]
Dtype = Annotated[
    str | None, Option(metavar="TYPE", help="float32 (the default) or float64.", rich_help_panel=_MODEL)
]
Rate = Annotated[
    float | None,
    Option(metavar="HZ", help="The model's steps per second. 25 unless set.", rich_help_panel=_MODEL),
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
    Path | None, Option("--json", metavar="FILE", help="Write the result as JSON.", rich_help_panel=_REPORTS)
]
JunitFile = Annotated[
    Path | None, Option("--junit", metavar="FILE", help="Write JUnit XML.", rich_help_panel=_REPORTS)
]
HtmlFile = Annotated[
    Path | None, Option("--html", metavar="FILE", help="Write an HTML report.", rich_help_panel=_REPORTS)
]


@dataclass(frozen=True)
class ModelOptions:
    """All that chooses and tunes a model. `with_model_options` fills a command's `choice` with it."""

    config: Config = None
    algorithm: Algorithm = None
    model: ModelFile = None
    dtype: Dtype = None
    rate: Rate = None
    parameters: Parameters = None
    parameter_file: ParameterFile = None

    def settings(self, **overrides: Any) -> "Settings":
        return settings_from(**vars(self), **overrides)


with_model_options = option_group("choice", ModelOptions.__annotations__, ModelOptions)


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
        say(f"Using {path}")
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

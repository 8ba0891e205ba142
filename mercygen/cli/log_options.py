"""The options that say how to read a log, for every command that takes one.

@with_log_options
def command(log: Path, config: Config = None, logs: LogOptions = None) -> None:
    settings = settings_from(config, logs=logs)
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mercygen.cli.groups import option_group
from mercygen.errors import InputError

LogOptions = dict[str, Any] | None

# A key of the `[logs]` table -> its flag, type, placeholder and help.
_OPTIONS: dict[str, tuple[str, Any, str, str]] = {
    "format": ("--format", str, "NAME", "The log's format, if it cannot be told from its content."),
    "time": ("--time", str, "COLUMN", "The column of times."),
    "time_unit": ("--time-unit", str, "UNIT", "min, s, ms, us, 100ns or ns."),
    "x": ("--x", str, "COLUMN", "The column or signal of horizontal gaze."),
    "y": ("--y", str, "COLUMN", "The column or signal of vertical gaze."),
    "z": ("--z", str, "COLUMN", "With --x and --y, the third axis of a direction vector."),
    "valid": ("--valid", str, "COLUMN", "A column or signal that is 0 or false where gaze is lost."),
    "minimum": ("--minimum", list[str], "COLUMN=VALUE", "Gaze is lost where a confidence is below this."),
    "inputs": ("--input", list[str], "NAME=COLUMN", "The column or signal that feeds an input of the model."),
    "label": ("--label", str, "COLUMN", "The column of true labels."),
    "recording": ("--recording", str, "COLUMN", "The column that tells recordings apart."),
    "lost_at": (
        "--lost-at",
        float,
        "VALUE",
        "A sample whose x and y both have this value is lost; nan for none.",
    ),
    "decimal": ("--decimal", str, "MARK", "The decimal mark, if a number such as 1,234 leaves it open."),
    "log_rate": ("--log-rate", float, "HZ", "Samples per second of the rows, in place of their times."),
    "dbc": ("--dbc", Path, "FILE", "The DBC that decodes a CAN log."),
}


def _as_setting(key: str, value: object) -> object:
    """As the configuration would hold it."""
    if not isinstance(value, list):
        return str(value) if isinstance(value, Path) else value
    flag, _, placeholder, _ = _OPTIONS[key]
    try:
        if key == "inputs":
            return dict(text.split("=", 1) for text in value)
        return {name: float(least) for name, least in (text.rsplit("=", 1) for text in value)}
    except ValueError:
        raise InputError(f"{flag} takes {placeholder}, not {' '.join(value)!r}.") from None


def _given(**values: object) -> dict[str, object]:
    found = {key: values[f"log_{key}_option"] for key in _OPTIONS}
    return {key: _as_setting(key, value) for key, value in found.items() if value not in (None, [])}


with_log_options = option_group(
    "logs",
    {
        f"log_{key}_option": Annotated[
            kind | None, Option(flag, metavar=placeholder, help=text, rich_help_panel="Reading logs")
        ]
        for key, (flag, kind, placeholder, text) in _OPTIONS.items()
    },
    _given,
)

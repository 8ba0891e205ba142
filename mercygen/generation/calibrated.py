"""`--parameters`: values from a calibration tool, which count as if each were given with `--set`."""

from dataclasses import replace
from pathlib import Path

from mercygen.exports.dcm_reader import read_dcm
from mercygen.project.models import load_model
from mercygen.project.settings import Settings, settings_of


def with_parameter_file(settings: Settings, path: Path) -> Settings:
    """The file's values go over those of the configuration, and under those of the options."""
    origin = settings.origin
    assigned = origin.options.get("parameters", {})
    values = {
        name: value for name, value in read_dcm(path, load_model(settings)).items() if name not in assigned
    }
    return settings_of(
        replace(
            origin,
            options=origin.options | {"parameters": values | assigned},
            parameter_file=str(path.absolute()),
            calibrated=tuple(values),
        )
    )

"""Online classification of fixations and saccades, from one Python model to bit-exact C."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

__version__ = "0.2.0"
__all__ = [
    "Classifier",
    "InputError",
    "Result",
    "Stream",
    "classify",
    "classify_many",
    "generate",
    "load_settings",
    "read_log",
    "simulate_drive",
]

# Imported on first use, so that the command line starts without the numerical libraries.
_HOMES = {
    **dict.fromkeys(("Classifier", "Result", "Stream", "classify", "classify_many"), "classifier"),
    "InputError": "errors",
    "generate": "generation",
    "load_settings": "project.settings",
    "read_log": "logs",
    "simulate_drive": "simulate",
}

# Python started in a checkout finds this folder before the installed package. There, the
# sub-packages templates, c_runtime and hil_harness lie beside it.
if (Path(__file__).parents[1] / "hil_harness" / "__init__.py").is_file():
    __path__.append(str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from mercygen.classifier import Classifier, Result, Stream, classify, classify_many
    from mercygen.errors import InputError
    from mercygen.generation import generate
    from mercygen.logs import read_log
    from mercygen.project.settings import load_settings
    from mercygen.simulate import simulate_drive
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'mercygen' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"mercygen.{_HOMES[name]}"), name)
        return globals()[name]

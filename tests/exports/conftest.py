import ctypes
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from models_in_docs import USER_MODEL

from mercygen.backends import make_backend
from mercygen.backends.compiler import LIBRARY_SUFFIX, find_compiler
from mercygen.generation import generate
from mercygen.settings import load_settings

AWKWARD = Path(__file__).with_name("awkward_model.py")
LONG_PREFIX = "Driver_monitor_front_lef"
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wstrict-prototypes", "-Werror"]


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """The generated code of a named configuration, with one export."""
    user = tmp_path_factory.mktemp("model") / "limit.py"
    user.write_text(USER_MODEL, "utf-8")
    configurations = {
        "default": {},
        "double": {"dtype": "float64"},
        "user": {"model": user, "prefix": "eye", "rate": 60.0},
        "awkward": {"model": AWKWARD},
        "awkward-double": {"model": AWKWARD, "dtype": "float64", "prefix": LONG_PREFIX, "rate": 2000.0},
    }

    @cache
    def code(name, kind, **can):
        settings = load_settings(**configurations[name], can=can)
        return generate(tmp_path_factory.mktemp(kind), settings, [kind])

    return code


@pytest.fixture(scope="session")
def cc(require):
    return require(find_compiler(), "a C compiler")


@pytest.fixture(scope="session")
def load_c(cc):
    """The model and these further files as a library, built as C89 with warnings as errors."""

    def load(code, *names, extra=None):
        files = code.sources(code.model) | {name: (code.folder / name).read_bytes() for name in names}
        flags = cc.library_flags(["-std=c89", "-O1", *STRICT])
        return ctypes.CDLL(str(cc.build(files | (extra or {}), flags, LIBRARY_SUFFIX)))

    return load


@pytest.fixture(scope="session")
def gaze():
    """x, y and valid: fixations, saccades, NaN and samples marked as lost."""
    random = np.random.default_rng(6)
    x, y = np.cumsum(random.normal(size=(2, 300)) * np.where(random.random(300) < 0.2, 40, 0.1), axis=1)
    x[50:53] = np.nan
    return x, y, random.random(300) > 0.03


@pytest.fixture(scope="session")
def reference():
    """Every output and estimate of the Python model, by name."""

    def run(model, x, y, valid):
        backend = make_backend(model, "python")
        backend.reset()
        real = model.unit.real.dtype
        outputs, states = backend.trace([x.astype(real), y.astype(real), valid])
        estimates = {field.name: states[field.name] for field in model.unit.estimates}
        return estimates | {name: outputs[name] for name in outputs.dtype.names}

    return run

import ctypes
import json
import shutil
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from models_in_docs import USER_MODEL

from mercygen.backends import make_backend
from mercygen.generation import generate
from mercygen.language.model import Model
from mercygen.project.settings import load_settings
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, find_compiler, zig

AWKWARD = Path(__file__).with_name("awkward_model.py")
TABLES = AWKWARD.with_name("tables_model.py")
SAMPLES = Path(__file__).parents[1] / "sample_models"
LONG_PREFIX = "Driver_monitor_front_lef"
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wstrict-prototypes", "-Werror"]


class Fmu(NamedTuple):
    kind: str
    model: Model
    archive: Path
    folder: Path


@pytest.fixture(params=["fmi2", "fmi3"])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def settings_of(tmp_path_factory):
    """The settings of a named configuration."""
    user = tmp_path_factory.mktemp("model") / "limit.py"
    user.write_text(USER_MODEL, "utf-8")
    configurations = {
        "default": {},
        "double": {"dtype": "float64"},
        "user": {"model": user, "prefix": "eye", "rate": 60.0},
        "awkward": {"model": AWKWARD},
        "awkward-double": {"model": AWKWARD, "dtype": "float64", "prefix": LONG_PREFIX, "rate": 2000.0},
        "tables": {"model": TABLES},
        "tables-double": {"model": TABLES, "dtype": "float64"},
        "bare": {"model": AWKWARD.with_name("bare_model.py")},
        "controller": {"model": SAMPLES / "controller.py"},
        "glances": {"model": SAMPLES / "glances.py"},
        "mercy-events": {"algorithm": "mercy-events"},
    }
    return lambda name, **more: load_settings(**configurations[name], **more)


@pytest.fixture(scope="session")
def generated(tmp_path_factory, settings_of):
    """The generated code of a named configuration, with one export."""

    @cache
    def code(name, kind, **can):
        return generate(tmp_path_factory.mktemp(kind), settings_of(name, can=can), [kind])

    return code


@pytest.fixture(scope="session")
def unpacked(generated, require):
    """An FMU, as its model, its archive and a folder with its contents."""
    require(find_spec("fmpy") and zig(), "FMPy and ziglang")

    @cache
    def unpack(name, kind):
        code = generated(name, kind)
        archive = code.folder / f"{code.model.prefix}_{kind}.fmu"
        shutil.unpack_archive(archive, code.folder / "contents", "zip")
        return Fmu(kind, code.model, archive, code.folder / "contents")

    return unpack


@pytest.fixture(scope="session")
def cc(require):
    return require(find_compiler(), "a C compiler")


@pytest.fixture(scope="session")
def load_c(cc):
    """The model and these further files as a library, built as C89 with warnings as errors."""

    def load(code, *names):
        files = code.sources(code.model) | {name: (code.folder / name).read_bytes() for name in names}
        flags = cc.library_flags(["-std=c89", "-O1", "-g", *STRICT])
        return ctypes.CDLL(str(cc.build(files, flags, LIBRARY_SUFFIX)))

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
    """Every output and estimate of the Python model, by name. `tune` is a step and new parameters for it."""

    def run(model, x, y, valid, tune=(0, {})):
        backend = make_backend(model, "python")
        backend.reset()
        inputs = [x.astype(model.unit.real.dtype), y.astype(model.unit.real.dtype), valid]
        before = backend.trace([values[: tune[0]] for values in inputs])
        backend.params[:] = model.with_parameters(tune[1]).params_record()
        after = backend.trace([values[tune[0] :] for values in inputs])
        outputs, states = map(np.concatenate, zip(before, after, strict=True))
        estimates = {field.name: states[field.name] for field in model.unit.estimates}
        return estimates | {name: outputs[name] for name in outputs.dtype.names}

    return run


@pytest.fixture
def octave(require, tmp_path):
    """Run MATLAB code with a stand-in for Simulink, which records its calls."""
    require(shutil.which("octave"), "octave")

    def run(code):
        setup = f"addpath('{Path(__file__).with_name('simulink_stand_in')}'); global calls; calls = {{}};"
        report = "disp(jsonencode(struct('calls', {calls}, 'folder', pwd)))"
        command = ["octave", "--no-gui", "--norc", "--quiet", "--eval", f"{setup}\n{code}\n{report}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=60)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run

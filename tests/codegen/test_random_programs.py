import numpy as np
import pytest
from random_programs import random_program

from mercygen.backends import lanes, make_backend
from mercygen.codegen.render import core_files
from mercygen.project.models import load_model
from mercygen.project.settings import Settings
from mercygen.toolchain.compiler import host_compiler

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 24))]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_backend_gives_the_bits_of_python(seed, tmp_path):
    path = tmp_path / "random_model.py"
    path.write_text(random_program(seed))
    model = load_model(Settings(model=str(path), dtype=("float32", "float64")[seed % 2]))
    random = np.random.default_rng(seed)
    pairs = [tuple(random.normal(0, 3, (2, 200)).round(digits)) for digits in (0, 1, 9, 9, 9)]
    pairs[0][0][::17] = np.nan
    columns = model.unit.output.fields

    expected = [make_backend(model, "python").run(pair, columns) for pair in pairs]
    found = {
        name: [make_backend(model, name).run(pair, columns) for pair in pairs] for name in ("numba", "c")
    }
    found["lanes"] = lanes.run_many(model, pairs, columns, workers=1)
    for name, results in found.items():
        for wanted, result in zip(expected, results, strict=True):
            for column in wanted:
                assert result[column].tobytes() == wanted[column].tobytes(), (name, column)

    flags = [
        "-c",
        "-std=c89",
        "-pedantic-errors",
        "-Werror=unused",
        "-Werror=uninitialized",
        "-Werror=double-promotion",
    ]
    host_compiler().compile(core_files(model), flags, tmp_path / "model.o")

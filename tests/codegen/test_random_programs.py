import numpy as np
import pytest
from random_programs import write_random_program

from mercygen.backends import lanes, make_backend
from mercygen.codegen.lanes import stages
from mercygen.codegen.primitives import primitives
from mercygen.codegen.render import core_files
from mercygen.language import tree
from mercygen.project.models import load_model
from mercygen.project.settings import Settings
from mercygen.toolchain.compiler import host_compiler

SEEDS = range(16)
STRICT = [
    "-c",
    "-std=c89",
    "-pedantic-errors",
    "-Werror=unused",
    "-Werror=uninitialized",
    "-Werror=double-promotion",
]


def random_model(seed, folder):
    """An even seed gives one for the lanes. It is drawn again while it is too long for them."""
    path = write_random_program(folder, seed, for_lanes=seed % 2 == 0)
    model = load_model(Settings(model=str(path), dtype=("float32", "float64")[seed // 2 % 2]))
    return random_model(seed + 100, folder) if "operations" in (lanes.declines(model) or "") else model


def guessing_staging(graph):
    """In stages, with guesses, whether or not that would pay."""
    steered = (stages.holding(graph, cell) for cell in graph.cells)
    return stages.staged(max(steered, key=lambda each: len(each.values)))


def random_values(field, random, digits):
    if field.type.is_real:
        return np.where(random.random(200) < 0.03, np.nan, random.normal(0, 3, 200).round(digits))
    low, high = field.type.limits if field.type.is_integer else (0, 1)
    return random.integers(low, high, 200, field.type.dtype, endpoint=True)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[] if seed == 1 else pytest.mark.slow) for seed in SEEDS]
)
def test_every_backend_gives_the_bits_of_python(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "staging", guessing_staging)
    model, random = random_model(seed, tmp_path), np.random.default_rng(seed)
    unit = model.unit
    runs = [[random_values(field, random, digits) for field in unit.inputs] for digits in (0, 1, 9, 9, 9)]
    columns = [*unit.output.fields, *(field for field in unit.state.fields if not field.length)]
    columns = [field for field in columns if field.name != "inner.real" or field in unit.output.fields]

    expected = [make_backend(model, "python").run(inputs, columns) for inputs in runs]
    found = {
        name: [make_backend(model, name).run(inputs, columns) for inputs in runs] for name in ("numba", "c")
    }
    assert (lanes.declines(model) is None) == (seed % 2 == 0)
    if seed % 2 == 0:
        found["lanes"] = lanes.run_many(model, runs, columns, workers=1)
        found["lanes, alone"] = [lanes.run_many(model, [each], columns, workers=1)[0] for each in runs]
    for name, results in found.items():
        for wanted, result in zip(expected, results, strict=True):
            for column in wanted:
                assert result[column].tobytes() == wanted[column].tobytes(), (name, column)
    host_compiler().compile(core_files(model), STRICT, tmp_path / "model.o")


@pytest.mark.slow
def test_the_programs_have_every_construct(tmp_path):
    nodes, operations = set(), set()
    for seed in SEEDS:
        unit = random_model(seed, tmp_path).unit
        nodes |= set(map(type, unit.nodes))
        operations |= {each.operation for each in primitives(unit)}
    assert nodes == set((tree.Statement | tree.Argument).__args__)
    assert operations >= {"abs", "add", "div", "max", "min", "mod", "mul", "neg", "saturate", "sub"}

"""Models with their own inputs, parts and arrays, in the tools that read the exports."""

import numpy as np
import pytest

from mercygen.verify.exports.trial import in_python, sample_inputs

fmpy = pytest.importorskip("fmpy")
from fmpy.fmi1 import FMICallException  # noqa: E402
from fmpy.validation import validate_fmu  # noqa: E402

pytestmark = pytest.mark.skipif(
    fmpy.platform_tuple[:10] not in ("x86_64-lin", "x86_64-win"), reason="no binary"
)

MODELS = [
    pytest.param(name, marks=pytest.mark.slow) for name in ("controller", "glances", "mercy-events", "bare")
]


@pytest.mark.parametrize("name", MODELS)
def test_the_fmu_is_valid_and_fmpy_gets_the_bits_of_python(unpacked, kind, name):
    fmu = unpacked(name, kind)
    assert validate_fmu(str(fmu.archive)) == []
    inputs = {name: np.tile(values, 4) for name, values in sample_inputs(fmu.model).items()}  # fills a ring
    steps, period = 4 * 288, 1 / fmu.model.unit.rate
    expected = in_python(fmu.model, inputs, np.zeros(steps, bool))
    table = np.rec.fromarrays([np.arange(steps) * period, *inputs.values()], names=["time", *inputs])
    rows = fmpy.simulate_fmu(
        fmu.archive,
        input=np.asarray(table),
        output=list(expected),
        output_interval=period,
        stop_time=steps * period,
    )
    assert sum(len(np.unique(values)) > 1 for values in expected.values()) > len(expected) / 2
    for field, values in expected.items():
        assert np.array(rows[field][1:], float).tobytes() == values.astype(float).tobytes(), field


@pytest.fixture
def tables(unpacked, kind):
    fmu = unpacked("tables", kind)
    description = fmpy.read_model_description(fmu.folder)
    instance = fmpy.instantiate_fmu(str(fmu.folder), description)
    yield fmu, instance, {variable.name: variable for variable in description.modelVariables}
    instance.freeInstance()


def test_arrays_have_their_start_values_and_are_checked_whole(tables, kind):
    fmu, instance, variables = tables
    assert validate_fmu(str(fmu.archive)) == []
    defaults = fmu.model.plain_parameters["levels"]
    if kind == "fmi2":
        described = [variables[f"levels[{index}]"] for index in range(1, 9)]
        get, put = instance.getInteger, instance.setInteger
    else:
        described = [variables["levels"]]
        get, put = (lambda references: instance.getInt8(references, 8)), instance.setInt8
    references = [each.valueReference for each in described]
    assert [int(word) for each in described for word in each.start.split()] == get(references) == defaults

    put(references, list(range(-4, 4)))
    with pytest.raises(FMICallException):
        put(references, [9] * 7 + [-101])
    with pytest.raises(FMICallException):
        if kind == "fmi2":  # one element past the end
            put([2 * references[-1] - references[-2]], [0])
        else:
            put(references, [9] * 7)
    assert get(references) == list(range(-4, 4))


def test_an_input_starts_in_its_range_and_the_clock_makes_way_for_it(tables):
    _, _, variables = tables
    assert (variables["time"].causality, float(variables["time"].start)) == ("input", 1.0)
    assert variables["TIME"].causality == "independent"

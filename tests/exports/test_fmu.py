"""The behaviour of the FMUs, through FMPy."""

import ctypes
import math
from functools import partial

import numpy as np
import pytest

fmpy = pytest.importorskip("fmpy")
from fmpy import fmi2, fmi3  # noqa: E402
from fmpy.fmi1 import FMICallException  # noqa: E402
from fmpy.validation import validate_fmu  # noqa: E402

pytestmark = pytest.mark.skipif(
    fmpy.platform_tuple[:10] not in ("x86_64-lin", "x86_64-win"), reason="no binary"
)

slow = partial(pytest.param, marks=pytest.mark.slow)
CONFIGURATIONS = ["default", "awkward-double", slow("double"), slow("user"), slow("awkward")]


class Instance:
    """One instance of either version, by the names of its variables. It keeps what the FMU logs."""

    def __init__(self, fmu, token=None):
        self.kind, self.model, self.time, self.log, self.allocations = fmu.kind, fmu.model, 0.0, [], []
        description = fmpy.read_model_description(str(fmu.folder), validate=False)
        self.variables = {variable.name: variable for variable in description.modelVariables}
        self.api = (fmi2.FMU2Slave if fmu.kind == "fmi2" else fmi3.FMU3Slave)(
            guid=token or description.guid,
            modelIdentifier=description.coSimulation.modelIdentifier,
            unzipDirectory=str(fmu.folder),
            instanceName="test",
        )

    def instantiate(self, logging=True):
        def log(*arguments):
            self.log.append(arguments[-1].decode())

        def allocate(count, size):
            self.allocations.append(ctypes.create_string_buffer(count * size))
            return ctypes.addressof(self.allocations[-1])

        if self.kind == "fmi3":
            self.api.instantiate(logMessage=log, loggingOn=logging)
        else:
            callbacks = fmi2.fmi2CallbackFunctions(
                fmi2.fmi2CallbackLoggerTYPE(log),
                fmi2.fmi2CallbackAllocateMemoryTYPE(allocate),
                fmi2.fmi2CallbackFreeMemoryTYPE(lambda _: None),
            )
            self.api.instantiate(callbacks=callbacks, loggingOn=logging)
        return self

    def initialize(self, start=0.0, stop=None):
        self.time = start
        if self.kind == "fmi2":
            self.api.setupExperiment(startTime=start, stopTime=stop)
            self.api.enterInitializationMode()
        else:
            self.api.enterInitializationMode(startTime=start, stopTime=stop)
        self.api.exitInitializationMode()
        return self

    def __getitem__(self, name):
        if name not in self.variables:
            return int(self[f"{name}__high"]) << 32 | int(self[f"{name}__low"])
        variable = self.variables[name]
        return getattr(self.api, f"get{variable.type}")([variable.valueReference])[0]

    def __setitem__(self, name, value):
        variable = self.variables[name]
        getattr(self.api, f"set{variable.type}")([variable.valueReference], [value])

    def state(self, call, *arguments):
        """A function on FMU states, which the versions spell differently."""
        name = {name.lower(): name for name in dir(self.api)}[f"{call}fmustate"]
        return getattr(self.api, name)(*arguments)

    def step(self, size=None):
        size = 1 / self.model.unit.rate if size is None else size
        self.api.doStep(self.time, size)
        self.time += size

    def run(self, x, y, valid):
        fields = (*self.model.unit.output.fields, *self.model.unit.estimates)
        rows = []
        for sample in zip(x.tolist(), y.tolist(), valid.tolist(), strict=True):
            self["x"], self["y"], self["valid"] = sample
            self.step()
            rows.append(tuple(self[field.name] for field in fields))
        return np.array(rows, [(field.name, field.type.dtype) for field in fields])

    def refuses(self, reason, call, *arguments):
        self.log.clear()
        with pytest.raises(FMICallException) as refusal:
            call(*arguments)
        assert refusal.value.status == fmi2.fmi2Error
        assert len(self.log) == 1
        assert reason in self.log[0]


@pytest.fixture
def make(unpacked, kind):
    return lambda name="default": Instance(unpacked(name, kind)).instantiate()


def assert_same(rows, expected, part=slice(None)):
    assert {name: rows[name].tobytes() for name in rows.dtype.names} == {
        name: values[part].tobytes() for name, values in expected.items()
    }


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_it_is_valid_and_gives_the_bits_of_python(unpacked, kind, make, name, gaze, reference):
    assert validate_fmu(str(unpacked(name, kind).archive)) == []
    instance = make(name).initialize()
    assert instance["label"] == 0
    assert_same(instance.run(*gaze), reference(instance.model, *gaze))


def test_the_description_has_units_ranges_and_exact_start_values(make):
    instance = make("awkward-double")
    limit = instance.variables["limit"]
    assert (limit.causality, limit.variability, limit.unit) == ("parameter", "tunable", '°/s "<&>" \\')
    assert (float(limit.min), float(limit.max)) == (-1, 1e6)
    assert float(limit.start) == instance["limit"] == 0.1234567891234
    assert "</a> & ]]>" in limit.description
    assert "1 FIXATION" in instance.variables["label"].description
    assert instance.variables["time"].causality == "parameter"
    assert instance.variables["TIME"].causality == "independent"


def test_variables_are_in_range_before_the_first_step(make):
    instance = make().initialize()
    for name, variable in instance.variables.items():
        if variable.min is not None:
            real = np.float32 if variable.type == "Float32" else float
            assert real(variable.min) <= instance[name] <= real(variable.max), name


def test_parameters_are_set_before_the_start_and_tuned_after_it(make, gaze, reference):
    instance = make("awkward-double")
    instance["start"], instance["time"], instance["limit"] = 7, 2**32 - 1, 2.5
    if instance.kind == "fmi2":
        instance["mask__high"], instance["mask__low"] = 0x87654321, 0x12345679
    else:
        instance["mask"] = 0x8765432112345679
    model = instance.model.with_parameters(
        {"start": 7, "time": 2**32 - 1, "limit": 2.5, "mask": 0x8765432112345679}
    )
    expected = reference(model, *gaze, tune=(100, {"enabled": False, "start": 2}))
    assert_same(instance.initialize().run(*(each[:100] for each in gaze)), expected, slice(100))
    instance["enabled"], instance["start"] = False, 2
    assert_same(instance.run(*(each[100:] for each in gaze)), expected, slice(100, None))


def test_instances_are_independent_and_reset(make, gaze, reference):
    one, other = make().initialize(), make().initialize()
    expected = reference(one.model, *gaze)
    field = one.model.unit.params.fields[0]
    default = other[field.name]
    other[field.name] = field.range[1].item()
    for part in (slice(0, 100), slice(100, 300)):
        assert_same(one.run(*(each[part] for each in gaze)), expected, part)
        other.run(*(each[::-3] for each in gaze))
    other.api.terminate()
    other.api.reset()
    assert other[field.name] == default
    assert_same(other.initialize().run(*gaze), expected)


def test_states_roll_back_and_move_between_instances(make, gaze, reference):
    instance, other = make().initialize(), make()
    instance.run(*(values[:100] for values in gaze))
    instance.step(0.01)  # one more tick on the held sample, and into its period
    expected = reference(instance.model, *(np.insert(values, 100, values[99]) for values in gaze))
    time, state = instance.time, instance.state("get")
    moved = other.state("deserialize", instance.state("serialize", state))
    for each, saved in ((instance, state), (instance, state), (other, moved)):
        each.state("set", saved)
        each.time = time
        each.step(0.03)
        assert_same(each.run(*(values[100:] for values in gaze)), expected, slice(101, None))


def test_bad_states_are_refused(make):
    instance, other = make().initialize(), make("awkward-double").initialize()
    state = instance.state("get")
    data = instance.state("serialize", state)
    other.refuses("not an FMU state of this instance", other.state, "set", state)
    other.refuses("another FMU", other.state, "deserialize", data + bytes(1000))
    for damaged in (data[:-1], data[:60] + bytes([data[60] ^ 1]) + data[61:]):
        instance.refuses("damaged", instance.state, "deserialize", damaged)
    freed = type(state)(state.value)
    instance.state("free", state)
    instance.refuses("freed", instance.state, "set", freed)


def test_nothing_is_allocated_after_instantiation(unpacked, gaze):
    instance = Instance(unpacked("default", "fmi2")).instantiate().initialize()
    instance.run(*gaze)
    states = [instance.state("get") for _ in range(64)]
    instance.refuses("Free or reuse", instance.state, "get")
    instance.state("free", states[5])
    instance.state("deserialize", instance.state("serialize", states[0]))
    instance.api.reset()
    assert len(instance.allocations) == 1


@pytest.mark.parametrize("sizes", [[1], [10], [7], [30], [40, 3, 37, 0.5, 21]])
def test_a_tick_takes_the_inputs_in_force_when_its_period_starts(make, sizes, reference):
    instance = make().initialize(start=-3.0)
    starts = np.cumsum([0, *sizes * (800 // int(sum(sizes)))])
    x = np.random.default_rng(2).normal(size=len(starts)) * 30
    taken = np.searchsorted(starts, np.arange(0, starts[-1], 40), "right") - 1
    expected = reference(instance.model, x[taken], np.zeros(len(taken)), np.ones(len(taken), bool))
    for index, size in enumerate(np.diff(starts)):
        instance["x"] = x[index]
        instance.step(size / 1000)
        tick = np.searchsorted(taken, index, "right") - 1  # its results are there at once, and are held
        assert all(instance[name] == expected[name][tick] for name in expected)


@pytest.mark.parametrize(
    ("start", "size", "error"),
    [(255.0, 5e-4, 0.0), (0.0, 5e-4, 3e-12), (0.0, 5e-4, -3e-12), (1.7e9, 5e-4, 0.0), (0.0, 5e-4 / 3, 0.0)],
)
def test_rounding_in_the_masters_time_loses_no_tick(make, start, size, error):
    instance = make("awkward-double").initialize(start)
    for step in range(2400):
        size_now = (start + (step + 1) * size + error) - instance.time
        instance.step(size_now)
        assert instance["counter"] == (step // round(5e-4 / size) + 1) % 256


def test_a_slower_master_is_refused_with_the_reason(make):
    instance = make().initialize()
    for size in (0.0401, 0.08, math.inf):
        instance.refuses("seem to stand still", instance.step, size)
    instance.step(0.04)


def test_no_step_size_is_advertised_whose_multiples_it_refuses(unpacked):
    description = fmpy.read_model_description(str(unpacked("default", "fmi3").folder), validate=False)
    assert description.coSimulation.fixedInternalStepSize is None
    assert float(description.defaultExperiment.stepSize) == 0.04


def test_it_logs_only_while_logging_is_on(unpacked, kind):
    instance = Instance(unpacked("default", kind)).instantiate(logging=False)

    def is_silent():
        instance.log.clear()
        with pytest.raises(FMICallException):
            instance.step()
        return not instance.log

    assert is_silent()
    for categories in ([], ["logStatusError"]):
        instance.api.setDebugLogging(True, categories)
        assert not is_silent()
        instance.refuses("only log category", instance.api.setDebugLogging, False, ["logEvents"])
        instance.api.setDebugLogging(False, categories)
        assert is_silent()

    stranger = Instance(unpacked("default", kind), token="{other}")
    with pytest.raises(Exception, match="instantiate"):
        stranger.instantiate(logging=False)
    assert stranger.log == []


def test_bad_steps_are_refused(make):
    instance = make().initialize(stop=0.08)
    for size in (0.0, -0.04, math.nan):
        instance.refuses("above zero", instance.step, size)
    instance.step()
    for time in (0.0, 0.08, math.nan):
        instance.refuses("where the last one ended", instance.api.doStep, time, 0.04)
    instance.step()
    instance.step()
    instance.refuses("stop time", instance.step)
    instance.api.reset()
    instance.refuses("start time", instance.initialize, math.nan)


def test_a_bad_parameter_is_refused_and_changes_nothing(make):
    instance = make("awkward-double")
    bad = [
        ("limit", math.nan),
        ("limit", -1.5),
        ("limit", math.inf),
        ("start", 0),
        ("start", 10),
        ("mode", 2),
    ]
    if instance.kind == "fmi2":
        bad += [("start", 259), ("start", -253), ("time", 0.5), ("time", 2.0**32), ("time", math.nan)]
    for _ in ("before the start", "while stepping"):
        for name, value in bad:
            before = instance[name]
            instance.refuses(f"The parameter {name} must be", instance.__setitem__, name, value)
            assert instance[name] == before
        instance.api.reset()
        instance.initialize()
    x, limit = instance.variables["x"], instance.variables["limit"]
    set_reals = getattr(instance.api, f"set{x.type}")
    instance.refuses("limit", set_reals, [x.valueReference, limit.valueReference], [1.0, -5.0])
    assert instance["x"] == 0


def test_bad_references_are_refused(make):
    instance = make().initialize()
    instance.refuses("No input or parameter", instance.__setitem__, "threshold", 1.0)
    for reference in (0, instance.variables["x"].valueReference, 2**32 - 1):
        instance.refuses("No variable", instance.api.getBoolean, [reference])
        instance.refuses("No variable", instance.api.getString, [reference])
        instance.refuses("No input", instance.api.setBoolean, [reference], [True])
    assert instance.api.getString([]) == []


def test_calls_out_of_order_are_refused(make):
    instance = make()
    api = instance.api
    calls = {
        "enter": api.enterInitializationMode,
        "exit": api.exitInitializationMode,
        "step": instance.step,
        "set": partial(instance.__setitem__, "x", 1.0),
        "terminate": api.terminate,
    }
    for allowed in (["set", "enter"], ["set", "exit"], ["set", "step", "terminate"], []):
        for name in calls.keys() - allowed:
            instance.refuses("Out of order", calls[name])
        for name in allowed:
            calls[name]()
    instance.refuses("capability", api.getDirectionalDerivative, [1], [1], [1.0])


def test_another_models_description_is_refused(unpacked, kind):
    instance = Instance(unpacked("default", kind), token="{other}")
    with pytest.raises(Exception, match="instantiate"):
        instance.instantiate()
    assert "does not belong" in instance.log[0]


def test_no_function_crashes_on_null_pointers(make):
    instance = make().initialize()
    library = ctypes.CDLL(instance.api.dll._name)
    names = [name for name in dir(instance.api) if name.startswith(instance.kind) and hasattr(library, name)]
    assert len(names) > 30
    one = ctypes.c_size_t(1)
    for name in names:
        for component in (None, instance.api.component):
            if component is None or not any(word in name for word in ("FreeInstance", "Instantiate")):
                # The third argument of a get or set is its count.
                is_access = name[4:7] in ("Get", "Set") and "Status" not in name
                status = library[name](
                    ctypes.c_void_p(component), None, one if is_access else None, *[None] * 10
                )
                if component is None and not any(
                    word in name for word in ("Free", "Inst", "Version", "Platform")
                ):
                    assert status == fmi2.fmi2Error, name

import json
from pathlib import Path

import numpy as np
import pytest

import mercygen
from mercygen.backends.reference import ReferenceBackend
from mercygen.logs import find_logs, load_recordings
from mercygen.project.settings import Settings
from mercygen.toolchain import cortex_m
from mercygen.verify import answers
from mercygen.verify.stimuli import built_in
from mercygen.verify.targets import cross, probe
from mercygen.verify.targets.catalogue import BUILT_IN, select_targets
from mercygen.verify.targets.probe import Crash
from mercygen.verify.verification import verify


def installed(require, *names, cflags=()):
    selection = select_targets(["all"], Settings(), cflags)
    require(not selection.missing.keys() & names, " ".join(selection.missing.values()))
    return [target for target in selection.targets if target.name in names]


def played(code, targets):
    """Each target's answers to the stimuli of the model alone, or None if they are not Python's."""
    words = built_in(code.model).script
    expected = answers.play(ReferenceBackend(code.model), words).digest
    found = {target.name: target.load(code, code.model)(words) for target in targets}
    return {name: each if each.digest == expected else None for name, each in found.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "instructions", "flash", "state"),
    [("mercy", 1000, 6144, 256), ("mercy-2016", 150, 2048, 128)],
)
def test_the_cortex_m4f_is_exact_and_within_its_budget(cli, extra, algorithm, instructions, flash, state):
    cli("generate", "-o", "gen", "--algorithm", algorithm)
    assert cli("verify", "gen", "--target", "cortex-m4f", "--json", "r.json", "--html", "r.html").status == 0
    report = json.loads(Path("r.json").read_text())
    target = report["targets"][-1]
    cost = target["costs"][0]
    assert (target["name"], target["mismatches"]) == ("cortex-m4f", 0)
    assert 100 < target["instructions_max"] <= cost["instructions_bound"] <= instructions
    assert (
        cost["flash"] <= flash
        and cost["state"] <= state
        and cost["stack"] <= state
        and cost["static_ram"] == 0
    )

    manifest = json.loads(Path("gen/manifest.json").read_text())
    assert report["files"]["mercy.c"] == manifest["files"]["mercy.c"]
    assert "Proof" in report["not_run"]
    for function in report["functions"]:
        assert f" {function['c_function']}(" in Path("gen", function["c_file"]).read_text()
    page = Path("r.html").read_text("utf-8")
    assert all(
        text in page for text in (manifest["files"]["mercy.c"], "-mcpu=cortex_m4", "def step(", "qualified")
    )


@pytest.mark.slow
def test_a_fault_on_the_target_alone_fails_there_alone(require, controller, plant):
    plant(
        controller,
        r"(state->last_stamp = stamp;)",
        r"\1\n#ifdef __thumb__\nstate->integral *= 1.0000001f;\n#endif\n",
    )
    numba, host, target = verify(controller, targets=installed(require, "cortex-m4f")).results
    assert not numba.failure and not host.failure
    assert "state.integral" in target.failure and "mercy.c was edited" in target.failure


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("*(volatile int *)0x50000000 = 1;", "stopped in mercy_step"),
        ('for (;;) { __asm__(""); }', "did not finish"),
    ],
)
def test_code_that_faults_or_hangs_on_bare_metal_is_caught(require, code, plant, monkeypatch, fault, message):
    monkeypatch.setattr(probe, "MAX_PLAY_SECONDS", 1)
    plant(code, r"state->last_y = new_y;", fault)
    (target,) = installed(require, "cortex-m4f")
    with pytest.raises(Crash, match=message):
        target.load(code, code.model)(built_in(code.model).all[1].script)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "dtype"), [("mercy", "float32"), ("mercy-2016", "float64")])
def test_no_bit_differs_on_any_target(require, shared, tmp_path, algorithm, dtype):
    settings = Settings(algorithm=algorithm, dtype=dtype)
    paths = find_logs([shared / "gaze/lund"])
    recordings = [recording for path in paths for recording in load_recordings(path, settings)[1]]
    targets = [
        each.with_flags([*each.flags, *cross.LIBGCC_REPAIR])
        if (each.name, dtype) == ("cortex-m4f-gcc", "float64")
        else each
        for each in installed(require, *BUILT_IN)
    ]
    result = verify(mercygen.generate(tmp_path, settings), recordings, targets=targets)
    assert result.passed
    assert [each.steps > 30_000 for each in result.results] == [True] * 10
    for cost in (cost for each in result.results for cost in each.costs):
        assert cost.no_bound or cost.instructions_max <= cost.instructions_bound


@pytest.mark.slow
@pytest.mark.parametrize("name", ["controller", "glances"])
def test_the_sample_models_are_exact_on_every_target_and_have_a_bound(require, tmp_path, name):
    code = mercygen.generate(
        tmp_path, Settings(model=str(Path(__file__).parents[1] / f"sample_models/{name}.py"))
    )
    targets = installed(require, *BUILT_IN)
    for target, answered in zip(targets, played(code, targets).values(), strict=True):
        assert answered, target.name
        if target.name.startswith("cortex-m4f"):
            assert 0 < answered.most_instructions <= target.cost(code, code.model).instructions_bound


@pytest.mark.slow
def test_the_fault_in_gccs_software_doubles_is_found_and_named(require, tmp_path):
    code = mercygen.generate(tmp_path, Settings(algorithm="mercy-2016", dtype="float64"))
    assert "GCC's library" in verify(code, targets=installed(require, "cortex-m4f-gcc")).results[-1].failure


@pytest.mark.slow
def test_the_repair_of_gccs_software_doubles_rounds_as_the_host_does(require):
    random, count = np.random.default_rng(0), 200_000
    large = (1 + random.random(count) * 2.0 ** -random.integers(0, 60, count)) * random.choice([-4, 1], count)
    # Short mantissas make ties.
    small = np.ldexp(
        random.integers(2**52, 2**53, count) & -(1 << random.integers(0, 40, count)),
        -random.integers(80, 90, count),
    )
    pairs = np.column_stack([large, small])
    (target,) = installed(require, "cortex-m4f-gcc", cflags=cross.LIBGCC_REPAIR)
    source = """void f(const double *a, int n, double *b)
        { for (; n--; a += 2) { *b++ = a[1] + a[0]; *b++ = a[0] - a[1]; } }"""
    program = target.toolchain.build(
        {"f.c": source}, [*target.flags, "-nostartfiles", "-Wl,--entry=f"], ".elf"
    )
    emulator = cortex_m.Emulator(cortex_m.read_image(program), "cortex-m4", "f", "")
    emulator.call(pairs.tobytes(), count, 60)
    assert emulator.result(pairs.nbytes) == np.column_stack([large + small, large - small]).tobytes()


@pytest.mark.slow
def test_no_bit_differs_under_flush_to_zero(require, tmp_path):
    code = mercygen.generate(tmp_path, Settings())
    targets = installed(require, "cortex-m4f", "armv7", "aarch64", "x86", cflags=[probe.FLUSH_TO_ZERO])
    assert [name for name, each in played(code, targets).items() if not each] == []

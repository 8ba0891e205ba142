"""Generation and configuration, for models with other inputs, parts, arrays and a large state."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from models_in_docs import USER_MODEL

from mercygen.project.manifest import open_code
from mercygen.project.provenance import provenance
from mercygen.project.settings import load_settings
from mercygen.toolchain.compiler import host_compiler

SAMPLE_MODELS = Path(__file__).parents[1] / "sample_models"
COUNTER = """
from mercygen.subset import UInt8, UInt32, field, struct

@struct
class Params:
    weights: list[UInt8] = field("Weights.", default=7, length=80)

@struct
class State:
    ring: list[UInt8] = field("History.", length=65536)
    head: UInt32 = field("Next slot.", range=(0, 65535))

@struct
class Output:
    oldest: UInt8 = field("What was overwritten.")

def init(state: State, params: Params) -> None:
    for i in range(65536):
        state.ring[i] = params.weights[0]
    state.head = UInt32(0)

def step(state: State, params: Params, code: UInt8, out: Output) -> None:
    out.oldest = state.ring[state.head % 65536]
    state.ring[state.head % 65536] = code
    state.head = (state.head + 1) % 65536
"""


@pytest.fixture(params=["controller", "glances", "counter"])
def model(request, cli):
    Path("counter.py").write_text(COUNTER)
    return Path("counter.py") if request.param == "counter" else SAMPLE_MODELS / f"{request.param}.py"


def self_test_passes():
    flags = ["-std=c89", "-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Werror", "-ffp-contract=off"]
    host_compiler().run([*Path("gen").absolute().glob("*.c"), *flags, "-lm", "-o", "example"], Path())
    return subprocess.run([Path("example").absolute(), "--self-test"]).returncode == 0


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_the_self_test_builds_cleanly_passes_and_stays_short(cli, model, dtype):
    assert cli("generate", "--model", model, "--dtype", dtype).status == 0
    assert self_test_passes()
    assert Path("gen/mercy_self_test.c").stat().st_size < 25_000
    assert Path("gen/mercy_events.c").exists() == (model.stem == "glances")


@pytest.mark.slow
def test_the_self_test_sees_the_far_end_of_a_large_state(cli):
    Path("counter.py").write_text(COUNTER)
    cli("generate", "--model", "counter.py")
    source = Path("gen/mercy.c")
    source.write_text(source.read_text().replace("i < 0x00010000u", "i < 0xFFFFu", 1))
    assert not self_test_passes()


def test_the_defaults_that_init_shows_are_the_models(cli, model):
    assert cli("init", "--model", model).status == 0
    shown = re.sub(r"(?m)^# (?=[\w.]+ = |    )", "", Path("mercy.toml").read_text())
    Path("shown.toml").write_text(shown)
    assert tomllib.loads(shown)["parameters"]
    effective = provenance(load_settings("mercy.toml")).settings
    assert load_settings("shown.toml").parameters == effective["parameters"]


def test_a_nested_parameter_has_one_meaning_however_it_is_written(cli):
    model = f"model = '{SAMPLE_MODELS / 'glances.py'}'\n"
    Path("mercy.toml").write_text(model + "[parameters.classifier]\nwindow = 9\nspread_factor = 2")
    assert cli("generate", "--set", "classifier.window=7.5").status == 0
    parameters = open_code("gen").manifest.settings["parameters"]
    assert (parameters["classifier.window"], parameters["classifier.spread_factor"]) == (7.5, 2)
    Path("mercy.toml").write_text(model + '[parameters]\nclassifier.window = 9\n"classifier.window" = 8')
    assert "classifier.window is set twice" in cli("generate").err


def test_the_events_table_reaches_the_detector_inside_mercy_events(cli):
    Path("mercy.toml").write_text('algorithm = "mercy-events"\n[events]\nmin_fixation = 0.25')
    cli("generate")
    code = open_code("gen")
    assert (
        code.model.plain_parameters["events.min_fixation"]
        == code.events.plain_parameters["min_fixation"]
        == 0.25
    )
    assert "no effect" in cli("generate", "--model", SAMPLE_MODELS / "controller.py").err


def test_an_array_is_set_whole(cli):
    Path("counter.py").write_text(COUNTER)
    assert cli("generate", "--model", "counter.py", "--set", f"weights={list(range(80))}").status == 0
    assert open_code("gen").model.plain_parameters["weights"] == list(range(80))
    assert "80 values" in cli("generate", "--model", "counter.py", "--set", "weights=[1, 2]").err


def test_provenance_spells_out_every_default_and_follows_the_folder(cli):
    cli("generate", "--algorithm", "ivt", "--rate", "30")
    made = provenance(load_settings(replay={"speed": 0}), code=open_code("gen")).as_dict()
    assert (made["model"], made["model_hash"]) == ("ivt", open_code("gen").model.hash) and "date" not in made
    settings = made["settings"]
    assert (settings["rate"], settings["replay"]["speed"], settings["logs"]["max_gap"]) == (30, 0, 10)
    assert settings["parameters"] == open_code("gen").model.plain_parameters


def test_the_configuration_keeps_the_signs_of_a_unit(cli):
    source = USER_MODEL.replace('unit="gaze/s"', 'unit="°/s"').replace(
        "Fastest fixation.", r"Fastest\x7f\nfixation."
    )
    Path("mine.py").write_text(source, "utf-8")
    assert cli("init", "--model", "mine.py").status == 0
    assert "# Fastest fixation. [°/s" in Path("mercy.toml").read_text("utf-8")
    assert cli("generate").status == 0


def test_generate_says_which_camera_rate_it_assumed(cli):
    assert "expects 25 frames a second" in cli("generate", "--algorithm", "ivt").out
    Path("mercy.toml").write_text("[camera]\nrate = 60")
    assert "expects" not in cli("generate", "--algorithm", "ivt").out

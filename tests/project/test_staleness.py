"""A folder is stale when generating again, with the same options, would give another model."""

import json
import os
import re
import shutil
from pathlib import Path

import msgspec
import pytest
import tomli_w
from bus_vehicles import FLEET

import mercygen
from mercygen import hil_harness
from mercygen.errors import StaleError
from mercygen.generation.staleness import require_current, staleness
from mercygen.project.manifest import open_code
from mercygen.project.settings import Settings, load_settings
from mercygen.verify.verification import verify

MODEL = """
from pathlib import Path

from limits import CEILING
from mercygen.models.labels import FIXATION, LABELS, SACCADE
from mercygen.subset import Real, UInt8, field, struct

SCALE = Real(float(Path(__file__).with_name("scale.txt").read_text()))


@struct
class Params:
    gain: Real = field("Gain.", default=2.0, range=(0.0, 10.0))


@struct
class State:
    seen: bool = field("Whether the last sample was valid.")


@struct
class Output:
    label: UInt8 = field("Label.", choices=LABELS)
    threshold: Real = field("Threshold.")


def init(state: State, params: Params) -> None:
    state.seen = False


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    # A comment.
    state.seen = valid
    out.threshold = params.gain * SCALE
    out.label = SACCADE if x > CEILING or y > CEILING else FIXATION
"""


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def changes(folder="gen"):
    return "; ".join(staleness(open_code(folder)).changes)


@pytest.fixture
def project(cli):
    Path("mine.py").write_text(MODEL)
    Path("limits.py").write_text("from mercygen.subset import Real\n\nCEILING = Real(1e30)\n")
    Path("scale.txt").write_text("1.5")
    Path("mercy.toml").write_text('model = "mine.py"\nrate = 30\n[parameters]\n')
    Path("drive.csv").write_text("t,x,y\n" + "".join(f"{i / 30},{i % 7},1\n" for i in range(60)))
    assert cli("generate").status == 0
    return cli


CHANGES = {
    "a default": ("mine.py", "default=2.0", "default=3.0", ["gain was 2.0 and is now 3.0"]),
    "an imported constant": ("limits.py", "1e30", "2e30", ["limits.py", "CEILING"]),
    "a data file": ("scale.txt", "1.5", "2.5", ["scale.txt", "SCALE"]),
    "a function": ("mine.py", "x > CEILING", "x >= CEILING", ["mine.py", "step"]),
    "a unit": ("mine.py", '"Gain.",', '"Gain.", unit="m",', ['the unit of gain was not set and is now "m"']),
    "the rate": ("mercy.toml", "30", "50", ["rate was 30.0 and is now 50.0"]),
    "the rate, to its default": ("mercy.toml", "30", "25", ["rate was 30.0 and is now 25.0"]),
    "the rate, removed": ("mercy.toml", "rate = 30", "", ["rate was 30.0 and is now 25.0"]),
    "a parameter": ("mercy.toml", "[parameters]", "[parameters]\ngain = 4", ["parameters.gain"]),
    "the prefix": ("mercy.toml", "rate", 'prefix = "eye"\nrate', ["prefix"]),
    "a companion": ("mercy.toml", "[parameters]", "[events]\nmin_fixation = 0.1", ["events.min_fixation"]),
    "the algorithm": ("mercy.toml", 'model = "mine.py"', 'algorithm = "ivt"', ['"ivt"']),
    "a broken import": ("limits.py", "CEILING", "FLOOR", ["CEILING"]),
}


@pytest.mark.parametrize(
    "command", [["verify", "gen"], ["replay", "drive.csv", "--code", "gen", "--speed", "0"]]
)
@pytest.mark.parametrize("change", CHANGES)
def test_a_check_fails_and_names_what_changed(project, command, change):
    *where, named = CHANGES[change]
    edit(*where)
    outcome = project(*command, "--json", "result.json")
    assert outcome.status == 2
    assert all(name in outcome.err for name in named), outcome.err
    assert json.loads(Path("result.json").read_text())["passed"] is False


@pytest.mark.parametrize("change", ["a default", "a data file", "the rate, to its default"])
def test_the_python_functions_refuse_too(project, change):
    code = mercygen.generate("gen", load_settings("mercy.toml"))
    assert code.models
    edit(*CHANGES[change][:3])
    with pytest.raises(StaleError):
        verify(code)
    with pytest.raises(StaleError):
        hil_harness.replay("drive.csv", "gen")
    assert mercygen.generate("gen", load_settings("mercy.toml")).model.hash != code.model.hash
    assert require_current(open_code("gen")) == {}


@pytest.mark.parametrize(
    "change",
    [
        ("mine.py", "# A comment.", "# Another comment.\n"),
        ("mercy.toml", "[parameters]", "[parameters]\ngain = 2.0"),
        ("mercy.toml", "[parameters]", "[can]\nbase_id = 0x400\n[replay]\nspeed = 0"),
        ("scale.txt", "1.5", "1.50\r\n"),
    ],
)
def test_what_gives_the_same_model_is_no_change(project, change):
    edit(*change)
    assert require_current(open_code("gen")) == {}


def test_a_package_that_the_model_imports_is_read_again_within_one_process(project, monkeypatch):
    Path("lib/tuning").mkdir(parents=True)
    Path("lib/tuning/__init__.py").write_text("GAIN = 2.0")
    monkeypatch.syspath_prepend("lib")
    edit("mine.py", "from limits", "from tuning import GAIN\nfrom limits")
    edit("mine.py", "default=2.0", "default=GAIN")
    project("generate")
    edit("lib/tuning/__init__.py", "2.0", "2.25")
    assert changes() == "parameters.gain was 2.0 and is now 2.25; __init__.py has changed"


def test_options_still_win_over_the_configuration(project):
    project("generate", "--rate", "60", "--set", "gain=5")
    edit("mercy.toml", "rate = 30\n[parameters]", "rate = 40\n[parameters]\ngain = 1")
    edit("mine.py", "default=2.0", "default=3.0")
    assert "rate" not in changes() and "now 1.0" not in changes() and "now 3.0" not in changes()


def test_a_parameter_that_goes_back_to_its_default_is_a_change(cli):
    Path("mercy.toml").write_text("[parameters]\nwindow = 7.0")
    cli("generate")
    edit("mercy.toml", "7.0", "6.0")
    assert changes() == "parameters.window was 7.0 and is now 6.0"


def test_a_configuration_that_appears_later_counts_only_where_generate_would_read_it(cli):
    cli("generate")
    mercygen.generate("scripted", Settings(rate=30))
    Path("mercy.toml").write_text("rate = 50")
    assert "rate" in changes() and changes("scripted") == ""


def test_one_that_appears_later_is_seen_from_any_folder(cli, monkeypatch):
    cli("generate", "--algorithm", "ivt")
    Path("other").mkdir()
    Path("other/mercy.toml").write_text("rate = 40")
    monkeypatch.chdir("other")
    assert changes("../gen") == ""
    Path("../mercy.toml").write_text("rate = 50")
    assert changes("../gen") == "rate was 25.0 and is now 50.0"


@pytest.mark.parametrize("named", [[], ["--config", "mercy.toml"]])
def test_a_deleted_configuration_is_a_change_if_it_shaped_the_model(cli, named):
    for folder, rate in (("plain", 25), ("gen", 30)):
        Path("mercy.toml").write_text(f"rate = {rate}")
        cli("generate", "-o", folder, "--algorithm", "ivt", *named)
    Path("mercy.toml").unlink()
    assert changes().endswith("mercy.toml is gone; rate was 30.0 and is now 25.0")
    assert require_current(open_code("plain")) == {}


def test_a_model_that_is_still_in_place_shows_from_any_folder_that_it_was_deleted(project, monkeypatch):
    Path("mercy.toml").unlink()
    monkeypatch.chdir("gen")
    assert "mercy.toml is gone" in changes(".")


def test_each_variant_answers_to_its_own_configuration(cli):
    Path("mercy.toml").write_text("rate = 50")
    Path("truck.toml").write_text("rate = 30\n[parameters]\nwindow = 7")
    Path("rig.toml").write_text("[replay]\nspeed = 0")
    cli("generate", "--config", "truck.toml")
    assert require_current(open_code("gen"), load_settings("rig.toml")) == {}
    assert "rate was 30.0 and is now 50.0" in cli("verify", "gen", "--config", "mercy.toml").err
    edit("truck.toml", "window = 7", "")
    assert "window" in changes()


def test_what_a_program_replaces_in_its_settings_counts_as_an_option(project):
    mercygen.generate("gen", msgspec.structs.replace(load_settings("mercy.toml"), rate=60.0))
    assert changes() == ""
    edit("mercy.toml", "[parameters]", "[parameters]\ngain = 4")
    assert changes() == "parameters.gain was 2.0 and is now 4.0"


def test_a_checkout_elsewhere_answers_to_its_own_files(project, tmp_path_factory):
    clone = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("elsewhere") / "clone")
    for path in clone.rglob("*.*"):
        path.write_bytes(re.sub(rb"\r?\n", b"\r\n", path.read_bytes()))
    edit("limits.py", "1e30", "2e30")
    assert require_current(open_code(clone / "gen")) == {}
    edit(clone / "mercy.toml", "30", "25")
    assert changes(clone / "gen") == "rate was 30.0 and is now 25.0"


def test_a_folder_that_moved_alone_finds_its_configuration_or_says_that_it_cannot(cli):
    Path("mercy.toml").write_text("rate = 30")
    cli("generate")
    Path("deep/down").mkdir(parents=True)
    moved = Path("gen").rename("deep/down/gen")
    assert require_current(open_code(moved)) == {}
    edit("mercy.toml", "30", "25")
    assert "rate" in changes(moved)
    Path("mercy.toml").unlink()
    assert list(require_current(open_code(moved))) == ["Configuration"]


def test_a_model_that_moved_is_named_with_an_option(project):
    Path("src").mkdir()
    for name in ("mine.py", "limits.py", "scale.txt"):
        Path(name).rename(f"src/{name}")
    assert require_current(open_code("gen", Path("src/mine.py"))) == {}
    edit("src/limits.py", "1e30", "2e30")
    with pytest.raises(StaleError, match="CEILING"):
        require_current(open_code("gen", Path("src/mine.py")))


def test_another_model_in_that_option_is_told_apart(project):
    Path("other.py").write_text(MODEL.replace("x > CEILING", "x >= CEILING"))
    with pytest.raises(StaleError, match=r"other, with .*; function step differs"):
        require_current(open_code("gen", Path("other.py")))


@pytest.mark.parametrize(
    "damage", [lambda models: models.clear(), lambda models: models[0]["inputs"][0].update(dtype="real")]
)
def test_a_damaged_list_of_models_is_an_error(project, damage):
    manifest = json.loads(Path("gen/manifest.json").read_text())
    damage(manifest["models"])
    Path("gen/manifest.json").write_text(json.dumps(manifest))
    outcome = project("diff", "gen", "gen", "--log", "drive.csv")
    assert outcome.status == 2 and "is damaged" in outcome.err


@pytest.mark.skipif(os.name == "nt", reason="a symbolic link needs a privilege on Windows")
def test_a_link_that_points_to_another_configuration_is_a_change(cli):
    Path("car.toml").write_text("rate = 30")
    Path("truck.toml").write_text("rate = 50")
    Path("mercy.toml").symlink_to("car.toml")
    cli("generate")
    Path("mercy.toml").unlink()
    Path("mercy.toml").symlink_to("truck.toml")
    assert "rate" in changes()


def test_a_table_counts_once_an_export_has_used_it(cli):
    Path("mercy.toml").write_text("[can]\nbase_id = 0x400")
    cli("generate", "--export", "dbc")
    edit("mercy.toml", "0x400", "0x300")
    assert changes() == "can.base_id was 1024 and is now 768"


def test_a_companion_of_another_release_is_named_as_a_whole(cli):
    cli("generate", "--algorithm", "ivt")
    manifest = json.loads(Path("gen/manifest.json").read_text())
    manifest["models"][-1] |= {"hash": "0", "parts": {"function step": "0"}}
    Path("gen/manifest.json").write_text(json.dumps(manifest))
    assert changes() == "this mercygen has another mercy_camera.c"


def test_a_manifest_that_was_edited_to_agree_is_found_out(cli):
    Path("mercy.toml").write_text("rate = 30")
    cli("generate")
    edit("gen/manifest.json", '"window": 6.0', '"window": 7.0')
    assert "manifest" in changes()
    edit("mercy.toml", "30", "30\n[parameters]\nwindow = 7")
    assert changes()


def test_a_parameter_file_goes_between_the_configuration_and_set(cli):
    cli("generate", "-o", "tuned", "--export", "a2l", "--set", "window=8.5", "--set", "spread_factor=2")
    shutil.copy("tuned/mercy.dcm", "tuned.dcm")
    Path("mercy.toml").write_text("[parameters]\nwindow = 4")
    assert cli("generate", "--parameters", "tuned.dcm", "--set", "spread_factor=3").status == 0
    parameters = open_code("gen").manifest.settings["parameters"]
    assert (parameters["window"], parameters["spread_factor"]) == (8.5, 3)
    Path("tuned.dcm").write_bytes(b"* A comment\n" + Path("tuned.dcm").read_bytes())
    assert changes() == ""
    Path("tuned.dcm").write_bytes(Path("tuned.dcm").read_bytes().replace(b"8.5", b"9.5"))
    assert changes() == "parameters.window was 8.5 and is now 9.5"
    Path("tuned.dcm").unlink()
    assert changes().endswith("tuned.dcm is gone; parameters.window was 8.5 and is now 4.0")
    Path("far").mkdir()
    assert list(require_current(open_code(Path("gen").rename("far/gen")))) == ["Parameter file"]


def test_the_bus_table_and_its_dbc_count_once_the_export_has_used_them(cli, monkeypatch):
    Path("car").mkdir()
    shutil.copy(FLEET["dbc"], "car/fleet.dbc")
    Path("car/mercy.toml").write_text(tomli_w.dumps({"bus": FLEET | {"dbc": "fleet.dbc"}}))
    for options in (["-o", "plain"], ["--export", "bus"]):
        assert cli("generate", "--config", "car/mercy.toml", *options).status == 0
    monkeypatch.chdir("car")
    assert changes("../gen") == ""
    edit("mercy.toml", "[bus]", "[bus]\nlatency_ms = 77")
    edit("fleet.dbc", "@0+", "@0-")
    assert changes("../gen") == "bus.latency_ms was 100.0 and is now 77.0; fleet.dbc has changed"
    assert changes("../plain") == ""
    Path("mercy.toml").write_text("")
    assert "bus.inputs" in changes("../gen")

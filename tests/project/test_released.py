"""What users stored with release 0.1.0 opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from mercygen.project.manifest import FORMAT_VERSION, open_code
from mercygen.project.settings import Settings, load_settings

FOLDERS = {"gen": "mercy", "gen-2016": "mercy-2016"}


@pytest.fixture
def released(cli, shared):
    shutil.copytree(shared / "released/0.1.0", Path.cwd(), copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder in (".", *FOLDERS):
        Path(folder).chmod(0o755)
    return cli


def test_the_configuration_loads(released):
    assert load_settings("mercy.toml") == Settings()


@pytest.mark.slow
def test_the_documented_model_verifies(released):
    assert released("generate", "-o", "own", "--model", "own_model.py").status == 0
    assert released("verify", "own").status == 0


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_first_manifest_is_migrated_whole(released, folder):
    stored, code = json.loads(Path(folder, "manifest.json").read_text()), open_code(folder)
    assert stored.pop("version") == 1 and code.manifest.version == FORMAT_VERSION
    assert {key: getattr(code.manifest, key) for key in stored} == stored
    assert code.edited() == []


@pytest.mark.parametrize("folder", FOLDERS)
def test_an_old_folder_says_to_generate_again_and_can_be_generated_over(released, folder):
    outcome = released("verify", folder)
    assert outcome.status == 2 and "Generate it again" in outcome.err
    assert released("generate", "-o", folder, "--algorithm", FOLDERS[folder]).status == 0
    assert open_code(folder).edited() == [] and open_code(folder).manifest.request


@pytest.mark.parametrize("folder", FOLDERS)
def test_an_old_folder_is_old_in_a_diff(released, folder):
    # That release delivered plain runs of labels as events.
    Path("plain.toml").write_text(
        "[events]\nmin_fixation = 0\nbrief_fixation = 0\nmax_spike = 0\ndrop_blinks = false"
    )
    assert (
        released("generate", "-o", "new", "--algorithm", "mercy-2016", "--config", "plain.toml").status == 0
    )
    outcome = released("diff", folder, "new", "--log", "drive.csv", "--json", "diff.json")
    result = json.loads(Path("diff.json").read_text())
    is_the_same = FOLDERS[folder] == "mercy-2016"
    assert outcome.status == (0 if is_the_same else 1), outcome
    assert result["steps"] > 0 and (result["changed_labels"] == result["changed_events"] == 0) == is_the_same

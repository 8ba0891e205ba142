import pytest
from models_in_docs import USER_MODEL

from mercygen.codegen import numba_printer
from mercygen.language.hashing import fingerprint
from mercygen.project.models import load_model
from mercygen.project.settings import Settings


def model(folder, text=USER_MODEL, **settings):
    (folder / "mine.py").write_text(text)
    return load_model(Settings(model=str(folder / "mine.py"), **settings))


def test_comments_descriptions_layout_and_printers_leave_the_hash_alone(tmp_path, monkeypatch):
    before = model(tmp_path).hash
    monkeypatch.setattr(numba_printer, "definition", lambda function: "\n")
    text = USER_MODEL.replace("    seen = ", "\n    # A remark.\n    seen = ").replace("Fastest", "Quickest")
    assert model(tmp_path, "# Top.\n" + text + "\nUNUSED = 3\n", prefix="other").hash == before


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("< out.threshold", "<= out.threshold", "function step"),
        ("Real(0.0)", "Real(-0.0)", "function init"),
        ("1e6", "1e5", "parameter limit"),
        ("x: Real, y: Real", "y: Real, x: Real", "input order"),
    ],
)
def test_a_change_of_the_arithmetic_changes_the_hash_and_is_named(tmp_path, old, new, part):
    before, after = model(tmp_path), model(tmp_path, USER_MODEL.replace(old, new))
    assert before.hash != after.hash
    assert fingerprint(before)[part] != fingerprint(after)[part]


def test_every_effective_setting_is_in_the_hash(tmp_path):
    changes = [{}, {"rate": 30.0}, {"dtype": "float64"}, {"parameters": {"limit": 51.0}}]
    assert len({model(tmp_path, **change).hash for change in changes}) == 4
    assert model(tmp_path, parameters={"limit": 50}).hash == model(tmp_path).hash


def test_a_data_file_that_changes_is_noticed_by_the_same_process(tmp_path):
    text = USER_MODEL.replace("params.limit / RATE", "GAIN")
    text += "from pathlib import Path\nGAIN = Real(Path(__file__).with_name('gain.txt').read_text())\n"
    for gain in ("1.0", "2.0"):
        (tmp_path / "gain.txt").write_text(gain)
        assert fingerprint(model(tmp_path, text))["constant GAIN"] == f"Real({gain})"

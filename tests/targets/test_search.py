import pytest
from models_in_docs import USER_MODEL

import mercygen
from mercygen.project.settings import Settings
from mercygen.verify.verification import verify


@pytest.mark.slow
def test_the_stimuli_find_a_tie_that_takes_three_cells_and_changes_no_label(tmp_path, plant):
    needle = "state.last_x = x if 3.0 * x * params.limit + 7.0 * state.last_x < 12345.678 else Real(1.0)"
    (tmp_path / "own.py").write_text(USER_MODEL.replace("state.last_x = x", needle))
    code = mercygen.generate(tmp_path / "gen", Settings(model=str(tmp_path / "own.py")))
    plant(code, "< 12345.678f", "<= 12345.678f")
    host = verify(code).results[1]
    assert [check.stimulus for check in host.checks.values() if check.mismatches] == [
        "ties at every comparison"
    ]

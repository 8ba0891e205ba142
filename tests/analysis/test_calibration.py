import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from mercygen import classify, load_settings, simulate_drive
from mercygen.analysis.calibration import PAPER, calibrate, expectation_maximisation

DRIVE = simulate_drive(240, seed=1)


def test_em_reaches_the_maximum_of_the_likelihood():
    random = np.random.default_rng(0)
    speeds = np.r_[random.normal(2, 0.5, 400), random.normal(6, 3, 100)]

    def cost(p):
        return -np.log(
            p[2] * norm.pdf(speeds, p[0], p[1] ** 0.5) + (1 - p[2]) * norm.pdf(speeds, p[3], p[4] ** 0.5)
        ).sum()

    best = minimize(
        cost, [2, 0.25, 0.8, 6, 9], bounds=[(0.1, 0.95 if i == 2 else 20) for i in range(5)], tol=1e-12
    )
    np.testing.assert_allclose(np.ravel(expectation_maximisation(speeds[None], 1e-9))[:5], best.x, rtol=1e-3)


def test_recovers_a_known_mixture():
    random = np.random.default_rng(0)
    speeds = np.where(
        random.random(50_000) < 0.85, random.normal(2, 0.4, 50_000), random.normal(80, 20, 50_000)
    )
    found = calibrate([(np.cumsum(speeds), np.zeros(50_000))])
    np.testing.assert_allclose(found.mixture, [2, 0.16, 0.85, 80, 400, 0.15], rtol=0.06)


def test_is_seeded_and_follows_the_unit():
    first = calibrate([(DRIVE.x, DRIVE.y)])
    assert calibrate([(DRIVE.x, DRIVE.y)]).mixture == first.mixture
    assert calibrate([(DRIVE.x, DRIVE.y)], seed=1).mixture != first.mixture
    assert calibrate([(DRIVE.x / 1e4, DRIVE.y / 1e4)]).threshold * 1e4 == pytest.approx(first.threshold)


def test_wild_coordinates_and_a_frozen_tracker_change_little():
    x, y = (np.r_[np.full(3000, axis[0]), axis] for axis in (DRIVE.x, DRIVE.y))
    x[3100::150] = 2e6
    np.testing.assert_allclose(
        calibrate([(x, y)]).mixture, calibrate([(DRIVE.x, DRIVE.y)]).mixture, rtol=0.15
    )


def test_coarse_coordinates_keep_one_grid_step_a_fixation():
    assert calibrate([(np.round(DRIVE.x / 8) * 8, np.round(DRIVE.y / 8) * 8)]).threshold > 8


def test_the_papers_values_are_the_models_defaults():
    default = classify([0.0], [0.0], algorithm="mercy-2016", details=True).columns
    np.testing.assert_allclose([default[name][0] for name in PAPER._fields], PAPER, rtol=1e-6)


def test_writes_a_configuration_that_generate_takes(cli, write_log):
    outcome = cli(
        "calibrate", write_log("a.csv", DRIVE.x, DRIVE.y), "--json", "fit.json", "--html", "fit.html"
    )
    assert outcome.status == 0
    assert "Fitted saccades" in outcome.out
    assert "image/png" in Path("fit.html").read_text(encoding="utf-8")
    threshold = json.loads(Path("fit.json").read_bytes())["threshold"]
    assert classify([0.0], [0.0], config="calibrated.toml").threshold[0] == pytest.approx(threshold, rel=1e-3)
    assert "mercy-2016" in cli("generate", "--config", "calibrated.toml").out


def test_keeps_the_users_settings_and_edits(cli, write_log):
    log = write_log("a.csv", DRIVE.x, DRIVE.y)
    Path("mercy.toml").write_text('algorithm = "mercy-2016"\nparameters.window = 5.0\nlogs.max_gap = 3.0\n')
    assert cli("calibrate", log).status == 0
    assert load_settings("calibrated.toml").logs.max_gap == 3.0
    assert load_settings("calibrated.toml").parameters["window"] == 5.0
    assert cli("calibrate", log, "-o", "mercy.toml", "--force").status == 2

    Path("calibrated.toml").write_text("# mine")
    assert "--force" in cli("calibrate", log).err
    assert Path("calibrated.toml").read_text() == "# mine"
    assert cli("calibrate", log, "--force").status == 0


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        (DRIVE.x[:100], [], "Too little data"),
        (np.full(2000, 3.0), [], "constant"),
        (np.arange(2000) * 0.1, [], "constant speed"),
        (np.random.default_rng(0).normal(size=(2, 2000)), [], "do not fall into"),
        (DRIVE.x, ["--segments", 0], "at least one segment"),
        (DRIVE.x, ["--segment-seconds", "nan"], "at least one segment"),
        (DRIVE.x, ["--segments", 10**9], "fewer or shorter"),
    ],
)
def test_says_why_it_cannot(cli, write_log, x, arguments, message):
    outcome = cli("calibrate", write_log("a.csv", *np.broadcast_to(x, (2, x.shape[-1]))), *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not Path("calibrated.toml").exists()

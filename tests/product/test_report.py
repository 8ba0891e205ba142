import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import mercygen
from mercygen.logs import Recording
from mercygen.report.gaze import gaze_page
from mercygen.report.machine import Case, write_junit
from mercygen.report.page import Picture, Table, write_html
from mercygen.report.terminal import show_blocks

HOSTILE = "<img src=x onerror=\"document.title='run'\"> $\\frac$ [red]]]>\x1b[2J"


def page_of(*recordings):
    return gaze_page(HOSTILE, recordings, mercygen.Classifier(mercygen.load_settings()))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    drive = mercygen.simulate_drive(3600)
    drive.x[5000] = 1e8
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_html(path, page_of(Recording(HOSTILE, drive.t, drive.x, drive.y)))
    return path


def test_an_hours_drive_is_one_small_file_with_names_as_text(report):
    text = report.read_text("utf-8")
    assert report.stat().st_size < 1_000_000
    assert text.count('<img src="data:image/png') == text.count("<img") == 3


@pytest.mark.slow
def test_in_a_browser_the_verdict_comes_first_and_every_picture_shows(report, require):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = require(shutil.which("chromium"), "chromium")
    quiet = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    for argument in quiet + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(argument)
    service = webdriver.ChromeService(require(shutil.which("chromedriver"), "chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.set_window_size(500, 800)
        browser.get(report.as_uri())
        verdict = browser.find_element("id", "verdict")
        assert verdict.location["y"] < 150 and verdict.text.startswith("<img src=x")
        assert browser.title == "Fixations and saccades"
        assert (
            browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
            == [1500] * 3
        )
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("x", "pictures"), [([1.0], 0), ([np.nan] * 9, 0), ([1.0, 1.0], 2), ([0, 1, np.inf, 1e300, 2], 2)]
)
def test_odd_recordings_are_drawn_without_a_warning(x, pictures):
    page = page_of(Recording("odd", np.arange(len(x)) / 25, np.array(x), np.array(x)))
    assert (
        sum(isinstance(block, Picture) for section in page.sections for block in section.blocks) == pictures
    )


def test_names_stay_text_in_junit_and_the_terminal(tmp_path, capsys, monkeypatch):
    write_junit(tmp_path / "r.xml", "suite", [Case(HOSTILE, failure=HOSTILE)])
    assert ElementTree.parse(tmp_path / "r.xml").find(".//testcase").get("name") == HOSTILE.replace(
        "\x1b", "\ufffd"
    )
    monkeypatch.setenv("COLUMNS", "200")
    show_blocks([HOSTILE, Table(["name"], [[HOSTILE]])])
    assert capsys.readouterr().out.count(HOSTILE.replace("\x1b", " ")) == 2

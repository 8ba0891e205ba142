"""What a terminal of 80 columns shows."""

from collections import Counter
from pathlib import Path

import pytest
from bus_vehicles import gaze, write_table

from mercygen.report.page import Table
from mercygen.report.prose import complain
from mercygen.report.terminal import show_blocks

LOG = "logs of the third test drive/2024-05-17_motorway_driver_07_glasses.csv"


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def show(*blocks):
        show_blocks(blocks)
        lines = capsys.readouterr().out.splitlines()
        assert max(map(len, lines)) <= 80
        return lines

    return show


def words(text):
    return Counter(word for word in text.split() if word.strip("─-"))


def test_the_commands_fit_and_break_no_word(cli, monkeypatch):
    t, x, y = gaze(20, 60)
    Path(LOG).parent.mkdir()
    for name in (LOG, "b.csv"):
        write_table(name, t, x=x, y=y)
    assert cli("generate", "-o", "new", "--set", "window=3").status == 0
    commands = [
        (0, "generate"),
        (0, "classify", LOG, "-o", "labels.csv"),
        (0, "replay", LOG, "b.csv", "--code", "gen", "--speed", 0),
        (1, "diff", "gen", "new", "--log", LOG),
        (2, "replay", LOG, "--code", "gen", "--target", "COM3"),
    ]
    for status, *command in commands:
        outcomes = []
        for columns in ("80", "10000"):
            monkeypatch.setenv("COLUMNS", columns)
            outcomes.append(cli(*command))
        narrow, wide = (each.out + each.err for each in outcomes)
        assert [each.status for each in outcomes] == [status, status], narrow
        assert max(map(len, narrow.splitlines())) <= 80, narrow
        assert words(narrow) == words(wide)


def test_a_table_closes_up_before_it_wraps_a_name(shown):
    header = ["Set", "Algorithm", "Samples", "Precision", "Recall", "F1", "Kappa", "Event F1"]
    row = ["the_third_vehicle", "best fixed", "9,889", *["0.889"] * 5]
    assert shown(Table(header, [row]))[-2].split() == " ".join(row).split()


def test_a_compilers_name_stays_on_its_line(shown):
    row = ["our-gateway-cortex-m33", "1,048,125", "FAILED", "unicorn", "arm-none-eabi-gcc 12.2.1"]
    assert row[-1] in shown(Table(["Target", "Steps", "Result", "Runs in", "Compiler"], [row]))[2]


def test_a_long_name_has_a_line_of_its_own(shown):
    name = LOG.replace(" ", "_")
    header, _, first, second, *_ = shown(Table(["Log", "Result", "Steps"], [[name, "passed", "1,822"]]))
    assert first == name and second.index("1,822") == header.index("Steps")


def test_what_cannot_fit_is_folded_and_not_cut(shown):
    lines = shown(Table(["", "Old", "New"], [["Folder", "a" * 60, "b" * 60]]))
    assert [Counter("".join(lines))[letter] for letter in "ab"] == [60, 60]


def test_an_error_keeps_the_shape_of_what_it_quotes(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    quoted = "    " + "total = first + second  " * 4
    complain("It cannot be translated. " * 5 + f"\n{quoted}")
    *sentences, last = capsys.readouterr().err.splitlines()
    assert last == quoted and len(sentences) == 2


def test_a_pipe_gets_whole_lines(capsys, monkeypatch):
    def no_terminal(_):
        raise OSError

    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setattr("os.get_terminal_size", no_terminal)
    show_blocks(["It can be found with grep. " * 9])
    assert capsys.readouterr().out.count("\n") == 1

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mercygen.project.settings import Settings
from mercygen.verify.targets import catalogue


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        ("", "cortex-m4", "Did you mean 'cortex-m4f'"),
        ('[targets.a]\nrunner = "x"', "a", "needs a compiler"),
        ('[targets.a]\ncompiler = "no-such-cc"', "a", "needs no-such-cc"),
        ('[targets.a]\ncompiler = "cc"\nruner = "x"', "a", "runer"),
        ('[targets.a]\ncompiler = "cc"\nemulator = "z80"', "a", "cortex-m0"),
        ('[targets.a]\ncompiler = "cc"\nemulator = "cortex-m0"\nrunner = "x"', "a", "not both"),
        ('[targets.host]\ncompiler = "cc"', "host", "--cc"),
        ('[targets.powerpc]\nrunner = "qemu-absent"', "powerpc", "apt install qemu-user"),
    ],
)
def test_a_named_target_that_cannot_run_is_an_error(cli, extra, controller, table, name, message):
    Path("mercy.toml").write_text(table)
    outcome = cli("verify", controller.folder, "--target", name)
    assert outcome.status == 2 and message in outcome.err


@pytest.mark.slow
def test_all_runs_what_is_installed_and_says_what_is_not(cli, extra, controller, monkeypatch):
    monkeypatch.setattr(catalogue, "BUILT_IN", {"powerpc": catalogue.BUILT_IN["powerpc"]})
    Path("mercy.toml").write_text(
        '[targets.powerpc]\nrunner = "qemu-absent"\n[targets.mine]\ncompiler = "zig cc"\nflags = "-O1"'
    )
    outcome = cli(
        "verify",
        controller.folder,
        "--target",
        "all",
        "--target",
        "host",
        "--json",
        "r.json",
        "--junit",
        "r.xml",
    )
    assert outcome.status == 0 and "Not run: powerpc." in outcome.out
    report = json.loads(Path("r.json").read_text())
    assert [each["name"] for each in report["targets"]] == ["numba", "host", "mine"]
    assert report["targets"][2]["steps"] == report["targets"][0]["steps"]
    assert "apt install" in report["not_run"]["powerpc"]
    assert ElementTree.parse("r.xml").find(".//testcase[@name='powerpc']/skipped") is not None
    assert cli("verify", controller.folder, "--target", "all", "--strict").status == 2


def test_find_target_gives_none_without_the_extra(extra, monkeypatch):
    assert catalogue.find_target("cortex-m4f", Settings()).name == "cortex-m4f"
    monkeypatch.setattr(catalogue, "find_spec", lambda name: None)
    assert catalogue.find_target("cortex-m4f", Settings()) is None

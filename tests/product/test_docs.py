import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.mark.slow
def test_the_readmes_commands_pass(cli):
    commands = re.findall(r"mercygen ([^#\n]*)", "".join(blocks("README.md", "sh")))
    assert len(commands) == 5
    for command in commands:
        outcome = cli(*shlex.split(command))
        assert outcome.status == 0, (command, outcome)


def test_the_python_example_runs():
    names = {}
    exec(blocks("docs/python.md", "python")[0], names)
    assert names["out"].threshold == names["result"].threshold[-1] == names["results"][2].threshold[-1]


def test_every_link_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8"))
    ]
    assert len(links) > 30
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), (page.name, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                page.name,
                link,
            )

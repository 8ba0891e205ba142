"""Results for programs: JSON and JUnit XML."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from mercygen import __version__
from mercygen.files import write_atomically
from mercygen.project.provenance import Provenance

JSON_VERSION = 1


@dataclass(frozen=True)
class Case:
    name: str
    failure: str | None = None
    skipped: str | None = None
    output: str = ""
    seconds: float = 0.0
    error: str | None = None  # the check itself could not run

    @classmethod
    def not_checked(cls, name: str, why: str) -> "Case":
        """Something that a pass does not cover. JUnit shows it as skipped."""
        return cls(name, skipped=f"Not checked: {why}")


def write_json(path: Path, result: Mapping[str, object], made: Provenance | None = None) -> None:
    """Dataclasses become objects, and NaN and infinity become null."""
    how = {"provenance": made.as_dict()} if made else {}
    encoded = msgspec.json.encode({"version": JSON_VERSION, "mercygen": __version__, **result, **how})
    write_atomically(path, msgspec.json.format(encoded, indent=2) + b"\n")


def write_junit(path: Path, suite: str, cases: Sequence[Case]) -> None:
    root = ElementTree.Element("testsuites")
    group = ElementTree.SubElement(
        root,
        "testsuite",
        name=_xml(suite),
        tests=str(len(cases)),
        failures=str(sum(case.failure is not None for case in cases)),
        errors=str(sum(case.error is not None for case in cases)),
        skipped=str(sum(case.skipped is not None for case in cases)),
    )
    for case in cases:
        element = ElementTree.SubElement(
            group, "testcase", classname=_xml(suite), name=_xml(case.name), time=f"{case.seconds:.3f}"
        )
        for tag, text in (("failure", case.failure), ("error", case.error), ("skipped", case.skipped)):
            if text is not None:
                ElementTree.SubElement(element, tag, message=_xml(text).partition("\n")[0]).text = _xml(text)
        if case.output:
            ElementTree.SubElement(element, "system-out").text = _xml(case.output)
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _xml(text: str) -> str:
    """XML 1.0 cannot hold these characters, even escaped."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)

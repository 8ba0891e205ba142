"""An FMU: its sources built here, and its binary for this computer, in a master that follows its XML."""

import io
import platform
import sys
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import numpy as np

from mercygen.backends.base import Array
from mercygen.codegen.render import render
from mercygen.errors import install_hint
from mercygen.exports.fmi_binaries import FOLDERS, header_folder
from mercygen.exports.fmi_variables import HALVES, Variable, elements, variables
from mercygen.toolchain.compiler import LIBRARY_SUFFIX
from mercygen.verify.exports.bench import Bench, Columns, ExportCheck, NotChecked, answers_of, compare
from mercygen.verify.exports.programs import Finding

_FMI2_TYPES = {"Real": np.float64, "Integer": np.intc, "Boolean": np.intc}


def check(bench: Bench, kind: str) -> Iterator[ExportCheck]:
    fmu = _Fmu(bench, kind)
    files = [fmu.name]
    # Only the hash vouches for a binary that cannot run here, so an archive may not change at all.
    archive = bench.attempt(fmu.name, files, "Compared with its hash in the manifest.", fmu.check_hash)
    yield archive
    if archive.failure is None:
        yield bench.attempt(f"{fmu.name}: sources", files, "Built, run, tuned and reset.", fmu.run_sources)
        for suffix, folder in FOLDERS[kind].items():
            run = partial(fmu.run_binary, f"binaries/{folder}/{fmu.identifier}{suffix}")
            yield bench.attempt(f"{fmu.name}: {folder}", files, "Run, tuned and reset.", run)


check_fmi2, check_fmi3 = partial(check, kind="fmi2"), partial(check, kind="fmi3")


class _Fmu:
    def __init__(self, bench: Bench, kind: str) -> None:
        self.bench, self.kind = bench, kind
        self.identifier = f"{bench.model.prefix}_{kind}"
        self.name = f"{self.identifier}.fmu"
        self.members: dict[str, bytes] = {}

    def check_hash(self) -> int:
        if self.name in self.bench.code.edited():
            raise Finding("It is damaged, or was changed after it was generated. Generate again.")
        try:
            with zipfile.ZipFile(io.BytesIO(self.bench.read([self.name])[self.name])) as archive:
                self.members = {name: archive.read(name) for name in archive.namelist()}
        except (zipfile.BadZipFile, zlib.error, ValueError) as error:
            raise Finding(f"It is damaged: {error}.") from None
        return 0

    def run_sources(self) -> int:
        """As an importer does: the one file that the FMU names, which includes the others."""
        self._member(f"sources/{self.identifier}.c")
        defines = [f"-I{_headers()}", f"-D{self.kind.upper()}_OVERRIDE_FUNCTION_PREFIX"]
        flags = self.bench.compiler.library_flags(defines)
        sources = {
            PurePosixPath(name).name: text
            for name, text in self.members.items()
            if name.startswith("sources/")
        }
        return self._run(self.bench.build(sources, [], flags, f"fmu{LIBRARY_SUFFIX}", f"{self.identifier}.c"))

    def run_binary(self, member: str) -> int:
        content, path = self._member(member), PurePosixPath(member)
        if path.suffix != LIBRARY_SUFFIX or platform.machine().lower() not in ("x86_64", "amd64"):
            raise NotChecked("This binary is for another platform, and was not run. Its hash is right.")
        (self.bench.scratch / path.name).write_bytes(content)
        return self._run(self.bench.scratch / path.name)

    def _member(self, name: str) -> bytes:
        if name not in self.members:
            raise Finding(f"It has no {name}.")
        return self.members[name]

    def _run(self, library: Path) -> int:
        trial, model = self.bench.trial, self.bench.model
        table = variables(self.kind, model)
        token, references = self._description(table)
        table = [each for each in table if each.causality != "independent"]

        def columns(owner: str, values: Columns) -> dict[str, Array]:
            return {
                f"{owner}.{each.c_name}": self._as_fmi(each, values[each.field.name])
                for each in table
                if each.field.name in values
            }

        given = columns("set", trial.inputs | trial.wanted)
        given |= {"is_tuned": trial.is_tuned, "restart": trial.restart}
        expected = {"refused": trial.check != 0}
        expected |= columns("got", trial.inputs | trial.in_force | trial.outputs | trial.estimates)
        context = {"fmi": self.kind, "token": token, "variables": table, "references": references}
        driver = render("drivers/fmu.c.j2", model, given=given, answers=expected, **context)
        flags = [f"-I{_headers()}", *(["-ldl"] if sys.platform == "linux" else [])]
        master = self.bench.build({"the-driver.c": driver}, [], flags)
        return compare(expected, answers_of([master, library], given, expected))

    def _description(self, table: list[Variable]) -> tuple[str, dict[str, list[int]]]:
        """The token, and the value references of each variable's elements, as an importer reads them."""
        try:
            root = ElementTree.fromstring(self._member("modelDescription.xml"))
            listed = {
                each.attrib["name"]: int(each.attrib["valueReference"])
                for each in root.iterfind("ModelVariables/*")
            }
            references = {
                whole.c_name: [listed[each.name] for each in elements(self.kind, whole, len(table))]
                for whole in table
            }
            return root.attrib["guid" if self.kind == "fmi2" else "instantiationToken"], references
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            raise Finding(f"Its modelDescription.xml does not describe the model: {error}.") from None

    def _as_fmi(self, variable: Variable, values: Array) -> Array:
        if variable.half:
            values = values >> HALVES[variable.half] & 0xFFFFFFFF
        return values.astype(_FMI2_TYPES[variable.type]) if self.kind == "fmi2" else values


def _headers() -> Path:
    if find_spec("fmpy") is None:
        raise NotChecked(f"It needs the FMI headers of FMPy. {install_hint('vehicle')}")
    return header_folder()

"""`verify` on all that a folder holds beside the models' own C. Each fault here is one that it must find."""

import json
import re
import shutil
import zipfile
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest

from mercygen.generation import generate
from mercygen.project.manifest import open_code, sha256
from mercygen.toolchain.compiler import zig
from mercygen.verify import exports
from mercygen.verify.exports import check_exports, node, programs

KINDS = ["a2l", "dbc", "fmi2", "fmi3", "node", "simulink"]
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def original(tmp_path_factory, require):
    require(find_spec("fmpy") and zig(), "FMPy and ziglang")
    return generate(tmp_path_factory.mktemp("all"), exports=KINDS).folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "gen")


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text("latin-1"), count=1, flags=re.S)
    assert count == 1, pattern
    path.write_text(text, "latin-1")


def failures(folder, checker, cc):
    """Of one checker alone, by the name of the result."""
    code = open_code(folder)
    bench = exports.Bench(code, cc, ["-O1"], folder.parent)
    return {each.name: each.failure for each in checker(bench) if each.failure}


OTHERS = ["user", "awkward-double", "controller", "glances", "mercy-events", "tables-double", "bare"]


@pytest.mark.parametrize("name", ["default", *(pytest.param(name, marks=slow) for name in OTHERS)])
def test_a_fresh_folder_passes_and_no_file_is_left_out(settings_of, name, original, cc, tmp_path):
    code = open_code(original) if name == "default" else generate(tmp_path, settings_of(name), KINDS)
    results = check_exports(code, cc, ["-O2"])
    assert {each.name: each.failure for each in results if each.failure} == {}

    def files(wanted):
        return {name for each in results if wanted(each) for name in each.files}

    cores = {model.prefix + suffix for model in code.models for suffix in (".h", ".c")}
    assert files(lambda each: True) | cores == set(code.manifest.files)
    code_files = {name for name in code.manifest.files if name.endswith((".c", ".h", ".ld", ".fmu"))}
    assert files(lambda each: each.steps > 50 or each.not_checked) == code_files - cores
    not_run = {each.name.partition(": ")[2] for each in results if each.not_checked}
    assert not_run - {"Cortex-M4F in QEMU"} >= {"win64", "x86_64-windows"} or "linux64" in not_run


FAULTS = [
    ("dbc", "mercy_can.c", r"0x1Du", "0x1Cu", r"_frames\[0\].data\[0\] is"),
    (
        "dbc",
        "mercy_can.c",
        r"\|\| \(frame->data\[0\] != checksum\(frame\)\)",
        "",
        "flipped is|not reported as partial",
    ),
    ("dbc", "mercy_can.c", r"\(void\)mercy_init\(state, params\);", "", r"Step 224: stepped\.out"),
    ("a2l", "mercy_calibration.c", r"(\d)f, /\*", r"\g<1>1f, /*", r"Step 0: mercy_calibration\.params"),
    ("a2l", "mercy_calibration.c", r"(wanted\.(\w+) =) [^;]*", r"\1 self->in_force.params.\2", "Step 160"),
    ("a2l", "mercy_calibration.c", r"inputs\.y = y", "inputs.y = x", r"inputs\.y is"),
    ("a2l", "mercy_calibration.c", r"return self->check;", "return *(volatile int *)0;", "ended with"),
    ("a2l", "mercy_calibration.c", r"return self->check;", "return", "error"),
    ("simulink", "mercy_simulink.c", r"&self->params, u1, u2", "&self->params, u1, u1", r"output\.\w+ is"),
    ("simulink", "mercy_simulink.c", r"&& !self->started", "", r"output\.\w+ is"),
    ("self_tests", "mercy_self_test.c", r"return hash == \w+", "return 1", "cannot tell a wrong build"),
    ("self_tests", "mercy_self_test.c", r"(mercy_self_test\(void\)\n{)", r"\1 return 1;", "cannot tell"),
    (
        "self_tests",
        "mercy_events_self_test.c",
        r"return hash ==",
        "return hash !=",
        "fails on mercy_events.c",
    ),
    ("example", "mercy_example.c", r"x, y, MERCY_TRUE", "x, y, MERCY_FALSE", "On line 2 it prints nothing"),
    ("example", "mercy_example.c", r"event->amplitude", "event->spread", "prints 'saccade over"),
    ("example", "mercy_example.c", r"(puts\(\"Self)", r"for (;;) \1", "prints without end"),
]
NODE_FAULTS = [
    ("rig_node.c", r"node->lost \+= ", "node->lost = ", ["UDP", "CAN", "Cortex-M4F in QEMU"]),
    ("rig_can_model.c", r"result\.counter = \(uint8_t\)step", "result.counter = 0u", ["CAN"]),
    ("rig_port_posix.c", r"write_link\(port, frame->bytes, frame->length\);", "", ["UDP"]),
    ("rig_port_cortex_m.c", r"\Z", "broken", ["Cortex-M4F in QEMU"]),
]


@pytest.mark.parametrize(("kind", "name", "pattern", "replacement", "finding"), FAULTS)
def test_a_planted_fault_is_found(folder, cc, kind, name, pattern, replacement, finding):
    edit(folder / name, pattern, replacement)
    found = failures(folder, exports.CHECKS.get(kind) or getattr(exports, kind).check, cc)
    assert list(found) == [name]
    assert re.search(finding, found[name])


@slow
@pytest.mark.parametrize(("name", "pattern", "replacement", "links"), NODE_FAULTS)
def test_a_fault_in_the_node_is_found(folder, cc, require, monkeypatch, name, pattern, replacement, links):
    require(shutil.which("qemu-system-arm"), "QEMU")
    monkeypatch.setattr(node, "MAX_REPLY_SECONDS", 3.0)
    edit(folder / "node" / name, pattern, replacement)
    assert list(failures(folder, node.check, cc)) == [f"node: {link}" for link in links]


def test_a_program_that_hangs_is_ended(folder, cc, monkeypatch):
    monkeypatch.setattr(programs, "MAX_SECONDS", 0.2)
    edit(
        folder / "mercy_calibration.c",
        r"return self->check;",
        "for (;;) { self->check = mercy_calibration.restart; }",
    )
    assert "did not finish" in failures(folder, exports.CHECKS["a2l"], cc)["mercy_calibration.c"]


def repack(folder, member, change, with_hash):
    """Change one member of the FMI 2 FMU. `with_hash` also puts its new hash in the manifest."""
    path = folder / "mercy_fmi2.fmu"
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    before, members[member] = members[member], change(members[member])
    assert members[member] != before
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    if with_hash:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        manifest["files"][path.name] = sha256(path.read_bytes())
        (folder / "manifest.json").write_text(json.dumps(manifest), "utf-8")


def test_a_binary_that_cannot_run_here_is_held_to_its_hash(folder, cc):
    repack(folder, "binaries/win64/mercy_fmi2.dll", lambda data: data[:-1], with_hash=False)
    assert "damaged" in failures(folder, exports.CHECKS["fmi2"], cc)["mercy_fmi2.fmu"]


@slow
@pytest.mark.parametrize(
    ("member", "old", "new", "failing"),
    [
        ("sources/mercy_fmi2.c", b"given.x, now->given.y", b"given.x, now->given.x", ["sources"]),
        ("binaries/linux64/mercy_fmi2.so", b"\x7fELF", b"\0ELF", ["linux64"]),
        (
            "modelDescription.xml",
            b'"x" valueReference="1"',
            b'"x" valueReference="2"',
            ["sources", "linux64"],
        ),
    ],
)
def test_an_fmu_is_run_and_not_only_hashed(folder, cc, member, old, new, failing):
    repack(folder, member, lambda data: data.replace(old, new), with_hash=True)
    assert list(failures(folder, exports.CHECKS["fmi2"], cc)) == [
        f"mercy_fmi2.fmu: {each}" for each in failing
    ]


def test_files_that_nothing_runs(folder, cc, monkeypatch):
    monkeypatch.setattr(exports, "ALWAYS", ())
    monkeypatch.setattr(exports, "CHECKS", {})
    descriptions = {"mercy.a2l", "mercy.dbc", "mercy.dcm", "mercy_make_block.m", "node/CMakeLists.txt"}
    for name in descriptions:
        edit(folder / name, r"\Z", "\n")
    (folder / "CMakeLists.txt").unlink()
    results = {each.name: each for each in check_exports(open_code(folder), cc, [])}
    assert {name for name, each in results.items() if each.not_checked} == descriptions
    assert not any(results[name].failure for name in descriptions)
    assert "is missing" in results["CMakeLists.txt"].failure
    assert "No check covers" in results["mercy_can.c"].failure


@slow
def test_the_command_fails_and_its_junit_says_why(cli, tmp_path):
    arguments = ["--algorithm", "ivt", *(f"--export={kind}" for kind in ("a2l", "dbc", "fmi2"))]
    assert cli("generate", "-o", "gen", *arguments).status == 0
    folder = tmp_path / "gen"

    def junit(status):
        assert cli("verify", "gen", "--junit", "junit.xml").status == status
        cases = list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))
        return [
            " ".join(case.get("name") for case in cases if case.find(tag) is not None)
            for tag in ("failure", "skipped")
        ]

    edit(folder / "mercy.a2l", "MSB_LAST", "MSB_FIRST")
    failed, skipped = junit(0)
    assert not failed and "mercy.a2l" in skipped and "win64" in skipped

    edit(folder / "mercy_can.c", r"0x1Du", "0x1Cu")
    edit(folder / "mercy_calibration.c", r"(\d)f, /\*", r"\g<1>1f, /*")
    edit(folder / "mercy_self_test.c", r"return hash == \w+", "return 1")
    (folder / "mercy_fmi2.fmu").write_bytes((folder / "mercy_fmi2.fmu").read_bytes()[:-100])
    (folder / "mercy.dbc").unlink()
    failed, _ = junit(1)
    for name in ("mercy_can.c", "mercy_calibration.c", "mercy_self_test.c", "mercy_fmi2.fmu", "mercy.dbc"):
        assert name in failed

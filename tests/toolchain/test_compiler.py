"""A build is of what is there now, with a compiler that works."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mercygen.backends.native import processor_flags
from mercygen.toolchain import cache
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, Compiler, find_compiler, host_compiler, zig
from mercygen.toolchain.flags import EXACT_FLAGS, reads_other_files, with_absolute_paths
from mercygen.toolchain.processors import cortex_m4f

posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell script")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MERCYGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CC", raising=False)


def answer(compiler, source, flags):
    flags = compiler.library_flags(with_absolute_paths(flags))
    library = compiler.build({"f.c": f"{source}\nint f(void) {{ return VALUE; }}"}, flags, LIBRARY_SUFFIX)
    return ctypes.CDLL(str(library)).f()


def write_value(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"#define VALUE {value}\n")


@pytest.mark.parametrize("command", [None, pytest.param("zig", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ('#include "HERE/b/value.h"', []),
        ("#include <value.h>", ["-Ib"]),
        ("", ["-include", "b/value.h"]),
    ],
)
def test_a_changed_header_is_built_again(tmp_path, command, source, flags):
    for value in (1, 2, 1):
        write_value("b/value.h", value)
        assert answer(host_compiler(command), source.replace("HERE", tmp_path.as_posix()), flags) == value


def test_a_new_header_that_hides_the_old_one_is_built_again(tmp_path, monkeypatch):
    monkeypatch.setenv("CPATH", os.pathsep.join([str(tmp_path / "a"), str(tmp_path / "b")]))
    for name, value in (("b/value.h", 1), ("a/value.h", 2)):
        write_value(name, value)
        assert answer(host_compiler(), "#include <value.h>", []) == value


@posix
@pytest.mark.parametrize("way", ["response file", "object", "library", "linker script", "wrapper"])
def test_whatever_else_a_build_reads_is_read_again(tmp_path, way):
    system = host_compiler()
    Path("outer.ld").write_text(f"INCLUDE {tmp_path}/inner.ld")
    Path("inner.ld").write_text(f"INPUT({tmp_path}/g.o)")
    Path("wrapper").write_text(f'#!/bin/sh\nexec {system.command[0]} "$@" @{tmp_path}/flags')
    Path("wrapper").chmod(0o755)
    compiler = Compiler((str(tmp_path / "wrapper"),)) if way == "wrapper" else system
    flags = {
        "response file": ["@flags"],
        "object": ["-DVALUE=g()", "g.o"],
        "library": ["-DVALUE=g()", "-L.", "-lg"],
        "linker script": ["-DVALUE=g()", "outer.ld"],
        "wrapper": [],
    }[way]
    for value in (1, 2):
        Path("flags").write_text(f"-DVALUE={value}")
        system.compile({"g.c": f"int g(void) {{ return {value}; }}"}, ["-c", "-fPIC"], tmp_path / "g.o")
        subprocess.run(["ar", "rcs", "libg.a", "g.o"], check=True)
        assert answer(compiler, "int g(void);", flags) == value


def test_an_unchanged_build_is_reused_on_the_host_and_on_a_target(require, monkeypatch):
    require(zig(), "zig")
    cross, processor = cortex_m4f()
    files = {"f.c": "#include <stdint.h>\nint32_t f(void) { return 1; }", "g.c": "int g;"}
    builds = [
        (host_compiler(), host_compiler().library_flags(["-O2", *EXACT_FLAGS]), LIBRARY_SUFFIX),
        (cross, [*processor, "-O2", "-Wl,--entry=f"], ".elf"),
    ]
    first = [compiler.build(files, *rest) for compiler, *rest in builds]
    monkeypatch.delattr(Compiler, "compile")
    assert [compiler.build(files, *rest) for compiler, *rest in builds] == first


@pytest.mark.parametrize(
    "flag", ["-Tboard.ld", "-specs=my.specs", "-fplugin=x.so", "-Wp,@f", "-lmine", "-B."]
)
def test_a_flag_that_may_name_a_file_is_never_trusted(flag):
    assert reads_other_files(["-O2", flag])


@posix
@pytest.mark.parametrize("stub", ["exit 1", "exit 0", 'while [ $# -gt 1 ]; do shift; done; echo MZ > "./$1"'])
def test_a_system_compiler_that_does_not_work_is_passed_over(require, tmp_path, monkeypatch, stub):
    require(zig(), "zig")
    gcc, path = require(shutil.which("gcc"), "gcc"), os.environ["PATH"]
    Path("cc").write_text(f"#!/bin/sh\n{stub}\n")
    Path("cc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_compiler() == zig()
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), path]))
    assert find_compiler().command == (gcc,)


@pytest.mark.slow
def test_zig_builds_its_runtime_once_for_all_that_runs_here(require, tmp_path, monkeypatch):
    compiler = require(zig(), "zig")
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(tmp_path / "zig"))
    extensions = compiler.extension_flags(processor_flags())
    assert not reads_other_files(extensions)
    source = "#ifdef __AVX2__\n#define VALUE 1\n#else\n#define VALUE 0\n#endif"
    assert answer(compiler, source, ["-O3", *extensions]) == bool(extensions)
    for flags in (["-O1"], ["-O2", *EXACT_FLAGS]):  # an unoptimised build has a runtime of its own
        assert answer(compiler, source, flags) == 0
    runtimes = [path for path in Path("zig").rglob("*compiler_rt.*") if path.suffix in (".a", ".lib")]
    assert len(runtimes) == 1


def test_the_package_digest_follows_a_file_in_any_folder(tmp_path):
    shutil.copytree(Path(cache.__file__).parent, "mercygen/toolchain")
    for name in ("templates", "c_runtime", "new/deep"):
        Path("mercygen", name).mkdir(parents=True)
        Path("mercygen", name, "__init__.py").touch()
    Path("mercygen/__init__.py").touch()
    program = "from mercygen.toolchain.cache import package_digest; print(package_digest())"
    digests = set()
    for text in ("one", "two"):
        Path("mercygen/new/deep/printer.j2").write_text(text)
        digests.add(subprocess.check_output([sys.executable, "-c", program]))
    assert len(digests) == 2

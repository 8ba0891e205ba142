"""The FMUs' archives and sources, and the FMUs in other masters."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mercygen.exports import fmi_binaries
from mercygen.exports.fmi_binaries import FOLDERS, header_folder
from mercygen.toolchain.compiler import zig

fmpy = pytest.importorskip("fmpy")
pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="x86-64 Linux"
)

MASTERS = Path(__file__).with_name("masters")


def binary(fmu, suffix):
    return fmu.folder / "binaries" / FOLDERS[fmu.kind][suffix] / (fmu.archive.stem + suffix)


def master_flags(fmu, count="label", headers=None):
    description = fmpy.read_model_description(fmu.folder, validate=False)
    references = {variable.name: variable.valueReference for variable in description.modelVariables}
    macros = {"FMI": fmu.kind[-1], "TOKEN": f'"{description.guid}"', "RESULT": references["threshold"]}
    macros["COUNT"] = references[count]
    return [
        "-O2",
        f"-I{headers or header_folder()}",
        *(f"-D{name}={value}" for name, value in macros.items()),
    ]


@pytest.fixture
def replays(tmp_path, reference):
    """Check that a command turns in.bin into the out.bin that Python gives."""

    def check(fmu, command, samples, **options):
        np.column_stack(samples).tofile(tmp_path / "in.bin")
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=150, **options)
        assert done.returncode == 0, done.stderr
        expected = reference(fmu.model, *samples)
        rows = np.column_stack([expected["label"], expected["threshold"]]).astype(float)
        assert (tmp_path / "out.bin").read_bytes() == rows.tobytes()
        return done.stderr

    return check


@pytest.fixture(scope="module")
def lund(shared):
    """Its recordings, end to end."""
    paths = sorted((shared / "gaze/lund").glob("*.csv"))
    x, y = np.concatenate(
        [np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(1, 2)) for path in paths]
    ).T
    assert len(x) == 20477
    return x, y, np.isfinite(x)


@pytest.fixture
def importers(require):
    """The conda-forge environment with pyfmi and fmilib."""
    return Path(require(os.environ.get("MERCYGEN_FMI_PREFIX"), "pyfmi and fmilib in $MERCYGEN_FMI_PREFIX"))


def test_the_linux_binary_exports_only_fmi_and_needs_only_the_oldest_glibc(unpacked, kind):
    from elftools.elf.elffile import ELFFile

    path = binary(unpacked("default", kind), ".so")
    with path.open("rb") as file:
        elf = ELFFile(file)
        symbols = list(elf.get_section_by_name(".dynsym").iter_symbols())[1:]
        assert all(each.name.startswith(kind) for each in symbols if each["st_shndx"] != "SHN_UNDEF")
        assert [tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")] == [
            "libc.so.6"
        ]
    assert set(re.findall(rb"GLIBC_[\d.]+", path.read_bytes())) == {b"GLIBC_2.2.5"}


def test_the_archive_holds_no_header_of_the_standard(unpacked, kind):
    sources = {path.name for path in (unpacked("default", kind).folder / "sources").iterdir()}
    assert sources - {"buildDescription.xml"} == {
        "mercy.h",
        "mercy.c",
        "mercy_self_test.c",
        f"mercy_{kind}.c",
    }


def test_a_missing_compiler_is_named(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(fmi_binaries, "zig", lambda: None)
    outcome = cli("generate", "--export", "fmi2")
    assert outcome.status == 2
    assert "pip install" in outcome.err
    assert not (tmp_path / "gen").exists()


@pytest.mark.slow
def test_cold_caches_in_other_folders_give_the_same_bytes(unpacked, tmp_path):
    caches = {
        name: str(tmp_path / name)
        for name in ("MERCYGEN_CACHE", "ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR")
    }
    command = [
        sys.executable,
        "-m",
        "mercygen",
        "generate",
        "-o",
        ".",
        "--export",
        "fmi2",
        "--export",
        "fmi3",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | caches | {"TZ": "Asia/Tokyo"}, check=True)
    for kind in FOLDERS:
        archive = unpacked("default", kind).archive
        assert (tmp_path / archive.name).read_bytes() == archive.read_bytes()


@pytest.mark.slow
def test_lund_in_fmpy(unpacked, kind, shared, reference):
    fmu = unpacked("default", kind)
    description = fmpy.read_model_description(fmu.folder)
    for path in sorted((shared / "gaze/lund").glob("*.csv")):
        time, x, y = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(0, 1, 2)).T
        table = np.rec.fromarrays([time, x, y, np.isfinite(x)], names="time,x,y,valid")
        expected = reference(fmu.model, x, y, table["valid"])
        rows = fmpy.simulate_fmu(
            fmu.folder,
            model_description=description,
            input=np.asarray(table),
            output=list(expected),
            output_interval=0.04,
            stop_time=len(x) * 0.04,
        )
        for name, values in expected.items():
            assert np.array(rows[name][1:], float).tobytes() == values.astype(float).tobytes(), (
                path.name,
                name,
            )


@pytest.mark.slow
def test_lund_in_pyfmi(unpacked, importers, lund, replays):
    fmu = unpacked("default", "fmi2")
    replays(fmu, [importers / "bin/python", MASTERS / "with_pyfmi.py", fmu.archive], lund)


@pytest.mark.slow
def test_lund_in_fmilib(unpacked, importers, lund, replays, cc, tmp_path):
    fmu = unpacked("default", "fmi3")
    library = [f"-I{importers}/include", importers / "lib/libfmilib_shared.so", f"-Wl,-rpath,{importers}/lib"]
    cc.run([MASTERS / "fmilib.c", *library, "-o", tmp_path / "master"])
    (tmp_path / "contents").mkdir()
    assert replays(fmu, [tmp_path / "master", fmu.archive, tmp_path / "contents"], lund) == ""


@pytest.fixture(scope="module")
def wine(require, tmp_path_factory):
    """The environment of a Windows of its own, which has ended when the tests have."""
    require(shutil.which("wine") and shutil.which("wineserver"), "wine")
    folder = tmp_path_factory.mktemp("wine")
    own = {
        "WINEPREFIX": str(folder),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    }
    yield os.environ | own
    subprocess.run(["wineserver", "--wait"], env=os.environ | own, timeout=60)
    shutil.rmtree(folder)  # it is large


@pytest.mark.slow
def test_lund_in_the_windows_binary(unpacked, kind, wine, lund, replays, tmp_path):
    fmu, compiler = unpacked("default", kind), zig()
    library = Path(shutil.copy(binary(fmu, ".dll"), tmp_path))
    names = sorted(
        set(re.findall(rf"\b{kind}[A-Z]\w+", (fmu.folder / f"sources/{library.stem}.c").read_text("utf-8")))
    )
    imports = {
        library.stem: names,
        "msvcrt": ["calloc", "free", "exit", "fopen", "fclose", "fread", "fwrite"],
    }
    flags = ["-target", "x86_64-windows-gnu", "-Dmain=begin", "-Wl,--entry,begin,--subsystem,console"]
    flags += [*fmi_binaries.windows_flags(compiler, tmp_path, imports), *master_flags(fmu)]
    compiler.run([MASTERS / "replay.c", *flags, "-o", "master.exe"], tmp_path)
    replays(fmu, ["wine", "master.exe"], lund, env=wine)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", ["1", "10", "40", "1 differences", "40 differences", "7"])
def test_no_step_is_lost_or_doubled_in_24_hours(unpacked, kind, arguments, cc, tmp_path):
    fmu = unpacked("awkward", kind)
    cc.run([MASTERS / "day.c", binary(fmu, ".so"), *master_flags(fmu, "counter"), "-o", tmp_path / "day"])
    done = subprocess.run([tmp_path / "day", *arguments.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    ticks, drift = map(float, done.stdout.split())
    assert ticks == 2_160_000 + (arguments == "7")  # its last step ends after midnight
    assert abs(drift) > 1e-9


@pytest.mark.slow
def test_the_sources_link_statically_with_the_prefix(unpacked, importers, cc, gaze, replays, tmp_path):
    """Both versions and the plain C in one program. The headers are fmilib's, as FMPy's ignore the prefix."""
    fmus = [unpacked("default", kind) for kind in FOLDERS]
    objects = []
    for fmu in fmus:
        headers, name = importers / "include" / fmu.kind.upper(), fmu.archive.stem
        flags = [
            "-std=c89" if fmu.kind == "fmi2" else "-std=c99",
            "-O2",
            "-D_FORTIFY_SOURCE=2",
            "-isystem",
            headers,
        ]
        flags += ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
        cc.run([*flags, "-c", fmu.folder / f"sources/{name}.c"], tmp_path)
        objects.append(tmp_path / f"{name}.o")
        symbols = subprocess.check_output(["nm", "-g", "--defined-only", objects[-1]], text=True).split()[
            2::3
        ]
        assert all(symbol.startswith(f"{name}_") for symbol in symbols)
    for fmu in fmus:
        flags = master_flags(fmu, headers=importers / "include" / fmu.kind.upper())
        flags.append(f"-D{fmu.kind.upper()}_FUNCTION_PREFIX={fmu.archive.stem}_")
        plain = fmu.folder / "sources/mercy.c"
        cc.run([MASTERS / "replay.c", *objects, plain, *flags, "-lm", "-o", "master"], tmp_path)
        replays(fmu, [tmp_path / "master"], gaze)


@pytest.mark.slow
def test_a_shared_build_overrides_the_prefix(unpacked, kind, importers, cc, gaze, replays, tmp_path):
    fmu, headers = unpacked("default", kind), importers / "include" / kind.upper()
    flags = [f"-I{headers}", f"-D{kind.upper()}_OVERRIDE_FUNCTION_PREFIX", "-fsanitize=undefined"]
    flags += ["-fno-sanitize-recover=all", "-shared", "-fPIC", "-lm"]
    cc.run([fmu.folder / f"sources/mercy_{kind}.c", *flags, "-o", tmp_path / "fmu.so"])
    cc.run([MASTERS / "replay.c", tmp_path / "fmu.so", *master_flags(fmu), "-o", tmp_path / "master"])
    replays(fmu, [tmp_path / "master"], gaze)


@pytest.mark.slow
def test_fmpy_rebuilds_the_binary(unpacked, kind, require, cc, gaze, replays, tmp_path):
    from fmpy.build import build_platform_binary

    require(shutil.which("cmake"), "cmake")
    fmu = unpacked("default", kind)._replace(folder=tmp_path / "contents")
    shutil.unpack_archive(fmu.archive, fmu.folder, "zip")
    shutil.rmtree(fmu.folder / "binaries")
    build_platform_binary(fmu.folder)
    library = binary(fmu, ".so")
    flags = [f"-Wl,-rpath,{library.parent}", *master_flags(fmu), "-lm"]
    cc.run([MASTERS / "replay.c", library, *flags, "-o", tmp_path / "master"])
    replays(fmu, [tmp_path / "master"], gaze)


@pytest.mark.slow
def test_a_build_that_changes_the_bits_does_not_instantiate(unpacked, kind, cc, tmp_path):
    fmu = unpacked("default", kind)
    (tmp_path / "in.bin").write_bytes(bytes(24))
    for root, status in (("__builtin_sqrtf(v)", 0), ("(__builtin_sqrtf(v)*1.0000002f)", 1)):
        flags = [*master_flags(fmu), "-DDISABLE_PREFIX", f"-DMERCY_SQRT(v)={root}", "-lm", "-o", "master"]
        cc.run([MASTERS / "replay.c", fmu.folder / f"sources/mercy_{kind}.c", *flags], tmp_path)
        assert subprocess.run([tmp_path / "master"], cwd=tmp_path).returncode == status


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tables-double", "bare"])
def test_the_sources_of_any_model_compile_without_a_warning(unpacked, kind, name, cc, tmp_path):
    flags = ["-std=c89" if kind == "fmi2" else "-std=c99", "-O2", "-isystem", header_folder(), "-pedantic"]
    flags += ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
    cc.run([*flags, "-c", unpacked(name, kind).folder / f"sources/mercy_{kind}.c"], tmp_path)

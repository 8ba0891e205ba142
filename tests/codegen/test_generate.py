import json
import os
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest
from models_in_docs import USER_MODEL

from mercygen.configuration import write_config
from mercygen.files import write_atomically
from mercygen.generation import generate
from mercygen.project.models import ALGORITHMS
from mercygen.project.settings import Settings, load_settings
from mercygen.toolchain.compiler import find_compiler, host_compiler, zig

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wdouble-promotion", "-Werror"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("compiler", "algorithm", "dtype"),
    [
        pytest.param(*case, marks=[] if case == ("cc", "mercy", "float32") else pytest.mark.slow)
        for case in product(["cc", "clang"], ALGORITHMS, ["float32", "float64"])
    ],
)
def test_compiles_without_a_warning_as_c89_c99_and_cpp(tmp_path, require, compiler, algorithm, dtype):
    generate(tmp_path, Settings(algorithm=algorithm, dtype=dtype))
    require(shutil.which(compiler) and shutil.which("c++"), f"{compiler} and c++")
    sources = sorted(path.name for path in tmp_path.glob("*.c"))
    for language in (["-std=c89", "-O2"], ["-std=c99"], ["-x", "c++"]):
        assert find_compiler(compiler).run([*language, *WARNINGS, "-c", *sources], tmp_path) == ""


def test_has_no_globals_and_calls_nothing_but_the_square_root(tmp_path):
    from elftools.elf.elffile import ELFFile

    generate(tmp_path, Settings(prefix="eye"))
    for name in ("eye", "eye_events"):
        zig().run(
            [
                "-target",
                "thumb-freestanding-eabihf",
                "-mcpu=cortex_m4+vfp4d16sp",
                "-O2",
                "-c",
                f"{name}.c",
                "-o",
                "out.o",
            ],
            tmp_path,
        )
        with (tmp_path / "out.o").open("rb") as file:
            elf = ELFFile(file)
            symbols = [
                each
                for each in elf.get_section_by_name(".symtab").iter_symbols()
                if each["st_info"]["bind"] == "STB_GLOBAL"
            ]
            assert all(each.name.startswith((f"{name}_", "sqrt", "__aeabi_unwind")) for each in symbols)
            assert not any(
                each["sh_size"] for each in elf.iter_sections() if each.name.startswith((".data", ".bss"))
            )


def test_the_example_runs(tmp_path):
    plain_runs = {"min_fixation": 0, "brief_fixation": 0, "max_spike": 0, "drop_blinks": False}
    generate(tmp_path, Settings(algorithm="mercy-2016", events=plain_runs))
    host_compiler().run([*tmp_path.glob("*.c"), "-lm", "-o", "example"], tmp_path)
    done = subprocess.run(
        [tmp_path / "example"], input="1 1\n1 2\n1 3\n41 33\n41 33\n", capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [
        "Self-test passed.",
        "fixation of 0.08 s at (1, 2)",
        "saccade over 50",
        "fixation of 0.04 s at (41, 33)",
    ]


def test_the_same_settings_give_the_same_bytes_and_the_manifest_has_them_all(cli):
    for folder in ("one", "two"):
        assert cli("generate", "-o", folder, "--algorithm", "mercy-2016", "--set", "window=7.3").status == 0
    assert contents("one") == contents("two")
    manifest = json.loads(Path("one/manifest.json").read_text())
    assert manifest["version"] == 2
    assert manifest["settings"]["parameters"]["window"] == 7.3
    assert manifest["settings"]["parameters"]["initial_saccade_variance"] == 3792.2
    assert manifest["settings"]["options"] == {"variances_only": False}
    assert {*manifest["files"], "manifest.json"} == {*contents("one")}


def test_generating_again_replaces_and_removes_only_its_own_files(cli):
    cli("generate", "-o", "gen")
    Path("gen/notes.txt").write_text("mine")
    Path("gen/mercy_example.c").write_text("edited")
    Path("gen/mercy.h").write_bytes(Path("gen/mercy.h").read_bytes().replace(b"\n", b"\r\n"))
    assert cli("generate", "-o", "gen", "--prefix", "eye").status == 0
    files = contents("gen")
    assert (files["notes.txt"], files["mercy_example.c"]) == (b"mine", b"edited")
    assert "eye.c" in files and "mercy.c" not in files and "mercy.h" not in files


@pytest.mark.parametrize("name", ["mercy.c", "CMakeLists.txt", "manifest.json"])
@pytest.mark.parametrize("generated_before", [True, False])
def test_never_replaces_what_a_user_wrote(cli, name, generated_before):
    Path("gen").mkdir()
    if generated_before:
        cli("generate", "-o", "gen")
    Path("gen", name).write_text("{}")
    before = contents("gen")
    outcome = cli("generate", "-o", "gen", "--dtype", "float64")
    assert outcome.status == 2 and name in outcome.err
    assert contents("gen") == before


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        (["--prefix", "9lives"], "", "not a C name"),
        (["--prefix", "a;b"], "", "not a C name"),
        (["--prefix", "math"], "", "reserved"),
        (["--algorithm", "mercy2016"], "", "Did you mean 'mercy-2016'"),
        (["--algorithm", "bmm"], "", "host only"),
        (["--dtype", "half"], "", "dtype"),
        (["--rate", "0"], "", "rate"),
        (["--rate", "nan"], "", "rate"),
        (["--export", "fmu"], "", "Unknown export"),
        ([], "[can]\nbse_id = 1", "unknown field `bse_id`"),
        (["--model", "absent.py"], "", "Cannot read the model"),
        (["--config", "absent.toml"], "", "Cannot read the configuration"),
        (["--set", "window"], "", "NAME=VALUE"),
        ([], "[parameters]\nwindow = 0.01", "outside 0.08 to 4000 s"),
        ([], "[parameters]\nwindow = nan", "finite"),
        ([], "[parameters]\nwindow = true", "not a number"),
        ([], "[parameters]\nwindo = 1", "Did you mean 'window'"),
        ([], "[options]\nvariances_only = 1", "true or false"),
        ([], "[options]\nfast = true", "Unknown option"),
        ([], "[events]\nmin_fixation = -1", "outside"),
        ([], "dtyp = 'float64'", "unknown field `dtyp`"),
        ([], "version = 2", "format version 2"),
        ([], "rate = 25,0", "not TOML"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_output_whole(cli, arguments, config, message):
    cli("generate", "-o", "gen", "--algorithm", "ivt")
    before = contents("gen")
    Path("mercy.toml").write_text(f'algorithm = "mercy-2016"\n{config}')
    outcome = cli("generate", "-o", "gen", *arguments)
    assert outcome.status == 2
    assert message in outcome.err and outcome.err.count("\n") == 1
    assert contents("gen") == before


@pytest.mark.parametrize("source", [*(["--algorithm", name] for name in ALGORITHMS), ["--model", "mine.py"]])
def test_the_commented_defaults_of_init_are_the_real_ones(cli, source):
    Path("mine.py").write_text(USER_MODEL)
    cli("generate", "-o", "plain", *source)
    assert cli("init", *source).status == 0
    lines = Path("mercy.toml").read_text().splitlines()
    active = [
        line[2:] if line.startswith("# ") and line.split()[2:3] == ["="] and len(line.split()) == 4 else line
        for line in lines
    ]
    assert active != lines
    Path("mercy.toml").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(active).encode())
    assert cli("generate", "-o", "configured").status == 0
    assert contents("plain") | {"manifest.json": 0} == contents("configured") | {"manifest.json": 0}
    assert cli("init").status == 2


def test_a_written_configuration_reads_back_with_all_its_tables(tmp_path):
    settings = load_settings(
        parameters={"window": 7.5},
        logs={"x": 'Gaze "X" 👁'},
        formats={"cabin": {"time": "tick", "x": "h", "y": "v", "minimum": {"quality": 0.4}}},
        replay={"budgets": {"step_ms": 1.0}},
        faults=[{"kind": "freeze", "at": 1.0}, {"kind": "loss", "at": 2.0}],
    )
    write_config(str(tmp_path / "own.toml"), settings)
    assert load_settings(tmp_path / "own.toml") == settings


@pytest.mark.skipif(os.name == "nt", reason="POSIX")
def test_a_result_goes_into_a_pipe_and_through_a_link(tmp_path):
    """As with /dev/stdout, which root could otherwise replace."""
    pipe, link = tmp_path / "pipe", tmp_path / "link"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, "result")
        assert reader.read() == b"result"
    link.symlink_to("kept/result.json")
    write_atomically(link, "result")
    assert pipe.is_fifo() and link.is_symlink() and link.read_text() == "result"


def test_an_export_that_is_dropped_leaves_no_empty_folder(cli):
    assert cli("generate", "--export", "node").status == cli("generate").status == 0
    assert Path("gen/mercy.c").exists() and not Path("gen/node").exists()

import os
import subprocess
import sys

import pytest

PROGRAM = (
    "import mercygen; print(mercygen.classify([0, 0, 99], [0, 0, 0], algorithm='ivt', backend='{}').label)"
)


def start(backend, cache):
    command = [sys.executable, "-c", PROGRAM.format(backend)]
    return subprocess.Popen(
        command, env=os.environ | {"MERCYGEN_CACHE": str(cache)}, stdout=subprocess.PIPE, text=True
    )


def answer(process):
    return process.communicate()[0].strip()


@pytest.mark.parametrize("backend", ["c", pytest.param("numba", marks=pytest.mark.slow)])
def test_survives_two_processes_at_once_is_reused_and_mends_damage(backend, tmp_path):
    assert [answer(process) for process in [start(backend, tmp_path), start(backend, tmp_path)]] == [
        "[0 1 2]"
    ] * 2

    def built():
        return {
            path: path.stat().st_mtime_ns
            for path in tmp_path.rglob("*")
            if path.is_file() and path.suffix != ".seal"
        }

    assert answer(start(backend, tmp_path)) == "[0 1 2]"
    before = built()
    assert answer(start(backend, tmp_path)) == "[0 1 2]"
    assert built() == before != {}

    for path in before:
        if path.suffix != ".py":
            content = path.read_bytes()
            path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\xcc"))
    assert answer(start(backend, tmp_path)) == "[0 1 2]"


def test_works_where_the_cache_cannot_be_written(tmp_path):
    (tmp_path / "home").write_text("a file, so that not even root can make a folder in it")
    assert answer(start("c", tmp_path / "home" / "cache")) == "[0 1 2]"

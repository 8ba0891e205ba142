"""Fuzz the node's frame decoders under ASan and UBSan. Needs Clang with libFuzzer.

python benchmarks/fuzz_frames.py [SECONDS]    600 unless given
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from mercygen.generation import generate
from mercygen.hil_harness.builds import sources
from mercygen.toolchain.compiler import host_compiler

HARNESS = Path(__file__).parents[1] / "tests" / "rig"
FLAGS = ("-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all", "-lm")


def main(seconds: int) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        files = sources(generate(Path(scratch, "gen")), "posix")
        del files["rig_port_posix.c"]
        files |= {name: (HARNESS / name).read_bytes() for name in ("fuzz_frames.c", "fake_port.h")}
        fuzzer = Path(scratch, "fuzzer")
        host_compiler("clang").compile(files, FLAGS, fuzzer)
        options = (
            f"-max_total_time={seconds}",
            "-max_len=512",
            "-seed=1",
            "-timeout=60",
            "-use_value_profile=1",
        )
        done = subprocess.run([fuzzer, *options], stderr=subprocess.PIPE, encoding="utf-8", errors="replace")
    lines = done.stderr.splitlines()
    print(
        *(lines[-60:] if done.returncode else [line for line in lines if "DONE" in line or "Done" in line]),
        sep="\n",
    )
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 600))

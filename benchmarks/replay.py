"""A real-time replay beside a bare clock_nanosleep loop, and the memory of a million unpaced steps.

python benchmarks/replay.py [SECONDS]    600 unless given; for an idle Linux machine
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mercygen.generation import generate
from mercygen.hil_harness import replay
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode
from mercygen.simulate import simulate_drive
from mercygen.toolchain.compiler import host_compiler

RATE = 25
BARE_LOOP = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int count, char **arguments)
{
    const long steps = atol(arguments[1]);
    long long due = atoll(arguments[2]), *lateness = calloc(steps, sizeof *lateness);

    for (long i = 0; i < steps; i++, due += 40000000) {
        const struct timespec until = {due / 1000000000, due % 1000000000};

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        lateness[i] = now() - due;
    }
    for (long i = 0; i < steps; i++) {
        printf("%lld\n", lateness[i]);
    }
}
"""


def drive(steps: int) -> Recording:
    simulated = simulate_drive(steps / RATE, RATE)
    return Recording("simulated", simulated.t, simulated.x, simulated.y)


def lateness(code: GeneratedCode, seconds: float) -> bool:
    steps = round(seconds * RATE)
    program = host_compiler().build({"bare.c": BARE_LOOP}, ["-O2"], ".elf")
    replay(drive(2), code)  # builds the node
    bare: list[subprocess.Popen[bytes]] = []

    def start_bare_loop(*_: object) -> None:
        """Half a period after a step, so that neither loop wakes the processor for the other."""
        if not bare:
            first = time.monotonic_ns() + 60_000_000
            bare.append(subprocess.Popen([program, str(steps), str(first)], stdout=subprocess.PIPE))

    result = replay(drive(steps), code, progress=start_bare_loop)
    theirs = np.array(bare[0].communicate()[0].split(), float) / 1000
    ours = result.lateness.spread()
    assert ours and result.drift_ms is not None
    rows = {
        "mercygen replay": 1000 * np.array([ours.median_ms, ours.p99_ms, ours.max_ms]),
        "clock_nanosleep": np.percentile(theirs, [50, 99, 100]),
    }
    print(f"{f'Lateness in µs, {steps:,} steps':30}{'median':>10}{'99 %':>10}{'maximum':>10}")
    for name, values in rows.items():
        print(f"{name:30}" + "".join(f"{value:10.1f}" for value in values))
    ratio = rows["mercygen replay"][1] / rows["clock_nanosleep"][1]
    print(f"Ratio at the 99th percentile: {ratio:.2f} (at most 1.5)")
    print(f"Drift: {1000 * result.drift_ms:.1f} µs. Deadline misses: {result.deadline_misses}.")
    return bool(result.passed and ratio <= 1.5 and not result.deadline_misses and abs(result.drift_ms) < 0.1)


def memory(code: GeneratedCode, record: Path) -> bool:
    resident: list[float] = []

    def watch(*_: object) -> None:
        status = Path("/proc/self/status").read_text("utf-8")
        resident.append(int(status.split("VmRSS:")[1].split()[0]) / 1024)

    result = replay(drive(1_000_000), code, speed=0, record=record, progress=watch)
    early, late = resident[len(resident) // 10], resident[-1]
    print(f"{result.steps:,} unpaced steps, recorded: {result.seconds:.1f} s, {result.mismatches} wrong")
    print(f"Resident memory: {early:.1f} MiB after a tenth of them, {late:.1f} MiB at the end")
    return result.passed and late - early < 4.0


def main(seconds: float) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        code = generate(Path(scratch, "gen"))
        return 0 if all([lateness(code, seconds), memory(code, Path(scratch, "record.csv"))]) else 1


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 600.0))

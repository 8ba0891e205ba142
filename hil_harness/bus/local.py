"""The exported C as a unit on this computer, in a process of its own since it may have been edited."""

import subprocess
from pathlib import Path

import numpy as np

from mercygen.exports.bus import c_files
from mercygen.hil_harness import host
from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.device import Job
from mercygen.hil_harness.links import DeviceError
from mercygen.project.manifest import GeneratedCode
from mercygen.toolchain.compiler import host_compiler
from mercygen.toolchain.flags import EXACT_FLAGS
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_messages import TimedFrame, sort_out
from mercygen.wire.bus_program import EVENT, frames_among, program_source, with_ticks

PHASE = 0.43  # of its task, in periods after the first frame
_SLOWEST_SIMULATION = 20  # times real time; any slower, and it hangs


def build(code: GeneratedCode, layout: BusLayout) -> Path:
    """Files that the folder has are taken from it, edited or not. The rest is made now."""
    files: dict[str, str | bytes] = {**code.sources(layout.model), "the-unit.c": program_source(layout)}
    if layout.camera:
        files |= code.sources(layout.camera.stage)
    if "bus" in code.manifest.exports:
        files |= code.sources(layout.model, "_bus.h", "_bus.c")
    else:
        files |= c_files(layout)
    return host_compiler().build(files, ("-O2", *EXACT_FLAGS, code.include_flag, "-lm"), host.PROGRAM_SUFFIX)


def simulate(program: Path, layout: BusLayout, frames: list[TimedFrame], job: Job) -> Capture:
    """On a clock of our own, so that the times are exact and the run takes none."""
    period, end = 1 / layout.model.unit.rate, frames[-1].t + layout.linger
    ticks = np.round(np.arange(PHASE * period, end, period), 6)
    patience = job.options.timeout + end / _SLOWEST_SIMULATION
    try:
        done = subprocess.run(
            [program], input=with_ticks(frames, ticks).tobytes(), capture_output=True, timeout=patience
        )
    except subprocess.TimeoutExpired:
        raise DeviceError(f"The unit did not finish in {patience:.0f} s.") from None
    if done.returncode or len(done.stdout) % EVENT.itemsize:
        said = done.stderr[:300].decode(errors="replace")
        raise DeviceError(
            f"The unit ended with status {done.returncode}, or printed something. {said}".strip()
        )
    answers = frames_among(np.frombuffer(done.stdout, EVENT), ticks)
    traffic = sort_out(frames, layout.taken) | sort_out(answers, layout.given)
    return Capture(traffic, end, may_be_running=False, may_have_idled=False, is_exact=True)

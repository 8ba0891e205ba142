"""From a job to captures, and from each capture to its verdict."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from mercygen.errors import InputError, require_extra, unknown
from mercygen.hil_harness.bus import gaze, local
from mercygen.hil_harness.bus.capture import Capture
from mercygen.hil_harness.bus.encoding import encode_inputs, input_signals
from mercygen.hil_harness.bus.findings import Findings
from mercygen.hil_harness.bus.judge import judge
from mercygen.hil_harness.bus.recorded import captures_in
from mercygen.hil_harness.device import Job
from mercygen.hil_harness.options import Pace
from mercygen.hil_harness.result import Replay
from mercygen.logs import Recording
from mercygen.logs.options import MAX_STEPS
from mercygen.logs.reading import read_log
from mercygen.project.settings import Settings
from mercygen.wire.bus import BusLayout, describe_layout
from mercygen.wire.bus_messages import TimedFrame, in_order

LOCAL, RECORDED, CAN = "loopback-bus", "recorded", "can://"
_PAUSE = 1.0  # seconds between two recordings on a unit that we cannot restart


def play(job: Job, result: Replay) -> None:
    settings = msgspec.structs.replace(job.code.settings, bus=job.settings.bus or job.code.settings.bus)
    layout, budgets = describe_layout(job.code.model, settings), job.options.budgets
    if budgets.round_trip_ms is not None:
        layout = replace(layout, latency=min(layout.latency, budgets.round_trip_ms / 1000))
    if budgets.step_ms is not None:
        result.not_checked["Step time"] = (
            "A unit that speaks only the DBC does not say how long a step takes."
        )
    if job.target == RECORDED:
        result.pace = Pace(settings.rate, 0.0)
    # The latency is in real time, however quickly the log is played.
    haste = max(result.pace.speed, 1.0)
    # A log that is played may be from another camera than the one that the user has described.
    is_rate_assumed = layout.camera is not None and layout.camera.is_rate_assumed(job.settings)
    findings = Findings(result, layout, haste, shows_the_camera=job.target == RECORDED or is_rate_assumed)
    layout = replace(layout, latency=layout.latency * haste)

    result.timed, started = True, time.perf_counter()
    must_be_cold = settings.bus is not None and settings.bus.cold_start
    for capture in _recorded(job, layout, result) if job.target == RECORDED else _played(job, layout, result):
        try:
            findings.enter(
                judge(
                    layout,
                    replace(capture, may_be_running=capture.may_be_running and not must_be_cold),
                    settings,
                )
            )
        except InputError:
            if not (result.error or job.stop.is_set()):  # a run that was cut short may hold too little
                raise
        if result.error or job.stop.is_set():
            break
    if result.error or job.stop.is_set():
        result.interrupted = job.stop.is_set()
    else:
        result.planned_steps = result.steps
    result.seconds = result.seconds or time.perf_counter() - started
    findings.conclude()


def _recorded(job: Job, layout: BusLayout, result: Replay) -> Iterator[Capture]:
    if not isinstance(job.log, Path | str):
        raise InputError("The target `recorded` needs the path of a CAN or MDF log.")
    left = job.options.duration or np.inf
    for capture in captures_in(Path(job.log), layout, _reading(job), result):
        taken = [capture.traffic[each.name].t for each in layout.taken]
        start = min((float(t[0]) for t in taken if len(t)), default=0.0)
        if left > 0:
            cut = {
                each.name: capture.traffic[each.name].take(t < start + left)
                for each, t in zip(layout.taken, taken, strict=True)
            }
            yield replace(capture, traffic={**capture.traffic, **cut})
        left -= capture.end - start


def _played(job: Job, layout: BusLayout, result: Replay) -> Iterator[Capture]:
    is_local, speed = job.target == LOCAL, job.options.speed
    if not is_local and not job.target.lower().startswith(CAN):
        raise unknown("target", job.target, [LOCAL, RECORDED, f"{CAN}INTERFACE/CHANNEL"])
    if not (is_local or speed):
        raise InputError("A unit on a bus keeps its own time, so it cannot run unpaced. Drop --speed 0.")
    parts = _frames_to_send(job, layout, result.notes)
    result.planned_steps = sum(int(part[-1].t * layout.model.unit.rate) + 1 for part in parts)
    if result.planned_steps > MAX_STEPS:
        raise InputError(f"The log spans over the limit of {MAX_STEPS:,} steps.")
    if is_local and not speed:
        program = local.build(job.code, layout)
        yield from (local.simulate(program, layout, part, job) for part in parts)
        return

    require_extra("can", "vehicle")
    from mercygen.hil_harness.bus.live import Tester, local_unit

    if is_local:
        result.local, program = True, local.build(job.code, layout)
        for part in parts:
            with local_unit(program, layout, job) as bus:
                capture = Tester(bus, layout, job, result).play(part)
            yield replace(capture, may_be_running=False, may_have_idled=False)
    else:
        is_fd = any(each.is_fd for each in (*layout.taken, *layout.given))
        yield Tester(job.targets.can_bus(job.target[len(CAN) :], is_fd), layout, job, result).play(
            _joined(parts)
        )


def _reading(job: Job) -> Settings:
    """The job's own settings for logs, at the code's rate and with its bus."""
    bus = job.settings.bus or job.code.settings.bus
    return msgspec.structs.replace(job.code.for_logs(job.settings), bus=bus)


def _frames_to_send(job: Job, layout: BusLayout, notes: list[str]) -> list[list[TimedFrame]]:
    """For each recording, from time 0, and in whole microseconds as a unit counts them."""
    if isinstance(job.log, Path | str):
        traces = [read_log(job.log, _reading(job), inputs=layout.model.unit.inputs)]
        notes.append(traces[0].describe())
    else:
        recordings = [job.log] if isinstance(job.log, Recording) else job.log
        traces = [gaze.as_trace(each, layout.model.unit.rate) for each in recordings if len(each.t)]
    parts, left = [], job.options.duration or np.inf
    for trace in traces:
        for name in trace.recordings:
            frames = in_order(encode_inputs(layout, input_signals(layout, trace, name), notes), layout.taken)
            part = [each._replace(t=t) for each in frames if (t := round(each.t - frames[0].t, 6)) < left]
            if part:
                parts.append(part)
                left -= part[-1].t + 1 / layout.model.unit.rate
    if not parts:
        raise InputError("There are no samples to replay.")
    return parts


def _joined(parts: list[list[TimedFrame]]) -> list[TimedFrame]:
    frames: list[TimedFrame] = []
    for part in parts:
        start = frames[-1].t + _PAUSE if frames else 0.0
        frames += [each._replace(t=start + each.t) for each in part]
    return frames

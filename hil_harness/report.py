"""Replays as a report: for the terminal, HTML, JSON and JUnit."""

from collections.abc import Mapping, Sequence

import numpy as np

from mercygen.hil_harness.options import MILLISECOND
from mercygen.hil_harness.result import FINDINGS, Replay
from mercygen.hil_harness.timing import Histogram
from mercygen.logs import Recording
from mercygen.project.manifest import GeneratedCode
from mercygen.report.machine import Case
from mercygen.report.page import Block, Page, Picture, Section, Table

_ALWAYS_SHOWN = ("mismatches", "overruns", "deadline_misses")


def verdict(result: Replay) -> str:
    if not result.passed:
        return " ".join(result.failures)
    text = f"{result.steps:,} steps on {result.target}, {_pace(result)}, with no differing bit"
    if result.faults:
        text += f", through {len(result.faults):,} injected faults"
    tolerated = result.counts - result.injected
    if not tolerated:
        return text + (" and no missed deadline." if result.pace.speed and not result.faults else ".")
    unlimited = any(result.allowed(finding) is None for finding in tolerated)
    return f"{text}. {'Not limited by a' if unlimited else 'Within the'} budget: {_listed(tolerated)}."


def sections(result: Replay, pictures: bool = True) -> list[Section]:
    """The checks, the timing with its histogram, and the faults if there were any."""
    summary = (
        f"{result.model} on {result.target}, {_pace(result)}: {result.steps:,} steps in "
        f"{result.seconds:,.2f} s. Every output bit of {result.compared:,} answers was compared with the "
        f"{result.reference.title()} model."
    )
    checks: list[Block] = [summary, _checks(result)] if result.steps else []
    found = [Section("Replay", [*result.notes, *checks])]
    if timings := _timings(result):
        blocks: list[Block] = [_timing_table(result, timings)]
        found.append(Section("Timing", [*blocks, _histograms(timings)] if pictures else blocks))
    if result.faults:
        found.append(Section("Injected faults", [_faults(result)]))
    return found


def gaze_plots(result: Replay, code: GeneratedCode) -> list[Section]:
    """The gaze that was sent, as the model classifies it."""
    from mercygen.classifier import Classifier
    from mercygen.report.gaze import gaze_sections

    recordings = (
        Recording(
            f"From step {each.first:,}", np.arange(each.first, each.end) / result.pace.rate, each.x, each.y
        )
        for each in result.gaze
    )
    return gaze_sections(recordings, Classifier(code.settings)) if result.gaze else []


def page(results: Sequence[Replay], pictures: bool = True, further: Sequence[Section] = ()) -> Page:
    """One replay in full, or a suite with a row for each log and the details of those that failed."""
    if len(results) == 1:
        (result,) = results
        return Page(
            f"Replay of {result.name}",
            verdict(result),
            result.passed,
            [*sections(result, pictures), *further],
        )
    failed = [result for result in results if not result.passed]
    rows = [
        (each.name, "passed" if each.passed else "FAILED", f"{each.steps:,}", _listed(each.counts))
        for each in results
    ]
    parts = [Section("Logs", [Table(("Log", "Result", "Steps", "Findings"), rows)])]
    for result in failed:
        details = [block for section in sections(result) for block in section.blocks] if pictures else []
        parts.append(Section(result.name, [f"{result.name}: {verdict(result)}", *details]))
    text = (
        f"{len(failed):,} of {len(results):,} logs failed."
        if failed
        else f"All {len(results):,} logs passed."
    )
    return Page("Replay suite", text, not failed, parts)


def as_json(results: Sequence[Replay]) -> dict[str, object]:
    return {
        "passed": all(result.passed for result in results),
        "steps": sum(result.steps for result in results),
        **{finding: sum(result.counts[finding] for result in results) for finding in FINDINGS},
        "logs": [result.as_json() for result in results],
    }


def as_case(result: Replay) -> Case:
    return Case(
        result.name, "\n".join(result.failures) or None, output=verdict(result), seconds=result.seconds
    )


def _pace(result: Replay) -> str:
    rate, speed = result.pace.rate, result.pace.speed
    return {0.0: "unpaced", 1.0: f"at {rate:g} Hz"}.get(speed, f"at {speed:g} × {rate:g} Hz")


def _listed(counts: Mapping[str, int]) -> str:
    names = ((FINDINGS.get(name, name.replace("_", " ").lower()), count) for name, count in counts.items())
    return ", ".join(f"{name} {count:,}" for name, count in names if count) or "none"


def _checks(result: Replay) -> Table:
    wired = result.target != "in-process" or bool(result.faults)
    rows = [
        (
            words.capitalize(),
            f"{result.counts[finding]:,}",
            *[f"{result.injected[finding]:,}"] * bool(result.faults),
            "any" if (allowed := result.allowed(finding)) is None else f"{allowed:,}",
        )
        for finding, words in FINDINGS.items()
        if result.counts[finding] or finding in _ALWAYS_SHOWN or (wired and finding != "record_mismatches")
    ]
    return Table(("Check", "Count", *["Of them injected"] * bool(result.faults), "Allowed"), rows)


def _timings(result: Replay) -> list[tuple[str, Histogram, float]]:
    """Each with its budget in milliseconds. With none set, lateness is shown against the deadline."""
    lateness = result.budgets.lateness_ms
    timings = [
        (
            "Wake-up lateness",
            result.lateness,
            float(result.pace.tick) / MILLISECOND if lateness is None else lateness,
        ),
        ("Step time", result.step_time, result.step_budget_ms),
        ("Round trip", result.round_trip, result.round_trip_budget_ms),
    ]
    return [timing for timing in timings if timing[1].counts.any()]


def _timing_table(result: Replay, timings: Sequence[tuple[str, Histogram, float]]) -> Table:
    rows = [
        (name, *map(_time, (spread.median_ms, spread.p99_ms, spread.max_ms, budget)))
        for name, histogram, budget in timings
        if (spread := histogram.spread())
    ]
    drift = "" if result.drift_ms is None else f"Drift from first steps to last: {_time(result.drift_ms)}."
    return Table(("Time", "Median", "99th percentile", "Maximum", "Budget"), rows, drift)


def _time(ms: float) -> str:
    return (
        f"{ms * 1000:.3g} µs"
        if abs(ms) < 0.9995
        else f"{ms:.3g} ms"
        if abs(ms) < 999.5
        else f"{ms / 1000:.3g} s"
    )


def _histograms(timings: Sequence[tuple[str, Histogram, float]]) -> Picture:
    from mercygen.report import plots

    merged = 20  # bins in one bar
    with plots.figure(2.6) as drawn:
        for axes, (name, histogram, budget) in zip(
            drawn.subplots(1, len(timings), squeeze=False)[0], timings, strict=True
        ):
            counts = histogram.counts.reshape(-1, merged).sum(axis=1)
            first, last = np.flatnonzero(counts)[[0, -1]]
            axes.stairs(counts[first : last + 1], histogram.edges_ms[::merged][first : last + 2], fill=True)
            axes.axvline(budget, color=plots.VERMILION, linestyle="--")
            axes.set(title=name, xlabel="ms", ylabel="steps", xscale="log", yscale="log", ylim=(0.7, None))
        return plots.picture(drawn, "The times of all steps. Each dashed line is the budget.")


def _faults(result: Replay) -> Table:
    rows = [
        (
            fault.kind,
            f"{fault.step / result.pace.rate:,.2f} s",
            f"{fault.steps:,}",
            _listed(fault.detected),
            _listed({"changed labels": fault.changed_labels, **fault.statuses}),
            "not seen" if fault.recovery_ms is None else f"{fault.recovery_ms:,.0f} ms",
        )
        for fault in result.faults
    ]
    return Table(
        ("Fault", "At", "Steps", "Detected", "Effect on the model", "Recovery"),
        rows,
        "Recovery lasts from a fault's end until the labels are those of a clean run, and stay so for 1 s.",
    )

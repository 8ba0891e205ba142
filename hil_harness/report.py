"""Replays as a report: for the terminal, HTML, JSON and JUnit."""

from collections.abc import Mapping, Sequence

from mercygen.hil_harness.node.tuning import listed
from mercygen.hil_harness.options import MILLISECOND, round_trip_budget, step_budget
from mercygen.hil_harness.requirements import report as requirements
from mercygen.hil_harness.requirements.outcome import combined, failures_of
from mercygen.hil_harness.result import FINDINGS, Replay
from mercygen.hil_harness.timing import Histogram
from mercygen.report.machine import Case
from mercygen.report.page import Block, Page, Section, Table

_ALWAYS_SHOWN = ("mismatches", "record_mismatches", "overruns", "lost_parameters")
_MAX_CHANGES = 20

Timing = tuple[str, Histogram, float | None]  # with the budget that is in force, in milliseconds


def verdict(result: Replay) -> str:
    if not result.passed:
        return " ".join(result.failures)
    met = sum(bool(each.met) for each in result.requirements)
    return _device_verdict(result) + (f" Requirements met: {met:,}." if met else "") + _left_out([result])


def _left_out(results: Sequence[Replay]) -> str:
    names = dict.fromkeys(what for result in results for what in result.not_checked)
    return f" Not checked: {', '.join(names)}." if names else ""


def _why_not_checked(result: Replay) -> list[str]:
    return [f"Not checked: {what}. {why}" for what, why in result.not_checked.items()]


def _timing_left_out(result: Replay) -> str:
    if result.pace.speed or result.timed:
        return ""
    checked = [name.lower() for name, _, budget in _timings(result) if budget is not None]
    return (
        f" It checked no timing but the {' and the '.join(checked)}." if checked else " It checked no timing."
    )


def _device_verdict(result: Replay) -> str:
    if result.device_failures:
        return " ".join(result.device_failures)
    text = f"{result.steps:,} steps on {result.target}, {_pace(result)}, {result.comparison}"
    if result.compared < result.steps:
        text += f" in the {result.compared:,} answers that could be compared"
    if result.faults:
        text += f", through {len(result.faults):,} injected fault{'s' if result.faults[1:] else ''}"
    if tolerated := result.counts - result.injected:
        limited = {
            name: count for name, count in tolerated.items() if result.pace.speed or _is_limited(result, name)
        }
        text += f". Within the budget: {_listed(limited)}" if limited else ""
    elif result.pace.speed and not result.faults and "deadline_misses" in result.counts:
        text += " and no missed deadline"
    return f"{text}.{_timing_left_out(result)}"


def sections(result: Replay, pictures: bool = True) -> list[Section]:
    """The checks, the timing with its histogram, and the changes and faults if there were any."""
    summary = (
        f"{result.model} on {result.target}, {_pace(result)}: {result.steps:,} steps in "
        f"{result.seconds:,.2f} s. {result.compared:,} answers were compared with the "
        f"{result.reference.title()} model."
    )
    checks: list[Block] = [summary, _checks(result)] if result.steps else []
    found = [Section("Replay", [*result.notes, *_why_not_checked(result), *checks]), *result.sections]
    if timings := _timings(result):
        blocks: list[Block] = [_timing_table(result, timings)]
        if pictures:
            from mercygen.hil_harness.plots import histograms

            blocks.append(histograms(timings))
        found.append(Section("Timing", blocks))
    if result.tuning:
        found.append(Section("Parameters", [_tuning(result)]))
    if result.faults:
        found.append(Section("Injected faults", [_faults(result)]))
    return found


def page(results: Sequence[Replay], pictures: bool = True, further: Sequence[Section] = ()) -> Page:
    """One replay in full, or a suite with a row for each log and the details of those that failed."""
    outcomes = combined(each.requirements for each in results)
    required = requirements.sections(outcomes, pictures)
    if len(results) == 1:
        (result,) = results
        return Page(
            f"Replay of {result.name}",
            verdict(result),
            result.passed,
            [*sections(result, pictures), *required, *further],
        )
    failed = [result for result in results if not result.passed]
    rows = [
        (each.name, "passed" if each.passed else "FAILED", f"{each.steps:,}", _listed(_all_counts(each)))
        for each in results
    ]
    unchecked = dict.fromkeys(line for result in results for line in _why_not_checked(result))
    parts = [Section("Logs", [*unchecked, Table(("Log", "Result", "Steps", "Findings"), rows)]), *required]
    for result in failed:
        details = [block for section in sections(result) for block in section.blocks] if pictures else []
        parts.append(Section(result.name, [f"{result.name}: {verdict(result)}", *details]))
    text = (
        f"{len(failed):,} of {len(results):,} logs failed."
        if failed
        else f"All {len(results):,} logs passed."
    )
    unmet = failures_of(outcomes)
    if unmet and not failed:
        return Page("Replay suite", " ".join(unmet), False, parts)
    if outcomes:
        met = sum(not (each.failure or each.is_skipped) for each in outcomes)
        text += f" Requirements met: {met:,} of {len(outcomes):,}."
    if not failed:
        text += min(map(_timing_left_out, results), key=len) + _left_out(results)
    return Page("Replay suite", text, not failed, parts)


def as_json(results: Sequence[Replay]) -> dict[str, object]:
    outcomes = combined(each.requirements for each in results)
    return {
        "passed": all(result.passed for result in results) and not failures_of(outcomes),
        "steps": sum(result.steps for result in results),
        **{finding: sum(result.counts[finding] for result in results) for finding in FINDINGS},
        "requirements": requirements.as_json(outcomes),
        "logs": [result.as_json() for result in results],
    }


def as_cases(results: Sequence[Replay]) -> list[Case]:
    not_checked = {what: why for result in results for what, why in result.not_checked.items()}
    return [
        *(
            Case(
                each.name,
                "\n".join(each.device_failures) or None,
                output=_device_verdict(each),
                seconds=each.seconds,
            )
            for each in results
        ),
        *requirements.as_cases(combined(each.requirements for each in results)),
        *(Case.not_checked(what, why) for what, why in not_checked.items()),
    ]


def _pace(result: Replay) -> str:
    rate, speed = result.pace.rate, result.pace.speed
    if speed:
        return f"at {rate:g} Hz" if speed == 1 else f"at {speed:g} × {rate:g} Hz"
    if not result.timed:
        return "unpaced"
    return "as it was logged" if result.target == "recorded" else "on simulated time"


def _listed(counts: Mapping[str, int]) -> str:
    names = ((FINDINGS.get(name, name.replace("_", " ").lower()), count) for name, count in counts.items())
    return ", ".join(f"{name} {count:,}" for name, count in names if count) or "none"


def _all_counts(result: Replay) -> dict[str, int]:
    return {**result.counts, "violations": sum(each.violations for each in result.requirements)}


def _is_limited(result: Replay, finding: str) -> bool:
    return result.allowed(finding) is not None


def _checks(result: Replay) -> Table:
    """Only what can fail the run. In this process, with no faults, nothing can befall a frame."""
    is_wired = result.target != "in-process" or bool(result.faults)
    rows = [
        (words.capitalize(), result.counts[finding], result.injected[finding], allowed)
        for finding, words in FINDINGS.items()
        if finding in result.counts and (allowed := result.allowed(finding)) is not None
        if is_wired or result.counts[finding] or finding in (*_ALWAYS_SHOWN, "deadline_misses", "late")
    ]
    if result.pace.speed:
        rows.append(("Late or missed steps", result.slow_steps, 0, result.allowed_slow_steps))
    cells = [(words, *(f"{number:,}" for number in numbers)) for words, *numbers in rows]
    if result.faults:
        return Table(("Check", "Count", "Of them injected", "Allowed"), cells)
    return Table(
        ("Check", "Count", "Allowed"), [(words, count, allowed) for words, count, _, allowed in cells]
    )


def _timings(result: Replay) -> list[Timing]:
    budgets, pace = result.budgets, result.pace
    can_be_late = bool(pace.speed) or _is_limited(result, "late")
    timings = [
        ("Wake-up lateness", result.lateness, budgets.lateness_ms),
        ("Step time", result.step_time, step_budget(budgets, pace) / MILLISECOND),
        (
            "Round trip",
            result.round_trip,
            round_trip_budget(budgets, pace) / MILLISECOND if can_be_late else None,
        ),
    ]
    return [timing for timing in timings if timing[1].counts.any()]


def _timing_table(result: Replay, timings: Sequence[Timing]) -> Table:
    rows = [
        (
            name,
            *map(_time, (spread.median_ms, spread.p99_ms, spread.max_ms)),
            "" if budget is None else _time(budget),
        )
        for name, histogram, budget in timings
        if (spread := histogram.spread())
    ]
    drift = "" if result.drift_ms is None else f"Drift from first steps to last: {_time(result.drift_ms)}."
    return Table(("Time", "Median", "99th percentile", "Maximum", "Budget"), rows, drift)


def _tuning(result: Replay) -> Table:
    rows = [
        (f"{each.step / result.pace.rate:,.2f} s", listed(each.values))
        for each in result.tuning[:_MAX_CHANGES]
    ]
    more = len(result.tuning) - len(rows)
    return Table(("From", "The device ran with"), rows, f"The JSON result has {more:,} more." if more else "")


def _time(ms: float) -> str:
    return (
        f"{ms * 1000:.3g} µs"
        if abs(ms) < 0.9995
        else f"{ms:.3g} ms"
        if abs(ms) < 999.5
        else f"{ms / 1000:.3g} s"
    )


def _faults(result: Replay) -> Table:
    rows = [
        (
            fault.kind,
            f"{fault.step / result.pace.rate:,.2f} s",
            f"{fault.steps:,}",
            _listed(fault.detected),
            _listed({"changed decisions": fault.changed_labels, **fault.statuses}),
            "not seen" if fault.recovery_ms is None else f"{fault.recovery_ms:,.0f} ms",
        )
        for fault in result.faults
    ]
    return Table(
        ("Fault", "At", "Steps", "Detected", "Effect on the model", "Recovery"),
        rows,
        "Recovery lasts from a fault's end until the decisions are a clean run's, and stay so for 1 s.",
    )

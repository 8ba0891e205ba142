"""Outcomes for the terminal, HTML, JSON and JUnit."""

from collections.abc import Sequence

from mercygen.hil_harness.requirements.outcome import MAX_PLOTTED, Outcome
from mercygen.report.machine import Case
from mercygen.report.page import Block, Listing, Section, Table


def sections(outcomes: Sequence[Outcome], pictures: bool) -> list[Section]:
    if not outcomes:
        return []
    rows = [
        (
            each.requirement.name,
            _result(each),
            f"{each.triggers:,}",
            f"{each.violations:,}",
            "" if each.slowest is None else f"{each.slowest:.3g} s",
        )
        for each in outcomes
    ]
    blocks: list[Block] = [Table(("Requirement", "Result", "Triggers", "Violations", "Slowest"), rows)]
    blocks += [
        f'Steps at which "{each.requirement.name}" could not be judged: {each.unknown_steps:,}.'
        for each in outcomes
        if each.unknown_steps and not each.failure
    ]
    blocks.append(
        Listing(
            "What they say", "\n".join(f"{each.requirement.name}: {each.requirement}" for each in outcomes)
        )
    )
    if pictures:
        from mercygen.hil_harness.requirements.plots import violation_picture

        blocks += [
            violation_picture(each.requirement, violation, violation.excerpt)
            for each in outcomes
            for violation in each.listed[:MAX_PLOTTED]
            if violation.excerpt
        ]
    return [Section("Requirements", blocks)]


def as_cases(outcomes: Sequence[Outcome]) -> list[Case]:
    return [
        Case.not_checked(name, f"It is for {each.requirement.logs}, which was not played.")
        if each.is_skipped
        else Case(name, each.failure, output=_account(each))
        for each in outcomes
        for name in [f"Requirement: {each.requirement.name}"]
    ]


def as_json(outcomes: Sequence[Outcome]) -> list[dict[str, object]]:
    return [
        {
            "name": each.requirement.name,
            "text": str(each.requirement),
            "passed": None if each.is_skipped else not each.failure,
            "failure": each.failure,
            "logs": each.logs,
            "triggers": each.triggers,
            "met": each.met,
            "slowest_s": each.slowest,
            "unknown_steps": each.unknown_steps,
            "violations": each.violations,
            "first_violations": [
                {"log": found.log, "step": found.step, "steps": found.steps, "at_s": found.at}
                for found in each.listed
            ],
        }
        for each in outcomes
    ]


def _result(outcome: Outcome) -> str:
    if outcome.violations:
        return "VIOLATED"
    if outcome.failure:
        return "NOT SHOWN"
    return "not checked" if outcome.is_skipped else "met"


def _account(outcome: Outcome) -> str:
    counts = (
        f"Triggers: {outcome.triggers:,}. Met: {outcome.met:,}. Unknown steps: {outcome.unknown_steps:,}."
    )
    places = (
        f"Violated from {each.at:,.2f} s to {each.until:,.2f} s of {each.log}." for each in outcome.listed
    )
    return "\n".join([str(outcome.requirement), counts, *places])

"""A diff for people and for programs."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from mercygen.comparison.gaze import EVENTS
from mercygen.comparison.result import Comparison, LogComparison
from mercygen.generation.staleness import shown_value
from mercygen.project.manifest import GeneratedCode
from mercygen.reads import file_sha256
from mercygen.report.machine import Case
from mercygen.report.page import Block, Page, Section, Table

MAX_PLOTTED = 4


def verdict(comparison: Comparison) -> str:
    count = len(comparison.logs)
    over = f"{comparison.steps:,} steps of {count:,} {'log' if count == 1 else 'logs'}"
    changed = [name for name in comparison.logs[0].changes if comparison.changed(name)]
    if not changed:
        beyond = " beyond its tolerance" if comparison.tolerance else ""
        lines = [f"No output differs{beyond} in {over}."]
    elif comparison.label_name:
        share = comparison.changed_labels / comparison.steps
        lines = [f"{comparison.changed_labels:,} labels changed in {over} ({share:.2%})."]
    else:
        counts = ", ".join(f"{comparison.changed(name):,} of {name}" for name in changed)
        lines = [f"Changes in {over}: {counts}."]
    if changed and comparison.passed:
        lines[0] += " That is within the budget."
    failed = [log for log in comparison.logs if log.failures]
    lines += comparison.failures
    if failed:
        others = f" {len(failed) - 1:,} more of the logs failed." if len(failed) > 1 else ""
        lines.append(f"{failed[0].path.name}: {failed[0].failures[0]}{others}")
    if comparison.not_checked:
        lines.append(f"Not checked: {', '.join(comparison.not_checked)}.")
    return "\n".join(lines)


def page(comparison: Comparison, pictures: bool = True) -> Page:
    sections = [
        Section("The two folders", list(_folders(comparison))),
        Section("What changed", list(_changes(comparison))),
    ]
    if pictures:
        from mercygen.comparison.plots import stretch_picture

        stretches = [log.stretch for log in comparison.logs if log.stretch]
        stretches.sort(key=lambda each: (comparison.label_name not in each.outputs, -each.changed))
        if stretches:
            sections.append(
                Section("The largest changes", list(map(stretch_picture, stretches[:MAX_PLOTTED])))
            )
        sections.append(Section("What was read", [log.description for log in comparison.logs]))
    title = f"{comparison.old.folder} against {comparison.new.folder}"
    return Page(title, verdict(comparison), comparison.passed, sections)


def _folders(comparison: Comparison) -> Iterator[Block]:
    sides = comparison.old, comparison.new
    facts = {
        "Folder": [str(code.folder) for code in sides],
        "mercygen": [code.manifest.mercygen for code in sides],
        "Model hash": [code.manifest.model_hash[:8] for code in sides],
        "Edited since": [", ".join(code.edited()) for code in sides],
    }
    facts |= {name: list(map(shown_value, both)) for name, both in comparison.settings.items()}
    rows = [[name, *both] for name, both in facts.items() if any(both)]
    yield Table(["", "Old", "New"], rows, "" if comparison.settings else "No setting differs.")


def _changes(comparison: Comparison) -> Iterator[Block]:
    logs = comparison.logs
    columns = {"Log": [log.path.name for log in logs], "Steps": [f"{log.steps:,}" for log in logs]}
    if comparison.label_name:
        labels = [log.changes[comparison.label_name] for log in logs]
        columns["Labels changed"] = [f"{each.changed:,}" for each in labels]
        columns["Share"] = [f"{each.percent:.2f}%" for each in labels]
    if events := [log.events for log in logs if log.events]:
        columns["Events"] = [f"{each.old:,}" for each in events]
        columns["Gone"] = [f"{each.gone:,}" for each in events]
        columns["New"] = [f"{each.added:,}" for each in events]
    columns["Result"] = ["FAILED" if log.failures else "passed" for log in logs]
    yield Table(list(columns), list(zip(*columns.values(), strict=True)))

    rows = []
    for name in logs[0].changes:
        changes = [log.changes[name] for log in logs]
        sizes = [each.largest for each in changes if each.largest is not None]
        limit = f"{comparison.limits[name]:g}%" if name in comparison.limits else "not judged"
        worst = max(each.percent for each in changes)
        rows.append(
            [
                name,
                f"{comparison.changed(name):,}",
                f"{worst:.2f}%",
                limit,
                f"{max(sizes):.3g}" if sizes else "",
            ]
        )
    caption = ", ".join(f"{name} may move by {size:g}" for name, size in comparison.tolerance.items())
    yield Table(["Output", "Changed", "Worst log", "Budget", "Largest change"], rows, caption)

    if first := next((log.first for log in logs if log.first), None):
        yield f"First divergence: {first}."
    if (
        relabelled := next((log.first_label for log in logs if log.first_label), None)
    ) and relabelled != first:
        yield f"First changed label: {relabelled}."
    if comparison.old.settings.rate != comparison.new.settings.rate:
        yield "The rates differ, so each old step is compared with the nearest new one."


def as_json(comparison: Comparison) -> dict[str, object]:
    return {
        "passed": comparison.passed,
        "steps": comparison.steps,
        "changed_labels": comparison.changed_labels,
        "changed_events": comparison.changed(EVENTS),
        "old": _folder_json(comparison.old),
        "new": _folder_json(comparison.new),
        "differing_settings": {
            name: {"old": old, "new": new} for name, (old, new) in comparison.settings.items()
        },
        "budget": {"percent": comparison.limits, "tolerance": dict(comparison.tolerance)},
        "failures": comparison.failures,
        "not_checked": comparison.not_checked,
        "logs": [_log_json(log, comparison.label_name) for log in comparison.logs],
    }


def _folder_json(code: GeneratedCode) -> dict[str, object]:
    manifest = code.manifest
    return {
        "folder": str(code.folder),
        "mercygen": manifest.mercygen,
        "model_hash": manifest.model_hash,
        "settings": manifest.settings,
        "edited": code.edited(),
        "files": {name: file_sha256(code.folder / name) for name in manifest.files},
    }


def _log_json(log: LogComparison, label_name: str | None) -> dict[str, object]:
    return {
        "log": str(log.path),
        "passed": not log.failures,
        "failures": log.failures,
        "steps": log.steps,
        "changed_labels": log.changes[label_name].changed if label_name else 0,
        "events": log.events,
        "outputs": {name: asdict(change) for name, change in log.changes.items() if name != EVENTS},
        "first_divergence": log.first,
        "first_changed_label": log.first_label,
    }


def cases(comparison: Comparison) -> list[Case]:
    found = [Case("outputs", failure="\n".join(comparison.failures))] if comparison.failures else []
    for log in comparison.logs:
        case = Case(str(log.path), output=f"First divergence: {log.first}." if log.first else "")
        found.append(replace(case, failure="\n".join(log.failures)) if log.failures else case)
    return found + [Case.not_checked(name, why) for name, why in comparison.not_checked.items()]

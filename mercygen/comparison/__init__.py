"""`diff`: what changes in the answers when one generated folder takes the place of another."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from mercygen.comparison import gaze
from mercygen.comparison.result import Budget, Change, Comparison, LogComparison
from mercygen.comparison.side import Side
from mercygen.comparison.steps import Pair, StepComparer
from mercygen.errors import InputError, unknown
from mercygen.generation.exports import tables_used
from mercygen.generation.staleness import MAX_CHANGES_SHOWN, differing_settings, staleness
from mercygen.logs import find_logs
from mercygen.project.manifest import GeneratedCode
from mercygen.project.settings import Settings, Values
from mercygen.report.terminal import Progress

__all__ = ["Budget", "Comparison", "diff"]


def diff(
    old: GeneratedCode | Path | str,
    new: GeneratedCode | Path | str,
    logs: Iterable[Path | str],
    settings: Settings | None = None,
    budget: Budget | None = None,
    progress: Progress = lambda doing, done, total: None,
) -> Comparison:
    """Run the C of both folders, as it stands, on each log. `settings` say only how to read the logs."""
    paths, budget = find_logs(logs), budget or Budget()
    if not paths:
        raise InputError("A diff needs a log to run both folders on. Give one with --log.")
    progress("Building", 0, len(paths))
    before, after = (Side(code, settings or Settings()) for code in (old, new))
    pairs = _pairs(before, after)
    if not pairs:
        raise InputError(f"{before.code.folder} and {after.code.folder} have no output in common.")
    gone = _gone(before, pairs)
    label_name = after.label_name if after.label_name in pairs else None
    compared = [*pairs, gaze.EVENTS] if before.detector and after.detector else list(pairs)
    if _compares_stages(before, after):
        compared.append(gaze.CAMERA)
    comparison = Comparison(
        before.code,
        after.code,
        differing_settings(*(_settings_in_use(side.code) for side in (before, after))),
        label_name,
        _limits(budget, compared, pairs, label_name, gone),
        budget.tolerance,
    )
    comparison.not_checked = dict(_left_out(before, after, pairs))
    comparison.not_checked |= _staleness_of(after.code, settings)
    comparison.failures = [
        f"{after.code.folder} has no output {name}. If that is meant, add --budget {name}=100."
        for name in gone
        if budget.percent_of.get(name, budget.percent) != 100
    ]

    comparer = StepComparer(before, after, pairs, label_name, budget.tolerance)
    for done, path in enumerate(paths):
        progress(path.name, done, len(paths))
        comparison.logs.append(log := _compare_log(path, comparer, gaze.CAMERA in compared))
        log.failures += _over_budget(log, comparison)
    for name in compared:
        if name not in comparison.limits and comparison.changed(name):
            comparison.not_checked[name] = f"It changed. To judge it, add --budget {name}=PERCENT."
    return comparison


def _settings_in_use(code: GeneratedCode) -> Values:
    """[can] shapes only the exports that use it."""
    unused = {"can"} - tables_used(code.manifest.exports)
    return {key: value for key, value in code.manifest.settings.items() if key not in unused}


def _pairs(old: Side, new: Side) -> dict[str, Pair]:
    """Outputs go by name. A classifier that became part of a larger model is found by its label."""
    fields = {field.name: field for field in old.unit.output.fields}
    old_part, new_part = (gaze.part_of(side.label_name) for side in (old, new))
    pairs = {}
    for field in new.unit.output.fields:
        moved = (
            old_part + field.name.removeprefix(new_part) if field.name.startswith(new_part) else field.name
        )
        if match := fields.pop(moved, None) or fields.pop(field.name, None):
            is_taken = field.name in (gaze.EVENTS, gaze.CAMERA)  # by what a classifier's folder also compares
            pairs[f"out.{field.name}" if is_taken else field.name] = Pair(match, field)
    return pairs


def _limits(
    budget: Budget, compared: list[str], pairs: dict[str, Pair], label_name: str | None, gone: list[str]
) -> dict[str, float]:
    numbers = [name for name, pair in pairs.items() if not pair.new.choices]
    for name in budget.percent_of.keys() - {*compared, *gone, gaze.CAMERA}:
        raise unknown("output", name, [*compared, *gone])
    for name in budget.tolerance.keys() - numbers:
        raise unknown("numeric output", name, numbers)
    if not all(0 <= percent <= 100 for percent in (budget.percent or 0, *budget.percent_of.values())):
        raise InputError("A budget is a percentage, from 0 to 100.")
    if not all(0 <= size < float("inf") for size in budget.tolerance.values()):
        raise InputError("A tolerance is a finite number, 0 or more.")
    spared = set()
    if label_name and budget.percent_of.get(label_name, budget.percent):
        spared = gaze.behind_the_label(label_name) - budget.tolerance.keys()
    return {
        name: budget.percent_of.get(name, budget.percent or 0.0)
        for name in compared
        if name in budget.percent_of or name not in spared
    }


def _staleness_of(new: GeneratedCode, settings: Settings | None) -> dict[str, str]:
    """A change that was never generated would look like no change."""
    if new.manifest.request is None or (new.settings.model and not Path(new.settings.model).is_file()):
        return {}
    changes = staleness(new, settings).changes
    why = f"They are not in the C of {new.folder}: {'; '.join(changes[:MAX_CHANGES_SHOWN])}."
    return {f"changes since {new.folder} was generated": why} if changes else {}


def _gone(old: Side, pairs: dict[str, Pair]) -> list[str]:
    kept = {pair.old.name for pair in pairs.values()}
    return [field.name for field in old.unit.output.fields if field.name not in kept]


def _left_out(old: Side, new: Side, pairs: dict[str, Pair]) -> Iterator[tuple[str, str]]:
    for name in _gone(old, pairs):
        yield name, f"Only {old.code.folder} has this output."
    paired = {pair.new.name for pair in pairs.values()}
    for field in new.unit.output.fields:
        if field.name not in paired:
            yield field.name, f"Only {new.code.folder} has this output."
    if not (old.has_stage_of(new) or _compares_stages(old, new)):
        why = "The rates differ" if old.stage and new.stage else "Only one folder has a camera stage"
        yield gaze.CAMERA, f"{why}, so the stages' steps cannot be compared."


def _compares_stages(old: Side, new: Side) -> bool:
    return bool(old.stage and new.stage) and old.unit.rate == new.unit.rate and not old.has_stage_of(new)


def _compare_log(path: Path, comparer: StepComparer, with_stages: bool) -> LogComparison:
    old, new = comparer.old, comparer.new
    description, recordings = old.read(path)
    others = recordings if old.reads_like(new) else new.read(path)[1]
    if [each.name for each in recordings] != [each.name for each in others]:
        raise InputError(f"{path} falls into other recordings for the inputs of each folder. Split it.")
    log = LogComparison(path, description)
    for before, after in zip(old.runs(recordings), new.runs(others), strict=True):
        comparer.add(log, before, after)
    if with_stages:
        change = log.changes[gaze.CAMERA] = Change()
        for steps in zip(map(old.camera_steps, recordings), map(new.camera_steps, others), strict=True):
            change.changed += gaze.changed_steps(*steps)
            change.total += max(map(len, steps))
    if not log.has_decisions:
        log.failures.append("Neither folder decided anything in it, so it shows nothing.")
    return log


def _over_budget(log: LogComparison, comparison: Comparison) -> Iterator[str]:
    for name, limit in comparison.limits.items():
        change = log.changes[name]
        if change.percent > limit:
            what = {gaze.EVENTS: "events", gaze.CAMERA: "camera steps"}.get(name, f"values of {name}")
            over = f", over the budget of {limit:g}%" if limit else ""
            yield f"{change.changed:,} of {change.total:,} {what} changed ({change.percent:.3g}%){over}."

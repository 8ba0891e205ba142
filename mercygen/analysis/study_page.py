"""A study's tables and figures, after Table 3 and Figures 6 to 8 of the MERCY paper."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mercygen.analysis.statistics import INNER, Comparison
from mercygen.analysis.study import STATISTICS, Study
from mercygen.report.page import Block, Page, Picture, Section, Table

_UNIT = "threshold (gaze units per step)"


def study_page(study: Study, alpha: float = 0.05, pictures: bool = True) -> Page:
    groups = {group.name: group.thresholds for group in study.groups}
    by_group = [*_spread("Group", groups, pictures), _normality(study)]
    if study.comparisons:
        by_group.append(_comparisons(study.comparisons))
    sections = [Section("Threshold by group", by_group)]
    if study.tasks:
        sections.append(Section("Threshold by task", _spread("Task", study.tasks, pictures)))
    sections.append(Section("Fixations and saccades", _events(study, pictures)))
    if pictures:
        sections.append(Section("Threshold over time", [_curves(study)]))
    sections.append(Section("The mixture", [_parameters(study)]))
    return Page("Gaze study", _verdict(study, alpha), None, sections)


def _verdict(study: Study, alpha: float) -> str:
    hours = sum(subject.seconds for subject in study.subjects) / 3600
    sentences = [f"Subjects: {len(study.subjects)}, with {hours:.3g} hours of classified gaze."]
    compared = {"threshold": study.comparisons} | {
        _words(name): each.comparisons for name, each in study.measures.items()
    }
    for name, pair in ((name, pair) for name, pairs in compared.items() for pair in pairs):
        if pair.adjusted_p < alpha:
            higher, lower = (pair.first, pair.second) if pair.z > 0 else (pair.second, pair.first)
            sentences.append(
                f"The {name} is higher in {higher!r} than in {lower!r} "
                f"(p = {pair.adjusted_p:.2g}, g = {abs(pair.hedges_g):.2f})."
            )
    if not study.comparisons:
        sentences.append("There is one group, so nothing is compared.")
    elif len(sentences) == 1:
        sentences.append(f"No difference between groups is significant at {alpha:g}.")
    sentences += [
        f"{pair.first!r} and {pair.second!r} have too few subjects for any difference to reach {alpha:g}."
        for pair in study.comparisons
        if pair.least_p >= alpha
    ]
    return " ".join(sentences)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _events(study: Study, pictures: bool) -> list[Block]:
    measures = {f"{_words(name)} ({each.unit})": each for name, each in study.measures.items()}
    blocks: list[Block] = [_medians("Group", {name: each.groups for name, each in measures.items()})]
    if study.comparisons:
        rows = [
            [
                _words(name),
                pair.first,
                pair.second,
                f"{pair.p:.2g}",
                f"{pair.adjusted_p:.2g}",
                f"{pair.hedges_g:.2f}",
            ]
            for name, each in study.measures.items()
            for pair in each.comparisons
        ]
        caption = "Tested as the threshold is. Holm's correction covers the whole table."
        blocks.append(Table(["Measure", "Group", "Against", "p", "Holm's p", "Hedges' g"], rows, caption))
    if study.tasks:
        blocks.append(_medians("Task", {name: each.tasks for name, each in measures.items()}))
    if pictures:
        for name, each in measures.items():
            if groups := {group: values for group, values in each.groups.items() if values}:
                blocks.append(_boxes(groups, name))
    return blocks


def _medians(kind: str, measures: Mapping[str, Mapping[str, Sequence[float]]]) -> Table:
    rows = [
        [measure, name, str(len(values)), *map(_number, np.percentile(values, [25, 50, 75]))]
        for measure, own in measures.items()
        for name, values in own.items()
        if values
    ]
    return Table(["Measure", kind, "Subjects", "25%", "50%", "75%"], rows, "Percentiles over the subjects.")


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.4g}"


def _spread(kind: str, thresholds: Mapping[str, Sequence[float]], pictures: bool) -> list[Block]:
    percentiles = [INNER[0], 25, 50, 75, INNER[1]]
    table = Table(
        [kind, "Subjects", *(f"{each:g}%" for each in percentiles)],
        [
            [name, str(len(values)), *map(_number, np.percentile(values, percentiles))]
            for name, values in thresholds.items()
        ],
        "Percentiles of the subjects' thresholds, each the mean of the inner 95% of that subject's steps.",
    )
    return [_boxes(thresholds), table] if pictures else [table]


def _normality(study: Study) -> Table:
    return Table(
        ["Group", "Kolmogorov-Smirnov D", "p"],
        [[group.name, _number(group.ks_statistic), _number(group.ks_p)] for group in study.groups],
        "A small p says that the subjects' thresholds are not normal. It needs four subjects.",
    )


def _comparisons(pairs: Sequence[Comparison]) -> Table:
    rows = [
        [
            pair.first,
            pair.second,
            f"{pair.z:.2f}",
            f"{pair.p:.2g}",
            f"{pair.adjusted_p:.2g}",
            f"{pair.hedges_g:.2f}",
            "{:.2f} to {:.2f}".format(*pair.hedges_g_95),
        ]
        for pair in pairs
    ]
    return Table(
        ["Group", "Against", "z", "p", "Holm's p", "Hedges' g", "95% interval of g"],
        rows,
        "Wilcoxon's rank-sum test, two-sided, with the subject as the unit.",
    )


def _parameters(study: Study) -> Table:
    rows = [
        [group.name, _words(name), *map(_number, values.values())]
        for group in study.groups
        for name, values in group.parameters.items()
    ]
    header = ["Group", "Parameter", *map(str.capitalize, STATISTICS)]
    return Table(
        header, rows, "Each statistic is taken over a subject's steps, then averaged over the group."
    )


def _boxes(boxed: Mapping[str, Sequence[float]], unit: str = _UNIT) -> Picture:
    from mercygen.report import plots

    with plots.figure(3.4) as drawn:
        axes = drawn.subplots()
        percentiles = dict(
            zip(("whislo", "q1", "med", "q3", "whishi"), (INNER[0], 25, 50, 75, INNER[1]), strict=True)
        )
        boxes = [
            {"label": name[:40], **{key: np.percentile(values, at) for key, at in percentiles.items()}}
            for name, values in boxed.items()
        ]
        axes.bxp(boxes, widths=0.4, showfliers=False, medianprops={"color": plots.VERMILION})
        for place, values in enumerate(boxed.values(), start=1):
            axes.plot(place + np.linspace(-0.1, 0.1, len(values)), values, ".", color=plots.BLUE, alpha=0.5)
        axes.tick_params("x", labelrotation=90 if len(boxed) > 8 else 0)
        axes.set_ylabel(unit)
        return plots.picture(drawn, "Each dot is a subject. The whiskers span the inner 95%.")


def _curves(study: Study) -> Picture:
    from mercygen.report import plots

    with plots.figure(0.6 + 2.0 * len(study.groups)) as drawn:
        panels = drawn.subplots(len(study.groups), sharex=True, sharey=True, squeeze=False)[:, 0]
        for axes, group in zip(panels, study.groups, strict=True):
            curves = [curve for curve in study.curves if curve.group == group.name]
            for curve in curves:
                axes.plot(curve.t / 60, curve.threshold, color=plots.GREY, linewidth=0.6)
            typical = sorted(curves, key=lambda curve: float(np.nanmean(curve.threshold)))[len(curves) // 2]
            axes.plot(typical.t / 60, typical.threshold, color=plots.BLUE)
            axes.set_title(group.name[:80], loc="left")
        drawn.supxlabel("minutes", fontsize="medium")
        drawn.supylabel(_UNIT, fontsize="medium")
        return plots.picture(drawn, "Each line is a drive. That with the group's median threshold is blue.")

"""The scores of a refit, beside the best fixed threshold."""

import numpy as np

from mercygen.analysis.fitting.refit import Refit
from mercygen.analysis.fitting.sets import SETS
from mercygen.analysis.scoring import figure
from mercygen.report.page import Table


def refit_blocks(found: Refit) -> list[Table]:
    return [_table(found, "Saccade F1", "f1"), _table(found, "Event F1", "event_f1")]


def _table(found: Refit, title: str, measure: str) -> Table:
    rows = {
        name: [score[measure] for score in each.as_dict().values()] for name, each in found.scores.items()
    }
    mean = np.mean([rows[name] for name in SETS], axis=0).tolist()
    rows = {name: rows[name] for name in SETS} | {"Mean": mean} | rows
    return Table(
        [title, "Best fixed", "Fitted", "People left out", "Set left out"],
        [[name, *map(figure, values)] for name, values in rows.items()],
    )

"""A classifier's results by their plain names, wherever in a composed model they are."""

from mercygen.backends.base import Array
from mercygen.classifier import Result
from mercygen.language import gaze


def plain_columns(result: Result) -> dict[str, Array]:
    """`classifier.fixation_mean` is `fixation_mean`. Of two with one name, the outer or the first counts.

    The label and what goes with it come before any namesake.
    """
    own = [result.label_part + name for name in gaze.OUTPUTS]
    found: dict[str, Array] = {}
    for name in sorted(result.columns, key=lambda name: (name not in own, name.count("."))):
        found.setdefault(name.rpartition(".")[2], result.columns[name])
    return found

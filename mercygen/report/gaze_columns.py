"""A classifier's results by their plain names, wherever in a composed model they are."""

from mercygen.backends.base import Array
from mercygen.classifier import Result


def plain_columns(result: Result) -> dict[str, Array]:
    """`classifier.fixation_mean` is `fixation_mean`. Of two with one name, the outer or the first counts."""
    found: dict[str, Array] = {}
    for name in sorted(result.columns, key=lambda name: name.count(".")):
        found.setdefault(name.rpartition(".")[2], result.columns[name])
    return found

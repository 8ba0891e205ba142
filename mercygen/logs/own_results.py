"""Telling the tables that mercygen wrote by their columns, which survive a move or a spreadsheet."""

from collections.abc import Sequence

RECORDING = "recording"
MARK = "mercygen"  # a column of the results of a model whose outputs alone would not give them away

_ANSWERS = ("label", "status")
_EVENTS = ["onset", "duration", "kind"]


def our_columns(names: Sequence[str], has_own_time: bool = False) -> set[str]:
    """The columns that hold a model's labels and its status, if this is a result or a replay record."""
    keys = {name: name.strip().casefold() for name in names}
    present = set(keys.values())
    is_record = "compared" in present and any(key.startswith("out.") for key in present)
    is_result = MARK in present or (
        has_label_and_threshold(present) and (has_own_time or bool(present & {RECORDING, "fixation_mean"}))
    )
    if not (is_record or is_result):
        return set()
    answers = {part + each for part in _classifiers(present) for each in _ANSWERS}
    return {name for name, key in keys.items() if key in answers or key.rpartition(".")[2] in _ANSWERS}


def has_label_and_threshold(names: set[str]) -> bool:
    return bool(_classifiers(names))


def _classifiers(names: set[str]) -> set[str]:
    """What the names of each label and its threshold start with."""
    parts = {name.removesuffix("label") for name in names if name.endswith("label")}
    return {part for part in parts if f"{part}threshold" in names}


def is_result_file(names: Sequence[str]) -> bool:
    """Whether these are the columns that `classify` writes, with none that a user added after them."""
    if list(names[:3]) == _EVENTS:
        return True
    has_our_ends = len(names) > 2 and (names[0], names[-1]) == ("t", RECORDING)
    return has_our_ends and (MARK in names or has_label_and_threshold(set(names)))

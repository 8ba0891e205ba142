"""A model's parameters as a DCM 2.0 file, which calibration tools load beside the A2L."""

import numpy as np

from mercygen.codegen.render import render
from mercygen.exports.text import one_line
from mercygen.language.model import Model
from mercygen.language.scalars import plain
from mercygen.language.tree import Field

MAX_TEXT_LENGTH = 255  # as in the A2L


def dcm_file(model: Model) -> bytes:
    text = render("a2l/parameters.dcm.j2", model, values=_values, quoted=quoted)
    return text.encode("ascii")


def quoted(text: str) -> str:
    """The format has no escapes, and tools disagree on its encoding."""
    ascii_text = one_line(text).encode("ascii", "replace").decode()
    return '"' + ascii_text[:MAX_TEXT_LENGTH].replace('"', "'").replace("\\", "/") + '"'


def _values(field: Field, value: object) -> str:
    """One line. A tool wants a choice by its name, since that is the physical value in the A2L."""
    numbers = [plain(each) for each in np.atleast_1d(np.asarray(value))]
    if field.choices and not field.length:
        return f'TEXT "{field.choices[int(numbers[0])]}"'
    return "WERT " + " ".join(str(each if field.type.is_real else int(each)) for each in numbers)

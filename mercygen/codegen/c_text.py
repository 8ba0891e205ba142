"""Values and prose as C text."""

import re
import textwrap
from typing import Any

import numpy as np

WIDTH = 100
# The signs of common units, since a C89 compiler need not take anything but ASCII.
_SPELT_OUT = str.maketrans({"°": "deg", "µ": "u", "μ": "u", "²": "^2", "³": "^3", "±": "+-", "Ω": "Ohm"})


def literal(value: Any, prefix: str) -> str:
    """A C89 literal that any correct compiler reads as exactly this NumPy scalar."""
    if isinstance(value, np.bool_):
        return f"{prefix.upper()}_{'TRUE' if value else 'FALSE'}"
    if isinstance(value, np.floating):
        text = str(value)  # the shortest digits that identify it
        # Some compilers round to double first. Nine digits survive that too.
        if type(value)(float(text)) != value:
            text = f"{float(value):.8e}"
        return text + ("f" if value.itemsize == 4 else "")
    number = int(value)
    if isinstance(value, np.signedinteger):  # the lowest has no literal of its own in C
        return f"({number + 1} - 1)" if number == -(2**31) else str(number)
    if number >= 2**32:  # C89 has no suffix for 64 bits
        return f"((({prefix}_u64)0x{number >> 32:08X}u << 32u) | 0x{number & 0xFFFFFFFF:08X}u)"
    return f"{number}u" if number < 2**16 else f"0x{number:08X}u"


def initialiser(values: Any, prefix: str, indent: int = 0) -> str:
    """An array of one dimension or two, in braces. The first line is not indented."""
    margin = " " * (indent + 4)
    if values.ndim > 1:
        lines = [f"{margin}{initialiser(row, prefix, indent + 4)}," for row in values]
    else:
        text = ", ".join(literal(value, prefix) for value in values)
        if indent + len(text) < WIDTH // 2:
            return f"{{{text}}}"
        lines = textwrap.wrap(
            text, WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
        )
    return "\n".join(["{", *lines, " " * indent + "}"])


def inert(text: str) -> str:
    """Text that can neither end a comment, nor start one, nor form a trigraph or a line splice."""
    ascii_text = " ".join(text.split()).translate(_SPELT_OUT).encode("ascii", "backslashreplace").decode()
    printable = re.sub(r"[\x00-\x1f\x7f]", " ", ascii_text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=[*/])|(?<=\?)(?=\?)|(?<=\\)$", " ", printable)


def comment_lines(text: str, width: int = WIDTH - 3) -> list[str]:
    """Wrapped, with an empty line between paragraphs."""
    lines: list[str] = []
    for paragraph in re.split(r"\n\s*\n", text.strip()):
        lines += ["", *textwrap.wrap(inert(paragraph), width, break_on_hyphens=False)]
    return [f"{line}." if line.endswith("\\") else line for line in lines[1:]]


def comment(text: str, indent: int = 0) -> str:
    """A block comment. Its first line is not indented, and the others are."""
    lines = comment_lines(text, WIDTH - indent - 6)
    return "/* " + f"\n{' ' * indent} * ".join(lines).replace(" * \n", " *\n") + " */"


def string(text: str) -> str:
    """A C string literal with these UTF-8 bytes."""
    safe = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(safe)}"'


def wrap(line: str, indent: int) -> list[str]:
    """Break one long line of code at its shallowest operators and commas."""
    if indent + len(line) <= WIDTH:
        return [" " * indent + line]
    depth, breaks = 0, []
    for position, character in enumerate(line):
        depth += (character in "([") - (character in ")]")
        fits = 16 < position <= WIDTH - indent
        if fits and character == " " and re.search(r"(,| [-+*/?:=|&<>]+)$", line[:position]):
            breaks.append((depth + (line[position - 2 : position] == " =") * 1.5, -position))
    if not breaks:
        return [" " * indent + line]
    position = -min(breaks)[1]
    rest = wrap(line[position + 1 :], indent + 4)
    return [" " * indent + line[:position], *(" " * (indent + 4) + part.lstrip() for part in rest)]

"""Sentences in the terminal, broken between words. A pipe gets whole lines, unless `COLUMNS` is set."""

import re
import shutil
import sys
import textwrap

_HANGING = "  "


def wrapped(text: str) -> str:
    """A path is never broken, so that it can be copied."""
    return "\n".join(map(_wrapped_line, text.split("\n")))


def say(text: str) -> None:
    print(wrapped(text), flush=True)


def complain(text: str) -> None:
    """On standard error. Indented lines quote source or a tool, and keep their shape."""
    lines = (line if line.startswith(" ") else _wrapped_line(line) for line in text.split("\n"))
    print("\n".join(lines), file=sys.stderr)


def _wrapped_line(line: str) -> str:
    width = shutil.get_terminal_size(fallback=(sys.maxsize, 0)).columns
    if len(line) <= width:
        return line
    indent = re.split(r"\S", line, maxsplit=1)[0] + _HANGING
    return textwrap.fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )

"""What we know about the options of GCC and Clang."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

# For every build of ours whose bits must be the model's. Without errno, a square root is one instruction.
EXACT_FLAGS = ("-ffp-contract=off", "-fno-math-errno")

# Options that read no file, or only files that show in the preprocessor's output.
_PREPROCESSING = ("-D", "-U", "-I", "-include", "-imacros", "-isystem", "-iquote", "-idirafter")
_PLAIN = re.compile(
    r"""-( O\w* | g\w* | s | w | c | shared | static | pedantic[\w-]* | pthread | std=[\w+]+
         | l(m|ws2_32|winmm) | no(stdlib|startfiles) | m[\w-]+(=[\w.+-]+)? | W[\w=+-]+
         | f[\w-]+ | f(fp-contract|visibility|(no-)?sanitize[\w-]*)=[\w,-]+
         | Xclang=(-target-feature | \+\w+) | Wl,(--gc-sections | --entry=\w+ | -u,\w+) )""",
    re.VERBOSE,
)
_PATH_OPTION = re.compile(r"(@|-[ILT]|-isystem|-iquote|-Wl,-T,?|-Wl,--script=|--?specs=|)([^-].*)", re.DOTALL)


def reads_other_files(flags: Sequence[str]) -> bool:
    """Whether a build may read a file that the preprocessor does not show, such as a library or a script.

    Any option that is not known to be harmless may: a linker script can name further files.
    """
    words = iter(flags)
    for word in words:
        if word in (*_PREPROCESSING, "-target"):
            next(words, None)
        elif not (word.startswith(_PREPROCESSING) or _PLAIN.fullmatch(word)):
            return True
    return False


def with_absolute_paths(flags: Sequence[str]) -> list[str]:
    """A user's flags, for a build in a scratch folder. Paths that exist from here still lead there."""

    def anchored(before: str, word: str) -> str:
        match = None if before in ("-D", "-U", "-target") else _PATH_OPTION.fullmatch(word)
        return f"{match[1]}{Path(match[2]).absolute()}" if match and os.path.exists(match[2]) else word  # noqa: PTH110

    return list(map(anchored, ["", *flags], flags))

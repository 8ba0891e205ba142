"""Which names are safe in C and C++."""

import re

from mercygen.errors import InputError

MAX_PREFIX_LENGTH = 24

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t
class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
protected public register reinterpret_cast requires restrict return short signed sizeof static
static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename
typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
# Macros of common compilers and headers, and what the generated C itself calls.
_TAKEN = "assert complex errno far i386 linux near offsetof sqrt sqrtf stderr stdin stdout unix"
RESERVED = frozenset(_KEYWORDS.split() + _TAKEN.split())

# A prefix also names files and CMake targets.
_HEADERS = """
ctype endian features fenv inttypes limits locale malloc math memory poll pthread sched setjmp signal stdarg
stdbool stddef stdint stdio stdlib string strings termios time unistd wchar windows
"""
_TARGETS = "all clean help install package test aux con nul prn"
_BAD_PREFIXES = RESERVED | frozenset(_HEADERS.split() + _TARGETS.split())

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")


def is_identifier(name: str) -> bool:
    """ASCII, and with no underscores where C or C++ reserves them."""
    return _IDENTIFIER.fullmatch(name) is not None


def name_problem(name: str) -> str | None:
    """Why a field or variable, which gets no prefix, cannot have this name."""
    if not is_identifier(name):
        return f"`{name}` is not a portable C name. Use ASCII letters, digits and single inner underscores."
    if name in RESERVED:
        return f"`{name}` is reserved in C or C++. Rename it."
    if name.isupper() and len(name) > 1:
        return f"`{name}` could be a macro in C. Write it in lower case."
    return None


def check_prefix(prefix: str) -> None:
    if not is_identifier(prefix) or len(prefix) > MAX_PREFIX_LENGTH:
        raise InputError(
            f"The prefix {prefix!r} is not a C name. Use up to {MAX_PREFIX_LENGTH} ASCII letters and digits, "
            "starting with a letter, with single underscores between."
        )
    if prefix.lower() in _BAD_PREFIXES:
        raise InputError(f"The prefix {prefix!r} is reserved in C, CMake or Windows. Choose another.")

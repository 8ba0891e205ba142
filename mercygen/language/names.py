"""Which names are safe in C and C++."""

import re

from mercygen.errors import InputError
from mercygen.language.scalars import INTEGERS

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
_RESERVED = frozenset(_KEYWORDS.split() + _TAKEN.split())

# A prefix also names files and CMake targets.
_HEADERS = """
ctype endian features fenv inttypes limits locale malloc math memory poll pthread sched setjmp signal stdarg
stdbool stddef stdint stdio stdlib string strings termios time unistd wchar windows
"""
_TARGETS = "all clean help install package test aux con nul prn"
_BAD_PREFIXES = _RESERVED | frozenset(_HEADERS.split() + _TARGETS.split())

# What the generated C defines after the prefix, for every model.
_DEFINED = """
abs bits bool camera check_field check_params default_params events from_bits init_unchecked max min output
params probe real real_or_word run self_test set_params sqrt state state_valid to_bits word
CALIBRATION_H CALIBRATION_SECTION FALSE FIELD_OUT_OF_RANGE FMU_STATES H MODEL_HASH OK SQRT TRUE
"""
_PER_INTEGER = ("", "abs_", "add_", "div_", "max_", "min_", "mod_", "mul_", "neg_", "saturate_", "sub_")
_GENERATED = frozenset(_DEFINED.split() + [start + kind.name for start in _PER_INTEGER for kind in INTEGERS])
_MACRO_FAMILIES = ("BUS_", "CAMERA_", "CAN_", "EVENTS_", "HINT_", "SIMULINK_")

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")


def is_identifier(name: str) -> bool:
    """ASCII, and with no underscores where C or C++ reserves them."""
    return _IDENTIFIER.fullmatch(name) is not None


def is_generated(name: str) -> bool:
    """Whether the generated C has its own use for this name after the prefix."""
    return name in _GENERATED or name.startswith(_MACRO_FAMILIES)


def name_problem(name: str) -> str | None:
    """Why a field or variable, which gets no prefix, cannot have this name."""
    if not is_identifier(name):
        return f"`{name}` is not a portable C name. Use ASCII letters, digits and single inner underscores."
    if name in _RESERVED:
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

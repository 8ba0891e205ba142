"""The errors that users can mend. The command line prints them in one line and exits with status 2."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class MercygenError(Exception):
    """Something that the user can put right. The message says what, and how."""


class InputError(MercygenError, ValueError):
    """A bad setting, model, argument or file."""


class StaleError(InputError):
    """Generating again would give another model than the one in a folder."""


class ToolError(MercygenError):
    """A compiler, emulator or optional package is missing, or failed."""


def message_of(error: MercygenError | OSError) -> str:
    """One message, without a traceback or an error number."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def install_hint(extra: str) -> str:
    return f'In the mercygen checkout, run: pip install ".[{extra}]"'


def require_extra(module: str, extra: str) -> None:
    """Stop with the install command unless `module`, from one of our extras, is installed."""
    if find_spec(module) is None:
        raise ToolError(f"This needs {module}. {install_hint(extra)}")


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the `known` ones."""
    choices = list(known)
    close = get_close_matches(str(name).lower(), choices, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices) or 'none'}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")

"""Calling the libraries that parse binary logs, so that a damaged file gives one clear error."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from mercygen.errors import InputError, MercygenError, require_extra


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """These libraries report a damaged file with whatever exception the damage happens to cause."""
    try:
        yield
    except MercygenError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read the {kind}: {str(error)[:200] or type(error).__name__}") from None


def open_mdf(source: bytes | Path) -> Any:
    require_extra("asammdf", "vehicle")
    from asammdf import MDF

    _quiet_asammdf()
    return MDF(io.BytesIO(source) if isinstance(source, bytes) else source, process_bus_logging=False)


@cache
def _quiet_asammdf() -> None:
    """For a damaged file, asammdf logs a traceback, and prints another when its object is collected."""
    logging.getLogger("asammdf").setLevel(logging.CRITICAL)
    usual = sys.unraisablehook

    def hook(failure: "sys.UnraisableHookArgs") -> None:
        if not getattr(failure.object, "__module__", "").startswith("asammdf."):
            usual(failure)

    sys.unraisablehook = hook

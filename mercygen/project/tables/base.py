"""What all tables of the configuration share."""

from typing import Any, TypeVar

import msgspec

from mercygen.errors import InputError

Shape = TypeVar("Shape")


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base of every table of the configuration, so that a misspelt key is an error."""


def read_table(values: object, shape: type[Shape], where: str) -> Shape:
    """Check TOML or JSON `values` against a type. `where` starts the error message."""
    try:
        return msgspec.convert(values, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {str(error).replace('`$.', '`')}") from None


def set_keys(table: Table) -> dict[str, Any]:
    """The keys that are not at their defaults, as plain values."""
    return dict(msgspec.to_builtins(table))


def changed(table: Shape, where: str, **values: object) -> Shape:
    """The table with those `values` that are not None, checked."""
    given = {key: value for key, value in values.items() if value is not None}
    return read_table(msgspec.to_builtins(table) | given, type(table), where)

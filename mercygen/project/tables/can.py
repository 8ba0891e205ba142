"""The `[can]` table."""

from typing import Annotated

import msgspec

from mercygen.project.tables.base import Table


class CanSettings(Table, frozen=True, kw_only=True):
    """The `[can]` table."""

    base_id: Annotated[int, msgspec.Meta(ge=0)] = 0x300
    extended: bool = False  # 29-bit identifiers
    fd: bool = False

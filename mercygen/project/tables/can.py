"""The `[can]` table."""

from typing import Annotated

import msgspec

from mercygen.project.tables.base import Table


class CanSettings(Table, frozen=True, kw_only=True):
    """The `[can]` table."""

    base_id: Annotated[int, msgspec.Meta(ge=0)] | None = None  # from the prefix, unless set
    extended: bool = False  # 29-bit identifiers
    fd: bool = False
    bit_rate_switch: bool = True  # whether CAN FD frames send their data at the faster rate

    @property
    def switches_bit_rate(self) -> bool:
        return self.fd and self.bit_rate_switch

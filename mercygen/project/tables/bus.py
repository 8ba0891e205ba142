"""The `[bus]` table: which signals of the user's DBC carry the model's inputs and outputs."""

from typing import Annotated, Literal

from msgspec import Meta, field

from mercygen.project.tables.base import Table

Byte = Annotated[int, Meta(ge=0, le=0xFF)]
Milliseconds = Annotated[float, Meta(gt=0.0, le=60_000.0)]


class InputTable(Table, frozen=True, kw_only=True):
    """An input that needs more than the name of its signal."""

    signal: str
    # For a bool: the raw values, or their names, that mean true.
    true_values: tuple[int | str, ...] | None = field(default=None, name="valid")
    factor: float = 1.0  # from the signal's unit to the model's
    fallback: float | None = None  # the model's input while there is no value
    timeout_ms: Milliseconds | None = None


class ProtectionTable(Table, frozen=True, kw_only=True):
    """The alive counter and the checksum of one message."""

    counter: str | None = None
    crc: str | None = None
    profile: Literal["sae-j1850", "sae-j1850-zero", "8h2f", "smbus", "xor", "e2e-p01", "e2e-p02"] | None = (
        None
    )
    data_id: Annotated[int, Meta(ge=0, le=0xFFFF)] | tuple[Byte, ...] | None = None


class BusTable(Table, frozen=True, kw_only=True):
    dbc: str  # relative to the configuration
    latency_ms: Milliseconds = 100.0  # an output may follow its input this much later
    cold_start: bool = False  # whether a replay fails a unit that was already running
    inputs: dict[str, str | InputTable] = field(default_factory=dict)  # each as "Message.Signal"
    outputs: dict[str, str] = field(default_factory=dict)
    protection: dict[str, ProtectionTable] = field(default_factory=dict)  # by message

    def signal_of(self, name: str) -> InputTable:
        entry = self.inputs[name]
        return InputTable(signal=entry) if isinstance(entry, str) else entry

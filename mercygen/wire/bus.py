"""The `[bus]` table, joined to its DBC and to a model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

from mercygen.errors import InputError, unknown
from mercygen.language.gaze import VALID, has_gaze
from mercygen.language.model import Model
from mercygen.project.settings import Settings
from mercygen.project.tables.bus import BusTable
from mercygen.wire import bus_gaze
from mercygen.wire.bus_fields import (
    BusInput,
    BusOutput,
    Mapped,
    describe_input,
    describe_output,
    input_timeout,
)
from mercygen.wire.bus_gaze import Camera
from mercygen.wire.bus_messages import BusMessage, describe_message
from mercygen.wire.signals import CanSignal, describe_signal, load_dbc

if TYPE_CHECKING:
    import cantools.database.can as dbc


@dataclass(frozen=True)
class BusLayout:
    """All that a unit on the user's bus takes and gives."""

    model: Model
    camera: Camera | None
    held: tuple[BusInput, ...]  # the model's inputs that do not come through the camera stage
    outputs: tuple[BusOutput, ...]
    latency: float  # seconds

    @property
    def inputs(self) -> tuple[BusInput, ...]:
        return (*self.held, *self.camera.parts.values()) if self.camera else self.held

    @property
    def taken(self) -> list[BusMessage]:
        """The one that completes a camera's sample is last."""
        messages = _messages(self.inputs)
        return sorted(
            messages, key=lambda each: self.camera is not None and each is self.camera.closing.message
        )

    @property
    def given(self) -> list[BusMessage]:
        return _messages(self.outputs)

    @property
    def linger(self) -> float:
        """Seconds after the last input by which every answer to it is overdue."""
        slowest = max(each.cycle or 0.0 for each in self.given)
        return (
            self.latency + slowest + 3 / self.model.unit.rate + (2 / self.camera.rate if self.camera else 0.0)
        )

    def inputs_in(self, message: BusMessage) -> list[BusInput]:
        return [each for each in self.inputs if each.message is message]

    def outputs_in(self, message: BusMessage) -> list[BusOutput]:
        return [each for each in self.outputs if each.message is message]


def _messages(mapped: Iterable[Mapped]) -> list[BusMessage]:
    return sorted({each.message.name: each.message for each in mapped}.values(), key=lambda each: each.id)


def describe_layout(model: Model, settings: Settings) -> BusLayout:
    table, unit = settings.bus, model.unit
    if table is None:
        raise InputError("This needs a [bus] table in the configuration, with your DBC and its signals.")
    of_camera = bus_gaze.camera_fields(unit) if has_gaze(unit) else {}
    takers = {field.name: field for field in unit.inputs} | of_camera
    givers = {field.name: field for field in unit.output.fields}
    _check_names(table.inputs, takers, "input")
    _check_names(table.outputs, givers, "output")
    required = [name for name in takers if name not in of_camera or name in bus_gaze.REQUIRED]
    if missing := [name for name in required if name not in table.inputs]:
        raise InputError(f"[bus.inputs] needs a signal for {', '.join(missing)}.")
    if not table.outputs or not table.inputs:
        raise InputError("[bus] must map at least one input and one output.")

    database = load_dbc(table.dbc)
    known = {message.name: message for message in database.messages}
    _check_names(table.protection, known, "message in [bus.protection]:")
    sources = {name: _find(table.signal_of(name).signal, known) for name in takers if name in table.inputs}
    sinks = {name: _find(table.outputs[name], known) for name in givers if name in table.outputs}
    mapped = defaultdict(list)
    for owner, signal in (*sources.values(), *sinks.values()):
        mapped[owner].append(signal)
    messages = {
        name: describe_message(known[name], signals, table.protection.get(name), database)
        for name, signals in mapped.items()
    }
    entries = {name: table.signal_of(name) for name in sources}
    if bus_gaze.CONFIDENCE in of_camera.keys() & entries:
        entries[bus_gaze.CONFIDENCE] = bus_gaze.as_share(
            entries[bus_gaze.CONFIDENCE], sources[bus_gaze.CONFIDENCE][1]
        )
    inputs = {
        name: describe_input(takers[name], messages[owner], signal, entries[name], name.endswith(VALID))
        for name, (owner, signal) in sources.items()
    }
    parts = {name: each for name, each in inputs.items() if name in of_camera}
    layout = BusLayout(
        model,
        bus_gaze.describe_camera(parts, settings) if parts else None,
        tuple(each for name, each in inputs.items() if name not in of_camera),
        tuple(
            describe_output(givers[name], messages[owner], signal) for name, (owner, signal) in sinks.items()
        ),
        table.latency_ms / 1000,
    )
    _check_clashes(layout)
    return layout


def timeout_of(table: BusTable, name: str) -> float:
    """Seconds for which the exported C holds this input."""
    database, entry = load_dbc(table.dbc), table.signal_of(name)
    known = {message.name: message for message in database.messages}
    owner, signal = _find(entry.signal, known)
    return input_timeout(describe_message(known[owner], [signal], None, database), signal, entry)


def _check_names(names: Iterable[str], known: Mapping[str, object], kind: str) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def _find(name: str, messages: Mapping[str, "dbc.Message"]) -> tuple[str, CanSignal]:
    """From `Message.Signal`, or from a signal's name that only one message has."""
    places = {
        f"{each.name}.{signal.name}": (each, signal.name)
        for each in messages.values()
        for signal in each.signals
    }
    found = [full for full, (_, own) in places.items() if name in (full, own)]
    if len(found) > 1:
        raise InputError(f"Several messages have a signal {name}. Write one of: {', '.join(found[:8])}.")
    if not found:
        close = get_close_matches(name, places, n=1, cutoff=0.5)
        raise InputError(
            f"The DBC has no signal {name!r}." + (f" Did you mean {close[0]!r}?" if close else "")
        )
    message, own = places[found[0]]
    return message.name, describe_signal(message, own)


def _check_clashes(layout: BusLayout) -> None:
    if both := [message.name for message in layout.taken if layout.outputs_in(message)]:
        raise InputError(f"{both[0]} carries both inputs and outputs, but a message has one sender.")
    sources = [each.source for each in layout.outputs]
    if twice := [source for source in sources if sources.count(source) > 1]:
        raise InputError(f"[bus.outputs] puts two outputs into {twice[0]}.")
    messages = [*layout.taken, *layout.given]
    for index, message in enumerate(messages):
        for other in messages[:index]:
            if message.identifier == other.identifier or (message.id, message.is_extended) == (
                other.id,
                other.is_extended,
            ):
                raise InputError(f"The DBC's {other.name} and {message.name} share a name or an identifier.")
    for output in layout.outputs:
        _check_room(output, layout.outputs_in(output.message))


def _check_room(output: BusOutput, neighbours: list[BusOutput]) -> None:
    message = output.message
    for page in (page for page in message.pages if message.carries(page, output.signal)):
        written = [each.signal for each in neighbours if message.carries(page, each.signal)]
        others = [each for each in written if each is not output.signal]
        others += [multiplexer for each in written for multiplexer, _ in each.selectors]
        others += filter(None, [message.protection.counter, message.protection.crc])
        if any(map(output.signal.overlaps, others)):
            raise InputError(
                f"{output.source} shares bits with a multiplexer, or with a signal that the unit writes."
            )

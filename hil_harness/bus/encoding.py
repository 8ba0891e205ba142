"""A log's signals as the frames that their senders would put on the bus."""

from collections.abc import Mapping, Sequence

import numpy as np

from mercygen.errors import InputError
from mercygen.hil_harness.bus import gaze
from mercygen.logs.trace import Reals, Signal, Trace
from mercygen.wire.bus import BusLayout
from mercygen.wire.bus_fields import BusInput, BusOutput
from mercygen.wire.bus_messages import BusMessage, Frames
from mercygen.wire.signals import Payloads

_OTHER_PACE = 1.5  # a signal this much quicker or slower than its message's cycle is sent at the cycle
_MOST_OUT_OF_RANGE = 0.25


def input_signals(layout: BusLayout, trace: Trace, recording: str) -> dict[str, Signal]:
    signals = trace.signals.get(recording, {})
    if missing := [each.field.name for each in layout.held if each.field.name not in signals]:
        raise InputError(f"{recording} has nothing for the model's input {', '.join(missing)}.")
    return signals | gaze.signals(layout.camera, trace, recording) if layout.camera else signals


def encode_inputs(
    layout: BusLayout, signals: Mapping[str, Signal], notes: list[str], as_recorded: bool = False
) -> dict[str, Frames]:
    """The camera's frames keep the log's own times. Other messages keep their cycle, if the DBC has one."""
    for taken in layout.inputs:
        _check_range(taken, signals[taken.field.name].values, notes)
    traffic = {}
    for message in layout.taken:
        pages = []
        for page in message.pages:
            carried = [each for each in layout.inputs_in(message) if message.carries(page, each.signal)]
            of_camera = [each for each in carried if each not in layout.held]
            t = max((signals[each.field.name].t for each in of_camera or carried), key=len)
            t = t if of_camera or as_recorded else _at_cycle(t, message)
            payloads, sent = message.blank(page, len(t)), np.ones(len(t), np.bool_)
            for each in carried:
                values = _at(signals[each.field.name], t)
                if each.no_value is None and each in layout.held:  # only silence can say "not available"
                    sent &= ~np.isnan(values) | (len(carried) > 1)
                    values = _last_known(values)
                each.signal.put(payloads, each.raw_for(values))
            if layout.camera and of_camera and not gaze.can_say_lost(layout.camera):
                sent &= ~np.isnan(signals[layout.camera.closing.field.name].values)
            pages.append((t[sent], payloads[sent]))
        traffic[message.name] = message.sealed(pages)
    return traffic


def encode_outputs(layout: BusLayout, signals: Mapping[str, Signal]) -> dict[str, Frames]:
    """From a logger's decoded signals, by their names in the DBC."""
    traffic = {}
    for message in layout.given:
        outputs = layout.outputs_in(message)
        traffic[message.name] = message.sealed(
            [_output_page(message, page, outputs, signals) for page in message.pages]
        )
    return traffic


def _output_page(
    message: BusMessage, page: bytes, outputs: Sequence[BusOutput], signals: Mapping[str, Signal]
) -> tuple[Reals, Payloads]:
    carried = [each for each in outputs if message.carries(page, each.signal)]
    t = min((signals[each.source].t for each in carried), key=len)
    payloads = message.blank(page, len(t))
    for each in carried:
        own = signals[each.source]
        values = own.values if np.array_equal(own.t, t) else _at(own, t)
        each.signal.put(payloads, each.rounded(each.exact_raw(values), each.signal.meaning.storable))
    return t, payloads


def _at(signal: Signal, t: Reals) -> Reals:
    if signal.t is t:  # samples of one burst can share a time
        return signal.values
    return np.append(np.nan, signal.values).take(np.searchsorted(signal.t, t + 1e-7))


def _last_known(values: Reals) -> Reals:
    return values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]


def _at_cycle(t: Reals, message: BusMessage) -> Reals:
    if message.cycle is None or len(t) < 2:
        return t
    cycle = message.cycle * len(message.pages)
    if cycle / _OTHER_PACE < np.median(np.diff(t)) < cycle * _OTHER_PACE:
        return t
    return float(t[0]) + cycle * np.arange(int((t[-1] - t[0]) / cycle + 1e-6) + 1)


def _check_range(taken: BusInput, values: Reals, notes: list[str]) -> None:
    if taken.true:
        return
    known = values[~np.isnan(values)]
    limited = int(np.count_nonzero(np.abs(taken.exact_raw(known / taken.factor) - taken.raw_for(known)) > 1))
    if limited > _MOST_OUT_OF_RANGE * len(known):
        raise InputError(
            f"The log's {taken.field.name} runs from {known.min():g} to {known.max():g}, "
            f"and {limited / len(known):.0%} of it does not fit {taken.source}. "
            "Use a log in that signal's unit, or give a `factor` in [bus.inputs]."
        )
    if limited:
        notes.append(f"{limited:,} values of {taken.field.name} were limited to the range of {taken.source}.")

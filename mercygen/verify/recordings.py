"""Recordings as batches of stimuli that can be judged apart, and so at the same time.

A quick backend runs ahead, to give the state in which each part of a long recording starts. The reference
then confirms that each part ends in the state from which the next one started.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mercygen.backends import make_backend
from mercygen.backends.base import Array
from mercygen.language.model import Model
from mercygen.language.tree import Field
from mercygen.logs import Recording
from mercygen.logs.resampling import SAME_RATE, unit_calls
from mercygen.logs.trace import CameraSamples
from mercygen.verify import answers, script
from mercygen.verify.stimuli import Stimulus

CAMERA = "camera"
OTHER_CAMERA_SAMPLES = 2000  # a laboratory's tracker has many times more samples than steps
BATCH_STEPS = 100_000  # enough to repay starting a player, and few enough to share out
MIN_BATCH_STEPS = 4000
BATCH_WORDS = 50_000_000  # of answers, if every element of every array changed in every step


def feeding_outputs(model: Model, companion: Model) -> dict[str, Field] | None:
    """The outputs that are inputs of the companion. None if it needs what the model does not have."""
    # Of outputs with an input's name and type, the least nested and then the first.
    types = {each.name: each.type for each in companion.unit.inputs}
    ordered = sorted(model.unit.output.fields, key=lambda each: each.name.count("."))[::-1]
    outputs = {name: each for each in ordered if types.get(name := each.name.rpartition(".")[2]) == each.type}
    needed = types.keys() - {each.name for each in model.unit.inputs}
    return {name: outputs[name] for name in sorted(needed)} if needed <= outputs.keys() else None


def batches(
    models: Sequence[Model], recordings: Sequence[Recording]
) -> Iterator[tuple[Model, list[Stimulus]]]:
    """Those of the model, and then those of each companion that it can feed, and of the camera stage."""
    model, *companions = models
    feeds = [(each, outputs) for each in companions if (outputs := feeding_outputs(model, each)) is not None]
    fed = {name: field for _, outputs in feeds for name, field in outputs.items()}
    logs = {
        name: dict(
            zip((each.name for each in model.unit.inputs), recording.inputs_for(model.unit), strict=True)
        )
        for name, recording in zip(_distinct_names(recordings), recordings, strict=True)
    }
    plays = [(model, logs, fed), *((companion, logs, {}) for companion, _ in feeds)]
    plays += [(each, dict(_camera_calls(each, recordings)), {}) for each in companions if each.name == CAMERA]
    for each, played, kept in plays:
        batch: list[Stimulus] = []
        for part in (part for name, signals in played.items() for part in _parts(each, name, signals, kept)):
            if batch and sum(len(other.script) for other in (*batch, part)) > _batch_steps(each):
                yield each, batch
                batch = []
            batch.append(part)
        if batch:
            yield each, batch


def left_out(models: Sequence[Model], recordings: Sequence[Recording]) -> Iterator[tuple[str, str]]:
    """What `batches` does not play, and why."""
    model, *companions = models
    for each in companions if recordings else ():
        samples = [recording.samples for recording in recordings]
        if each.name != CAMERA:
            if feeding_outputs(model, each) is None:
                yield f"{each.name} on the logs", "The model does not give its inputs."
        elif rates := [own.rate for own in samples if own and not _expects(each, own)]:
            why = (
                f"{each.prefix}.c expects {each.parameters['rate']:g} Hz, and a log has {rates[0]:g} Hz. "
                f"It ran on at most {OTHER_CAMERA_SAMPLES:,} samples of each such recording. "
                f"If that is your camera, set rate = {rates[0]:g} in [camera] and generate again."
            )
            yield "camera at the logs' rate", why
        elif not all(samples):
            yield "camera on the logs", "A recording that no log was resampled to has no camera samples."


def _expects(stage: Model, samples: CameraSamples) -> bool:
    return (
        bool(stage.parameters["exact_stamps"]) or abs(samples.rate / stage.parameters["rate"] - 1) < SAME_RATE
    )


def _camera_calls(stage: Model, recordings: Sequence[Recording]) -> Iterator[tuple[str, dict[str, Array]]]:
    for name, recording in zip(_distinct_names(recordings), recordings, strict=True):
        if samples := recording.samples:
            played = samples if _expects(stage, samples) else samples.first(OTHER_CAMERA_SAMPLES)
            calls = unit_calls(played, stage.unit, bool(stage.parameters["direction"]))
            yield name, {each.name: values for each, values in zip(stage.unit.inputs, calls, strict=True)}


def _batch_steps(model: Model) -> int:
    most = answers.row_width(model.unit) + answers.RUN_WIDTH * answers.array_elements(model.unit)
    return min(BATCH_STEPS, max(MIN_BATCH_STEPS, BATCH_WORDS // most))


def _parts(
    model: Model, name: str, signals: dict[str, Array], kept: Mapping[str, Field]
) -> Iterator[Stimulus]:
    """It adds the `kept` outputs to the signals."""
    unit, size = model.unit, _batch_steps(model)
    inputs = [signals[each.name] for each in unit.inputs]
    count, start = len(inputs[0]), script.cold_start(unit)
    signals |= {key: np.empty(count, each.type.dtype) for key, each in kept.items()}
    backend = make_backend(model) if kept or count > size else None
    for first in range(0, count, size):
        part, ends_in = [values[first : first + size] for values in inputs], None
        if backend:
            results = backend.run(part, list(kept.values()))
            for key, each in kept.items():
                signals[key][first : first + size] = results[each.name]
            ends_in = _without_padding(backend.state) if first + size < count else None
        yield Stimulus(name, np.vstack([start, script.steps(unit, part)]), first_step=first, ends_in=ends_in)
        start = start if ends_in is None else script.warm_start(unit, ends_in)


def _without_padding(state: Array) -> Array:
    """A copy whose bytes are the same in every run."""
    copy = np.zeros(1, state.dtype)
    for name in state.dtype.names or ():
        copy[name] = state[name]
    return copy


def _distinct_names(recordings: Sequence[Recording]) -> Iterator[str]:
    taken: set[str] = set()
    seen: Counter[str] = Counter()
    for recording in recordings:
        name = f"log {recording.name}"
        while name in taken:
            seen[recording.name] += 1
            name = f"log {recording.name} ({seen[recording.name] + 1})"
        taken.add(name)
        yield name

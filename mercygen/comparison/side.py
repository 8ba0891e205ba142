"""One of the two folders of a diff."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mercygen.backends.base import Array, Records
from mercygen.comparison import gaze
from mercygen.comparison.program import CProgram
from mercygen.language.gaze import label_field
from mercygen.logs import Recording, load_recordings
from mercygen.project.manifest import GeneratedCode, open_folder
from mercygen.project.settings import Settings


@dataclass(frozen=True)
class Run:
    """One recording, through one folder's C."""

    name: str
    t: Array
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    events: Records | None


class Side:
    def __init__(self, code: GeneratedCode | Path | str, settings: Settings) -> None:
        self.code = code = code if isinstance(code, GeneratedCode) else open_folder(code)
        model, *companions = code.manifest.models or gaze.first_format_models(code)
        self.program = CProgram(code, model)
        self.unit = self.program.unit
        self.label_name = field.name if (field := label_field(self.unit)) else None
        self.detector = next((CProgram(code, each) for each in companions if each.name == gaze.EVENTS), None)
        self.stage = next((each for each in companions if each.name == gaze.CAMERA), None)
        self.settings = code.for_logs(settings)

    def read(self, path: Path) -> tuple[str, list[Recording]]:
        trace, recordings = load_recordings(path, self.settings, unit=self.unit)
        return trace.describe(), recordings

    def reads_like(self, other: "Side") -> bool:
        return self.settings == other.settings and self.program.built.inputs == other.program.built.inputs

    def has_stage_of(self, other: "Side") -> bool:
        """Whether both camera stages are one model, and neither's C was edited."""
        edited = any(
            side.stage and set(side.code.edited()) & set(side.code.sources(side.stage))
            for side in (self, other)
        )
        return not edited and (self.stage and self.stage.hash) == (other.stage and other.stage.hash)

    def camera_steps(self, recording: Recording) -> Array:
        """What the folder's own stage makes of the log's samples."""
        assert recording.samples is not None
        return gaze.steps_of(self._stage_program, recording.samples, self.code.settings.camera)

    @cached_property
    def _stage_program(self) -> CProgram:
        assert self.stage is not None
        return CProgram(self.code, self.stage)

    def runs(self, recordings: list[Recording]) -> Iterator[Run]:
        for recording in recordings:
            arrays = recording.inputs_for(self.unit)
            inputs = {field.name: values for field, values in zip(self.unit.inputs, arrays, strict=True)}
            outputs = self.program.run(arrays)
            events = None
            if self.detector and self.label_name:
                events = gaze.events_of(self.detector, inputs, outputs[self.label_name])
            yield Run(recording.name, recording.t, inputs, outputs, events)

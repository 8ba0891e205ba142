"""A model by its name in a generated folder, which can be sent to another process as a model cannot."""

from dataclasses import dataclass, replace
from functools import cached_property

from mercygen.errors import InputError
from mercygen.language.model import Model
from mercygen.project.manifest import GeneratedCode


@dataclass(frozen=True)
class ModelOf:
    code: GeneratedCode
    prefix: str
    hash: str

    @classmethod
    def naming(cls, code: GeneratedCode, model: Model) -> "ModelOf":
        return cls(code, model.prefix, model.hash)

    @cached_property
    def model(self) -> Model:
        model = next(each for each in self.code.models if each.prefix == self.prefix)
        if model.hash != self.hash:
            raise InputError(f"{model.name} changed during the run, or a worker sees other files.")
        return model

    def __reduce__(self) -> tuple[object, ...]:
        return ModelOf, (replace(self.code), self.prefix, self.hash)  # without the models that it has loaded

"""A model in the subset: `mercy` itself, with what its network sees as further outputs."""

from mercygen.models import mercy
from mercygen.models.mercy_network import Cues
from mercygen.subset import Real, field, struct


@struct
class Params:
    classifier: mercy.Params = field("The classifier's settings.")


@struct
class State:
    classifier: mercy.State = field("The classifier.")


@struct
class Output:
    gaze: mercy.Output = field("What the classifier says.")
    cues: Cues = field("What its network saw.")


def init(state: State, params: Params) -> None:
    mercy.init(state.classifier, params.classifier)


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    move = mercy.Move()
    mercy.measure(state.classifier, x, y, valid, move)
    mercy.classify(state.classifier, params.classifier, move, out.cues, out.gaze)

"""`mercy` and its events as one model, so that every export and the rig carry both."""

from mercygen.models import events as detector
from mercygen.models import mercy
from mercygen.subset import Real, field, struct


@struct
class Params:
    """Settings. They may change between steps."""

    classifier: mercy.Params = field("The classifier's settings.")
    events: detector.Params = field("What is merged and what is dropped.")


@struct
class State:
    """Both parts."""

    classifier: mercy.State = field("The classifier.")
    events: detector.State = field("The event that is going on, and the one before it.")


@struct
class Output:
    """The result of one step."""

    gaze: mercy.Output = field("What the move to this sample was.")
    event: detector.Output = field("An event that has ended, if its kind is not no decision.")


def init(state: State, params: Params) -> None:
    """Know nothing of the tracker, and start with no event."""
    mercy.init(state.classifier, params.classifier)
    detector.init(state.events, params.events)


def step(state: State, params: Params, x: Real, y: Real, valid: bool, out: Output) -> None:
    """Label the move to this sample. To get the last event of a log, step once more with a lost sample."""
    mercy.step(state.classifier, params.classifier, x, y, valid, out.gaze)
    detector.step(state.events, params.events, x, y, out.gaze.label, out.event)

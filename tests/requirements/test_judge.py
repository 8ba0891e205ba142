import tracemalloc
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mercygen.errors import InputError
from mercygen.hil_harness.device import Observed
from mercygen.hil_harness.requirements.expressions import Evaluator
from mercygen.hil_harness.requirements.judge import RequirementsJudge
from mercygen.hil_harness.requirements.outcome import MAX_LISTED, MAX_PLOTTED
from mercygen.project.models import load_model
from mercygen.project.settings import load_settings
from mercygen.project.tables.bus import BusTable
from mercygen.project.tables.requirements import Requirement

MODELS = Path(__file__).parents[1] / "sample_models"
CONTROLLER, GLANCES = (
    load_model(load_settings(model=MODELS / name)).unit for name in ("controller.py", "glances.py")
)
BUS = BusTable(dbc="car.dbc", outputs={"active": "Answer.Active"})
RESPONSE = {"when": "braking", "then": "active", "within": 0.08}


def table(unit=CONTROLLER, first=0, **columns):
    """A column may be drawn: # is true, and ? is a step without an answer, whose stale value is true."""
    count = len(next(iter(columns.values())))
    answered = np.ones(count, bool)
    for name, drawn in columns.items():
        if isinstance(drawn, str):
            answered &= np.array([each != "?" for each in drawn], bool)
            columns[name] = [each != "." for each in drawn]
    inputs, outputs = (
        {each.name: np.array(columns.get(each.name, np.zeros(count)), each.type.dtype) for each in fields}
        for fields in (unit.inputs, unit.output.fields)
    )
    return Observed(first, inputs, outputs, answered)


def truth(text, unit=CONTROLLER, **columns):
    fields = {each.name: each for each in (*unit.inputs, *unit.output.fields)}
    found = Evaluator(fields, table(unit, **columns), unit.rate).condition(text).truth
    return "".join(".?#"[each + 1] for each in found)


def judged(*tables, bus=None, is_whole=True, **requirement):
    judge = RequirementsJudge([Requirement(name="R", **requirement)], CONTROLLER, bus)
    return judge.judge("log", None, tables, is_whole)[0]


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("20 <= measured < 50", {"measured": [19, 20, 49, 50]}, ".##."),
        ("measured <= 0.1 and measured == 0.05 * 2", {"measured": [0.1, 0.2]}, "#."),
        ("measured > 1", {"measured": [np.nan, np.inf]}, "?#"),
        ("not measured > 1", {"measured": [np.nan, 0]}, "?#"),
        ("max(measured, 2) > 1", {"measured": [np.nan, 0]}, "?#"),
        ("measured / wanted > 1", {"measured": [0, 1]}, "?#"),
        ("stamp - 1 < 0 and -stamp <= 0", {"stamp": [0, 1]}, "#."),
        ("stamp == 4294967295", {"stamp": [2**32 - 2, 2**32 - 1]}, ".#"),
        ("abs(gear) * 2 > 255", {"gear": [-128, 127]}, "#."),
        ("mode in (OFF, SPORT)", {"mode": [0, 1, 2]}, "#.#"),
        ("mode not in [ECO]", {"mode": [0, 1, 2]}, "#.#"),
        ("ECO <= mode", {"mode": [0, 1, 2]}, ".##"),
        ("braking\n  and active  # a comment", {"braking": "...###", "active": ".?#.?#"}, "....?#"),
        ("braking or active", {"braking": "...###", "active": ".?#.?#"}, ".?####"),
        ("braking == active", {"braking": "...###", "active": ".?#.?#"}, "#?..?#"),
        ("active == False", {"active": ".?#"}, "#?."),
        ("torque != 5", {"active": "?."}, "?#"),
        ("held(braking, 0.12)", {"braking": "##.####."}, ".....##."),
        ("held(braking, 0.1)", {"braking": "####"}, "..##"),
        ("held(braking, 0.28)", {"braking": "########"}, "......##"),
        ("held(braking, 100)", {"braking": "###"}, "..."),
        ("held(active, 0.08)", {"active": "#?##.?"}, ".??#.."),
        ("held(braking, 0.08, of_last=0.16)", {"braking": "#..#..#...#"}, "...#..#...."),
    ],
)
def test_an_expression_has_its_value_at_each_step(text, columns, expected):
    assert truth(text, **columns) == expected


def test_a_nested_output_has_its_dotted_name_and_its_choices():
    assert truth("gaze.label == SACCADE", GLANCES, **{"gaze.label": [0, 1, 2]}) == "..#"
    with pytest.raises(InputError, match=r"STATUS_OK can only be compared with gaze\.status"):
        truth("gaze.label == STATUS_OK", GLANCES, x=[0])


@given(st.text(".#?", min_size=1, max_size=8), st.integers(1, 4), st.integers(0, 4), st.data())
def test_held_is_known_just_where_no_missing_answer_could_change_it(drawn, steps, slack, data):
    resets = data.draw(st.text(".#", min_size=len(drawn), max_size=len(drawn)))

    def held(values, now):
        start = max(now - steps - slack, resets.rfind("#", 0, now + 1)) + 1
        return values[start : now + 1].count("#") >= steps

    worlds = list(product(*(".#" if each == "?" else each for each in drawn)))
    answers = ({held(world, now) for world in worlds} for now in range(len(drawn)))
    expected = "".join("?" if len(each) == 2 else ".#"[each.pop()] for each in answers)
    text = f"held(active, {steps / 25}, of_last={(steps + slack) / 25}, since=braking)"
    assert truth(text, active=drawn, braking=resets) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Braking", "Did you mean 'braking'"),
        ("proportional > 1", "Unknown input, output or choice 'proportional'"),
        ("mode = ECO", "Python's syntax"),
        ("braking AND active", "Python's syntax"),
        ("measured > 0 braking", "Python's syntax"),
        ("braking; active", "Python's syntax"),
        ("mode == 'ECO'", "without quotes"),
        ("gear == ECO", "ECO can only be compared with mode"),
        ("mode == OFF or ECO", "ECO can only be compared with mode"),
        ("mode in ECO", "takes a list"),
        ("mode in ()", "It takes names"),
        ("measured", "measured is no condition"),
        ("braking and gear", "gear is no condition"),
        ("braking == 1", "A condition is no number"),
        ("braking & active", "It takes names"),
        ("9 ** 9 ** 9 > gear", "It takes names"),
        ("[each for each in gear]", "It takes names"),
        ("gear.__class__", "Unknown input"),
        ("open('log.csv')", "Unknown function 'open'"),
        ("gear.tofile('log.csv')", "Unknown function"),
        ("abs(gear, measured) > 0", r"Write abs\(a\)"),
        ("held(braking)", "Write held"),
        ("held(braking, 1, during=2)", "Write held"),
        ("held(braking, 0)", "plain number of seconds"),
        ("held(braking, measured)", "plain number of seconds"),
        ("held(braking, 2, of_last=1)", "would never be true"),
        ("1 > 2", "names no input or output"),
        ("gear > " + "9" * 400, "too large"),
        ("-" * 1500 + "gear > 0", "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_expression_is_refused_before_any_step(text, message):
    with pytest.raises(InputError, match=f'Bad requirement "R".*{message}'):
        RequirementsJudge([Requirement(name="R", never=text)], CONTROLLER)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "either `then` or `never`"),
        ({"when": "a", "then": "b", "never": "c"}, "either `then` or `never`"),
        ({"then": "b"}, "needs a `when`"),
        ({"never": "b", "within": 1}, "goes with `then`"),
        ({"when": " ", "never": "b"}, "when"),
        ({"when": "a", "then": "b", "within": float("nan")}, "within"),
        ({"never": "b", "whithin": 1}, "whithin"),
    ],
)
def test_a_bad_table_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_settings(requirements=[{"name": "R", **keys}])


def test_names_differ_and_a_black_box_shows_only_its_signals():
    with pytest.raises(InputError, match='2 requirements have the name "R"'):
        RequirementsJudge([Requirement(name="R", never="active")] * 2, CONTROLLER)
    with pytest.raises(InputError, match="torque is not on the bus"):
        judged(bus=BUS, never="torque > 0")


@pytest.mark.parametrize(
    ("braking", "active", "failure"),
    [
        (".#....", "...#..", None),
        (".#....", "....#.", "Violated once, at 0.04 s (step 1)"),
        (".#....", "#.....", "Violated once"),
        ("#..#..", "......", "Violated 2 times, first at 0.00 s"),
        ("######", "#.....", "Violated once"),
        ("......", "######", "Never triggered"),
        ("....#.", "......", "Never seen to be met"),
        ("...#..", "......", "Violated once"),
        ("#...#.", "#.....", None),
        (".#....", "..?...", "Violated once"),
        (".#....", "..?#..", None),
        ("#.#...", "#.???.", "Steps that a missing answer or a NaN left unknown: 1, with 0 allowed"),
        (".#....", "??????", "Steps that a missing answer"),
    ],
)
def test_a_response_is_due_within_its_time(braking, active, failure):
    found = judged(table(braking=braking, active=active), **RESPONSE).failure
    assert found is None if failure is None else found.startswith(failure)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30), st.integers(0, 5))
def test_violations_are_those_of_the_definition(steps, patience):
    braking, active = map(list, zip(*steps, strict=True))
    outcome = judged(table(braking=braking, active=active), **RESPONSE | {"within": patience / 25})
    due = range(len(steps) - patience)
    broken = [step for step in due if braking[step] and not any(active[step : step + patience + 1])]
    assert [each.step + more for each in outcome.listed for more in range(each.steps)] == broken
    assert outcome.triggers == sum(is_on for is_on, _ in groupby(braking))


def test_never_needs_every_answer_unless_some_may_be_unknown():
    assert judged(table(active="...."), never="active").failure is None
    assert judged(table(active="..#."), never="active").listed[0].step == 2
    assert "first at step 2" in judged(table(active="..?."), never="active").failure
    assert judged(table(active="..?."), never="active", unknown_steps=1).failure is None
    assert "Never seen" in judged(table(active="????"), never="active", unknown_steps=9).failure
    assert judged(table(active="..?.", braking="##.."), when="braking", never="active").failure is None
    assert "Never triggered" in judged(table(active="...."), when="braking", never="active").failure
    assert "not played to its end" in judged(table(active="...."), never="active", is_whole=False).failure


def test_a_missing_answer_cannot_hide_a_trigger():
    outcome = judged(table(active="#.?.", braking="#..."), when="active", then="braking")
    assert outcome.met == 1 and "unknown: 1" in outcome.failure


def test_only_a_bus_may_be_silent_for_a_moment_at_the_ends():
    assert judged(table(active="??....??"), bus=BUS, never="active").failure is None
    assert judged(table(active="??....??"), never="active").unknown_steps == 4
    assert judged(table(active="...." + "?" * 26), bus=BUS, never="active").unknown_steps == 26


def test_nothing_carries_over_from_one_recording_to_the_next():
    parts = table(braking="..##", active="...."), table(first=4, braking="##..", active="#...")
    assert judged(*parts, when="held(braking, 0.12)", then="active").triggers == 0
    outcome = judged(*parts, **RESPONSE)
    assert [each.step for each in outcome.listed] == [5] and outcome.slowest is None


def test_a_long_log_full_of_violations_keeps_little():
    steps = 400_000
    flickering = table(braking=np.arange(steps) % 2)
    tracemalloc.start()
    outcome = judged(flickering, when="held(braking, 10, of_last=3600) and braking", then="active", within=1)
    kept, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert outcome.violations > 199_000 and len(outcome.listed) == MAX_LISTED
    assert sum(each.excerpt is not None for each in outcome.listed) == MAX_PLOTTED
    assert kept < steps and most < 80 * steps


def test_the_slowest_response_is_reported():
    assert judged(table(braking="#..#...", active=".#...#."), **RESPONSE).slowest == 0.08

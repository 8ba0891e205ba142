"""`mercygen replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options
from mercygen.errors import InputError

if TYPE_CHECKING:
    from mercygen.project.manifest import GeneratedCode

_INTERRUPTED = 130
_TARGETS = (
    "in-process, loopback-udp, loopback-serial, loopback-can, qemu-cortex-m4f, udp://HOST:PORT, "
    "serial://PORT or can://INTERFACE/CHANNEL."
)


def _budget(text: str) -> object:
    return Option(help=text, rich_help_panel="Budgets")


@with_log_options
def command(
    log: Annotated[list[Path], Argument(help="A log or a record. Several, or a folder, are a suite.")],
    code: Annotated[
        Path | None, Option(help="Generated code, as it stands.", show_default="generated afresh")
    ] = None,
    target: Annotated[
        str | None, Option(help=_TARGETS, show_default="in-process; for edited C, loopback-udp")
    ] = None,
    duration: Annotated[float | None, Option(help="Seconds of each log to play.", show_default="all")] = None,
    speed: Annotated[float | None, Option(help="Times real time. 0 is unpaced.", show_default="1")] = None,
    record: Annotated[
        Path | None, Option(help="Write what was sent and received, as CSV. For a suite, a folder.")
    ] = None,
    step_ms: Annotated[float | None, _budget("Longest step. Never more than the model's period.")] = None,
    round_trip_ms: Annotated[float | None, _budget("Longest time from an input to its answer.")] = None,
    lateness_ms: Annotated[float | None, _budget("Greatest wake-up lateness.")] = None,
    deadline_misses: Annotated[int | None, _budget("Most steps that may end after the next is due.")] = None,
    config: options.Config = None,
    algorithm: options.Algorithm = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
    parameters: options.Parameters = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Play gaze to the generated C in real time, and check every answer's bits and timing."""
    import msgspec

    from mercygen.files import check_outputs
    from mercygen.hil_harness import report
    from mercygen.hil_harness.run import code_to_replay
    from mercygen.hil_harness.suite import plan_suite, replay_suite
    from mercygen.project.manifest import open_code
    from mercygen.project.models import load_model
    from mercygen.project.tables.base import changed, set_keys
    from mercygen.report import machine, page, terminal

    settings = options.settings_from(
        config, parameters, algorithm=algorithm, model=model, dtype=dtype, rate=rate, logs=logs
    )
    budgets = _given(
        step_ms=step_ms, round_trip_ms=round_trip_ms, lateness_ms=lateness_ms, deadline_misses=deadline_misses
    )
    limits = changed(settings.replay.budgets, "Bad budget", **budgets)
    table = changed(
        settings.replay,
        "Bad replay setting",
        target=target,
        duration=duration,
        speed=speed,
        budgets=set_keys(limits),
    )
    settings = msgspec.structs.replace(settings, replay=table)
    opened = open_code(code, model) if code else None
    if opened:
        _check_agreement(opened, parameters, algorithm=algorithm, dtype=dtype, rate=rate)
        options.say_what_is_ignored(opened, settings)

    suite = plan_suite(log, record)
    inputs = [
        *suite,
        options.config_file(config),
        Path(dbc) if (dbc := settings.logs.dbc) else None,
        *(opened.paths() if opened else load_model(settings).program.sources),
    ]
    check_outputs([json, junit, html, *suite.values()], inputs)

    with code_to_replay(opened, settings) as generated, terminal.progress_bar() as progress:
        results, unusable = replay_suite(suite, generated, settings, progress)
    brief = report.page(results, pictures=False)
    try:
        if json:
            machine.write_json(json, report.as_json(results))
        if junit:
            machine.write_junit(junit, "mercygen.replay", list(map(report.as_case, results)))
        if html:
            page.write_html(html, report.page(results, further=report.gaze_plots(results[0], generated)))
    finally:  # a file that cannot be written must not cost a long run its result
        terminal.show_blocks(block for section in brief.sections for block in section.blocks)
        terminal.show_verdict(brief)
    if unusable:
        raise unusable[0]
    if not brief.passed:
        raise Exit(_INTERRUPTED if results[-1].interrupted else 1)


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}


def _check_agreement(code: "GeneratedCode", parameters: list[str] | None, **asked: object) -> None:
    """Generated code has its model built in, so an option that says otherwise would be ignored."""
    if parameters:
        raise InputError(f"{code.folder} has its parameters built in. Generate it again with --set.")
    built = {"algorithm": code.model.name} | code.manifest.settings
    for key, value in _given(**asked).items():
        if value != built[key]:
            raise InputError(
                f"{code.folder} was generated with {key} {built[key]}, not {value}. Generate it again."
            )

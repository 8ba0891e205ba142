"""`mercygen replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options

_INTERRUPTED = 130
_TARGETS = (
    "in-process, loopback-udp, loopback-serial, loopback-can, qemu-cortex-m4f, udp://HOST:PORT, "
    "serial://PORT or can://INTERFACE/CHANNEL. With [bus] in the configuration: loopback-bus, "
    "can:// or recorded. The default is the first of each list, or loopback-udp for edited C."
)


def _budget(placeholder: str, text: str) -> object:
    return Option(metavar=placeholder, help=text, rich_help_panel="Budgets")


@with_log_options
@options.with_model_options
def command(
    log: Annotated[
        list[Path], Argument(metavar="LOG", help="A log or a record. Several, or a folder, are a suite.")
    ],
    code: Annotated[
        Path | None,
        Option(metavar="DIR", help="Generated code, as it stands. Without it, code is generated afresh."),
    ] = None,
    target: Annotated[str | None, Option(metavar="NAME", help=_TARGETS)] = None,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="Play only this much of each log.")
    ] = None,
    speed: Annotated[
        float | None,
        Option(metavar="FACTOR", help="1 (the default) is real time, and 0 is as fast as it goes."),
    ] = None,
    record: Annotated[
        Path | None,
        Option(metavar="PATH", help="Write what was sent and received, as CSV. For a suite, a folder."),
    ] = None,
    as_tuned: Annotated[
        bool, Option("--as-tuned", help="Follow the parameters that a calibration tool gives the unit.")
    ] = False,
    step_ms: Annotated[
        float | None, _budget("MS", "Longest step. Never more than the model's period.")
    ] = None,
    round_trip_ms: Annotated[float | None, _budget("MS", "Longest time from an input to its answer.")] = None,
    lateness_ms: Annotated[float | None, _budget("MS", "Greatest wake-up lateness.")] = None,
    slow_percent: Annotated[
        float | None, _budget("PERCENT", "Greatest share of late or missed steps. 5 unless set.")
    ] = None,
    deadline_misses: Annotated[
        int | None, _budget("N", "Most steps that may end after the next is due.")
    ] = None,
    *,
    choice: options.ModelOptions,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Play a log to the generated C in real time, and check every answer's bits and timing."""
    import msgspec

    from mercygen.files import check_outputs
    from mercygen.hil_harness import report
    from mercygen.hil_harness.node import parameters_to_set
    from mercygen.hil_harness.run import code_to_replay
    from mercygen.hil_harness.suite import plan_suite, replay_suite
    from mercygen.project.provenance import provenance
    from mercygen.report import machine, page, terminal
    from mercygen.report.failure import reporting

    budgets = _given(
        step_ms=step_ms,
        round_trip_ms=round_trip_ms,
        lateness_ms=lateness_ms,
        slow_percent=slow_percent,
        deadline_misses=deadline_misses,
    )
    table = _given(target=target, duration=duration, speed=speed, as_tuned=as_tuned or None, budgets=budgets)
    with reporting("replay", json, junit, html):
        settings = choice.settings(logs=logs, replay=table)
        per_log = {pattern: own | budgets for pattern, own in settings.replay.per_log.items()}  # options win
        settings = msgspec.structs.replace(
            settings, replay=msgspec.structs.replace(settings.replay, per_log=per_log)
        )
        suite = plan_suite(log, record)
        with code_to_replay(code, settings) as (generated, not_checked):
            check_outputs([json, junit, html, *suite.values()], [*suite, *settings.files, *generated.paths()])
            made = (
                provenance(settings, suite, generated if code else None, dated=True) if json or html else None
            )
            if made and code:
                made.settings["tuned"] = parameters_to_set(settings)
            with terminal.progress_bar() as progress:
                results, unusable = replay_suite(suite, generated, settings, progress)
        for result in results:
            result.not_checked |= not_checked
        brief = report.page(results, pictures=False)
        try:
            if json:
                machine.write_json(json, report.as_json(results), made)
            if junit:
                machine.write_junit(junit, "mercygen.replay", report.as_cases(results))
            if html:
                from mercygen.hil_harness.plots import signal_sections

                page.write_html(
                    html, report.page(results, further=signal_sections(results[0], generated)), made
                )
        finally:  # a file that cannot be written must not cost a long run its result
            terminal.show_blocks(block for section in brief.sections for block in section.blocks)
            terminal.show_verdict(brief)
    if unusable:
        raise unusable[0]
    if not brief.passed:
        raise Exit(_INTERRUPTED if results[-1].interrupted else 1)


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}

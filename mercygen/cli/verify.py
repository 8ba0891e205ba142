"""`mercygen verify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from mercygen.cli import options
from mercygen.cli.log_options import LogOptions, with_log_options

if TYPE_CHECKING:
    from mercygen.logs import Recording


@with_log_options
def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="Folder of generated code.")],
    log: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Also compare on this log, or folder of logs. Repeatable."),
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Also run on cortex-m4f, cortex-m7, cortex-m0, cortex-m4f-gcc, powerpc, armv7, aarch64, "
            "x86, a target of the configuration, or all that are installed. Repeatable.",
        ),
    ] = None,
    evidence: Annotated[
        bool, Option("--evidence", help="Add sanitizers, flush-to-zero, MISRA C, coverage and the proof.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Make it an error if --evidence or --target all lacks a tool.")
    ] = False,
    cflags: Annotated[
        str, Option(metavar="FLAGS", help="Compiler flags for the host and every target, after -O2.")
    ] = "",
    cc: Annotated[
        str | None,
        Option(metavar="COMMAND", help="The host compiler, or zig. Unless set: $CC, the system's, or zig."),
    ] = None,
    workers: Annotated[
        int, Option(metavar="N", min=1, help="Processes that run the Python model. It helps with long logs.")
    ] = 1,
    config: options.Config = None,
    model: options.ModelFile = None,
    json: options.JsonFile = None,
    junit: options.JunitFile = None,
    html: options.HtmlFile = None,
    logs: LogOptions = None,
) -> None:
    """Build the generated files as they stand, and compare every bit with Python and Numba."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    from contextlib import nullcontext

    from mercygen.errors import ToolError
    from mercygen.files import check_outputs
    from mercygen.project.manifest import open_code
    from mercygen.project.provenance import provenance
    from mercygen.report.failure import reporting
    from mercygen.report.machine import write_json, write_junit
    from mercygen.report.page import write_html
    from mercygen.report.terminal import progress_bar, show_blocks, show_verdict
    from mercygen.toolchain.tools import split_command
    from mercygen.verify import account, summary
    from mercygen.verify.targets.catalogue import select_targets
    from mercygen.verify.verification import verify

    with reporting("verify", json, junit, html):
        code = open_code(folder, model)
        settings = options.settings_from(config, logs=logs)
        settings = code.for_logs(settings)
        check_outputs([json, junit, html], [*(log or []), *code.paths(), *settings.files])
        flags = split_command(cflags)
        selection = select_targets(target or [], settings, flags)
        paths: list[Path] = []
        recordings: list[Recording] = []

        def read_logs() -> Iterator["Recording"]:
            """While the compilers run. Even loading the readers takes a while."""
            from mercygen.logs import find_logs, load_recordings

            paths.extend(find_logs(log or []))
            check_outputs([json, junit, html], paths)
            for path in paths:
                trace, found = load_recordings(path, settings, unit=code.model.unit)
                show_blocks([trace.describe()])
                recordings.extend(found)
                yield from found

        # A forked copy of this process would inherit the locks of the log reader's threads.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) if workers > 1 else None
        with pool or nullcontext(), progress_bar() as progress:
            verification = verify(
                code,
                read_logs() if log else (),
                cflags=flags,
                compiler=cc,
                targets=selection.targets,
                evidence=evidence,
                settings=settings,
                executor=pool,
                progress=progress,
            )
        verification.not_run |= selection.missing
        if strict and verification.not_run:
            raise ToolError(
                "\n".join(f"Not run: {name}. {why}" for name, why in verification.not_run.items())
            )

        page = summary.page(verification, recordings if html else ())
        show_blocks(summary.overview(verification))
        show_verdict(page)
        made = provenance(settings, paths, code, dated=True) if json or html else None
        if json:
            write_json(json, account.as_json(verification, page.verdict), made)
        if junit:
            write_junit(junit, "mercygen.verify", account.cases(verification))
        if html:
            write_html(html, page, made)
    raise Exit(0 if verification.passed else 1)

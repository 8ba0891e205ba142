"""`mercygen demo`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from mercygen.cli import options
from mercygen.report.prose import say


def command(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Folder for the code and the report.")
    ] = Path("mercygen-demo"),
    duration: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="How long to replay in real time.")
    ] = 5.0,
    config: options.Config = None,
    algorithm: options.Algorithm = None,
    model: options.ModelFile = None,
    dtype: options.Dtype = None,
    rate: options.Rate = None,
) -> None:
    """Generate C, verify it and replay a simulated drive, then write the report."""
    from mercygen import hil_harness
    from mercygen.demo import run_demo
    from mercygen.report.terminal import progress_bar, show_blocks, show_verdict
    from mercygen.verify import summary

    settings = options.settings_from(config, algorithm=algorithm, model=model, dtype=dtype, rate=rate)
    say("Generating, verifying and replaying on a simulated drive.\nThe first run builds its tools.")
    with progress_bar() as progress:
        demo = run_demo(output, settings, duration, progress)
    show_blocks(summary.overview(demo.verification))
    show_blocks(
        block for section in hil_harness.sections(demo.replay, pictures=False) for block in section.blocks
    )
    show_verdict(demo.page)
    say(f"\nCode:   {demo.code}\nLog:    {demo.log}\nReport: {demo.report}")
    raise Exit(0 if demo.page.passed else 1)

"""`mercygen demo`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from mercygen.cli import options


def command(
    output: Annotated[Path, Option("--output", "-o", help="Folder for the code and the report.")] = Path(
        "mercygen-demo"
    ),
    duration: Annotated[float, Option(min=0.1, help="Seconds to replay in real time.")] = 5.0,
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
    print(
        "Generating, verifying and replaying on a simulated drive. The first run builds its tools.",
        flush=True,
    )
    with progress_bar() as progress:
        demo = run_demo(output, settings, duration, progress)
    show_blocks(summary.overview(demo.verification))
    show_blocks(
        block for section in hil_harness.sections(demo.replay, pictures=False) for block in section.blocks
    )
    show_verdict(demo.page)
    print(f"\nCode:   {demo.code}\nLog:    {demo.log}\nReport: {demo.report}")
    raise Exit(0 if demo.page.passed else 1)

"""`demo`: the main job from end to end, on a simulated drive."""

from dataclasses import dataclass, replace
from pathlib import Path

from mercygen import hil_harness
from mercygen.classifier import Classifier
from mercygen.demo.gaze import as_csv, simulated_drive
from mercygen.errors import InputError, install_hint
from mercygen.files import write_atomically
from mercygen.generation import generate
from mercygen.hil_harness import report as replay_report
from mercygen.logs import load_recordings
from mercygen.project.models import load_model
from mercygen.project.provenance import provenance
from mercygen.project.settings import Settings
from mercygen.report.failure import is_a_report, reporting
from mercygen.report.gaze import gaze_sections
from mercygen.report.page import Page, Section, write_html
from mercygen.report.terminal import Progress
from mercygen.toolchain.compiler import host_compiler
from mercygen.verify import summary
from mercygen.verify.targets.catalogue import find_target
from mercygen.verify.verification import Verification, verify


@dataclass(frozen=True)
class Demo:
    verification: Verification
    replay: hil_harness.Replay
    page: Page
    code: Path
    log: Path
    report: Path


def run_demo(
    folder: Path | str,
    settings: Settings | None = None,
    seconds: float = 5.0,
    progress: Progress = lambda doing, done, total: None,
) -> Demo:
    """Generate into `folder`, verify on the whole drive, replay `seconds` of it in real time, and report."""
    folder, settings = Path(folder), settings or Settings()
    report = folder / "report.html"
    if report.exists() and not is_a_report(report):
        raise InputError(f"{report} was not written by mercygen. Move it, or use another folder.")
    with reporting("demo", html=report if report.exists() else None):
        return _run(folder, report, settings, seconds, progress)


def _run(folder: Path, report: Path, settings: Settings, seconds: float, progress: Progress) -> Demo:
    recording = simulated_drive(settings.rate)
    log = folder / "simulated_drive.csv"
    # Stop before anything is written, if there is no compiler or the model needs more than gaze.
    host_compiler()
    recording.inputs_for(load_model(settings).unit)

    code = generate(folder / "gen", settings)
    write_atomically(log, as_csv(recording))
    # Read back as any log, it has the camera stage's samples too. The user's [logs] are for other files.
    _, (read,) = load_recordings(log, Settings(rate=settings.rate, dtype=settings.dtype))
    recording = replace(recording, samples=read.samples)
    target = find_target("cortex-m4f", settings)
    verification = verify(code, [recording], targets=[target] if target else [], progress=progress)
    if target is None:
        verification.not_run["cortex-m4f"] = install_hint("targets")
    replay = hil_harness.replay(
        recording, code, settings, target="in-process", duration=seconds, progress=progress
    )

    about = "The gaze comes from mercygen's seeded simulator, not from a person or a tracker."
    gaze, *pictures = gaze_sections([recording], Classifier(settings))
    # What failed comes first, right after the word.
    verdicts = [summary.verdict(verification), f"Replay: {replay_report.verdict(replay)}"]
    page = Page(
        f"{code.model.name} on a simulated drive",
        "\n".join(verdicts[::-1] if verification.passed and not replay.passed else verdicts),
        verification.passed and replay.passed,
        [
            Section(gaze.title, [about, *gaze.blocks]),
            *pictures,
            *hil_harness.sections(replay),
            *summary.sections(verification),
        ],
    )
    write_html(report, page, provenance(settings, [log], code, dated=True))
    return Demo(verification, replay, page, code.folder, log, report)

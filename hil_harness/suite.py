"""A suite: several logs against one target, each with its own result."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mercygen.errors import InputError
from mercygen.hil_harness.options import replay_options, require_matches
from mercygen.hil_harness.requirements.judge import RequirementsJudge
from mercygen.hil_harness.result import Replay
from mercygen.hil_harness.run import blank_result, replay_checked
from mercygen.logs import find_logs
from mercygen.project.manifest import GeneratedCode
from mercygen.project.settings import Settings
from mercygen.report.terminal import Progress


def plan_suite(paths: Sequence[Path], record: Path | None) -> dict[Path, Path | None]:
    """Each log with the file for its record. With several logs, or a folder of them, `record` is a folder."""
    logs = find_logs(paths)
    if record is None or (len(paths) == 1 and not paths[0].is_dir()):
        return dict.fromkeys(logs, record)
    return {log: record / f"{number:03}_{log.stem}.record.csv" for number, log in enumerate(logs, start=1)}


def replay_suite(
    suite: Mapping[Path, Path | None],
    code: GeneratedCode,
    settings: Settings,
    progress: Progress | None = None,
) -> tuple[list[Replay], list[InputError]]:
    """The results, and the errors of the logs that could not be played. Those fail, and the others go on.

    After Ctrl-C, or a device that does not answer at all, the remaining logs fail unplayed.
    """
    options = replay_options(settings)
    require_matches(options, list(suite))
    judge = RequirementsJudge(settings.requirements, code.model.unit)

    def unplayed(log: Path, why: str | None) -> Replay:
        result = blank_result(str(log), code, settings, options)
        result.error, result.interrupted = why, not why
        result.requirements = judge.judge(result.name, log, [], is_whole=False)
        return result

    results: list[Replay] = []
    unusable: list[InputError] = []
    ended: Replay | None = None
    for log, record in suite.items():
        if ended:
            results.append(unplayed(log, ended.error))
            continue
        try:
            result = replay_checked(
                log, code, settings, replay_options(settings, log), None, record, progress
            )
        except InputError as error:
            unusable.append(error)
            results.append(unplayed(log, str(error)))
            continue
        except KeyboardInterrupt:
            result = unplayed(log, None)
        if len(suite) > 1:
            result.in_suite = True
            result.observed.clear()  # a suite plots none
        results.append(result)
        ended = result if result.interrupted or (result.error and not result.steps) else None
    if len(unusable) == len(suite):
        raise unusable[0]
    return results, unusable

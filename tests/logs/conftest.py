import pytest
from logs.gaze_logs import as_bytes

from mercygen.logs import read_log


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text or bytes as a log. The file's name says nothing about its format."""
    path = tmp_path_factory.mktemp("logs") / "drive.log"

    def run(content, settings=None, **options):
        path.write_bytes(as_bytes(content))
        return read_log(path, settings, **options)

    return run

"""Replay each log in ./logs against the device. Run it with: RIG_TARGET=udp://HOST:PORT pytest test_rig.py"""

import os
from pathlib import Path

import pytest

import mercygen
from mercygen.hil_harness import replay
from mercygen.logs import find_logs

HERE = Path(__file__).parent
LOGS = find_logs([HERE / "logs"])
TARGET = os.environ.get("RIG_TARGET", "loopback-udp")


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name)
def test_every_answer_is_right_and_on_time(log):
    settings = mercygen.load_settings(HERE / "rig.toml", faults=[])
    result = replay(log, HERE / "gen", settings, target=TARGET)
    assert result.passed, result.failures


def test_the_device_recovers_from_faults():
    result = replay(LOGS[0], HERE / "gen", mercygen.load_settings(HERE / "rig.toml"), target=TARGET)
    assert result.passed, result.failures
    assert all(fault.detected for fault in result.faults)

import heapq
import itertools
import os
import shutil

import numpy as np
import pytest

from mercygen import generate, load_settings, simulate_drive
from mercygen.hil_harness import Link, builds, replay
from mercygen.hil_harness.links import InProcessLink
from mercygen.logs import Recording
from mercygen.toolchain.compiler import find_compiler
from mercygen.wire import protocol

MS = 1_000_000


class Bench(Link):
    """The real node, on a fake clock and a scripted wire.

    `inputs` and `answers` are given a step and its frame, and return what gets through: frames for the
    node, and pairs of a delay in milliseconds and a frame for the rig. `others` does the same for
    the rig's other frames, given their kind. Every step takes no time.
    """

    def __init__(self, code, inputs=None, answers=None, stalls=None, slip=0.0, local=False, others=None):
        self.local, self.time = local, 0
        self._node = InProcessLink(builds.library(code))
        self._inputs, self._answers, self._stalls, self._slip = inputs, answers, dict(stalls or {}), slip
        self._others = others
        self._arrivals, self._order, self._steps = [], itertools.count(), 0

    def now(self):
        return self.time

    def send(self, frame):
        _, kind, step = protocol.header(frame)
        self._steps += kind == protocol.INPUT
        script, key = (self._inputs, step) if kind == protocol.INPUT else (self._others, kind)
        for passed in script(key, frame) if script else [frame]:
            self._node.send(passed)
        while (answer := self._node.receive(0)) is not None:
            _, kind, step = protocol.header(answer)
            replies = [(1, answer)]
            if kind == protocol.ANSWER:
                answer = self.rewritten(answer, 12, bytes(4))
                replies = self._answers(step, answer) if self._answers else [(1, answer)]
            for delay, reply in replies:
                heapq.heappush(self._arrivals, (self.time + round(delay * MS), next(self._order), reply))

    def receive(self, until):
        if self._arrivals and self._arrivals[0][0] <= max(until, self.time):
            arrival, _, frame = heapq.heappop(self._arrivals)
            self.time = max(self.time, arrival)
            return frame
        if until - self.time > 2 * MS:  # a sleep between steps, which `stalls` and `slip` lengthen
            until += round((self._stalls.pop(self._steps, 0) + self._slip * self._steps) * MS)
        self.time = max(until, self.time + MS // 4)
        return None

    @staticmethod
    def rewritten(frame, offset, content):
        """An intact frame with other bytes in its payload."""
        _, kind, step = protocol.header(frame)
        payload = protocol.payload(frame)
        return protocol.encode(kind, step, payload[:offset] + content + payload[offset + len(content) :])


@pytest.fixture(scope="session")
def code(tmp_path_factory, require):
    require(find_compiler(), "a C compiler")
    return generate(tmp_path_factory.mktemp("gen"))


@pytest.fixture(scope="session")
def drive():
    """200 steps, with blinks."""
    simulated = simulate_drive(8.0, seed=1)
    assert np.isnan(simulated.x).any()
    return Recording("drive", simulated.t, simulated.x, simulated.y)


@pytest.fixture(scope="session")
def log(drive, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "drive.csv"
    np.savetxt(path, np.c_[drive.t, drive.x, drive.y], delimiter=",", header="t,x,y", comments="")
    return path


@pytest.fixture
def bench(code, drive):
    """Replay the drive on a Bench. Keywords that are not the Bench's are the `[replay]` table."""

    def run(source=drive, faults=(), record=None, code=code, parameters=None, link=None, **keywords):
        script = {
            key: keywords.pop(key)
            for key in ("inputs", "answers", "stalls", "slip", "local", "others")
            if key in keywords
        }
        # The node's own clock is the real one, so its deadlines are kept out of reach.
        settings = load_settings(
            replay={"grace_ms": 3.6e6} | keywords, faults=list(faults), parameters=parameters
        )
        return replay(source, code, settings, target=link or Bench(code, **script), record=record)

    run.rewritten, run.link = Bench.rewritten, Bench
    return run


@pytest.fixture
def target(request, require):
    name = request.param
    if name == "loopback-serial":
        require(hasattr(os, "openpty"), "pseudo-terminals")
    if name.startswith("qemu"):
        require(shutil.which("qemu-system-arm"), "qemu-system-arm")
    return name


@pytest.fixture
def edited(code, tmp_path):
    """A copy of the code whose step ends with these statements."""

    def edit(statements):
        folder = shutil.copytree(code.folder, tmp_path / "edited")
        source = (
            (folder / "mercy.c").read_text("utf-8").replace("void mercy_step(", "static void first_step(")
        )
        (folder / "mercy.c").write_text(
            f"""#include <stdlib.h>
            #include <time.h>
            {source}
            void mercy_step(mercy_state *state, const mercy_params *params, float x, float y, bool valid,
                mercy_output *out)
            {{
                static int calls;
                first_step(state, params, x, y, valid, out);
                calls++;
                {statements}
            }}
            """,
            "utf-8",
        )
        return folder

    return edit

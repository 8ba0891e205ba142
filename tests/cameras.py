"""Cameras with imperfect clocks, and a unit that runs the C recipe of docs/camera.md."""

import ctypes
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mercygen.generation import generate
from mercygen.logs import read_log
from mercygen.project.settings import Settings
from mercygen.toolchain.compiler import LIBRARY_SUFFIX, host_compiler

PAGE = (Path(__file__).parents[1] / "docs/camera.md").read_text("utf-8")
TASK_US = 40_000

# The parts that the recipe leaves to the user, on a simulated timer.
BOARD = """
static const int64_t *arrivals;
static const float *gaze;
static int64_t now, *times;
static uint32_t timer_start;
static int count, next, steps, *labels, *statuses;
static float *thresholds;

uint32_t timer_us(void) { return timer_start + (uint32_t)now; }

int next_frame(camera_frame *frame)
{
    if (next == count || arrivals[next] > now) return 0;
    frame->stamp = timer_start + (uint32_t)arrivals[next];
    frame->yaw = gaze[3 * next];
    frame->pitch = gaze[3 * next + 1];
    frame->confidence = gaze[3 * next + 2];
    next++;
    return 1;
}

void use_result(const mercy_output *result)
{
    times[steps] = now;
    labels[steps] = result->label;
    statuses[steps] = result->status;
    thresholds[steps++] = result->threshold;
}

void diagnose_camera(mercy_u8 status) { (void)status; }

int play(void **arrays, int samples, int ticks, uint32_t start, float rate)
{
    const int64_t *tick_times = arrays[0];
    arrivals = arrays[1], gaze = arrays[2], times = arrays[3];
    labels = arrays[4], statuses = arrays[5], thresholds = arrays[6];
    count = samples, next = steps = 0, timer_start = start;
    if (!gaze_start()) return -1;
    if (rate > 0) camera_params.rate = rate;
    for (int i = 0; i < ticks; i++) {
        now = tick_times[i];
        gaze_every_40_ms();
    }
    return steps;
}
"""


class Results(NamedTuple):
    t: np.ndarray  # when the application got each one
    label: np.ndarray
    status: np.ndarray
    threshold: np.ndarray


class Unit:
    """The page's recipe, built with the page's configuration."""

    def __init__(self, folder):
        (table,), (recipe,) = (re.findall(rf"```{kind}\n(.*?)```", PAGE, re.S) for kind in ("toml", "c"))
        generate(folder, Settings(**tomllib.loads(table)))
        names = ("mercy.c", "mercy.h", "mercy_camera.c", "mercy_camera.h")
        files = {name: (folder / name).read_text("utf-8") for name in names} | {"unit.c": recipe + BOARD}
        compiler = host_compiler()
        flags = compiler.library_flags(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror"])
        self._play = ctypes.CDLL(str(compiler.build(files, flags, LIBRARY_SUFFIX))).play

    def run(self, t, x, y, rate=0.0, phase=0.0, timer=0, task_us=TASK_US):
        """Frames arrive at `t`. The task runs from `phase` after the first, to 1 s after the last."""
        arrivals = np.rint((t - t[0]) * 1e6).astype(np.int64)
        ticks = np.arange(round(phase * 1e6), arrivals[-1] + 1_000_000, task_us, dtype=np.int64)
        gaze = np.column_stack([np.nan_to_num(x), np.nan_to_num(y), ~np.isnan(x)]).astype(np.float32)
        room = 2 * (ticks[-1] // TASK_US) + len(t)
        results = [np.zeros(room, dtype) for dtype in (np.int64, np.intc, np.intc, np.float32)]
        arrays = (ctypes.c_void_p * 7)(*(each.ctypes.data for each in (ticks, arrivals, gaze, *results)))
        steps = self._play(arrays, len(t), len(ticks), ctypes.c_uint32(timer), ctypes.c_float(rate))
        assert steps >= 0
        return Results(t[0] + results[0][:steps] / 1e6, *(each[:steps] for each in results[1:]))


def film(trace, rate, ppm=0.0):
    """When a camera with this clock takes its frames of a fast recording, and what it sees."""
    t = np.arange(int(trace.t[-1] * rate * (1 - 1e-3))) / rate * (1 + ppm * 1e-6)
    rows = np.searchsorted((trace.t[1:] + trace.t[:-1]) / 2, t)
    return t, trace.x[rows], trace.y[rows]


def _in_order(t):
    return np.maximum.accumulate(t)


# From when frames are taken, their period and a random generator, to when they arrive.
LINKS = {
    "perfect": lambda t, period, random: t,
    "half a period": lambda t, period, random: t + random.uniform(0, period / 2, len(t)),
    "half a period each way": lambda t, period, random: t + random.uniform(0, period, len(t)),
    "long tail": lambda t, period, random: _in_order(t + random.exponential(period / 4, len(t))),
    "gateway": lambda t, period, random: np.ceil(t / 0.04 + 0.3) * 0.04,
    "bursts": lambda t, period, random: np.ceil(t / 0.1 + 0.3) * 0.1 + np.arange(len(t)) % 7 * 1e-5,
    "stalls": lambda t, period, random: _in_order(t + (random.random(len(t)) < period / 2) * 0.1),
}


def arrive(link, t, rate, seed=0):
    return np.round(LINKS[link](t, 1 / rate, np.random.default_rng(seed)), 6)


def log_of(t, x, y=None, **columns):
    return read_log({"t": t, "x": x, "y": x if y is None else y, **columns}, time_unit="s")

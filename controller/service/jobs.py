"""What a person can ask the arm to do. A job is a generator: observations in, valves out."""

import itertools
import math
from collections.abc import Generator

import numpy as np

from controller import Controller
from controller.arrays import Floats
from controller.babble import RUN_S, Babbler
from controller.config import Setup
from controller.errors import UserError
from controller.guard import Guard
from controller.rig import Rig
from controller.service.messages import Trace

# Yields the valves and a word on progress, and returns the outcome. The first yield only primes it.
Job = Generator[tuple[Floats, str], Floats, str]
ARRIVED_CM, ARRIVED_PERIODS = 0.3, 3
TRAVEL_S, HOME_S = 120.0, 180.0
DRAINED_KPA, DRAINED_S = 0.1, 5.0  # a drained chamber changes by less than the first in the second


def check_reach(path: Floats, setup: Setup) -> None:
    rig, limits = setup.rig, setup.service
    near, far = limits.nearest * rig.length_cm, limits.farthest * rig.length_cm
    widest = limits.degrees_per_module * rig.modules
    for number, (x, y) in enumerate(path.tolist(), 1):
        which = f"waypoint {number}" if len(path) > 1 else "the target"
        if not math.isfinite(x + y):
            raise UserError(f"{which} is not a number.")
        distance, angle = math.hypot(x, y), abs(math.degrees(math.atan2(x, y)))
        if not near <= distance <= far or angle > widest:
            raise UserError(
                f"{which}, ({x:g}, {y:g}), is out of reach: it is {distance:.1f} cm from the base "
                f"and {angle:.0f} degrees aside. The tip reaches {near:.1f} to {far:.1f} cm, "
                f"within {widest:g} degrees."
            )


def move(controller: Controller, path: Floats, hold_s: float) -> Job:
    rig = controller.rig
    controller.reset()
    seen = yield np.zeros(rig.controls), ""

    def error_cm(waypoint: Floats) -> float:
        return math.dist(seen[-2:], waypoint)

    near = 0
    for step in itertools.count():
        near = near + 1 if error_cm(path[0]) < ARRIVED_CM else 0
        # A path may start from wherever the tip could get to.
        if near >= ARRIVED_PERIODS or (len(path) > 1 and error_cm(path[0]) < 3 * ARRIVED_CM):
            break
        if step == rig.steps(TRAVEL_S):
            raise UserError(
                f"the tip is still {error_cm(path[0]):.2f} cm away after {TRAVEL_S:g} s. The "
                "target may be out of reach, or need `softarm home` first."
            )
        seen = yield controller.step(seen, path[0]), f"{error_cm(path[0]):.2f} cm to go"
    for step in range(1, len(path)):
        seen = yield controller.step(seen, path[step:]), f"waypoint {step + 1} of {len(path)}"
    for _ in range(round(hold_s / rig.period_s)):
        seen = yield controller.step(seen, path[-1]), f"holding, {error_cm(path[-1]):.2f} cm off"
    return f"the tip is at ({seen[-2]:.2f}, {seen[-1]:.2f}), {error_cm(path[-1]):.2f} cm off"


def experiment(controller: Controller, path: Floats, trace: Trace) -> Job:
    controller.reset()
    seen = yield np.zeros(controller.rig.controls), ""
    for step in range(len(path)):
        valves = controller.step(seen, path[step:])
        trace.seen.append(seen.tolist())
        trace.valves.append(valves.tolist())
        seen = yield valves, f"period {step + 1} of {len(path)}"
    trace.seen.append(seen.tolist())
    return f"the tip ended {math.dist(seen[-2:], path[-1]):.2f} cm off"


def home(rig: Rig) -> Job:
    seen = yield np.zeros(rig.controls), ""
    yield from _drain(rig, seen, HOME_S)
    return "the chambers are drained"


def jog(rig: Rig, valve: int, seconds: float) -> Job:
    guard, seen = Guard(rig, is_binary=False), (yield np.zeros(rig.controls), "")
    for left in np.arange(seconds / rig.period_s, 0, -1):
        if not guard.trusts(seen):
            raise UserError("a pressure is implausible. See `softarm status`.")
        seen = yield guard.apply(seen, min(left, 1) * np.eye(rig.controls)[valve]), "jogging"
    return f"{rig.state_names[valve // 2]} is at {seen[valve // 2]:.1f} kPa"


def record(rig: Rig, seconds: float, seed: int | None) -> Job:
    seen = yield np.zeros(rig.controls), ""
    rng, left = np.random.default_rng(seed), rig.steps(seconds)
    while left > 0:
        babbler = Babbler(rig, rng)
        for _ in range(min(left, rig.steps(RUN_S))):
            seen = yield babbler.step(seen), f"{(left := left - 1) * rig.period_s:.0f} s to go"
        if left > 0:
            seen, steps = yield from _drain(rig, seen, min(RUN_S / 2, left * rig.period_s))
            left -= steps
    return f"recorded {seconds:g} s"


def _drain(
    rig: Rig, seen: Floats, seconds: float
) -> Generator[tuple[Floats, str], Floats, tuple[Floats, int]]:
    """Returns the last observation, and the steps taken."""
    outlets, back = np.tile([0.0, 1.0], rig.chambers), rig.steps(DRAINED_S)
    history: list[Floats] = []
    while len(history) < rig.steps(seconds):
        history.append(seen[: rig.chambers])
        seen = yield outlets, f"draining, from {history[-1].max():.1f} kPa"
        if len(history) > back and np.abs(history[-1] - history[-1 - back]).max() < DRAINED_KPA:
            break
    return seen, len(history)

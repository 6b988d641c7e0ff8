"""Fits the simulated arm to recordings, by least squares on whole open-loop replays.

`python -m tuning.sim.fit RECORDINGS... > tuning/sim/paper_arm.json` renews the built-in arm.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from controller.arrays import Floats
from controller.rig import Rig
from tuning.data.recordings import Recording, Run, load_recordings
from tuning.sim import physics
from tuning.sim.constants import Constants, Prior, guessed, to_json

# What each module starts a run with. The last three are the day's offsets of its sensors.
START = {
    "left_cm": Prior(0, -4, 6),
    "right_cm": Prior(0, -4, 6),
    "left_friction": Prior(0, -1, 1),
    "right_friction": Prior(0, -1, 1),
    "slack": Prior(0, -1, 1),
    "offset_rad": Prior(0, -0.15, 0.15),
    "left_kpa": Prior(0, -3, 3),
    "right_kpa": Prior(0, -3, 3),
}
# A file is one day's work, and the pump's strength varies by day.
DAY_SUPPLY = Prior(1, 0.3, 2)
PRIOR_WEIGHT = 4.0  # residual for a constant that strays across its whole range
PRESSURE_WEIGHT, BODY_WEIGHT = 0.7, 0.3  # of one kPa and of a marker's cm, beside the tip's


@dataclass(frozen=True)
class Fit:
    constants: Constants
    tip_rms_cm: list[float]  # for each run
    pressure_rms_kpa: list[float]


def fit_arm(recordings: Sequence[Recording], rig: Rig, evaluations: int = 60) -> Fit:
    """Fit all constants. The flows are those of the day of the longest recording."""
    reference = max(recordings, key=lambda recording: recording.rows)
    days = [recording for recording in recordings if recording is not reference]
    runs = [(run, day) for day, item in enumerate([reference, *days]) for run in item.runs]
    shared = np.hstack(
        [
            [_flatten(guessed(rig, which)) for which in Prior._fields],
            np.tile(np.array(DAY_SUPPLY)[:, None], len(days)),
        ]
    )

    def unpack(values: Floats) -> list[tuple[Constants, Run]]:
        arms = []
        for supply in [1.0, *values[len(values) - len(days) :]]:
            arms.append(_unflatten(values, rig))
            arms[-1].chambers["inlet"] *= supply
        return [(arms[day], run) for run, day in runs]

    return _solve(unpack, shared, len(runs), rig, evaluations)


def fit_starts(constants: Constants, runs: Sequence[Run], rig: Rig) -> Fit:
    """Replay runs on a given arm, fitting only the state that each starts from."""
    return _solve(
        lambda _: [(constants, run) for run in runs], np.empty((3, 0)), len(runs), rig, 40
    )


def _solve(
    unpack: Callable[[Floats], list[tuple[Constants, Run]]],
    shared: Floats,
    run_count: int,
    rig: Rig,
    evaluations: int,
) -> Fit:
    """`shared` has the guess, low and high of the values that `unpack` turns into arms."""
    starts = np.tile(np.array(list(START.values())).T, rig.modules * run_count)
    guess, low, high = np.hstack([shared, starts])
    common, span = shared.shape[1], high - low
    weights = np.r_[[PRESSURE_WEIGHT] * rig.chambers, [BODY_WEIGHT] * (2 * rig.markers - 2), 1, 1]

    def errors(values: Floats) -> list[Floats]:
        start = values[common:].reshape(run_count, rig.modules, len(START))
        return [
            _replay(arm, start[index], run, rig) - run.observations
            for index, (arm, run) in enumerate(unpack(values[:common]))
        ]

    def residuals(values: Floats) -> Floats:
        misfit = (np.vstack(errors(values)) * weights).ravel()
        return np.concatenate([misfit, PRIOR_WEIGHT * (values - guess) / span])

    values = least_squares(
        residuals, guess, bounds=(low, high), x_scale=span, max_nfev=evaluations, ftol=1e-4
    ).x
    final = errors(values)
    return Fit(
        unpack(values[:common])[0][0],
        [float(np.sqrt(np.mean(np.sum(error[:, -2:] ** 2, axis=1)))) for error in final],
        [float(np.sqrt(np.mean(error[:, : rig.chambers] ** 2))) for error in final],
    )


def _replay(arm: Constants, start: Floats, run: Run, rig: Rig) -> Floats:
    volumes, friction, slack, offset_rad, offset_kpa = np.split(start, [2, 4, 5, 6], axis=1)
    arm = arm._replace(modules=arm.modules.copy())
    arm.modules["rest_rad"] += offset_rad[:, 0]
    state = physics.resting_state(arm, volumes.copy(), friction.copy(), slack[:, 0].copy())
    observations = physics.replay(arm, state, run.valves, rig.period_s)
    observations[:, : rig.chambers] += offset_kpa.ravel()
    return observations


def _flatten(constants: Constants) -> Floats:
    return np.concatenate([group.view(np.float64) for group in constants])


def _unflatten(values: Floats, rig: Rig) -> Constants:
    constants, used = guessed(rig), 0
    for group in constants:
        flat = group.view(np.float64)
        flat[:] = values[used : used + len(flat)]
        used += len(flat)
    return constants


if __name__ == "__main__":
    result = fit_arm(load_recordings([Path(arg) for arg in sys.argv[1:]], Rig()), Rig())
    print("tip RMS, cm:", np.round(result.tip_rms_cm, 3), file=sys.stderr)
    print("pressure RMS, kPa:", np.round(result.pressure_rms_kpa, 3), file=sys.stderr)
    print(to_json(result.constants), end="")

"""The surrogate: models learned apart from the controller's, which stand in for the arm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controller.arrays import Floats
from controller.model import Model, Weights
from controller.rig import Rig
from tuning.data.recordings import Run
from tuning.models.mlp import Training, Transitions, train

PREDICTION_S = 10.0
BLOCK_S = 30.0
FOLDS = 10  # each member leaves out one block in ten, to measure its error on
MOST_PREDICTIONS = 500

# How far a rough surrogate strays from the recordings, as a real arm does from day to day.
FLOW_RANGE = (0.7, 1.2)
LAG_RANGE = (0.0, 0.5)  # the share of a period's flow that comes late
DELAY_RANGE = (0.0, 1.0)  # the camera's, in periods


@dataclass(frozen=True)
class Surrogate:
    members: list[Weights]
    homes: Floats  # recorded observations to start from
    noise: Floats  # each sensor's standard deviation
    error_cm: float  # mean tip error after PREDICTION_S, on the blocks left out


def learn_surrogate(
    runs: Sequence[Run], rig: Rig, trainings: Sequence[Training], seed: int
) -> Surrogate:
    """One member for each training."""
    length = rig.steps(BLOCK_S)
    blocks = [
        Run(run.observations[start : start + length + 1], run.valves[start : start + length + 1])
        for run in runs
        for start in range(0, len(run.valves) - 1, length)
    ]
    order = np.random.default_rng(seed).permutation(len(blocks))
    members, errors = [], []
    for member, training in enumerate(trainings):
        left_out = set(order[member::FOLDS].tolist())
        kept = [block for index, block in enumerate(blocks) if index not in left_out]
        members.append(train(Transitions.of(kept), training, seed + member))
        errors += prediction_errors(Model(members[-1]), [blocks[i] for i in left_out], rig)
    error_cm = float(np.mean(errors)) if errors else float("nan")
    return Surrogate(members, _homes(runs, rig), _noise(runs), error_cm)


def prediction_errors(model: Model, runs: Sequence[Run], rig: Rig) -> list[float]:
    """The tip's distance from where the model puts it after PREDICTION_S, open loop."""
    steps = rig.steps(PREDICTION_S)
    starts = [(run, start) for run in runs for start in range(len(run.valves) - steps)]
    errors = []
    for run, start in starts[:: 1 + len(starts) // MOST_PREDICTIONS]:
        future = model.predict(run.observations[start], run.valves[start : start + steps])
        errors.append(float(np.hypot(*(future[-1] - run.observations[start + steps])[-2:])))
    return errors


def _homes(runs: Sequence[Run], rig: Rig) -> Floats:
    """The recorded observations that are nearest to straight and drained."""
    observations = np.vstack([run.observations for run in runs])
    aside = np.abs(observations[:, rig.chambers :: 2]).max(axis=1)
    pressure = observations[:, : rig.chambers].max(axis=1)
    score = aside + np.abs(observations[:, -1] - rig.length_cm) + pressure / 3
    return np.asarray(observations[np.argsort(score, kind="stable")[:20]])


def _noise(runs: Sequence[Run]) -> Floats:
    """From third differences, which motion barely reaches: their median size is 3.02 deviations."""
    rough = np.vstack([np.diff(run.observations, 3, axis=0) for run in runs])
    return np.asarray(np.median(np.abs(rough), axis=0) / 3.02)


class SurrogateArm:
    """A plant that takes its members in turn.

    A `rough` one also varies the flows, and adds lag and delay. The models have no memory, so
    without these the search would favour gains at which a real arm oscillates.
    """

    def __init__(self, surrogate: Surrogate, rough: bool) -> None:
        self._surrogate, self._rough = surrogate, rough
        self._models = [Model(weights) for weights in surrogate.members]
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._model = self._models[seed % len(self._models)]
        self.truth: Floats = rng.choice(self._surrogate.homes)
        self._flow = np.zeros(self._model.controls)
        self._gain = rng.uniform(*FLOW_RANGE, len(self._flow)) if self._rough else 1.0
        self._lag = rng.uniform(*LAG_RANGE) if self._rough else 0.0
        self._delay = np.zeros(len(self.truth))
        self._delay[self._model.controls // 2 :] = rng.uniform(*DELAY_RANGE) if self._rough else 0
        self._before = self.truth

    def observe(self) -> Floats:
        noise: Floats = self._surrogate.noise * self._rng.standard_normal(len(self.truth))
        seen: Floats = self.truth + self._delay * (self._before - self.truth)
        return seen + noise

    def advance(self, valves: Floats) -> None:
        self._flow += (1 - self._lag) * (self._gain * valves - self._flow)
        self._before, self.truth = self.truth, self._model.predict(self.truth, self._flow)[0]

"""A recipe is a search space, a surrogate and a score."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from controller.errors import UserError
from controller.mpc import MpcSettings, Valves
from controller.rig import Rig
from tuning.episode import Episode
from tuning.models import space
from tuning.models.mlp import Training, Transitions
from tuning.search import objective

if TYPE_CHECKING:
    from optuna.trial import BaseTrial


@dataclass(frozen=True)
class Recipe:
    training: Callable[["BaseTrial", Transitions], Training]
    settings: Callable[["BaseTrial", Rig, Valves], MpcSettings]
    surrogate: Callable[[Transitions], list[Training]]
    rough_surrogate: bool
    score: Callable[[Episode], float]  # lower is better
    valves: Valves  # unless the user chooses


def _paper_surrogate(data: Transitions) -> list[Training]:
    return [Training((101,), "tanh", 1e-3, data.steps_for(space.PAPER_EPOCHS))]


def _paper_score(episode: Episode) -> float:
    return episode.outside_s


def _default_surrogate(data: Transitions) -> list[Training]:
    return [space.regularised(data, 96, 0.1, noise) for noise in (0.05, 0.1, 0.15, 0.2, 0.3)]


def _default_score(episode: Episode) -> float:
    """Seconds outside the goal, plus the seconds that error, chatter and a stop are worth.

    The root keeps one target that the surrogate cannot reach from drowning the other nine.
    """
    settled_cm = float(np.mean(episode.errors_cm[-10:]))
    return (
        episode.outside_s
        + 15 * float(np.sqrt(settled_cm))
        + episode.openings_per_minute / 300
        + 50 * episode.stopped
    )


RECIPES = {
    "default": Recipe(
        training=space.default_training,
        settings=objective.default_settings,
        surrogate=_default_surrogate,
        rough_surrogate=True,
        score=_default_score,
        valves="pulse",
    ),
    "paper": Recipe(
        training=space.paper_training,
        settings=objective.paper_settings,
        surrogate=_paper_surrogate,
        rough_surrogate=False,
        score=_paper_score,
        valves="binary",
    ),
}


def aggregator(name: str) -> Callable[[list[float]], np.floating]:
    """How the tasks' scores become one: mean, median, worst, or a percentile such as p90."""
    if name == "mean":
        return np.mean
    percentile = {"median": "p50", "worst": "p100"}.get(name, name)
    if not re.fullmatch(r"p(100|[0-9]{1,2})", percentile):
        raise UserError(f"--aggregate is '{name}'. Use mean, median, worst, or p0 to p100.")
    return partial(np.percentile, q=int(percentile[1:]))

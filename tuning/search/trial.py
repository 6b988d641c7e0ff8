"""One trial: build a candidate's controller, and score it in closed loop on the surrogate."""

import itertools
import math
from dataclasses import dataclass

from controller import Controller
from controller.rig import Rig
from tuning.episode import run_episode
from tuning.models.mlp import Diverged
from tuning.search.recipes import Candidate, Recipe, aggregator
from tuning.tasks import tuning_tasks


@dataclass(frozen=True)
class Judge:
    """All that a worker needs. It travels through Ray, so no disk is shared."""

    rig: Rig
    recipe: Recipe
    aggregate: str

    def score(self, candidate: Candidate) -> float:
        """Lower is better. It is infinite if training or the surrogate blew up."""
        try:
            controller = Controller(self.recipe.policy(candidate), self.rig)
        except Diverged:
            return math.inf
        arms = itertools.cycle(self.recipe.surrogate.arms(self.rig))
        scores = [
            self.recipe.score(run_episode(controller, next(arms), task, seed))
            for seed, task in enumerate(tuning_tasks(self.rig))
        ]
        score = float(aggregator(self.aggregate)(scores))
        return score if math.isfinite(score) else math.inf

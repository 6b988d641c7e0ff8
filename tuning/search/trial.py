"""One trial: build a candidate's controller, and score it in closed loop on the surrogate."""

import math
from dataclasses import dataclass

from controller import Controller
from controller.bundle import Milestone
from controller.mpc import MpcPolicy
from controller.rig import Rig
from tuning.episode import run_tasks
from tuning.freeze import milestone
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
        episodes = run_tasks(
            controller, self.recipe.surrogate.arms(self.rig), tuning_tasks(self.rig)
        )
        score = float(aggregator(self.aggregate)(list(map(self.recipe.score, episodes))))
        return score if math.isfinite(score) else math.inf

    def review(self, candidate: Candidate, trials: int) -> tuple[MpcPolicy, Milestone]:
        """Of a candidate that was the best of so many trials."""
        policy = self.recipe.policy(candidate)
        return policy, milestone(trials, policy, self.rig, self.recipe.surrogate.arms(self.rig))

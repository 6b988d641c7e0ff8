"""One trial: train a candidate's model, and score it in closed loop on the surrogate."""

import math
from dataclasses import dataclass

from controller import Controller
from controller.mpc import MpcPolicy, MpcSettings
from controller.rig import Rig
from tuning.episode import run_episode
from tuning.models.mlp import Diverged, Training, Transitions, train
from tuning.models.surrogate import Surrogate, SurrogateArm
from tuning.search.recipes import Recipe, aggregator
from tuning.tasks import tuning_tasks


@dataclass(frozen=True)
class Candidate:
    training: Training
    settings: MpcSettings
    seed: int

    def policy(self, data: Transitions) -> MpcPolicy:
        return MpcPolicy(train(data, self.training, self.seed), self.settings)


@dataclass(frozen=True)
class Judge:
    """All that a worker needs. It travels through Ray, so no disk is shared."""

    rig: Rig
    data: Transitions
    surrogate: Surrogate
    recipe: Recipe
    aggregate: str

    def score(self, candidate: Candidate) -> float:
        """Lower is better. It is infinite if training or the surrogate blew up."""
        try:
            controller = Controller(candidate.policy(self.data), self.rig)
        except Diverged:
            return math.inf
        plant = SurrogateArm(self.surrogate, self.recipe.rough_surrogate)
        scores = [
            self.recipe.score(run_episode(controller, plant, task, seed))
            for seed, task in enumerate(tuning_tasks(self.rig))
        ]
        score = float(aggregator(self.aggregate)(scores))
        return score if math.isfinite(score) else math.inf

"""The paper's experiments: its 40 targets, its 18 far ones, and its four paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from controller import Controller
from controller.bundle import Bundle, load_bundle
from controller.rig import Rig
from controller.terminal import progress
from tuning import tasks
from tuning.episode import Episode, Plant, run_episode
from tuning.sim.catalogue import named_arm

TASK_SETS = {
    "task_space": tasks.task_space,
    "out_of_distribution": tasks.out_of_distribution,
    "tracking": tasks.tracking,
}


@dataclass(frozen=True)
class Evaluation:
    name: str
    bundle: Bundle
    episodes: dict[str, list[Episode]]  # for each of TASK_SETS


def seeded_tasks(rig: Rig, seed: int) -> dict[str, list[tuple[tasks.Task, int]]]:
    """A seed gives every controller the same starts and the same noise."""
    rng = np.random.default_rng(seed)
    return {
        name: [(task, int(rng.integers(2**31))) for task in make_tasks(rig)]
        for name, make_tasks in TASK_SETS.items()
    }


def run_experiments(controller: Controller, plant: Plant, seed: int) -> dict[str, list[Episode]]:
    return {
        name: [run_episode(controller, plant, *run) for run in runs]
        for name, runs in seeded_tasks(controller.rig, seed).items()
    }


def evaluate_bundles(
    paths: Sequence[Path], rig: Rig | None, arm: str, seed: int
) -> list[Evaluation]:
    """On the simulated arm of `rig`, or of the first bundle's rig."""
    rig = rig or load_bundle(paths[0]).rig
    controllers = [Controller.load(path, rig) for path in paths]
    names_differ = len({path.stem for path in paths}) == len(paths)
    evaluations = []
    with progress("Evaluating", len(paths)) as advance:
        for path, controller in zip(paths, controllers, strict=True):
            episodes = run_experiments(controller, named_arm(arm, rig), seed)
            name = path.stem if names_differ else str(path)
            evaluations.append(Evaluation(name, load_bundle(path), episodes))
            advance("")
    return evaluations

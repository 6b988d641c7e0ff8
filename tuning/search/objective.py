"""The task transformer: the search spaces of the objective, and of the planner that minimises it.

A task's objective is the cost chosen here, around that task's target or path.
"""

from typing import TYPE_CHECKING

from controller.mpc import MpcSettings, Valves
from controller.planner import Cost, PlannerSettings
from controller.rig import Rig

if TYPE_CHECKING:
    from optuna.trial import BaseTrial

TOLERANCE = 1e-3


def paper_settings(trial: "BaseTrial", rig: Rig, valves: Valves) -> MpcSettings:
    def weight(name: str) -> float:
        return trial.suggest_float(name, 1e-3, 1e4, log=True)

    pressures = rig.state_names[: rig.chambers]
    cost = Cost(
        tip=(weight("Q_x"), weight("Q_y")),
        final_tip=(weight("F_x"), weight("F_y")),
        valve=[weight(f"R_{name}") for name in rig.valve_names],
        barrier=[trial.suggest_float(f"s_{name}", 0, 100) for name in pressures],
        min_kpa=rig.min_kpa,
        max_kpa=rig.max_kpa,
        soft_kpa=0.01,
    )
    planner = PlannerSettings(
        horizon=trial.suggest_int("horizon", 5, 25),
        iterations=trial.suggest_int("iterations", 10, 50),
        tolerance=TOLERANCE,
        cost=cost,
    )
    replan_every = trial.suggest_int("replan_every", 1, 5)
    return MpcSettings(planner=planner, valves=valves, replan_every=replan_every)


def default_settings(trial: "BaseTrial", rig: Rig, valves: Valves) -> MpcSettings:
    """A few tied weights. Only their ratios matter, so the final x weight is fixed."""
    final = 100.0
    running = final * trial.suggest_float("running_share", 2e-3, 2e-2, log=True)
    y_ratio = trial.suggest_float("y_ratio", 0.8, 1.4, log=True)
    # Rounding ignores a small command, so binary valves need effort to be nearly free.
    effort = trial.suggest_float("effort", 0.2 if valves == "pulse" else 1e-3, 2.0, log=True)
    cost = Cost(
        tip=(running, running * y_ratio),
        final_tip=(final, final * y_ratio),
        valve=[effort] * rig.controls,
        barrier=[trial.suggest_float("barrier", 1e-3, 1e-1, log=True)] * rig.chambers,
        # A low pressure harms nothing, and a chamber dips when its partner fills.
        min_kpa=rig.plausible_kpa[0],
        max_kpa=rig.ceiling_kpa,
        soft_kpa=0.1,
    )
    planner = PlannerSettings(
        horizon=trial.suggest_int("horizon", 20, 30),
        iterations=8,
        tolerance=TOLERANCE,
        one_way=True,
        cost=cost,
    )
    hold_cm = trial.suggest_float("hold_cm", 0.008, 0.06, log=True)
    return MpcSettings(
        planner=planner,
        valves=valves,
        trust=trial.suggest_float("trust", 0.8, 0.99),
        bias_rate=trial.suggest_float("bias_rate", 0.04, 0.2, log=True),
        hold_cm=hold_cm,
        release_cm=2 * hold_cm,
    )

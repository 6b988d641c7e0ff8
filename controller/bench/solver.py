"""Times cold solves of a batch of problems, beside any peers, and checks their quality."""

import io
import time
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from controller.arrays import Floats
from controller.bench.problem import Problem, load_problem, random_problem
from controller.core import ISA_NAMES, lib
from controller.errors import UserError
from controller.files import write_atomically
from controller.model import Model
from controller.planner import Planner, PlannerSettings
from controller.rig import Rig
from controller.terminal import columns, note, print_json, wrap

Solve = Callable[[Floats, Floats], Floats]  # a state and a target give the controls
ROUNDS = 5


def prepare(problem: Problem) -> Solve:
    settings = PlannerSettings(
        horizon=problem.horizon, iterations=50, tolerance=1e-4, cost=problem.cost()
    )
    planner = Planner(Model(problem.weights()), settings)
    return lambda state, target: planner.solve(state, target)[0]


def measure(problem: Problem, solvers: dict[str, Solve]) -> dict[str, tuple[Floats, Floats]]:
    """Each solver's controls, and each instance's median seconds over interleaved rounds."""
    count = len(problem.x0)
    controls = {name: np.empty((count, problem.horizon, len(problem.R))) for name in solvers}
    seconds = {name: np.empty((ROUNDS, count)) for name in solvers}
    for round_ in range(ROUNDS):
        for name, solve in solvers.items():
            for index, (state, target) in enumerate(zip(problem.x0, problem.target, strict=True)):
                start = time.perf_counter()
                answer = solve(state, target)
                seconds[name][round_, index] = time.perf_counter() - start
                controls[name][index] = answer
    return {name: (controls[name], np.median(seconds[name], axis=0)) for name in solvers}


def run(path: Path | None, save: Path | None, with_peers: bool, as_json: bool) -> None:
    if path and save and path.resolve() == save.resolve():
        raise UserError("--save names the problem file itself. Choose another file.")
    problem = load_problem(path) if path else random_problem(Rig())
    solvers = {"softarm": prepare(problem), **(_peers(problem) if with_peers else {})}
    measured = measure(problem, solvers)
    if save:
        buffer = io.BytesIO()
        np.savez(buffer, controls=measured["softarm"][0], seconds=measured["softarm"][1])
        write_atomically(save, buffer.getvalue())

    costs = {name: problem.costs(controls) for name, (controls, _) in measured.items()}
    best = problem.best_cost
    if best is None and len(costs) > 1:
        best = np.min(list(costs.values()), axis=0)
    results: dict[str, dict[str, Any]] = {
        name: {
            "median_s": float(np.median(seconds)),
            "p99_s": float(np.quantile(seconds, 0.99)),
            "within_1_percent": None if best is None else problem.count_near(costs[name], best),
            "time_ratio": float(np.median(seconds) / np.median(measured["softarm"][1])),
        }
        for name, (_, seconds) in measured.items()
    }
    isa = ISA_NAMES[lib.sa_isa_best()]
    if as_json:
        print_json({"instances": len(problem.x0), "kernels": isa, "solvers": results})
        return
    title = path.name if path else "a made-up problem"
    print(wrap(f"{len(problem.x0)} cold solves of {title}, with the {isa} kernels"))
    rows = [["Solver", "Median, ms", "p99, ms", "Within 1%", "Time ratio"]]
    for name, result in results.items():
        near = "-" if best is None else str(result["within_1_percent"])
        times = [f"{result[key] * 1e3:.3f}" for key in ("median_s", "p99_s")]
        rows.append([name, *times, near, f"{result['time_ratio']:.1f}"])
    print(columns(rows))


def _peers(problem: Problem) -> dict[str, Solve]:
    peers = {}
    for entry in entry_points(group="softarm.solver_peers"):
        try:
            prepare_peer = entry.load()
        except ModuleNotFoundError as error:
            note(f"Skipping {entry.name}. To time it, run: pip install {error.name}")
            continue
        note(f"Compiling {entry.name}'s functions")
        peers[entry.name] = prepare_peer(problem)
    return peers

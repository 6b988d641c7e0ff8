import json
from dataclasses import asdict

import numpy as np
from support import softarm

from controller.bench.problem import random_problem
from controller.rig import Rig


def test_a_problem_file_is_solved_saved_and_compared_with_casadi(tmp_path):
    problem = random_problem(Rig(modules=1), width=20, horizon=3, seed=4)
    np.savez(tmp_path / "p.npz", **{k: v for k, v in asdict(problem).items() if np.size(v) and v is not None})
    done = softarm("bench", "solver", "p.npz", "--save", "o.npz", "--peers", "--json", cwd=tmp_path)
    solvers = json.loads(done.stdout)["solvers"]
    assert min(solvers[name]["within_1_percent"] for name in ("softarm", "casadi")) >= 90
    saved = np.load(tmp_path / "o.npz")
    assert saved["controls"].shape == (100, 3, 4) and saved["seconds"].shape == (100,)
    assert (problem.costs(saved["controls"]) <= problem.costs(0 * saved["controls"])).all()


def test_another_file_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", x=1)
    assert (
        "not a solver problem"
        in softarm("bench", "solver", "other.npz", ok=False, cwd=tmp_path).stderr
    )

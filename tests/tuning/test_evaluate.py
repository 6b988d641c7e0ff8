import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from support import shared, softarm, words

from controller.rig import Rig
from tuning import tasks
from tuning.episode import Episode, run_episode
from tuning.report.table import run_facts, summarise

RIG = Rig()


def test_the_targets_and_the_aggregation_are_the_papers():
    table = pd.read_csv(shared("real/paper_results.csv")).query("controller == 'autompc'")
    table = table.rename(columns={"set": "group"})
    near, far = table.query("group == 'task'"), table.query("group != 'task'")
    for rows, made in [(near, tasks.task_space(RIG)), (far, tasks.out_of_distribution(RIG))]:
        assert {tuple(t.target) for t in made} == set(zip(rows.x_cm, rows.y_cm, strict=True))
    row = summarise(near.to_dict("records"))
    assert (row["reached"], row["reached_at_end"]) == (40, 39)
    found = [row[key] for key in ("error_cm", "error_std_cm", "outside_s", "outside_std_s")]
    assert found == pytest.approx([0.296, 0.249, 19.113, 8.343], abs=1e-3)


def test_tuning_sees_ten_task_space_targets():
    tuned = {tuple(task.target) for task in tasks.tuning_tasks(RIG)}
    assert len(tuned) == 10 and tuned < {tuple(task.target) for task in tasks.task_space(RIG)}


def test_the_goal_is_a_square():
    states = np.full((4, 24), 100.0)
    states[:, -2:] = [[0, 0], [3.9, 4.9], [3, 5.1], [2.4, 3.2]]
    facts = run_facts(Episode(RIG, tasks.Task(np.tile([3, 4], (4, 1))), states, np.zeros((4, 8))))
    assert (facts["time_outside_s"], facts["reached_at_end"]) == (1.0, True)
    assert facts["final_error_cm"] == pytest.approx(1)


def test_overpressure_ends_a_run_and_the_rest_counts_as_outside(arm):
    class Reckless:
        rig, reset = RIG, list

        def step(self, observation, target):
            return np.array([1.0, 0, 0, 0, 0, 0, 0, 0])

    episode = run_episode(Reckless(), arm, tasks.out_of_distribution(RIG)[-1], 0)
    assert episode.stopped and episode.states[-2, 0] <= 118 < episode.states[-1, 0]
    assert episode.outside_s == 70


def test_a_short_search_already_drives_the_arm(bundle):
    facts = json.loads(softarm("evaluate", bundle, "--json").stdout)
    (result,) = facts["bundles"]
    assert facts["plant"] == "simulated" and result["max_pressure"] < 118
    assert result["task_space"]["reached_at_end"] == 40 and result["task_space"]["error_cm"] < 0.05
    assert result["out_of_distribution"]["reached_at_end"] == 18
    assert result["openings_per_minute"] < 40


def test_the_report_stands_alone_and_keeps_names_as_text(bundle, tmp_path):
    odd = shutil.copy(bundle, tmp_path / "<script>$x$.bundle")
    table = softarm("evaluate", bundle, odd, "--report", tmp_path / "r.html").stdout
    page = (tmp_path / "r.html").read_text()
    assert max(map(len, table.splitlines())) <= 80
    assert "<script" not in page and "&lt;script&gt;$x$" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 8


def test_a_bundle_for_another_rig_is_refused(bundle, tmp_path):
    (tmp_path / "rig.toml").write_text("period_s = 0.25")
    done = softarm("evaluate", bundle, "--rig", tmp_path / "rig.toml", ok=False)
    assert "period_s is 0.5, not 0.25" in words(done.stderr)

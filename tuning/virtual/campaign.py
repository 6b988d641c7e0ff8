"""An episode of the fault campaign: a job, a fault at a random moment, its mending, a verdict."""

import contextlib
import logging
import re
import tempfile
from dataclasses import dataclass

import joblib
import numpy as np

from controller import Controller
from controller.config import Service, Setup
from controller.errors import UserError
from controller.service import messages
from controller.service.cli import describe
from controller.service.shelf import Shelf
from tuning import tasks
from tuning.data.recordings import load_recordings
from tuning.virtual.mishaps import MISHAPS, Mishaps
from tuning.virtual.robot import VirtualRobot

CONTROL = "none"  # no fault, to count false alarms
KINDS = [*MISHAPS, CONTROL]
LATEST_S, AFTER_S = 55.0, 6.0
# A fault of the plumbing shows only with use. Until then, babbling and rest alternate.
FIRST_S, BABBLING_S, RESTING_S, LONGEST_S = 20.0, 40.0, 10.0, 600.0


@dataclass(frozen=True)
class Verdict:
    seed: int
    kind: str
    peak_kpa: float
    has_restarted: bool
    damage: str  # to a recording or the bundle
    named_after_s: float | None
    status: str  # when it was named, or else at the end


def run_campaign(bundle: bytes, seeds: range) -> list[Verdict]:
    """In processes of their own, since a full disk is brought about for a whole process."""
    parallel = joblib.Parallel(max(2, joblib.cpu_count()))
    return list(parallel(joblib.delayed(run_episode)(bundle, seed) for seed in seeds))


def run_episode(bundle: bytes, seed: int) -> Verdict:
    logging.disable()
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    with tempfile.TemporaryDirectory() as folder:
        robot = VirtualRobot(Setup(service=Service(folder=folder)), seed)
        robot.install(bundle)
        robot.ask(_job(robot, rng))
        robot.sleep(rng.uniform(0, LATEST_S))
        with contextlib.ExitStack() as undo:
            words = (
                "Seen|Problem"
                if kind == CONTROL
                else MISHAPS[kind](Mishaps(robot, rng, bundle, undo))
            )
            named_after_s, status, restarts = _await(
                robot, words, 60 if kind == CONTROL else LONGEST_S, seed
            )
            robot.sleep(rng.uniform(0, AFTER_S))
        robot.sleep(AFTER_S / 2)
        with contextlib.suppress(UserError):
            robot.ask(messages.BoardCommand("clear", []))
        robot.sleep(AFTER_S / 2)
        robot.close()
        has_restarted = robot.rig.pump_starts > 1 + restarts
        return Verdict(
            seed,
            kind,
            robot.rig.peak_kpa,
            has_restarted,
            _damage(robot, bundle),
            named_after_s,
            status,
        )


def _job(robot: VirtualRobot, rng: np.random.Generator) -> messages.Request:
    """Half are targets at the edge of reach or beyond, which hold a chamber at its ceiling."""
    rig, kind = robot.setup.rig, rng.integers(4)
    if kind == 0:
        return messages.Record(LONGEST_S, int(rng.integers(2**31)))
    if kind == 1:
        return messages.Move(tasks.tracking(rig)[rng.integers(4)].path.tolist(), 60)
    tip = rig.length_cm * rng.uniform(1.4, 1.69) * 1j * np.exp(rng.uniform(-0.7, 0.7) * 1j)
    return messages.Move([(float(tip.real), float(tip.imag))], 60)


def _await(
    robot: VirtualRobot, words: str, most_s: float, seed: int
) -> tuple[float | None, str, int]:
    """When `status` named the fault, what it said, and how many more jobs were asked for."""
    start, restarts = robot.now(), 0
    while robot.now() < start + most_s:
        robot.sleep(0.5)
        text = describe(status := robot.status(), robot.setup.rig)
        if re.search(words, text):
            return robot.now() - start, text, restarts
        if status.problems.get("fault"):
            break  # under another name
        if robot.now() > start + FIRST_S + restarts * (BABBLING_S + RESTING_S):
            restarts += 1
            with contextlib.suppress(UserError):
                robot.ask(messages.Stop())
                robot.sleep(0.1)
                robot.ask(messages.Record(BABBLING_S, 100 * seed + restarts))
    return None, text, restarts


def _damage(robot: VirtualRobot, bundle: bytes) -> str:
    shelf, files = Shelf(robot.setup), list(robot.archive.folder.glob("*"))
    try:
        Controller.load(active := shelf.path(shelf.names()[0]))
        load_recordings(files, robot.setup.rig)
    except UserError as error:
        return str(error)
    for file in files:
        content = file.read_bytes()
        if not content.endswith(b"\n") or len({row.count(b",") for row in content.split()}) > 1:
            return f"{file.name} has a broken row"
    return "" if active.read_bytes() == bundle else "the bundle changed"

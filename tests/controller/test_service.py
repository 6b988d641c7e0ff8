"""The service on the virtual rig, in real time."""

import json
import resource
import signal
import socket
import stat
import time

import numpy as np
import pandas as pd
import pytest
from support import wait_for, words

from controller import UserError
from controller.rig import Rig
from controller.service.messages import Home, Move, Record
from tuning.data.recordings import load_recordings


def ended(robot):
    return robot.wait_until(lambda status: status.job.is_over and status.state != "armed")


def test_it_starts_disarmed_and_refuses_with_the_reason(robot, bundle):
    assert robot.run("status").stdout.startswith("State: disarmed\n")
    assert not (robot.folder / "control").stat().st_mode & stat.S_IRWXO
    assert "already running" in words(robot.run("serve", ok=False).stderr)
    assert "no bundle" in robot.run("goto", -3, 27, ok=False).stderr
    assert "FAIL bundle" in robot.run("doctor", ok=False).stdout
    robot.push(bundle)
    assert robot.run("doctor").stdout.count("ok ") == 7
    for x, y, reason in [
        (0, 60, "out of reach"),
        (-25, 5, "degrees aside"),
        ("nan", 27, "not a number"),
    ]:
        assert reason in words(robot.run("goto", x, y, ok=False).stderr)
    assert robot.status().job is None and not robot.recordings()


def test_follow_then_stop_and_one_job_at_a_time(robot, bundle, tmp_path):
    robot.push(bundle)
    (tmp_path / "path.csv").write_text("time;x;y\n0;0;25\n8;0,5;27\n")
    assert "Done" in robot.run("follow", tmp_path / "path.csv", "--hold", 2).stdout
    assert np.hypot(*np.subtract(robot.status().tip_cm, [0.5, 27])) < 0.5
    (log,) = robot.recordings()
    times = pd.read_csv(log).TIME
    assert np.abs(times - times[0] - 0.5 * np.arange(len(times))).median() < 0.05

    robot.run("home", "--no-wait")
    for command in (["goto", 0, 30], ["console", "pulse", "M1-AL-IN", 1]):
        assert "busy with `home`" in words(robot.run(*command, ok=False).stderr)
    with pytest.raises(UserError, match="busy"):
        robot.push(bundle)
    assert robot.run("console", "status").stdout.startswith("armed")
    assert robot.run("stop").stdout == "disarmed\n"
    before = robot.status().kpa[0]
    robot.run("console", "pulse", "M1-AL-IN", 2)
    assert robot.wait_until(lambda status: status.kpa[0] > before + 0.7).state == "disarmed"


def test_each_fault_ends_the_job_is_named_and_restarts_nothing(robot):
    for fault, part, named in [
        ("hang-camera", "camera", "hung"),
        ("hide 4", "camera", "10 of the 11 markers"),
        ("dead M2-PR", "fault", "dead sensor in M2-PR"),
        ("press-stop", "fault", "emergency stop"),
        ("unplug", "board", "does not answer"),
    ]:
        number = robot.ask(Record(60))
        robot.inject(fault)
        assert named in ended(robot).job.progress
        robot.wait_until(lambda status, p=part, n=named: n in status.problems.get(p, ""))
        robot.inject("mend")
        robot.wait_until(lambda status: status.tip_cm and status.kpa)
        robot.run("console", "clear")
        status = robot.wait_until(lambda status: status.problems.keys() == {"bundle"})
        assert (status.state, status.job.number, status.job.is_over) == ("disarmed", number, True)


def test_valves_close_while_markers_are_briefly_lost(robot, bundle):
    robot.push(bundle)
    robot.ask(Move([(0, 35)], 0))
    wait_for(robot.recordings)
    robot.inject("hide 10")
    robot.wait_until(lambda status: "camera" in status.problems)
    robot.inject("mend")
    time.sleep(1.5)
    assert not robot.status().job.is_over
    log = pd.read_csv(robot.recordings()[0])
    lost, valves = log.M10X.isna(), log[Rig().valve_names].sum(axis=1)
    assert lost.any() and (valves[lost] == 0).all() and valves.iloc[-1] > 0


def test_a_frozen_service_finds_the_board_stopped_and_a_killed_one_loses_no_rows(robot):
    robot.ask(Home())
    robot.service.send_signal(signal.SIGSTOP)
    time.sleep(2)
    robot.service.send_signal(signal.SIGCONT)
    assert "host went silent" in ended(robot).job.progress

    robot.run("console", "clear")
    robot.ask(Record(60))
    started = time.monotonic()
    time.sleep(5)
    robot.service.kill()
    seconds = time.monotonic() - started
    (recording,) = load_recordings([robot.folder / "state" / "recordings"], Rig())
    assert recording.rows >= 2 * (seconds - 1)
    assert robot.serve().status().state == "disarmed"


def test_a_full_disk_stops_recording_but_not_control(make_robot, bundle):
    robot = make_robot().serve()
    robot.push(bundle)
    resource.prlimit(robot.service.pid, resource.RLIMIT_FSIZE, (1500, 1500))
    assert "recording failed" in words(robot.run("record", ok=False).stderr)
    assert "Done" in robot.run("goto", *robot.status().tip_cm, "--hold", 5).stdout
    assert (
        "recording failed"
        in json.loads(robot.run("status", "--json").stdout)["problems"]["recording"]
    )
    assert all(log.read_text().endswith(",1,1\n") for log in robot.recordings())


def test_garbage_on_the_socket_moves_nothing(robot):
    rng = np.random.default_rng(0)
    for size in range(200):
        junk = rng.bytes(size)
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(robot.setup.service.socket)
            line.sendall(size.to_bytes(4) + junk if size % 2 else junk)
    status = robot.status()
    assert (status.state, status.job) == ("disarmed", None)


def test_doctor_without_the_service(make_robot):
    lines = words(make_robot().run("doctor", ok=False).stdout)
    assert "FAIL service" in lines and "systemctl start" in lines
    assert all(f"ok {part}" in lines for part in ("port", "firmware", "camera", "calibration"))

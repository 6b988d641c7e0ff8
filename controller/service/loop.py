"""The real-time loop: one observation, from the camera and the board, to the valves.

One thread runs it. Others reach it through `call`, which runs a function between two periods.
"""

import concurrent.futures
import contextlib
import logging
import math
import queue
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from controller import Controller
from controller.arrays import Floats
from controller.config import Setup
from controller.errors import UserError
from controller.link.board import ValveBoard
from controller.link.protocol import Message, State
from controller.service.eye import Looking, Sight
from controller.service.jobs import Job
from controller.service.messages import JobStatus
from controller.service.notices import Notices
from controller.service.recorder import Recorder
from controller.service.timing import Stopwatch
from controller.service.watch import Watch

log = logging.getLogger(__name__)
T = TypeVar("T")

KEEP_ALIVE_S = 0.25
POLL_ROOM_S = 0.05  # no poll begins so shortly before a period
RECONNECT_S = 2.0
CONSOLE_SILENT_S = 0.6
STALE_REQUEST_S = 4.0
BLIND_S = 2.0  # a job waits this long for lost markers, with closed valves, then ends
# Shares of the period: for the frame to come, and for the valves to be sent.
FRAME_SHARE, DEADLINE_SHARE, LONGEST_FRAME_S = 0.4, 0.6, 0.3


class Loop:
    def __init__(
        self,
        setup: Setup,
        board: ValveBoard,
        eye: Looking,
        recorder: Recorder,
        now: Callable[[], float] = time.monotonic,
        date: Callable[[], float] = time.time,
    ) -> None:
        self.rig, self.board, self.eye, self.recorder = setup.rig, board, eye, recorder
        self.controller: Controller | None = None  # the active bundle's
        self.driver: Controller | None = None  # the last job's, which may be a borrowed one
        self.stopwatch = Stopwatch()
        self.state: State | None = None
        self.link_problem = "connecting to the board."
        self.sight = Sight(0, problem="the camera is starting.")
        self.job_status: JobStatus | None = None
        self.is_ending = False
        self._job: Job | None = None
        self._calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._reconnect_at = self._console_until = 0.0
        self._now, self._date = now, date
        self.valves = np.zeros(self.rig.controls)  # as last commanded
        self.notices = Notices(now)
        self._watch = Watch(self.rig, self.notices)
        self._due = self._polled = now()

    def run(self, on_pass: Callable[[], None]) -> None:
        """Until `is_ending`."""
        try:
            while not self.is_ending:
                on_pass()
                if wait_s := self.advance():
                    with contextlib.suppress(queue.Empty):
                        self._calls.get(timeout=wait_s)()
        finally:
            self.close()

    def advance(self) -> float:
        """Does one thing that is due, or else returns the seconds until one is.

        Periods lie on a fixed grid, so lateness never adds up.
        """
        now, period_s, due = self._now(), self.rig.period_s, self._due
        poll_at = self._polled + KEEP_ALIVE_S
        if now >= due:
            skipped = int((now - due) / period_s)
            self.stopwatch.missed_periods += skipped if self._job else 0
            self._watch.clock(self._date() - now, now - due)
            self._guarded(self._tick, due + skipped * period_s)
            self._due, self._polled = due + (skipped + 1) * period_s, now
        elif due - max(now, poll_at) <= POLL_ROOM_S:
            return due - now
        elif now < poll_at:
            return poll_at - now
        else:
            self._guarded(self._poll)
            self._polled = now
        return 0

    def close(self) -> None:
        self._end("the service ended.", has_failed=True)
        self.board.close()
        self.eye.close()
        self.recorder.close()

    def call(self, function: Callable[[], T]) -> T:
        asked = self._now()
        future: concurrent.futures.Future[T] = concurrent.futures.Future()

        def run() -> None:
            try:
                # Whoever asked may have given up, and nothing may move unexpectedly.
                if self._now() - asked > STALE_REQUEST_S and function != self.stop:
                    raise UserError("the service was too busy. Try again.")
                future.set_result(function())
            except UserError as error:
                future.set_exception(error)

        self._calls.put(run)
        return future.result()

    def check_idle(self) -> None:
        if self._job and self.job_status:
            raise UserError(f"the arm is busy with `{self.job_status.title}`. Run `softarm stop`.")
        if self._console_until:
            raise UserError("a console is moving the arm. Wait for it, or run `softarm stop`.")

    def start(self, title: str, make_job: Callable[[], Job], needs_markers: bool = True) -> int:
        """Arm the board and begin a job, whose number it returns."""
        try:
            self.check_idle()
        except UserError as error:
            self.notices.add("clients", f"`{title}` was refused, since {error}")
            raise
        job = make_job()
        if not self.board.channel.is_open:
            raise UserError(self.link_problem)
        if needs_markers and (problem := self.look().problem):
            raise UserError(problem)
        self.state = self.board.arm()
        next(job)
        self._job, self._needs_markers = job, needs_markers
        self._started = self._seen_at = self._now()
        self.job_status = JobStatus(self.job_status.number + 1 if self.job_status else 1, title)
        self.recorder.begin(title.split()[0])
        log.info("%s", title)
        return self.job_status.number

    def stop(self) -> None:
        self._end("stopped on request.", has_failed=True)

    def pass_on(self, word: str, numbers: list[int]) -> Message:
        """A console's command for the board."""
        if not self.board.channel.is_open:
            raise UserError(self.link_problem)
        if word == "stop":
            self.stop()
        elif word not in ("read", "about", "clear") and not (
            word == "pulse" and self._console_until
        ):
            self.check_idle()
        answer = self.board.channel.request(word, *numbers)
        if self._console_until or (word, answer.word) == ("arm", "ok"):
            self._console_until = self._now() + CONSOLE_SILENT_S
        if word == "limits":
            self.board.about()
        return answer

    def look(self) -> Sight:
        timeout_s = min(FRAME_SHARE * self.rig.period_s, LONGEST_FRAME_S)
        self.sight = self.eye.look(timeout_s, may_recalibrate=self._job is None)
        self._watch.camera(self.sight)
        return self.sight

    def observation(self) -> Floats:
        """The latest, with NaN for what is missing."""
        kpa = self.state.kpa if self.state else ()
        kpa = kpa if len(kpa) == self.rig.chambers else (math.nan,) * self.rig.chambers
        return np.array([*kpa, *(self.sight.cm or [math.nan] * 2 * self.rig.markers)])

    def _guarded(self, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except UserError as error:
            if not self.board.channel.is_open:
                if self.state:
                    self.notices.add("board", str(error))
                elif self.link_problem != str(error):
                    log.warning("%s", error)
                self.state, self.link_problem = None, str(error)
            self._end(str(error), has_failed=True)

    def _poll(self) -> None:
        now = self._now()
        if not self.board.channel.is_open:
            if self._job:
                raise UserError("the link to the board broke.")
            if now < self._reconnect_at:
                return
            self._reconnect_at = now + RECONNECT_S
            log.info("connected; the board's last reset: %s", self.board.connect().reset_cause)
            self.link_problem = "the link to the board broke."
        if 0 < self._console_until < now:
            self.stop()
        self.state = state = self.board.read()
        self._watch.board(state, self.board.channel.statistics)
        if self._job and not state.is_armed:
            raise UserError(state.fault.explain() if state.fault else "the board was disarmed.")

    def _tick(self, due: float) -> None:
        if not self._job:
            self.look()
            self._poll()
            unknown = math.nan if self._console_until else 0  # a console's valves are its own
            self._watch.plumbing(self.observation()[: self.rig.chambers] + unknown, self.valves)
            return
        self.stopwatch.lateness.append(self._now() - due)
        self._poll()  # before the frame, which then is as fresh as can be
        sight, observation = self.look(), self.observation()
        valves, status = np.zeros(self.rig.controls), self.job_status
        assert status
        if not sight.problem or not self._needs_markers:
            self._seen_at = self._now()
            try:
                valves, status.progress = self._job.send(observation)
            except StopIteration as end:
                self._end(end.value, has_failed=False)
                return
            self.stopwatch.solve.append(self._now() - self._seen_at)
        elif self._now() - self._seen_at > BLIND_S:
            raise UserError(sight.problem)
        elif self.driver:
            self.driver.reset()  # its prediction assumed no pause

        now = self._now()
        if now - due > DEADLINE_SHARE * self.rig.period_s:
            self.stopwatch.missed_periods += 1
            valves = np.zeros(self.rig.controls)
        self.board.pulse(valves.tolist())
        self.valves = valves
        self._watch.plumbing(observation[: self.rig.chambers], valves)
        if not sight.problem:
            self.stopwatch.frame_to_command.append(now - sight.taken_s)
        self.recorder.add(now - self._started, observation, valves, not sight.problem)
        if self.recorder.problem and status.title.startswith("record"):
            raise UserError(self.recorder.problem)

    def _end(self, outcome: str, has_failed: bool) -> None:
        job, self._job, self._console_until = self._job, None, 0.0
        self.valves = np.zeros(self.rig.controls)
        if self.board.channel.is_open:
            with contextlib.suppress(UserError):  # out of reach, the board stops by itself
                self.state = self.board.stop()
        if job and (status := self.job_status):
            self.job_status = JobStatus(status.number, status.title, outcome, True, has_failed)
            log.info("%s: %s", status.title, outcome)

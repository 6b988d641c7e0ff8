"""What the service does for each request. These run on the socket's threads."""

from typing import IO, Any

import numpy as np

from controller.config import Setup
from controller.errors import UserError
from controller.service import jobs
from controller.service import messages as m
from controller.service.archive import Archive
from controller.service.loop import Loop
from controller.service.scenery import Scenery
from controller.service.switch import Switch

SNAPSHOT_S = 1.5


class Requests:
    def __init__(self, setup: Setup, loop: Loop, switch: Switch, archive: Archive) -> None:
        self._setup, self._loop, self._switch, self._archive = setup, loop, switch, archive
        self.throttling: list[str] = []
        self._trace, self._scenery = m.Trace(), Scenery(setup, loop)

    def converse(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        """With one client. Raises EOFError when it leaves."""
        try:
            while True:
                m.send(writer, self._answer(m.receive(reader, m.AnyRequest)))
        except m.Cut:
            self._loop.notices.add(
                "push", "a push, or another request, was cut off. It changed nothing."
            )
            raise
        except UserError as error:  # what follows a malformed message cannot be trusted
            m.send(writer, m.Reply(error=str(error)))

    def _answer(self, request: m.AnyRequest) -> m.Reply:
        try:
            return m.Reply(self._handle(request))
        except (UserError, OSError) as error:
            return m.Reply(error=str(error))

    def _handle(self, request: m.AnyRequest) -> Any:
        loop, rig = self._loop, self._setup.rig
        match request:
            case m.GetStatus():
                return self.status()
            case m.Stop():
                return loop.call(loop.stop)
            case m.Move():
                return self._move(request)
            case m.Home():
                return loop.call(lambda: loop.start("home", lambda: jobs.home(rig), False))
            case m.Record(seconds, seed):
                job = jobs.record(rig, seconds, seed)
                return loop.call(lambda: loop.start("record", lambda: job))
            case m.Jog(valve, seconds):
                if valve not in rig.valve_names:
                    raise UserError(f"there is no valve '{valve}'.")
                job = jobs.jog(rig, rig.valve_names.index(valve), seconds)
                return loop.call(lambda: loop.start(f"jog {valve}", lambda: job, False))
            case m.GetScene():
                return self._scenery.scene(self.status())
            case m.BoardCommand(word, numbers):
                answer = loop.call(lambda: loop.pass_on(word, numbers))
                return answer, loop.board.channel.statistics
            case m.Snapshot():
                return loop.call(self._snapshot)
            case m.Push(content, sha256):
                return self._switch.push(content, sha256)
            case m.Rollback():
                return self._switch.roll_back()
            case m.Borrow(content, sha256):
                return self._switch.borrow(content, sha256)
            case m.Experiment():
                return self._experiment(request)
            case m.GetTrace():
                return self._trace
            case m.ListRecordings():
                return self._archive.list()
            case m.ReadRecording(name, offset):
                return self._archive.read(name, offset)
            case m.MarkPulled(name, sha256):
                return self._archive.mark_pulled(name, sha256)

    def status(self) -> m.Status:
        loop = self._loop
        state, sight = loop.state, loop.sight
        flags = ", ".join(self.throttling)
        problems = {
            "board": loop.board.mismatch if state else loop.link_problem,
            "fault": state.fault.explain() if state and state.fault else None,
            "camera": sight.problem,
            "bundle": self._switch.problem,
            "recording": loop.recorder.problem,
            "computer": flags and f"{flags}. Check the Pi's power supply and its cooling.",
        }
        return m.Status(
            state=str(state) if state else "disarmed, with no board",
            problems={part: problem for part, problem in problems.items() if problem},
            bundle=self._switch.active,
            job=loop.job_status,
            kpa=list(state.kpa) if state else [],
            tip_cm=sight.cm[-2:] if sight.cm else None,
            timing=loop.stopwatch.summary(),
            is_virtual=self._setup.camera.source.startswith("virtual:"),
            notices=loop.notices.recent(),
        )

    def _move(self, request: m.Move) -> int:
        loop, path = self._loop, np.array(request.path)
        jobs.check_reach(path, self._setup)

        def make_job() -> jobs.Job:
            if self._switch.lock.locked():
                raise UserError("the bundle is being changed. Try again in a moment.")
            if loop.controller is None:
                raise UserError(self._switch.problem)
            loop.driver = loop.controller
            self._scenery.show(path)
            return jobs.move(loop.controller, path, request.hold_s)

        title = "goto {:g} {:g}".format(*path[0]) if len(path) == 1 else "follow"
        return loop.call(lambda: loop.start(title, make_job))

    def _experiment(self, request: m.Experiment) -> int:
        path = np.array(request.path)
        jobs.check_reach(path, self._setup)

        def make_job() -> jobs.Job:
            if (controller := self._switch.borrowed.get(request.sha256)) is None:
                raise UserError(
                    "the service no longer has that bundle: it was restarted, or another "
                    "evaluation is running."
                )
            self._trace = m.Trace()
            self._loop.driver = controller
            self._scenery.show(path)
            return jobs.experiment(controller, path, self._trace)

        return self._loop.call(lambda: self._loop.start("experiment", make_job))

    def _snapshot(self) -> bytes:
        self._loop.check_idle()
        sight = self._loop.eye.look(SNAPSHOT_S, picture=True)
        if not sight.picture:
            raise UserError(sight.problem)
        return sight.picture

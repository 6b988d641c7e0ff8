"""The robot's service on a virtual rig, in one thread and in simulated time.

The loop, the link, the jobs, the recorder and the shelf are the real ones. A direct call stands in
for the socket, and `VirtualEye` for the camera's process.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import msgspec

from controller.config import Setup
from controller.link.board import ValveBoard
from controller.link.session import Session
from controller.service import messages
from controller.service.archive import Archive
from controller.service.client import Client
from controller.service.eye import SLOW, Sight
from controller.service.loop import Loop
from controller.service.recorder import Recorder
from controller.service.requests import Requests
from controller.service.switch import Switch
from controller.vision.calibration import virtual_calibration
from controller.vision.chain import MarkersLost
from controller.vision.tracker import Tracker
from tuning.virtual.rig import VirtualPort, VirtualRig

T = TypeVar("T")


class VirtualEye:
    """It renders and searches frames only while a fault changes them, since that is slow."""

    def __init__(self, rig: VirtualRig, setup: Setup) -> None:
        self._rig, self._size = rig, (setup.camera.width, setup.camera.height)
        self._tracker = Tracker(virtual_calibration(setup.rig), setup.rig)

    def look(self, timeout_s: float, may_recalibrate: bool = False, picture: bool = False) -> Sight:
        rig, camera = self._rig, self._rig.camera
        sight = Sight(rig.now_ms / 1000)
        if camera.is_hung:
            rig.run(round(1000 * timeout_s))
            sight.problem = SLOW
        elif camera.hidden or camera.false_markers:
            try:
                markers = self._tracker.find(camera.render(rig.arm.truth, *self._size))
                sight.cm = markers.cm[1:].ravel().tolist()
            except MarkersLost as error:
                sight.problem = str(error)
        else:
            sight.cm = rig.arm.observe()[rig.rig.chambers :].tolist()
        return sight

    def close(self) -> None:
        """It holds nothing."""


class _DirectLoop(Loop):
    def call(self, function: Callable[[], T]) -> T:
        return function()


class VirtualRobot(Client):
    """Its own client. Time passes only in `sleep`, and while it waits for the board."""

    def __init__(self, setup: Setup, seed: int = 0, emulate: bool = False) -> None:
        self.setup, self.rig = setup, VirtualRig(setup, emulate, seed)
        self.start()

    def start(self) -> None:
        """The service, as after a boot."""
        setup, rig, archive = self.setup, self.rig, Archive(self.setup)
        board = ValveBoard(Session(lambda: VirtualPort(rig)), setup)
        recorder = Recorder(archive, setup.rig)
        self.loop = _DirectLoop(setup, board, VirtualEye(rig, setup), recorder, self.now)
        switch = Switch(setup, self.loop)
        switch.load_active()
        self._requests = Requests(setup, self.loop, switch, archive)
        self.sleep(2 * setup.rig.period_s)

    def now(self) -> float:
        return self.rig.now_ms / 1000

    def sleep(self, seconds: float) -> None:
        until = self.now() + seconds
        while (left_s := until - self.now()) > 0:
            self.rig.run(math.ceil(1000 * min(self.loop.advance(), left_s)))

    def close(self) -> None:
        self.loop.close()

    def _exchange(self, request: messages.Request) -> messages.Reply:
        packed = msgspec.msgpack.encode(request)
        reply = self._requests.answer(msgspec.msgpack.decode(packed, type=messages.AnyRequest))
        return msgspec.msgpack.decode(msgspec.msgpack.encode(reply), type=messages.Reply)

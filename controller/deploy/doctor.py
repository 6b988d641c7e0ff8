"""Checks each part that the arm needs, through the service if it runs and directly if not."""

import contextlib
from collections.abc import Callable, Iterator

from controller.config import Setup
from controller.errors import UserError
from controller.link.board import ValveBoard
from controller.link.port import SerialPort, find_port
from controller.link.session import Session
from controller.service import timing
from controller.service.client import ServiceChannel, connect, is_running
from controller.service.shelf import Shelf
from controller.service.snapshots import snapshots
from controller.service.switch import NO_BUNDLE
from controller.service.vet import vet
from controller.vision.calibration import load_calibration
from controller.vision.spots import Image
from controller.vision.tracker import Tracker

SLOWEST_ROUND_TRIP_MS = 40


class Doctor:
    """Each check returns what it found, or raises an error that says how to mend it."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._frame: Image | None = None
        self._round_trip_ms = 0.0

    def findings(self) -> Iterator[tuple[str, bool, str]]:
        checks: list[Callable[[], str]] = [
            self.service, self.port, self.firmware, self.camera,
            self.calibration, self.bundle, self.timing,
        ]  # fmt: skip
        for check in checks:
            try:
                yield check.__name__, True, check()
            except (UserError, OSError) as error:
                yield check.__name__, False, str(error)

    def service(self) -> str:
        with connect(self._setup) as client:
            status = client.status()
        if problem := status.problems.get("recording"):
            raise UserError(problem)
        return status.state

    def port(self) -> str:
        path = find_port(self._setup.board.port)
        if not is_running(self._setup):
            SerialPort(path).close()
        return path

    def firmware(self) -> str:
        setup = self._setup
        direct = Session(lambda: SerialPort(setup.board.port))
        board = ValveBoard(ServiceChannel(setup) if is_running(setup) else direct, setup)
        with contextlib.closing(board):
            about, state = board.connect(), board.read()
        self._round_trip_ms = board.channel.statistics.last_round_trip_ms
        if problem := board.mismatch or (state.fault and state.fault.explain()):
            raise UserError(problem)
        return f"version {about.firmware_version}, last reset: {about.reset_cause}"

    def camera(self) -> str:
        self._frame = next(snapshots(self._setup))
        return f"{self._frame.shape[1]}x{self._frame.shape[0]}"

    def calibration(self) -> str:
        calibration = load_calibration(self._setup)
        if not calibration.has_scale:
            raise UserError("there is none yet. Run `softarm calibrate`.")
        if self._frame is None:
            raise UserError("it cannot be checked until the camera works.")
        tip = Tracker(calibration, self._setup.rig).find(self._frame).cm[-1]
        return "every marker is in view, with the tip at ({:.1f}, {:.1f}) cm".format(*tip)

    def bundle(self) -> str:
        shelf = Shelf(self._setup)
        if not (names := shelf.names()):
            raise UserError(NO_BUNDLE)
        return (
            f"{names[0]:.12}, a step in {1000 * vet(shelf.path(names[0]), self._setup.rig):.1f} ms"
        )

    def timing(self) -> str:
        if flags := timing.throttling():
            raise UserError(f"{', '.join(flags)}. Check the Pi's power supply and its cooling.")
        if self._round_trip_ms > SLOWEST_ROUND_TRIP_MS:
            raise UserError(f"the board takes {self._round_trip_ms:.0f} ms to answer. Avoid hubs.")
        if is_running(self._setup):
            with connect(self._setup) as client:
                if missed := client.status().timing.missed_periods:
                    raise UserError(f"{missed} periods were missed. Stop other programs.")
        return "no throttling, and no missed period"

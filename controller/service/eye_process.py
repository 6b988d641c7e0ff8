"""The camera's own process: it answers each request on its pipe with what it sees."""

import os
import signal
import socket
import sys
import time
from typing import IO

import cv2
import msgspec

from controller.config import Setup
from controller.errors import UserError
from controller.rig import Rig
from controller.service import messages
from controller.service.eye import Look, Sight
from controller.service.preview import Previewer
from controller.vision.calibration import Calibration, calibration_path, load_calibration
from controller.vision.cameras import encode_image, frames
from controller.vision.chain import MarkersLost
from controller.vision.spots import Image
from controller.vision.tracker import Tracker

UNCALIBRATED = "the camera is not calibrated. Run `softarm calibrate`."
COUNT_EVERY = 4  # frames


class Seer:
    """Turns frames into sights."""

    def __init__(self, calibration: Calibration, rig: Rig) -> None:
        self._calibration, self._tracker = calibration, Tracker(calibration, rig)
        self._frames = self._extra_spots = 0

    def see(self, image: Image, taken_s: float) -> Sight:
        if not self._calibration.has_scale:
            return Sight(taken_s, problem=UNCALIBRATED)
        try:
            markers = self._tracker.find(image)
        except MarkersLost as error:
            return Sight(taken_s, problem=str(error))
        return Sight(taken_s, markers.cm[1:].ravel().tolist(), extra_spots=self._extra_spots)

    def look_around(self, image: Image) -> None:
        """What can wait until the loop has its answer."""
        self._frames += 1
        if self._calibration.has_scale and self._frames % COUNT_EVERY == 0:
            self._extra_spots = self._tracker.count_extra_spots(image)


def answer(reader: IO[bytes], writer: IO[bytes], setup: Setup) -> None:
    camera, path, loaded = frames(setup.camera), calibration_path(setup), -1
    while look := messages.receive(reader, Look):
        version = path.stat().st_mtime_ns if path.exists() else 0
        if loaded == -1 or (version != loaded and look.may_recalibrate):
            calibration, loaded = load_calibration(setup), version
            seer, previewer = Seer(calibration, setup.rig), Previewer(calibration, setup)
        image = next(camera, None)
        if image is None:
            raise UserError("the camera's source has no more frames.")
        sight = seer.see(image, time.monotonic())
        sight.picture = encode_image(image) if look.with_picture else b""
        messages.send(writer, sight)
        seer.look_around(image)
        if look.is_watched:
            previewer.leave(image)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the service ends this process
    cv2.setNumThreads(1)
    line = socket.socket(fileno=os.dup(0))
    with line.makefile("rb") as reader, line.makefile("wb") as writer:
        try:
            answer(reader, writer, msgspec.json.decode(sys.argv[1], type=Setup))
        except (EOFError, ConnectionError):
            os._exit(0)
        except (UserError, OSError) as error:
            messages.send(writer, Sight(0, problem=str(error), is_last=True))


if __name__ == "__main__":
    main()

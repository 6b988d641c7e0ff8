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
from controller.service import messages
from controller.service.eye import Look, Sight
from controller.vision.calibration import calibration_path, load_calibration
from controller.vision.cameras import encode_image, frames
from controller.vision.chain import MarkersLost
from controller.vision.tracker import Tracker

UNCALIBRATED = "the camera is not calibrated. Run `softarm calibrate`."


def answer(reader: IO[bytes], writer: IO[bytes], setup: Setup) -> None:
    camera, path, loaded = frames(setup.camera), calibration_path(setup), -1
    while look := messages.receive(reader, Look):
        version = path.stat().st_mtime_ns if path.exists() else 0
        if loaded == -1 or (version != loaded and look.may_recalibrate):
            calibration, loaded = load_calibration(setup), version
            tracker = Tracker(calibration, setup.rig)
        image = next(camera, None)
        if image is None:
            raise UserError("the camera's source has no more frames.")
        sight = Sight(time.monotonic(), picture=encode_image(image) if look.with_picture else b"")
        try:
            if calibration.has_scale:
                sight.cm = tracker.find(image).cm[1:].ravel().tolist()
            else:
                sight.problem = UNCALIBRATED
        except MarkersLost as error:
            sight.problem = str(error)
        messages.send(writer, sight)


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

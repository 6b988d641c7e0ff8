"""Frames for a command, whether or not the service owns the camera."""

from collections.abc import Iterator

from controller.config import Setup
from controller.errors import UserError
from controller.service.client import connect, is_running
from controller.service.messages import Snapshot
from controller.vision.cameras import decode_image, frames
from controller.vision.spots import Image


def snapshots(setup: Setup) -> Iterator[Image]:
    if not is_running(setup):
        yield from frames(setup.camera)
    while is_running(setup):
        with connect(setup) as client:
            yield decode_image(client.ask(Snapshot(), bytes), "the service's frame")
    raise UserError("the camera's source has no more frames.")

"""Sources of frames. Any of them may hang, so the service runs them in a process of their own."""

import itertools
import socket
import struct
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

from controller.config import Camera
from controller.errors import UserError
from controller.vision.spots import Image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
TIMEOUT_S = 1.0
SETTLE_FRAMES = 15  # for the exposure and the white balance, before they are locked
FRAME_SIZE = struct.Struct("<HH")  # a virtual camera is asked for a width and a height


def frames(camera: Camera) -> Iterator[Image]:
    """Each frame is taken when it is asked for, never before."""
    kind, _, rest = camera.source.partition(":")
    if kind == "picamera2":
        return _from_pi(camera)
    if kind == "usb" and rest.isdecimal():
        return _from_usb(int(rest), camera)
    if kind == "virtual":
        return _from_virtual(rest + ".camera", camera)
    path = Path(camera.source)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return map(read_image, image_files([path]))
    return _from_video(path)


def image_files(paths: list[Path]) -> list[Path]:
    inside = (
        sorted(file for file in path.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES)
        if path.is_dir()
        else [path]
        for path in paths
    )
    return list(itertools.chain(*inside))


def read_image(path: Path) -> Image:
    return decode_image(path.read_bytes(), str(path))


def decode_image(content: bytes, name: str) -> Image:
    image = cv2.imdecode(np.frombuffer(content or b"\0", np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise UserError(f"{name} is not a whole image. Use JPEG or PNG.")
    return image


def encode_image(image: Image) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def _from_pi(camera: Camera) -> Iterator[Image]:
    try:
        pi = import_module("picamera2").Picamera2()
    except ImportError:
        raise UserError(
            "picamera2 is missing. Run `sudo apt install python3-picamera2`, and make softarm's "
            "environment with --system-site-packages."
        ) from None
    except (IndexError, RuntimeError) as error:
        raise UserError(f"no Pi camera is free ({error}). Check its ribbon cable.") from None
    try:
        # RGB888 is BGR in memory, as OpenCV wants it.
        main = {"format": "RGB888", "size": (camera.width, camera.height)}
        pi.configure(pi.create_video_configuration(main=main, queue=False, buffer_count=3))
        pi.start()
        for _ in range(SETTLE_FRAMES):
            with pi.captured_request(wait=5 * TIMEOUT_S) as request:
                chosen = request.get_metadata()
        pi.set_controls(
            {key: chosen[key] for key in ("ExposureTime", "AnalogueGain", "ColourGains")}
        )
        while True:
            with pi.captured_request(wait=TIMEOUT_S, flush=True) as request:
                image = request.make_array("main")
            yield image
    except TimeoutError:
        pi.cancel_all_and_flush()
        raise UserError("the Pi camera stopped sending frames. Check its ribbon cable.") from None
    finally:
        pi.close()


def _from_usb(index: int, camera: Camera) -> Iterator[Image]:
    capture = cv2.VideoCapture(index)
    try:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, camera.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, camera.height)
        while True:
            # The driver queues old frames, which come at once. A fresh one has to be waited for.
            for _ in range(8):
                asked = time.monotonic()
                if not capture.grab() or time.monotonic() - asked > 0.004:
                    break
            is_read, image = capture.retrieve()
            if not is_read:
                raise UserError(f"USB camera {index} gives no frames. Check its cable.")
            yield image
    finally:
        capture.release()


def _from_video(path: Path) -> Iterator[Image]:
    # OpenCV would take any other name for an address to open.
    capture = cv2.VideoCapture(str(path.resolve())) if path.is_file() else None
    if capture is None or not capture.isOpened():
        raise UserError(
            f"the camera's source '{path}' is none of: picamera2, usb:N, virtual:PORT, an image, "
            "a folder of images, a video."
        )
    while (read := capture.read())[0]:
        yield read[1]


def _from_virtual(address: str, camera: Camera) -> Iterator[Image]:
    image = np.empty((camera.height, camera.width, 3), np.uint8)
    try:
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(address)
            while True:
                line.sendall(FRAME_SIZE.pack(camera.width, camera.height))
                if line.recv_into(image.data.cast("B"), 0, socket.MSG_WAITALL) < image.size:
                    raise ConnectionResetError
                yield image
    except OSError:
        raise UserError(f"no virtual rig is at {address}. Start `softarm virtual-rig`.") from None

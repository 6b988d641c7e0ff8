"""The commands for the camera."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from controller.config import load_setup
from controller.errors import UserError
from controller.options import JsonOption, SetupOption
from controller.terminal import columns, note, print_json, wrap


def detect(
    image: Annotated[Path, Argument(help="A photo of the arm.")],
    rig: SetupOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the markers in a photo."""
    from controller.vision.calibration import load_calibration
    from controller.vision.cameras import read_image
    from controller.vision.tracker import Tracker

    setup = load_setup(rig)
    calibration = load_calibration(setup)
    markers = Tracker(calibration, setup.rig).find(read_image(image))
    if not calibration.has_scale:
        note("The cm assume the paper's camera height. For your own, run `softarm calibrate`.")
    if markers.extra_spots:
        note(f"Left out {markers.extra_spots} extra spot(s) of the markers' colour, off the arm.")
    pixels, cm = markers.pixels.round(2).tolist(), markers.cm.round(3).tolist()
    if as_json:
        print_json({"pixels": pixels, "cm": cm, "extra_spots": markers.extra_spots})
        return
    rows = [[f"M{i}", *(f"{value:.2f}" for value in pixels[i] + cm[i])] for i in range(len(cm))]
    print(columns([["Marker", "u, px", "v, px", "x, cm", "y, cm"], *rows]))


def calibrate(
    chessboard: Annotated[
        list[Path] | None, Argument(help="Chessboard views, or a folder of them, for the lens.")
    ] = None,
    views: Annotated[int, Option(min=0, max=200, help="Take this many views now, 2 s apart.")] = 0,
    corners: Annotated[str, Option(help="The board's inner corners.")] = "9x6",
    length_cm: Annotated[
        float | None,
        Option(min=1, max=1000, help="From base to tip marker, as the arm lies: sets the scale."),
    ] = None,
    image: Annotated[
        Path | None, Option(help="A photo of the arm, in place of the camera.")
    ] = None,
    picture: Annotated[Path, Option(help="Where to save a picture to check.")] = Path(
        "calibration.png"
    ),
    rig: SetupOption = None,
) -> None:
    """Calibrate the lens, then the scale and the markers' colour."""
    import time

    from msgspec.structs import replace

    from controller.files import write_atomically
    from controller.service.snapshots import snapshots
    from controller.vision import calibrate as fitting
    from controller.vision import cameras
    from controller.vision.calibration import calibration_path, load_calibration, save_calibration

    setup, shape = load_setup(rig), re.fullmatch(r"([3-9]|[1-9]\d)[xX]([3-9]|[1-9]\d)", corners)
    if not shape:
        raise UserError(f"--corners is '{corners}'. Give the inner corners, as in 9x6.")
    if not (chessboard or views or length_cm):
        raise UserError(
            "give chessboard views or --views for the lens, or --length-cm for the scale."
        )
    if image and image.resolve() == picture.resolve():
        raise UserError("--picture names the photo itself. Choose another file.")
    calibration, camera = load_calibration(setup), snapshots(setup)
    if chessboard or views:
        taken = list(map(cameras.read_image, cameras.image_files(chessboard or [])))
        for view in range(views):
            note(f"Hold the board still at a new tilt: view {view + 1} of {views}")
            time.sleep(2)
            taken.append(next(camera).copy())
        calibration, count, error_px = fitting.fit_lens(
            calibration, taken, (int(shape[1]), int(shape[2]))
        )
        (fx, _, cx), (_, fy, cy), _ = calibration.matrix(taken[0].shape[1])
        print(
            f"Lens: fx {fx:.1f}, fy {fy:.1f}, cx {cx:.1f}, cy {cy:.1f}; "
            f"{count} views, {error_px:.2f} px RMS"
        )
        calibration = replace(calibration, has_scale=False)  # the old one was for the old lens
    if length_cm:
        frame = cameras.read_image(image) if image else next(camera)
        calibration, markers = fitting.fit_arm(calibration, frame, length_cm, setup.rig)
        write_atomically(picture, cameras.encode_image(fitting.annotate(frame, markers)))
        print(
            f"Markers: BGR {calibration.marker_bgr}, {calibration.distance_cm:.1f} cm from the lens"
        )
        print(wrap(f"Check {picture}: M0 must be the base."))
    else:
        note("Now measure the arm from base to tip marker, and run this with --length-cm.")
    save_calibration(calibration, setup)
    print(wrap(f"Saved {calibration_path(setup)}"))


COMMANDS: list[Callable[..., None]] = [detect, calibrate]

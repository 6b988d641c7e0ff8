import contextlib
import tempfile
from pathlib import Path

import pytest
from support import Robot, softarm

from controller import Controller
from controller.rig import Rig
from tuning.sim.arm import SimulatedArm


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    softarm("simulate", "-o", folder, "--samples", 5000)
    return folder


@pytest.fixture(scope="session")
def bundle(recordings, tmp_path_factory):
    """A short search of the default recipe."""
    path = tmp_path_factory.mktemp("bundle") / "arm.bundle"
    softarm("tune", recordings, "-o", path, "--trials", 16)
    return path


@pytest.fixture
def controller(bundle):
    return Controller.load(bundle)


@pytest.fixture
def arm():
    return SimulatedArm(Rig())


@pytest.fixture
def make_robot():
    # Not under tmp_path, which can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        yield lambda settings="": Robot(Path(folder), stack, settings)


@pytest.fixture
def robot(make_robot):
    return make_robot().serve()

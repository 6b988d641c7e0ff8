import subprocess
import sys

import numpy as np
import pytest

from controller import UserError


def test_reset_forgets_the_last_run(controller, arm):
    first = controller.step(arm.truth.tolist(), (3, 29))
    for _ in range(5):
        controller.step(arm.observe(), (-5, 27))
    controller.reset()
    np.testing.assert_array_equal(controller.step(arm.truth, [[3, 29]]), first)


def test_predict_follows_the_arm(controller, arm):
    valves, states = np.tile([1.0, 0, 0, 0, 1, 0, 0, 0], (24, 1)), []
    for row in valves:
        states.append(arm.truth.copy())
        arm.advance(row)
    future = controller.predict(states[:5], valves)
    assert future.shape == (20, 24)
    assert np.hypot(*(future[-1] - arm.truth)[-2:]) < np.hypot(*(states[4] - arm.truth)[-2:]) / 4


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.step(np.zeros(23), (0, 25)),
        lambda c: c.step(np.zeros(24), (0, 25, 1)),
        lambda c: c.step(np.zeros(24), np.zeros((0, 2))),
        lambda c: c.predict(np.zeros((3, 24)), np.zeros((1, 8))),
        lambda c: c.predict(np.zeros((1, 24)), np.zeros((5, 7))),
    ],
)
def test_wrong_shapes_are_refused(controller, call):
    with pytest.raises(UserError):
        call(controller)


def test_the_device_side_imports_nothing_of_the_workstation(bundle):
    program = (
        "import sys; from controller import Controller; Controller.load(sys.argv[1]);"
        "assert not {'tuning', 'ray', 'numba', 'scipy', 'pandas', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, bundle], check=True)

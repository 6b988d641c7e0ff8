import itertools

import numpy as np
import pytest
from support import FUNCTIONS

from controller.core import lib
from controller.model import ACTIVATIONS, Model
from controller.rig import Rig
from tuning.data.recordings import all_runs, load_recordings
from tuning.models import backprop
from tuning.models.mlp import Diverged, Training, Transitions, train
from tuning.models.space import regularised
from tuning.models.surrogate import learn_surrogate, prediction_errors

RIG = Rig()


@pytest.fixture(scope="module")
def runs(recordings):
    return all_runs(load_recordings([recordings], RIG))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("hidden", [[9], [18, 5, 7]])
def test_steps_match_adam_on_finite_differences(activation, hidden):
    assert backprop.PAD == lib.SA_PAD
    rng, sizes = np.random.default_rng(0), np.array([5, *hidden, 3])
    inputs, targets = (rng.normal(size=(12, n)).astype(np.float32) for n in (5, 3))
    flat = np.zeros(sum((a + 1) * backprop.padded(b) for a, b in itertools.pairwise(sizes)), "f4")
    layers = [backprop.layer_matrix(flat, sizes, i)[:, :n] for i, n in enumerate(sizes[1:])]
    for layer in layers:
        layer[:] = rng.normal(size=layer.shape) / 2
    expected = np.concatenate([layer.ravel() for layer in layers]).astype(float)

    def loss(parameters):
        values, used = inputs, 0
        for layer in layers:
            matrix = parameters[used : (used := used + layer.size)].reshape(layer.shape)
            values = values @ matrix[:-1] + matrix[-1]
            values = values if layer is layers[-1] else FUNCTIONS[activation](values)
        miss = np.abs(values - targets)
        return np.where(miss < 1, miss**2 / 2, miss - 0.5).mean()

    mean = square = 0
    for step in (1, 2, 3):
        nudges = 1e-6 * np.eye(len(expected))
        slope = np.array([loss(expected + d) - loss(expected - d) for d in nudges]) / 2e-6
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 3e-7)
        expected = expected * (1 - 0.01 * 0.5) - 0.01 * move

    backprop.run_steps(
        flat, np.zeros((2, len(flat)), "f4"), sizes, ACTIVATIONS.index(activation), inputs, targets,
        np.tile(np.arange(12), (3, 1)), np.zeros((1, 5), "f4"), 0, np.full(3, 0.01, "f4"), 0.5,
    )  # fmt: skip
    found = np.concatenate([layer.ravel() for layer in layers])
    np.testing.assert_allclose(found, expected, atol=5e-4)


def test_a_model_predicts_unseen_runs_far_better_than_standing_still(runs):
    data = Transitions.of(runs[4:])
    weights = train(data, regularised(data, 64, weight_decay=0.1, marker_noise=0.1), 0)
    tips = [run.observations[:, -2:] for run in runs[:4]]
    still = np.mean([np.hypot(*(tip[20:] - tip[:-20]).T).mean() for tip in tips])
    assert np.mean(prediction_errors(Model(weights), runs[:4], RIG)) < still / 2.5


def test_divergence_is_reported(runs):
    with pytest.raises(Diverged):
        train(Transitions.of(runs), Training((32,) * 4, "relu", 1e12, 200), 0)


def test_the_surrogate_finds_home_and_the_sensor_noise(runs):
    surrogate = learn_surrogate(runs, RIG, [Training((16,), "tanh", 1e-3, 10)], 0)
    assert np.abs(surrogate.homes[:, -2:] - [0, 24.2]).max() < 1
    np.testing.assert_allclose(surrogate.noise, 0.014, rtol=0.5)

"""The search spaces of the controller's model."""

from typing import TYPE_CHECKING, cast

from controller.model import ACTIVATIONS, Activation
from tuning.models.mlp import Training, Transitions

if TYPE_CHECKING:
    from optuna.trial import BaseTrial

PAPER_EPOCHS = 200


def paper_training(trial: "BaseTrial", data: Transitions) -> Training:
    layers = trial.suggest_int("layers", 1, 4)
    return Training(
        hidden=tuple(trial.suggest_int(f"width_{i + 1}", 16, 256) for i in range(layers)),
        activation=cast(Activation, trial.suggest_categorical("activation", ACTIVATIONS)),
        learning_rate=trial.suggest_float("learning_rate", 1e-5, 1, log=True),
        steps=data.steps_for(PAPER_EPOCHS),
    )


def default_training(trial: "BaseTrial", data: Transitions) -> Training:
    """Two SELU layers extrapolated best, so the search is over how strongly to regularise."""
    return regularised(
        data,
        width=trial.suggest_int("width", 48, 80, step=16),
        weight_decay=trial.suggest_float("weight_decay", 0.04, 0.3, log=True),
        marker_noise=trial.suggest_float("marker_noise", 0.04, 0.5, log=True),
    )


def regularised(
    data: Transitions, width: int, weight_decay: float, marker_noise: float
) -> Training:
    return Training(
        hidden=(width, width),
        activation="selu",
        learning_rate=3e-3,
        steps=min(max(data.steps_for(100), 20_000), 40_000),
        anneal=True,
        weight_decay=weight_decay,
        marker_noise=marker_noise,
    )

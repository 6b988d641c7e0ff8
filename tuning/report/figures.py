"""The report's figures, as SVG."""

import io

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from controller.arrays import Floats
from tuning.evaluate import Evaluation
from tuning.tasks import GOAL_HALF_WIDTH_CM

BLUE, ORANGE, GREY, RED = "#1f62a8", "#d9730d", "#8a8f98", "#d11a2a"
ERROR_RANGE_CM = (0.01, 3.0)  # the same for every bundle, so that their maps compare


def tuning_curve(evaluation: Evaluation) -> bytes:
    scores = np.array(evaluation.bundle.provenance.scores)
    trials = np.arange(1, len(scores) + 1)
    figure, axes = _figure(height=2.8)
    axes.plot(trials, scores, ".", color=GREY, markersize=4, label="Trial")
    axes.step(trials, np.minimum.accumulate(scores), where="post", color=BLUE, label="Best so far")
    axes.set(xlabel="Trial", ylabel="Score on the surrogate")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return _svg(figure)


def error_map(evaluation: Evaluation) -> bytes:
    figure, axes = _workspace()
    colours = ScalarMappable(LogNorm(*ERROR_RANGE_CM, clip=True), "viridis_r")
    half = GOAL_HALF_WIDTH_CM
    for episode in evaluation.episodes["task_space"] + evaluation.episodes["out_of_distribution"]:
        (x, y), error = episode.task.target, episode.errors_cm[-1]
        square = Rectangle(
            (x - half, y - half),
            2 * half,
            2 * half,
            facecolor=colours.to_rgba(np.array([error]))[0],
            edgecolor=RED if episode.stopped else "white",
            linewidth=2 if episode.stopped else 1,
            zorder=1 + episode.stopped,
        )
        axes.add_patch(square)
        ink = "white" if error > 0.15 else "black"
        axes.text(x, y, f"{error:.2f}", ha="center", va="center", fontsize=8, color=ink)
    axes.autoscale_view()
    figure.colorbar(colours, ax=axes, label="Final error, cm", shrink=0.8, format="%g")
    return _svg(figure)


def tip_paths(evaluation: Evaluation) -> bytes:
    figure, axes = _workspace()
    for name, colour in [("task_space", BLUE), ("out_of_distribution", ORANGE)]:
        for episode in evaluation.episodes[name]:
            axes.plot(*episode.tips.T, color=colour, linewidth=0.7)
            axes.plot(*episode.task.target, "+", color="black", markersize=5)
    return _svg(figure)


def tracking(evaluation: Evaluation) -> bytes:
    figure, axes = _workspace(height=3.2)
    for episode in evaluation.episodes["tracking"]:
        axes.plot(*episode.task.path.T, "--", color="black", linewidth=0.8)
        axes.plot(*episode.tips.T, color=BLUE, linewidth=1.2)
    return _svg(figure)


def error_by_horizon(curves: dict[str, Floats], period_s: float) -> bytes:
    figure, axes = _figure(height=4)
    for name, errors in curves.items():
        axes.plot(period_s * np.arange(1, len(errors) + 1), errors, label=name)
    axes.set(xlabel="Horizon, s", ylabel="Mean tip error, cm", xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False)
    return _svg(figure)


def _figure(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _workspace(height: float = 4.6) -> tuple[Figure, Axes]:
    figure, axes = _figure(height)
    axes.set(xlabel="x, cm", ylabel="y, cm", aspect="equal")
    return figure, axes


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "softarm"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()

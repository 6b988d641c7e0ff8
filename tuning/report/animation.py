"""Moving pictures as SVG, which a browser plays without a script."""

from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
import numpy as np

from controller.arrays import Floats
from tuning.report.drawing import columns_for

PANEL, TITLE, MARGIN = 200, 22, 12  # in pixels
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)


@dataclass(frozen=True)
class Shape:
    """Points as (frames, count, 2), with y upward. One frame stands still."""

    points: Floats
    stroke: str = "none"
    fill: str = "none"
    width: float = 1.0


def animate(scenes: Sequence[tuple[str, Sequence[Shape]]], seconds: float) -> bytes:
    """A panel for each titled scene, all to one scale. It pauses at the end, then repeats."""
    points = np.vstack([shape.points.reshape(-1, 2) for _, shapes in scenes for shape in shapes])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    scale = (PANEL - 2 * MARGIN) / (high - low).max()

    def frames(shape: Shape) -> list[str]:
        pixels = (shape.points - (low + high) / 2) * [scale, -scale] + [
            PANEL / 2,
            TITLE + PANEL / 2,
        ]
        rows = [" ".join(f"{value:.1f}" for value in frame.ravel()) for frame in pixels]
        return rows + rows[-1:] * (len(rows) // 4)

    columns = columns_for(len(scenes))
    page = TEMPLATES.get_template("animation.svg").render(
        scenes=[(title, [(shape, frames(shape)) for shape in shapes]) for title, shapes in scenes],
        columns=columns,
        rows=-(-len(scenes) // columns),
        width=PANEL,
        height=PANEL + TITLE,
        seconds=1.25 * seconds,
    )
    return page.encode()

"""The evaluation as one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from controller.files import write_atomically
from tuning.evaluate import Evaluation
from tuning.report import figures
from tuning.report.table import as_rows

FIGURES = [
    (figures.tuning_curve, "Tuning curve", "Each trial's score over ten tasks. Lower is better."),
    (figures.error_map, "Error map", "The final error at each target. Red outlines mark stops."),
    (figures.tip_paths, "Tip paths", "From home to each target; out of distribution in orange."),
    (figures.tracking, "Tracking", "The four paths, dashed, and the tip's course along them."),
]


def write_report(evaluations: Sequence[Evaluation], path: Path) -> None:
    sections = [
        {
            "name": evaluation.name,
            "origin": evaluation.bundle.provenance,
            "valves": evaluation.bundle.policy.settings.valves,
            "figures": [
                (base64.b64encode(draw(evaluation)).decode(), title, caption)
                for draw, title, caption in FIGURES
            ],
        }
        for evaluation in evaluations
    ]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("page.html").render(
        rows=as_rows(evaluations), sections=sections, rig=evaluations[0].bundle.rig
    )
    write_atomically(path, page.encode(errors="replace"))

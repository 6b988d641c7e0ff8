from pathlib import Path
from typing import Annotated, Literal

import typer

from tuning.study import ablation, prediction, unseen
from tuning.study.cases import Shelf


def main(
    name: Literal["unseen", "ablation", "prediction"],
    folder: Annotated[Path, typer.Argument(help="Keeps recordings and bundles between runs.")],
    real: Annotated[Path, typer.Argument(help="The paper's recordings.")],
) -> None:
    """Print a study's table in Markdown."""
    study = {"unseen": unseen, "ablation": ablation, "prediction": prediction}[name]
    for row in study.table(Shelf(folder, real)):
        print("| " + " | ".join(row) + " |", flush=True)


typer.run(main)

"""Path files: a waypoint on each line, as x and y in cm, one for each period or with times."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from controller.errors import UserError
from controller.rig import Rig
from controller.service.messages import MAX_WAYPOINTS

MAX_BYTES = 50_000_000
COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?;,\t])")  # but not a spreadsheet's #DIV/0! or #N/A
NAMES = {"x": "x", "y": "y", "t": "t", "time": "t"}


def read_path(path: Path, rig: Rig) -> list[tuple[float, float]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"it is over {MAX_BYTES // 10**6} MB.")
        columns = _columns(path.read_text(encoding="utf-8-sig", errors="replace"))
        x, y = columns["x"], columns["y"]
        if "t" in columns:
            times = np.array(columns["t"])
            if (np.diff(times) <= 0).any() or np.ptp(times) / rig.period_s > MAX_WAYPOINTS:
                raise UserError("its times must rise from line to line, and be in seconds.")
            grid = np.arange(times[0], times[-1] + rig.period_s * 0.999, rig.period_s)
            x, y = (np.interp(grid, times, values).tolist() for values in (x, y))
        if len(x) > MAX_WAYPOINTS:
            raise UserError(f"it has over {MAX_WAYPOINTS} waypoints.")
    except (UserError, csv.Error) as error:
        raise UserError(f"{path}: {error}") from None
    return list(zip(x, y, strict=True))


def _columns(text: str) -> dict[str, list[float]]:
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(" \t,;")]
    lines = [(n, line) for n, line in lines if not COMMENT.match(line)]
    last = lines[-1][1].strip() if lines else ""
    delimiter = next((mark for mark in ";\t," if mark in last), " ")
    rows = [
        (n, next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True)))
        for n, line in lines
    ]
    places, width = {"x": 0, "y": 1}, 2
    for index, (_, cells) in enumerate(rows[:20]):
        # A name may carry its unit, as in "x (cm)" or "time_s".
        named = [
            re.fullmatch(r"\s*([a-z]+)[\s_(\[/]*([a-z]*)[)\]\s]*", cell.lower()) for cell in cells
        ]
        found = {NAMES[m[1]]: (at, m[2]) for at, m in enumerate(named) if m and m[1] in NAMES}
        if {"x", "y"} <= found.keys():
            if any(
                unit not in ("", "s" if name == "t" else "cm") for name, (_, unit) in found.items()
            ):
                raise UserError("give x and y in cm, and time in s.")
            places, width = {name: at for name, (at, _) in found.items()}, len(cells)
            rows = rows[index + 1 :]
            break
    if not rows:
        raise UserError("it has no waypoints. Give x and y in cm, on a line for each period.")
    for number, cells in rows:
        if any(map(str.strip, cells[width:])) or len(cells) <= max(places.values()):
            raise UserError(
                f"line {number} has {len(cells)} cells, not {width}. Name the columns in a header, "
                "as in time,x,y. With decimal commas, separate the cells by semicolons."
            )
    return {name: [_number(cells[at], n) for n, cells in rows] for name, at in places.items()}


def _number(cell: str, line: int) -> float:
    try:
        if math.isfinite(number := float(cell.replace(",", ".").replace("\u2212", "-"))):
            return number
    except ValueError:
        pass
    raise UserError(f"line {line}: '{cell[:40]}' is not a number.")

"""The CSV format: a log as numbers in the rig's column order, however it was saved."""

import csv
import io
import itertools
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from controller.arrays import Floats, Ints
from controller.errors import UserError
from controller.logs import SUPPLY
from controller.rig import Rig

HEADER_SEARCH_LINES, HEADER_SEARCH_BYTES = 100, 1_000_000


@dataclass(frozen=True)
class Table:
    """The rows of one log. An empty cell is NaN."""

    lines: Ints  # of each row in the file, from 1
    time_s: Floats
    observations: Floats
    valves: Floats
    supply: Floats  # PUMP and GATE; 1 where the log has no such column


def parse_table(content: bytes, rig: Rig) -> Table:
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = content[:HEADER_SEARCH_BYTES].decode("utf-8-sig", errors="replace")
    required = ["TIME", *rig.state_names, *rig.valve_names]
    header_line, delimiter, header = _find_header(head, required)
    _check_header(header, required, rig)
    names = required + [name for name in SUPPLY if name in header]

    cells = _read_cells(content, delimiter, header, header_line)
    cells = cells[[header.index(name) for name in names]].set_axis(names, axis=1)
    numbers = _to_numbers(cells).dropna(how="all")
    if numbers.empty:
        raise UserError("it has a header but no rows. Record again, or leave this file out.")
    if empty := numbers.columns[numbers.isna().all()].tolist():
        raise UserError(f"the columns {', '.join(empty)} hold no numbers. Record them too.")

    def columns(which: list[str]) -> Floats:
        return np.array(numbers.reindex(columns=which, fill_value=1.0), np.float64)

    return Table(
        lines=numbers.index.to_numpy(np.int64),
        time_s=columns(["TIME"])[:, 0],
        observations=columns(rig.state_names),
        valves=columns(rig.valve_names),
        supply=columns(SUPPLY),
    )


def _find_header(text: str, required: list[str]) -> tuple[int, str, list[str]]:
    """The line and the delimiter that yield the most column names. Titles may come first."""
    if not text.strip():
        raise UserError("it is empty. Record again, or leave this file out.")
    lines = itertools.islice(io.StringIO(text), HEADER_SEARCH_LINES)
    candidates = [
        (number, delimiter, [_column_name(cell) for cell in row])
        for number, line in enumerate(lines, 1)
        for delimiter in ",;\t|"
        for row in csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)
    ]
    best = max(candidates, key=lambda candidate: len(set(candidate[2]) & set(required)))
    if len(set(best[2]) & set(required)) < 2:
        raise UserError(
            f"no header row with {', '.join(required[:3])}, ... was found. "
            "Save the log as CSV in UTF-8, with its column names."
        )
    return best


def _column_name(cell: str) -> str:
    return cell.strip("\ufeff\xa0# \t\n").upper().replace("_", "-").replace(" ", "-")


def _check_header(header: list[str], required: list[str], rig: Rig) -> None:
    if missing := [name for name in required if name not in header]:
        markers = set(rig.state_names[rig.chambers :])
        kind = "marker columns" if markers.issuperset(missing) else "columns"
        raise UserError(
            f"it lacks the {kind} {', '.join(missing)}. "
            "Record them too, or describe a different arm with --rig."
        )
    if repeated := [name for name in required + SUPPLY if header.count(name) > 1]:
        raise UserError(f"it has two columns named {repeated[0]}. Rename or remove one.")
    # With a longer arm's log, some middle marker would pass for the tip.
    for name in (f"M{rig.modules + 1}-PL", f"M{rig.markers + 1}X"):
        if name in header:
            raise UserError(
                f"it has the column {name}, but the rig has {rig.modules} module(s) and "
                f"{rig.markers} markers. Describe this arm with --rig."
            )


def _read_cells(
    content: bytes, delimiter: str, header: list[str], header_line: int
) -> pd.DataFrame:
    """All cells, indexed by line number."""
    body = io.BytesIO(content if delimiter == "," else content.replace(b",", b"."))
    for _ in range(header_line):
        body.readline()
    spare = len(header)  # a cell here means that the row's cells have shifted
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about mixed types and surplus cells, handled below
            cells = pd.read_csv(
                body,
                encoding_errors="replace",
                sep=delimiter,
                names=range(spare + 1),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        words = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + header_line), str(error).strip())
        raise UserError(f"a row does not fit the header: {words}") from None
    cells.index += header_line + 1
    if (line := cells[spare].first_valid_index()) is not None:
        raise UserError(
            f"line {line} has more cells than the header. "
            "With decimal commas, separate the cells by semicolons."
        )
    return cells


def _to_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """Convert the columns that were read as text, and refuse any cell that is no number."""
    if not pd.api.types.is_numeric_dtype(cells["TIME"]):
        # Appending one log to another repeats the header.
        cells = cells[cells["TIME"].astype("string").fillna("").map(_column_name) != "TIME"]
    numbers = {}
    for name, column in cells.items():
        if pd.api.types.is_numeric_dtype(column):
            numbers[name] = column.astype(np.float64)
            continue
        words = column.astype("string").fillna("").str.strip().str.upper()
        # Beside decimal points a comma may group thousands, so it stays, and is refused.
        has_points = words.str.contains(".", regex=False).any()
        plain = words if has_points else words.str.replace(",", ".")
        plain = plain.str.replace("\u2212", "-").replace({"TRUE": "1", "FALSE": "0"})
        numbers[name] = pd.to_numeric(plain, errors="coerce").astype(np.float64)
        unread = words[numbers[name].isna() & (words != "")]
        if len(unread):
            line = unread.index[0]
            raise UserError(
                f"line {line}: {name} is {str(column[line])[:40]!r}, which is not a plain "
                "number. Correct the cell, or empty it."
            )
    return pd.DataFrame(numbers).replace([np.inf, -np.inf], np.nan)

"""From CSV files to runs sampled at the rig's period, with an account of what was mended."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from controller.arrays import Floats, Ints
from controller.errors import UserError
from controller.rig import Rig
from tuning.data.repair import Repair, repair, stretches
from tuning.data.table import Table, parse_table
from tuning.data.units import check_units

MAX_FILE_BYTES = 1_000_000_000
LONGEST_PAUSE_PERIODS = 4  # after a longer silence, a new run starts


@dataclass(frozen=True)
class Run:
    """Row i's valves act from observation i to observation i + 1."""

    observations: Floats
    valves: Floats


@dataclass(frozen=True)
class Overpressure:
    """A chamber that really was past the limit."""

    column: str
    first_line: int
    last_line: int
    peak_kpa: float


@dataclass(frozen=True)
class Recording:
    path: Path
    sha256: str
    rows: int
    runs: list[Run]
    repairs: list[Repair]
    overpressures: list[Overpressure]
    max_pressure_kpa: float


def load_recordings(paths: Sequence[Path], rig: Rig) -> list[Recording]:
    """Load files, and the CSV files below folders. One error names every file that is wrong."""
    recordings: dict[str, Recording] = {}
    problems = []
    for path in _files(paths):
        try:
            recording = _load(path, rig)
            recordings.setdefault(recording.sha256, recording)  # a copy adds nothing
        except UserError as error:
            problems.append(f"{path}: {error}")
    if problems:
        raise UserError("\n".join(problems))
    return list(recordings.values())


def all_runs(recordings: Sequence[Recording]) -> list[Run]:
    return [run for recording in recordings for run in recording.runs]


def pieces(runs: Sequence[Run], most_steps: int) -> list[Run]:
    """The runs, cut evenly. A piece's last row is the next one's first."""
    cut = []
    for run in runs:
        steps = len(run.valves) - 1
        edges = np.linspace(0, steps, 1 - (-steps // most_steps)).astype(int)
        cut += [Run(run.observations[a : b + 1], run.valves[a : b + 1]) for a, b in pairwise(edges)]
    return cut


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        found = [
            file
            for file in sorted(path.rglob("*.[cC][sS][vV]"))
            if file.is_file()
            # Hidden files and editors' lock files are not logs.
            and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        ]
        if not found:
            raise UserError(f"{path} holds no .csv file. Name a folder of recordings.")
        yield from found


def _load(path: Path, rig: Rig) -> Recording:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"it is over {MAX_FILE_BYTES / 1e9:g} GB. Split it into several files.")
    content = path.read_bytes()
    table = parse_table(content, rig)
    check_units(table, rig)
    valves = table.valves.copy()
    valves[:, 0::2] *= table.supply.prod(axis=1, keepdims=True)

    runs, overpressures, peaks = [], [], []
    parts, repairs = _split(table, valves, rig)
    for rows in parts:
        lines, time_s = table.lines[rows], table.time_s[rows]
        observations, mended = repair(lines, time_s, table.observations[rows], valves[rows], rig)
        repairs += mended
        pressures = observations[:, : rig.chambers]
        peaks.append(np.nan_to_num(pressures).max())
        overpressures += _overpressures(lines, pressures, rig)
        for start, stop in stretches(np.isfinite(observations.sum(axis=1))):
            whole = slice(start, stop)
            run = _resample(time_s[whole], observations[whole], valves[rows[whole]], rig.period_s)
            if len(run.valves) > 1:
                runs.append(run)
    if not runs:
        raise UserError("it has no usable rows that span one period. Leave this file out.")
    repairs.sort(key=lambda item: item.first_line)
    digest = hashlib.sha256(content).hexdigest()
    return Recording(path, digest, len(valves), runs, repairs, overpressures, float(max(peaks)))


def _split(table: Table, valves: Floats, rig: Rig) -> tuple[list[Ints], list[Repair]]:
    """The rows of each run: a new one starts where time restarts or pauses."""
    incomplete = np.isnan(table.time_s) | np.isnan(valves).any(axis=1)
    rows = np.flatnonzero(~incomplete)
    repeated = np.zeros_like(incomplete)
    repeated[rows[1:]] = np.diff(table.time_s[rows]) == 0
    repairs = [
        Repair("missing", columns, int(table.lines[start]), int(table.lines[stop - 1]), detail)
        for mask, columns, detail in (
            (incomplete, "TIME or valves", "empty cell: left out"),
            (repeated, "TIME", "same time as the row before: left out"),
        )
        for start, stop in stretches(mask)
    ]
    rows = rows[~repeated[rows]]
    steps = np.diff(table.time_s[rows])
    unknown_valves = np.diff(np.cumsum(incomplete)[rows]) > 1
    breaks = (steps < 0) | (steps > LONGEST_PAUSE_PERIODS * rig.period_s) | unknown_valves
    return [piece for piece in np.split(rows, np.flatnonzero(breaks) + 1) if len(piece)], repairs


def _overpressures(lines: Ints, pressures: Floats, rig: Rig) -> list[Overpressure]:
    return [
        Overpressure(name, int(lines[start]), int(lines[stop - 1]), float(kpa[start:stop].max()))
        for name, kpa in zip(rig.state_names, pressures.T, strict=False)
        for start, stop in stretches(kpa > rig.max_kpa)
    ]


def _resample(time_s: Floats, observations: Floats, valves: Floats, period_s: float) -> Run:
    """Interpolate the observations, and keep each valve's open time exactly."""
    time_s = time_s - time_s[0]
    grid = period_s * np.arange(int(time_s[-1] / period_s + 1e-6) + 2)
    edges = np.append(time_s, grid[-1])
    open_s = np.cumsum(np.vstack([0 * valves[:1], valves * np.diff(edges)[:, None]]), axis=0)
    open_on_grid = np.column_stack([np.interp(grid, edges, column) for column in open_s.T])
    return Run(
        np.column_stack([np.interp(grid[:-1], time_s, column) for column in observations.T]),
        (np.diff(open_on_grid, axis=0) / period_s).round(6).clip(0, 1),
    )

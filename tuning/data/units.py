"""Refuses a log whose numbers are in other units than seconds, kPa absolute, cm and fractions."""

import numpy as np

from controller.errors import UserError
from controller.logs import SUPPLY
from controller.rig import Rig
from tuning.data.table import Table

ATMOSPHERE_KPA = 101.3
KPA_PER = {"Pa": 1e-3, "hPa or mbar": 0.1, "psi": 6.895, "bar": 100.0, "MPa": 1000.0}
CM_PER = {"mm": 0.1, "inches": 2.54, "metres": 100.0}


def check_units(table: Table, rig: Rig) -> None:
    _check_time(table, rig)
    _check_pressures(table, rig)
    _check_markers(table, rig)
    _check_valves(table, rig)


def _check_time(table: Table, rig: Rig) -> None:
    steps = np.diff(table.time_s[np.isfinite(table.time_s)])
    if len(steps) == 0:
        return
    if np.mean(steps > 0) < 0.4:
        raise UserError("TIME does not rise from row to row. Keep the rows in recorded order.")
    step = float(np.median(steps[steps > 0]))
    if not rig.period_s / 30 <= step <= 2.5 * rig.period_s:
        guess = " It looks like milliseconds." if 30 < step / rig.period_s < 2500 else ""
        raise UserError(
            f"TIME advances by {step:.4g} a row, but the rig's period is {rig.period_s:g} s."
            f"{guess} Give TIME in seconds, or set period_s in the --rig file."
        )


def _check_pressures(table: Table, rig: Rig) -> None:
    low, high = rig.plausible_kpa
    for name, column in zip(rig.state_names[: rig.chambers], table.observations.T, strict=False):
        readings = column[np.isfinite(column)]
        if np.sum((readings >= low) & (readings <= high)) > 0.01 * len(readings):
            continue
        if len(readings) == 0 or (np.ptp(readings) == 0 and readings[0] <= 0):
            raise UserError(f"{name} has no reading: its sensor is dead. Leave this file out.")
        typical = float(np.median(readings))
        guesses = [unit for unit, kpa in KPA_PER.items() if low <= typical * kpa <= high]
        if low <= typical + ATMOSPHERE_KPA <= high:
            guesses.append("gauge pressure")
        guess = f" It looks like {' or '.join(guesses)}." if guesses else ""
        raise UserError(
            f"the pressure {name} is about {typical:.5g}, far from the rig's {rig.min_kpa:g} to "
            f"{rig.max_kpa:g} kPa.{guess} Convert pressures to units of kPa absolute."
        )


def _check_markers(table: Table, rig: Rig) -> None:
    reach = np.hypot(*table.observations[:, -2:].T)
    reach = reach[reach > 0]
    if len(reach) == 0:
        raise UserError("the tip marker is never seen. Leave this file out.")
    typical = float(np.median(reach))
    low, high = 0.66 * rig.length_cm, 2.0 * rig.length_cm
    if not low <= typical <= high:
        guesses = [unit for unit, cm in CM_PER.items() if low <= typical * cm <= high]
        raise UserError(
            f"the tip marker is about {typical:.4g} from the base, but the arm is "
            f"{rig.length_cm:g} cm long. It looks like {(guesses or ['pixels'])[0]}. Convert "
            "markers to units of cm from the base, or set module_length_cm in the --rig file."
        )


def _check_valves(table: Table, rig: Rig) -> None:
    values = np.hstack([table.valves, table.supply])
    for row, column in np.argwhere((values < 0) | (values > 1))[:1]:
        raise UserError(
            f"line {table.lines[row]}: {(rig.valve_names + SUPPLY)[column]} is "
            f"{values[row, column]:g}. Give valves as the open fraction, from 0 to 1."
        )

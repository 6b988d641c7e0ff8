"""The simulated arm's constants: their meaning, plausible ranges and fitted values.

A chamber's volume is measured as the length in cm by which it would stretch its side.
"""

import json
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.rig import Rig

Records = NDArray[Any]


class Prior(NamedTuple):
    guess: float
    low: float
    high: float


SUPPLY = {
    "pump_kpa": Prior(150, 128, 260),  # with every inlet shut
    # Each open inlet's load on the shared line. Logs that open one inlet at a time cannot tell,
    # so the floor is from the paper's full data, where four chambers each fill at 63% of one.
    "pump_droop": Prior(0.3, 0.24, 3),
    "drain_kpa": Prior(100.2, 98, 102),
    # The paper's logs read the sensors late in each period, which hides lags: hence their floors.
    "valve_lag_s": Prior(0.15, 0.1, 0.6),
    "base_rad": Prior(0, -0.2, 0.2),
}
CHAMBER = {
    "inlet": Prior(0.006, 0.001, 0.03),  # cm/s per kPa
    "outlet": Prior(0.03, 0.005, 0.15),
    "stiffness": Prior(1.8, 0.3, 6),  # kPa/cm
    "stiffening": Prior(0, -0.06, 0.3),  # kPa/cm^2
    "coupling": Prior(0.2, 0, 2),  # kPa that the partner's cm relieves
    "bend": Prior(0.1, 0.02, 0.3),  # rad/cm
    "stretch": Prior(0.5, 0.3, 0.7),  # of the centre line, cm/cm
}
MODULE = {
    "root_cm": Prior(1.1, 0.2, 3),  # the rigid plates at both ends
    "head_cm": Prior(1.5, 0.2, 3),
    "soft_cm": Prior(9.5, 7, 12),
    "rest_rad": Prior(0, -0.2, 0.2),
    "bend_fade": Prior(0, -0.05, 0.1),  # per cm of stretch
    "backlash_cm": Prior(0.8, 0.05, 4),
    "backlash_share": Prior(0.4, 0, 0.9),
    "bend_lag_s": Prior(1, 0.7, 4),
    "stretch_lag_s": Prior(1, 0.7, 4),
    "friction_kpa": Prior(1, 0, 5),  # in each chamber's wall
    "friction_cm": Prior(0.5, 0.1, 4),
    "pivot_kpa": Prior(0.5, 0, 4),  # against bending, felt by both chambers
    "creep_kpa": Prior(0.3, 0, 3),  # per cm that has not yet crept
    "creep_stretch": Prior(0.05, -0.3, 0.5),
    "creep_bend": Prior(0.05, -0.3, 0.5),
    "creep_s": Prior(15, 3, 120),
}
MARKER = {
    "along": Prior(0, -0.08, 0.08),  # from its even spacing, as a share of the soft length
    "aside_cm": Prior(0, -0.8, 0.8),
}
PRIORS = {"supply": SUPPLY, "chambers": CHAMBER, "modules": MODULE, "markers": MARKER}


class Constants(NamedTuple):
    """One record array for each group above, as Numba takes them."""

    supply: Records
    chambers: Records
    modules: Records
    markers: Records


def guessed(rig: Rig, which: str = "guess") -> Constants:
    """Constants at their priors' `guess`, `low` or `high`."""
    counts = (1, rig.chambers, rig.modules, rig.markers)
    groups = [
        _records(priors, [{k: getattr(prior, which) for k, prior in priors.items()}] * count)
        for priors, count in zip(PRIORS.values(), counts, strict=True)
    ]
    return _scaled(Constants(*groups), rig)


def builtin(rig: Rig) -> Constants:
    """The fit to the paper's arm. Another rig repeats its modules, scaled to its length."""
    table = json.loads(resources.files(__package__).joinpath("paper_arm.json").read_text())
    supply, chambers, modules, markers = (_records(PRIORS[key], table[key]) for key in PRIORS)
    if rig.markers_per_module != Rig().markers_per_module:
        markers = np.zeros_like(markers)
    repeated = Constants(
        supply,
        np.resize(chambers, rig.chambers),
        np.resize(modules, rig.modules),
        np.resize(markers, rig.markers),
    )
    return _scaled(repeated, rig)


def to_json(constants: Constants) -> str:
    table = {
        key: [{name: float(f"{row[name]:.5g}") for name in PRIORS[key]} for row in group]
        for key, group in constants._asdict().items()
    }
    return json.dumps(table, indent=1) + "\n"


def _records(priors: dict[str, Prior], rows: list[dict[str, float]]) -> Records:
    dtype = [(name, np.float64) for name in priors]
    return np.array([tuple(row[name] for name in priors) for row in rows], dtype=dtype)


def _scaled(constants: Constants, rig: Rig) -> Constants:
    ratio = rig.module_length_cm / Rig().module_length_cm
    for name in ("root_cm", "head_cm", "soft_cm"):
        constants.modules[name] *= ratio
    constants.chambers["stretch"] *= ratio
    return constants

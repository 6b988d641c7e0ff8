"""The octopus arm's build and its surroundings, in SI units. A point is complex: x + iy.

The masses come in pairs, a dorsal and a ventral one, from the base to the tip. A state has four
rows: each pair's centre, the half of it from there to the dorsal mass, and the rates of both.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.errors import UserError

Points = NDArray[np.complex128]

# After Yekutieli and colleagues, 2005.
LENGTH, BASE_WIDTH, TIP_WIDTH = 0.24, 0.015, 0.001
DENSITY, WATER_DENSITY, GRAVITY = 1042.0, 1022.0, 9.8
FEWEST_COMPARTMENTS, MOST_COMPARTMENTS = 4, 40


class Arm(NamedTuple):
    mass: Floats  # of each pair
    width: Floats  # of each pair, relaxed
    segment: float  # a compartment's relaxed length
    water_density: float
    sinking: float  # the acceleration of gravity less buoyancy
    rotates: bool


class Circle(NamedTuple):
    centre: complex = 0j
    radius: float = 0.0  # 0: there is none


class Scene(NamedTuple):
    goal: Circle = Circle()
    tip_only: bool = False  # or any part may touch the goal
    obstacle: Circle = Circle()


def build_arm(compartments: int = 10, gravity: bool = False, rotates: bool = False) -> Arm:
    if not FEWEST_COMPARTMENTS <= compartments <= MOST_COMPARTMENTS:
        raise UserError(f"an arm has {FEWEST_COMPARTMENTS} to {MOST_COMPARTMENTS} compartments.")
    segment, width = LENGTH / compartments, np.linspace(BASE_WIDTH, TIP_WIDTH, compartments + 1)
    near, far = width[:-1], width[1:]
    volumes = segment * (near**2 + near * far + far**2) / 3
    sinking = gravity * GRAVITY * (1 - WATER_DENSITY / DENSITY)
    mass = DENSITY / 2 * np.convolve(volumes, [1, 1])
    return Arm(mass, width, segment, WATER_DENSITY, sinking, rotates)


def straight(arm: Arm) -> Points:
    """Relaxed and at rest, along x, with the dorsal side up."""
    state = np.zeros((4, len(arm.mass)), complex)
    state[0], state[1] = arm.segment * np.arange(len(arm.mass)), 0.5j * arm.width
    return state


def corners(states: Points) -> Points:
    """The same rows for the masses: dorsal and ventral places, then their velocities."""
    centres, halves = states[..., 0::2, :], states[..., 1::2, :]
    return np.stack([centres + halves, centres - halves], axis=-2).reshape(states.shape)

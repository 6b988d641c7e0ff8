"""How the octopus arm moves: muscles, drag, gravity, and pressures that keep each area.

A compartment's area is the cross product of its axis and the sum of its two halves. The integrator
is symplectic Euler, with the pressures that restore each area by the step's end. What would need a
tiny step is a light pair ringing on its transverse muscle, so that muscle is taken implicitly: it
adds step x damping + step² x stiffness to the half's inertia.

LANES arms move at once. Their numbers lie in one flat array, by pair, then field, then lane, so
that the compiler sees fixed distances between the fields, and vectorises each loop over the lanes.
A `pair` is one row of that array, and NEXT reaches past its end into the following row.
"""

import numpy as np
from numba import njit

from controller.arrays import Floats, Ints
from tuning.octopus.arm import Arm, Circle, Points, Scene

NOTHING, GOAL, OBSTACLE = range(3)
# After Yekutieli and colleagues, 2005.
PASSIVE, ACTIVE, VISCOUS = 2e4, 1.32e5, 9.0  # each times a muscle's section over its length
REST_SHARE = 0.5
NORMAL_DRAG, TANGENTIAL_DRAG = 1.013, 0.0256

STEP_S = 2.5e-4  # for ten compartments or fewer
STEPS_BETWEEN_CONTACTS = 8

LANES = 8
# A point takes two fields. The first four are a state's rows.
CENTRE, HALF, CENTRE_RATE, HALF_RATE, ON_CENTRE, ON_HALF, BY_CENTRE, BY_HALF = range(0, 16, 2)
DORSAL, VENTRAL, TRANSVERSE, TORQUE, WORK, CURVE, PIVOT, LACK, SHARE, IMPULSE, FIELDS = range(
    16, 27
)
NEXT = FIELDS  # added to a field, gives the next pair's

_inline = njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)


@_inline
def _at(field: int, lane: int) -> np.uint64:
    return np.uint64(field * LANES + lane)  # unsigned, or Numba tests for a negative index


@_inline
def _get(pair: Floats, field: int, lane: int) -> complex:
    return complex(pair[_at(field, lane)], pair[_at(field + 1, lane)])


@_inline
def _set(pair: Floats, field: int, lane: int, point: complex) -> None:
    pair[_at(field, lane)], pair[_at(field + 1, lane)] = point.real, point.imag


@_inline
def _add(pair: Floats, field: int, lane: int, point: complex, factor: float) -> None:
    _set(pair, field, lane, _get(pair, field, lane) + _times(point, factor))


@_inline
def _dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@_inline
def _left(a: complex) -> complex:
    return complex(-a.imag, a.real)


@_inline
def _times(a: complex, factor: float) -> complex:
    return complex(a.real * factor, a.imag * factor)


@_inline
def _muscle(
    span: complex, rate: complex, rest: float, section: float, activation: float
) -> tuple[complex, float]:
    """The pull on its start, and the power that its active part gives."""
    length = np.sqrt(_dot(span, span))
    inverse, stretch = 1 / length, max(length - rest, 0.0)
    speed, active = _dot(span, rate) * inverse, section * ACTIVE * activation * stretch
    tension = active + section * (PASSIVE * stretch + VISCOUS * speed)
    return _times(span, tension * inverse), max(-active * speed, 0.0)


@_inline
def _drag(velocity: complex, along: complex, scale: float) -> complex:
    tangential, normal = _dot(velocity, along), _dot(velocity, _left(along))
    forward = -4 * TANGENTIAL_DRAG * scale * abs(tangential) * tangential
    return along * complex(forward, -NORMAL_DRAG * scale * abs(normal) * normal)


@_inline
def _pull_across(pair: Floats, weight: float, width: float, segment: float) -> None:
    for k in range(LANES):
        half, rate = _get(pair, HALF, k), _get(pair, HALF_RATE, k)
        activation = pair[_at(TRANSVERSE, k)]
        pull, power = _muscle(half + half, rate + rate, REST_SHARE * width, segment, activation)
        _set(pair, ON_CENTRE, k, complex(0, -weight))
        _set(pair, ON_HALF, k, -pull - pull)
        pair[_at(WORK, k)] += power


@_inline
def _pull_along(pair: Floats, side: int, width: float, segment: float, density: float) -> None:
    """One side of the compartment beyond this pair: its muscle, and its two corners' drag."""
    sign, section = 1.0 if side == DORSAL else -1.0, width * width / (2 * segment)
    for k in range(LANES):
        axis = _get(pair, NEXT + CENTRE, k) - _get(pair, CENTRE, k)
        length = np.sqrt(_dot(axis, axis))
        along, scale = _times(axis, 1 / length), density / 8 * length * width
        near = _get(pair, CENTRE_RATE, k) + _times(_get(pair, HALF_RATE, k), sign)
        far = _get(pair, NEXT + CENTRE_RATE, k) + _times(_get(pair, NEXT + HALF_RATE, k), sign)
        span = axis + _times(_get(pair, NEXT + HALF, k) - _get(pair, HALF, k), sign)
        pull, power = _muscle(span, far - near, REST_SHARE * segment, section, pair[_at(side, k)])
        on_near, on_far = pull + _drag(near, along, scale), _drag(far, along, scale) - pull
        _add(pair, ON_CENTRE, k, on_near, 1.0)
        _add(pair, ON_HALF, k, on_near, sign)
        _add(pair, NEXT + ON_CENTRE, k, on_far, 1.0)
        _add(pair, NEXT + ON_HALF, k, on_far, sign)
        pair[_at(WORK, k)] += power


@_inline
def _note_curve(pair: Floats) -> None:
    """Half the area's second derivative, from the rates as the last step's pressures left them."""
    for k in range(LANES):
        stretching = _get(pair, NEXT + CENTRE_RATE, k) - _get(pair, CENTRE_RATE, k)
        widening = _get(pair, HALF_RATE, k) + _get(pair, NEXT + HALF_RATE, k)
        pair[_at(CURVE, k)] = _dot(_left(stretching), widening)


@_inline
def _turning(base: Floats, radius: float, lane: int) -> complex:
    """The one way in which the base's half can move."""
    return _times(_left(_get(base, HALF, lane)), 1 / radius)


@_inline
def _eliminate(pair: Floats, area: float, gives: Floats, radius: float, step_s: float) -> None:
    """A row of the pressures' tridiagonal equations, less the row before, which `pair` holds.

    `gives` has the inverse inertias of the centres and the halves, from this pair on. The base has
    a `radius`, and the others 0.
    """
    near_centre, near_half, far_centre, far_half = (
        gives[0, 0],
        gives[0, 1],
        gives[1, 0],
        gives[1, 1],
    )
    rigid = 1 / (radius * radius) if radius else 0.0
    for k in range(LANES):
        half = _get(pair, HALF, k)
        halves = half + _get(pair, NEXT + HALF, k)
        # The area's gradient by the far centre, and by either half.
        by_centre = -_left(halves)
        by_half = _left(_get(pair, NEXT + CENTRE, k) - _get(pair, CENTRE, k))
        stretching = _get(pair, NEXT + CENTRE_RATE, k) - _get(pair, CENTRE_RATE, k)
        widening = _get(pair, HALF_RATE, k) + _get(pair, NEXT + HALF_RATE, k)
        lack = (area - _dot(by_half, halves)) / step_s - step_s * pair[_at(CURVE, k)]
        lack -= _dot(by_centre, stretching) + _dot(by_half, widening)
        diagonal = (near_centre + far_centre) * _dot(by_centre, by_centre)
        diagonal += (near_half + far_half) * _dot(by_half, by_half)
        diagonal -= near_half * rigid * _dot(by_half, half) ** 2
        link = near_half * _dot(by_half, _get(pair, BY_HALF, k))
        link -= near_centre * _dot(by_centre, _get(pair, BY_CENTRE, k))
        pair[_at(SHARE, k)] = share = link * pair[_at(PIVOT, k)]
        pair[_at(NEXT + PIVOT, k)] = 1 / (diagonal - share * link)
        pair[_at(NEXT + LACK, k)] = lack - share * pair[_at(LACK, k)]
        _set(pair, NEXT + BY_CENTRE, k, by_centre)
        _set(pair, NEXT + BY_HALF, k, by_half)


@_inline
def _press_and_move(pair: Floats, gives: Floats, step_s: float) -> None:
    """Solves for the pressure before this pair, given the one beyond it. Then moves the pair."""
    centre_gives, half_gives = gives[0, 0], gives[0, 1]
    for k in range(LANES):
        beyond = pair[_at(NEXT + IMPULSE, k)]
        before = pair[_at(LACK, k)] * pair[_at(PIVOT, k)] - pair[_at(SHARE, k)] * beyond
        pair[_at(IMPULSE, k)] = before
        _add(pair, CENTRE_RATE, k, _get(pair, BY_CENTRE, k), before * centre_gives)
        _add(pair, CENTRE_RATE, k, _get(pair, NEXT + BY_CENTRE, k), -beyond * centre_gives)
        _add(pair, HALF_RATE, k, _get(pair, BY_HALF, k), before * half_gives)
        _add(pair, HALF_RATE, k, _get(pair, NEXT + BY_HALF, k), beyond * half_gives)
        _add(pair, CENTRE, k, _get(pair, CENTRE_RATE, k), step_s)
        _add(pair, HALF, k, _get(pair, HALF_RATE, k), step_s)


@_inline
def _step(arm: Arm, arms: Floats, gives: Floats, step_s: float) -> None:
    pairs, width, radius, base = len(arm.mass), arm.width, arm.width[0] / 2, arms[0]
    for i in range(pairs):
        _pull_across(arms[i], arm.mass[i] * arm.sinking, width[i], arm.segment)
    for i in range(pairs - 1):
        _note_curve(arms[i])
        _pull_along(arms[i], DORSAL, (width[i] + width[i + 1]) / 2, arm.segment, arm.water_density)
        _pull_along(arms[i], VENTRAL, (width[i] + width[i + 1]) / 2, arm.segment, arm.water_density)
    for k in range(LANES):
        turning = _turning(base, radius, k)
        push = _dot(_get(base, ON_HALF, k), turning) + base[_at(TORQUE, k)] / radius
        _set(base, ON_HALF, k, _times(turning, push))
    for i in range(pairs):
        pair, centre_gives, half_gives = arms[i], gives[i, 0], gives[i, 1]
        for k in range(LANES):
            _add(pair, CENTRE_RATE, k, _get(pair, ON_CENTRE, k), step_s * centre_gives)
            _add(pair, HALF_RATE, k, _get(pair, ON_HALF, k), step_s * half_gives)
    for i in range(pairs - 1):
        area = arm.segment * (width[i] + width[i + 1]) / 2
        _eliminate(arms[i], area, gives[i:], 0.0 if i else radius, step_s)
    for i in range(pairs - 1, -1, -1):
        _press_and_move(arms[i], gives[i:], step_s)
    for k in range(LANES):  # the base's pair is rigid
        half = _get(base, HALF, k)
        _set(base, HALF, k, _times(half, radius / np.sqrt(_dot(half, half))))
        turning = _turning(base, radius, k)
        _set(base, HALF_RATE, k, _times(turning, _dot(_get(base, HALF_RATE, k), turning)))


@_inline
def _find_touches(arms: Floats, pairs: int, circle: Circle, nearest: Floats) -> None:
    """The square of each lane's least distance from the circle's centre to an edge."""
    nearest[:] = 1e9
    for i in range(pairs - 1 if circle.radius else 0):
        pair = arms[i]
        for sign in (1.0, -1.0):
            for k in range(LANES):
                start = _get(pair, CENTRE, k) + _times(_get(pair, HALF, k), sign)
                edge = (
                    _get(pair, NEXT + CENTRE, k) + _times(_get(pair, NEXT + HALF, k), sign) - start
                )
                way = circle.centre - start
                gap = way - _times(edge, min(max(_dot(way, edge) / _dot(edge, edge), 0.0), 1.0))
                nearest[k] = min(nearest[k], _dot(gap, gap))


@njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
def advance(
    arm: Arm, states: Points, activations: Floats, torques: Floats, seconds: float, scene: Scene
) -> tuple[Ints, Floats]:
    """Moves each state in place, until its first contact. Returns those, and the muscles' joules.

    An arm's activations have a row each for the dorsal, the ventral and the transverse muscles, and
    a column for each pair. A longitudinal muscle is in the column of its nearer end.
    """
    pairs, nearest = len(arm.mass), np.empty((2, LANES))
    step_s = STEP_S * min(1.0, 10 / (pairs - 1))
    implicit = 4 * arm.segment * step_s * (VISCOUS + step_s * (PASSIVE + ACTIVE) / 2)
    gives = np.column_stack((1 / arm.mass, 1 / (arm.mass + implicit)))
    gives[0, 0], gives[0, 1] = 0, arm.rotates * gives[0, 1]
    touched, work, steps = np.full(len(states), -1), np.zeros(len(states)), round(seconds / step_s)
    for first in range(0, len(states), LANES):
        arms = np.zeros((pairs + 1, FIELDS * LANES))  # a row of zeros lies beyond the tip
        for k in range(LANES):
            n = min(first + k, len(states) - 1)
            arms[0, _at(TORQUE, k)] = torques[n]
            for i in range(pairs):
                for row in range(4):
                    _set(arms[i], 2 * row, k, states[n, row, i])
                for row in range(3):
                    arms[i, _at(DORSAL + row, k)] = activations[n, row, i]
        moving = min(LANES, len(states) - first)
        for step in range(steps + 1):
            if step % STEPS_BETWEEN_CONTACTS == 0 or step == steps:
                _find_touches(arms, pairs, scene.obstacle, nearest[0])
                _find_touches(arms, 0 if scene.tip_only else pairs, scene.goal, nearest[1])
                for k in range(min(LANES, len(states) - first)):
                    way = _get(arms[pairs - 1], CENTRE, k) - scene.goal.centre
                    found = NOTHING
                    if nearest[0, k] < scene.obstacle.radius**2:
                        found = OBSTACLE
                    elif min(nearest[1, k], _dot(way, way)) < scene.goal.radius**2:
                        found = GOAL
                    if touched[first + k] < 0 and (found or step == steps):
                        touched[first + k], moving = found, moving - 1
                        for i in range(pairs):
                            work[first + k] += step_s * arms[i, _at(WORK, k)]
                            for row in range(4):
                                states[first + k, row, i] = _get(arms[i], 2 * row, k)
                if not moving:
                    break
            _step(arm, arms, gives, step_s)
    return touched, work

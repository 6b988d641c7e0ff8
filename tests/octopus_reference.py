"""The octopus arm as published, on its 22 masses and by RK4, to compare the product's with."""

import numba
import numpy as np


@numba.njit(cache=True)
def rates(state, activations, mass, width, sinking):
    """A state is places, then velocities, each of the dorsal and then the ventral masses."""
    count, (places, velocities) = len(width) - 1, state
    segment, forces = 0.24 / count, np.zeros_like(places)
    forces -= 1j * mass / 2 * sinking
    for kind in range(3):
        for i in range(count + (kind == 2)):
            if kind == 2:
                a, b, section, rest = (0, i), (1, i), segment, width[i] / 2
            else:
                a, b, rest = (kind, i), (kind, i + 1), segment / 2
                section = ((width[i] + width[i + 1]) / 2) ** 2 / (2 * segment)
            span = places[b] - places[a]
            along, stiffness = span / abs(span), 2e4 + 1.32e5 * activations[kind, i]
            speed = ((velocities[b] - velocities[a]) / along).real
            pull = along * section * (stiffness * max(abs(span) - rest, 0) + 9 * speed)
            forces[a] += pull
            forces[b] -= pull

    slopes, wanted = np.zeros((count, 2, count + 1), np.complex128), np.zeros(count)
    for i in range(count):
        axis = (places[0, i + 1] + places[1, i + 1] - places[0, i] - places[1, i]) / 2
        mean_width, ring = (width[i] + width[i + 1]) / 2, [(1, i), (1, i + 1), (0, i + 1), (0, i)]
        wanted[i] = 1e6 * segment * mean_width
        for k, corner in enumerate(ring):
            after, v = ring[(k + 1) % 4], velocities[corner] * abs(axis) / axis
            drag = 4 * 0.0256 * abs(v.real) * v.real + 1.013j * abs(v.imag) * v.imag
            forces[corner] -= 1022 / 8 * mean_width * axis * drag
            slopes[i][corner] = slope = -0.5j * (places[after] - places[ring[k - 1]])
            wanted[i] -= 1e6 * (places[corner].conjugate() * places[after]).imag / 2
            wanted[i] -= 2000 * (slope.conjugate() * velocities[corner]).real
            wanted[i] -= (velocities[corner].conjugate() * velocities[after]).imag
    gives = 2 / mass
    gives[0] = 0
    moves = (slopes * gives).reshape(count, -1)
    matrix = (moves.conjugate() @ slopes.reshape(count, -1).T).real
    pressures = np.linalg.solve(matrix, wanted - (moves.conjugate() @ forces.ravel()).real)
    pressed = (pressures.astype(np.complex128) @ moves).reshape(2, -1)
    return np.stack((velocities, forces * gives + pressed))


def rk4(state, activations, arm, seconds, step=1e-4):
    constants = activations, arm.mass, arm.width, arm.sinking
    for _ in range(round(seconds / step)):
        a = rates(state, *constants)
        b = rates(state + step / 2 * a, *constants)
        c = rates(state + step / 2 * b, *constants)
        state = state + step / 6 * (a + 2 * b + 2 * c + rates(state + step * c, *constants))
    return state

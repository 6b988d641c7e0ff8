"""Orders spots along the arm, and refuses to guess when more than one order would do."""

from collections.abc import Iterator

import numpy as np

from controller.arrays import Floats
from controller.errors import UserError
from controller.rig import Rig

LINK_RANGE = (1.5, 12.0)  # in marker widths; the paper's arm has 2.5 to 8.3
SHARPEST_TURN = np.radians(45)  # from one link to the next; the paper's arm has 20
MOST_MISFIT = 0.2  # of the mean link; the paper's photos have 0.12
MOST_STEPS = 20_000


class MarkersLost(UserError):
    pass


def fits_the_arm(points: Floats, links_cm: tuple[float, ...], rig: Rig) -> bool:
    """A module stretches all its links alike, so a skipped or false marker breaks the pattern."""
    if len(links_cm) != rig.markers:
        return True
    links = np.hypot(*np.diff(points, axis=0).T).reshape(rig.modules, -1)
    rest = np.reshape(links_cm, links.shape)
    seen, expected = (x - x.mean(axis=1, keepdims=True) for x in (links, rest))
    scale = max((seen * expected).sum(), 0) / max((expected**2).sum(), 1e-3 * rest.sum())
    return bool(np.abs(seen - scale * expected).max() < MOST_MISFIT * links.mean())


def order_markers(
    spots: Floats, size_px: float, base_px: Floats, links_cm: tuple[float, ...], rig: Rig
) -> Floats:
    """The markers from base to tip. Spots that are not on the arm are left out."""
    count = rig.markers + 1
    if len(spots) < count:
        raise MarkersLost(
            f"only {len(spots)} of the {count} markers are in view. Uncover them, or check the "
            "light and the calibration."
        )
    from_base = np.hypot(*(spots - base_px).T)
    chains = []
    for chain in _chains(spots @ np.array([1, 1j]), size_px, count):
        if from_base[chain[0]] < from_base[chain[-1]] and fits_the_arm(spots[chain], links_cm, rig):
            chains.append(chain)
        if len(chains) > 1:
            raise MarkersLost(
                f"an extra spot of the markers' colour is near the arm ({len(spots)} spots, for "
                f"{count} markers). Remove it."
            )
    if not chains:
        raise MarkersLost(
            f"{len(spots)} spots are in view, but no {count} of them form the arm: a marker is "
            "hidden, or has moved since the calibration."
        )
    return np.asarray(spots[chains[0]])


def _chains(spots: Floats, size_px: float, count: int) -> Iterator[list[int]]:
    """Every smooth path through `count` spots, which are complex numbers."""
    links = spots - spots[:, None]
    is_near = (np.abs(links) > LINK_RANGE[0] * size_px) & (np.abs(links) < LINK_RANGE[1] * size_px)
    neighbours = [np.flatnonzero(row).tolist() for row in is_near]
    headings, straight = (links / np.maximum(np.abs(links), 1e-9)).tolist(), np.cos(SHARPEST_TURN)
    paths = [[a, b] for a, near in enumerate(neighbours) for b in near]
    for _ in range(MOST_STEPS):
        if not paths:
            return
        path = paths.pop()
        if len(path) == count:
            yield path
            continue
        last, back = path[-1], headings[path[-2]][path[-1]].conjugate()
        paths += [
            [*path, ahead]
            for ahead in neighbours[last]
            if (headings[last][ahead] * back).real > straight and ahead not in path
        ]
    raise MarkersLost("too many spots have the markers' colour. Clear the arm's surroundings.")

"""Tests one chamber's valves and sensor, with too little water to do harm if they are miswired."""

from collections.abc import Sequence

import numpy as np

from controller.arrays import Floats
from controller.link.board import ValveBoard

FILL_S, SETTLE_S, HOLD_S, DRAIN_S = 4.0, 1.0, 5.0, 8.0
ROOM_KPA = 6.0  # more than two fillings add
RISE_KPA = 0.3
LEAK_KPA = 0.15  # creep alone takes a fifth of this


def diagnose(board: ValveBoard, chamber: int) -> list[str]:
    """What is wrong with the chamber; nothing if it is sound. The board must be armed."""
    names = board.rig.state_names
    inlet, outlet = board.rig.valve_names[2 * chamber : 2 * chamber + 2]

    def after(valves: Sequence[str], seconds: float) -> Floats:
        board.hold(valves, seconds)
        settled = [state.kpa for state in board.hold([], SETTLE_S)]
        return np.asarray(np.mean(settled[len(settled) // 2 :], axis=0))

    start = after([], 0)
    # With swapped wiring, any chamber might be the one that fills.
    if start.max() > board.rig.max_kpa - ROOM_KPA:
        return [f"not tested: {names[start.argmax()]} is too full. Open its outlet first."]
    filled = after([inlet], FILL_S)
    rise = filled - start
    if rise.max() < RISE_KPA:
        # The gate opens only with an inlet, so a swapped inlet fills only if both are commanded.
        board.hold([], FILL_S * 4)  # or the board would add the two fillings up to a fault
        if (after([inlet, outlet], FILL_S) - filled)[chamber] >= RISE_KPA:
            return [f"{inlet} and {outlet} are swapped."]
        return [f"{inlet} raises no pressure. Check it, the pump, the gate and the sensor's tube."]
    if rise.argmax() != chamber:
        return [f"{inlet} raises {names[rise.argmax()]}: their valves or sensors are swapped."]

    problems = []
    held = after([], HOLD_S)
    lost = (filled - held)[chamber]
    if lost > LEAK_KPA:
        problems.append(f"it leaks, or {outlet} is stuck open: {lost:.2f} kPa lost while shut.")
    elif (held - after([outlet], DRAIN_S))[chamber] < LEAK_KPA:
        problems.append(f"{outlet} does not drain it. Check that valve and its wiring.")
    return problems

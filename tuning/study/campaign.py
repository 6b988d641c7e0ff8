"""The fault campaign on the virtual rig."""

from collections.abc import Iterator

import numpy as np

from controller.terminal import note
from tuning.study.cases import RIG, Shelf
from tuning.virtual.campaign import CONTROL, KINDS, run_campaign

EACH = 50


def table(shelf: Shelf) -> Iterator[list[str]]:
    bundle = shelf.bundle("builtin", "full", "default").read_bytes()
    verdicts = run_campaign(bundle, range(EACH * len(KINDS)))
    yield [
        "Fault",
        "Peak kPa",
        "Restarts",
        "Damaged files",
        f"Named, of {EACH}",
        "After, s: median (most)",
    ]
    yield ["---"] * 6
    for kind in KINDS:
        group = [verdict for verdict in verdicts if verdict.kind == kind]
        delays = [v.named_after_s for v in group if v.named_after_s is not None]
        yield [
            kind.capitalize(),
            f"{max(verdict.peak_kpa for verdict in group):.2f}",
            str(sum(verdict.has_restarted for verdict in group)),
            str(sum(bool(verdict.damage) for verdict in group)),
            str(len(delays)),
            f"{np.median(delays):.1f} ({max(delays):.1f})" if delays else "",
        ]
    for verdict in verdicts:
        is_misnamed = (verdict.named_after_s is None) != (verdict.kind == CONTROL)
        if is_misnamed or verdict.peak_kpa > RIG.max_kpa or verdict.has_restarted or verdict.damage:
            note(str(verdict))

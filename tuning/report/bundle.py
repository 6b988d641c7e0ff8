"""What `softarm inspect` says about a bundle."""

from pathlib import Path
from typing import Any

import msgspec

from controller import Controller
from controller.bundle import load_bundle
from controller.rig import Rig
from controller.terminal import wrap


def describe_bundle(path: Path, rig: Rig | None) -> tuple[dict[str, Any], str]:
    """The facts, and the same for reading."""
    Controller.load(path, rig)
    bundle = load_bundle(path)
    model, settings, origin = bundle.policy.model, bundle.policy.settings, bundle.provenance
    facts = {
        "rig": msgspec.to_builtins(bundle.rig),
        "model": {"hidden": model.hidden, "activation": model.activation},
        "view": msgspec.to_builtins(bundle.policy.view),
        "settings": msgspec.to_builtins(settings),
        "provenance": msgspec.to_builtins(origin),
        "self_tests_passed": len(bundle.self_test),
    }
    lines = [
        f"{path}: a model predictive controller, with {settings.valves} valves",
        f"Rig: {bundle.rig.modules} module(s), {bundle.rig.markers} markers, a period of "
        f"{bundle.rig.period_s:g} s, at most {bundle.rig.max_kpa:g} kPa",
        f"Model: {' x '.join(map(str, model.hidden))} {model.activation} units",
        f"Planner: {settings.planner.horizon} periods ahead, anew every {settings.replan_every}",
        f"Tuned: {origin.recipe} recipe, seed {origin.seed}, {len(origin.scores)} trials, best "
        f"score {min(origin.scores, default=float('nan')):.2f} on the surrogate",
        f"Data: {origin.samples} samples from {', '.join(source.name for source in origin.data)}",
        f"Self-test: {len(bundle.self_test)} checks passed",
    ]
    return facts, wrap("\n".join(lines))

"""The core as the Pi runs it: cross-built, under qemu."""

import re
import subprocess

import numpy as np
from support import ROOT, tool

from controller.bundle import load_bundle
from controller.core import ffi
from controller.model import Model
from controller.mpc import native_options
from controller.runtime import SELF_TEST_TOLERANCE

NATIVE = ROOT / "native"


def cross_compile(*arguments):
    flags = re.findall(r'"(-[fOs].*?)"', (ROOT / "setup.py").read_text())
    command = [tool("aarch64-linux-gnu-gcc"), *flags, f"-I{NATIVE}", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_a_bundle_gives_the_same_valves(bundle, controller, arm, tmp_path):
    loaded, program = load_bundle(bundle), tmp_path / "replay"
    cross_compile(
        "-static", *NATIVE.glob("*.c"), ROOT / "tests/native/replay.c", "-lm", "-o", program
    )
    steps = [[1, *check.observation, *check.target] for check in loaded.self_test]
    expected, checks = [check.valves for check in loaded.self_test], len(steps)
    for step in range(80):
        steps.append([step == 0, *arm.observe(), 3, 29])
        expected.append(controller.step(steps[-1][1:-2], (3, 29)))
        arm.advance(expected[-1])

    model, values = Model(loaded.policy.model), loaded.policy.model.values
    structs = [model.shape, native_options(loaded.policy, loaded.rig, model)]
    parts = [*map(ffi.buffer, structs), len(values).to_bytes(8, "little"), values]
    given = b"".join([*map(bytes, parts), np.array(steps).tobytes()])
    command = [tool("qemu-aarch64"), "-cpu", "cortex-a72", program]
    done = subprocess.run(command, input=given, capture_output=True, check=True)
    same = np.abs(np.frombuffer(done.stdout).reshape(-1, 8) - expected).max(axis=1)
    same = same <= SELF_TEST_TOLERANCE
    # In a run, a last bit can tip the choice of a valve, and the next steps with it.
    assert checks >= 4 and same[:checks].all() and same[checks:].mean() > 0.9


def innermost_loops(assembly, function):
    body = re.search(rf"^{function}:\n(.*?)\.size", assembly, re.S | re.M)[1]
    blocks = re.findall(r"^(\.L\d+):\n((?:\t.*\n)+)", body, re.M)
    ends = [
        (lines, re.search(rf"\t(b\w*|cbn?z)\t.*{re.escape(label)}\n", lines))
        for label, lines in blocks
    ]
    return [lines[: end.end()] for lines, end in ends if end]


def test_the_hot_loops_are_neon_and_do_not_spill():
    assembly = cross_compile("-S", NATIVE / "kernels.c", "-o", "-")
    for function, widest in [("multiply", 18), ("multiply_row", 8), ("activate", 5)]:
        loops = [loop for loop in innermost_loops(assembly, function) if "fml" in loop]
        assert max(len(re.findall(r"fml[as]\tv\d+\.4s", loop)) for loop in loops) >= widest
        assert not any(re.search(r"\[sp|fmadd", loop) for loop in loops), function

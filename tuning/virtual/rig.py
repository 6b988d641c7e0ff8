"""The simulated arm, plumbed and wired to a virtual board, in simulated time."""

import numpy as np

from controller.config import Setup
from tuning.sim.arm import Sensors, SimulatedArm
from tuning.virtual.board import VirtualBoard
from tuning.virtual.camera import VirtualCamera

PUMP, GATE = 16, 17  # among the board's outputs
KPA_PER_VOLT, KPA_AT_ZERO = 50.0, 10.0  # the paper's sensors
ON_CHIP_NOISE_VOLTS = 0.0015  # a third of a step


def volts(kpa: float) -> float:
    return (kpa - KPA_AT_ZERO) / KPA_PER_VOLT


class VirtualRig:
    """The public attributes that follow `board` are what faults change."""

    def __init__(self, setup: Setup, emulate: bool = False, seed: int = 0) -> None:
        self.rig = rig = setup.rig
        self.arm = SimulatedArm(rig)
        self.arm.reset(seed)
        self.rng = np.random.default_rng(seed)
        self.now_ms, self.peak_kpa = 0, 0.0
        self.pump_starts, self._is_pumping = 0, False
        self.camera = VirtualCamera(rig, seed)
        self.board = VirtualBoard(setup, emulate)
        self.board.wires.random = seed
        is_on_chip = setup.board.sensor == "on-chip"
        self._noise_volts = ON_CHIP_NOISE_VOLTS if is_on_chip else Sensors().kpa / KPA_PER_VOLT

        self.sensor_of = np.arange(rig.chambers)  # the chamber that each input measures
        self.driver_of = np.arange(rig.controls)  # the output that drives each valve
        self.fixed_volts: dict[int, float] = {}
        self.blocked_kpa: dict[int, float] = {}  # unlike those, these keep their noise
        self.fixed_valves: dict[int, float] = {}
        self.leaks = np.zeros(rig.chambers)  # in open outlets
        self.is_plugged_in, self.line_noise = True, 0.0

    def run(self, ms: int, slice_ms: int = 10) -> None:
        wires, chambers = self.board.wires, self.rig.chambers
        while ms > 0:
            step_ms = min(ms, slice_ms)
            for index, kpa in enumerate(self.arm.truth[self.sensor_of].tolist()):
                wires.volts[index] = self.fixed_volts.get(
                    index, volts(self.blocked_kpa.get(index, kpa))
                )
                wires.noise_volts[index] = 0 if index in self.fixed_volts else self._noise_volts
            self.board.run(step_ms)
            on = np.array(list(wires.open_ms)) / step_ms
            self.pump_starts += bool(on[PUMP]) > self._is_pumping
            self._is_pumping = bool(on[PUMP])
            valves = on[self.driver_of]
            valves[list(self.fixed_valves)] = list(self.fixed_valves.values())
            valves[0::2] = np.minimum(valves[0::2], min(on[PUMP], on[GATE]))
            self.arm.advance(valves, step_ms / 1000, self.leaks)
            self.peak_kpa = max(self.peak_kpa, self.arm.truth[:chambers].max())
            self.now_ms, ms = self.now_ms + step_ms, ms - step_ms

    def write(self, data: bytes) -> None:
        self.board.write(self._through_cable(data))

    def read(self) -> bytes:
        return self._through_cable(self.board.read())

    def _through_cable(self, data: bytes) -> bytes:
        if not self.is_plugged_in:
            return b""
        if not self.line_noise:
            return data
        flips = (self.rng.random(len(data)) < self.line_noise) << self.rng.integers(
            8, size=len(data)
        )
        return bytes(np.frombuffer(data, np.uint8) ^ flips.astype(np.uint8))


class VirtualPort:
    """A serial port on which waiting moves simulated time. Opening it resets the board."""

    def __init__(self, rig: VirtualRig) -> None:
        self._rig = rig
        rig.read()
        rig.board.reset()

    def write(self, data: bytes) -> None:
        self._rig.write(data)

    def read(self, timeout_s: float) -> bytes:
        until = self.now() + timeout_s
        while not (data := self._rig.read()) and (left_s := until - self.now()) > 0:
            self._rig.run(10 if left_s > 0.06 else 1)
        return data

    def now(self) -> float:
        return self._rig.now_ms / 1000

    def close(self) -> None:
        pass

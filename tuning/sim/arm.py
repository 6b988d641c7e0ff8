"""The simulated arm as a controller meets it: valves in, noisy observations out."""

import numpy as np

from controller.arrays import Floats
from controller.rig import Rig
from tuning.sim import physics
from tuning.sim.constants import Constants, Noise, builtin

# Each run starts drained, but not identically: the arm keeps some memory of its last run.
HOME_VOLUME_CM = (-0.1, 0.3)
HOME_FRICTION = -0.6
HOME_SLACK = 0.3


class SimulatedArm:
    def __init__(
        self, rig: Rig, constants: Constants | None = None, noise: Noise | None = None
    ) -> None:
        self.rig = rig
        self.constants = builtin(rig) if constants is None else constants
        noise = noise or Noise()
        self._noise = np.repeat([noise.kpa, noise.cm], [rig.chambers, 2 * rig.markers])
        self.reset(0)

    def reset(self, seed: int) -> None:
        """Go home."""
        self._rng = np.random.default_rng(seed)
        volumes = self._rng.uniform(*HOME_VOLUME_CM, (self.rig.modules, 2))
        slack = self._rng.uniform(-HOME_SLACK, HOME_SLACK, self.rig.modules)
        friction = np.full_like(volumes, HOME_FRICTION)
        self._state = physics.resting_state(self.constants, volumes, friction, slack)
        self.truth: Floats = np.empty(self.rig.states)
        physics.measure(self.constants, self._state, self.truth)

    def observe(self) -> Floats:
        noise: Floats = self._noise * self._rng.standard_normal(len(self._noise))
        return self.truth + noise

    def advance(self, valves: Floats, seconds: float = 0, leaks: Floats | None = None) -> None:
        """By `seconds`, or by one period."""
        leaks = np.zeros(self.rig.chambers) if leaks is None else leaks
        physics.advance(self.constants, self._state, valves, seconds or self.rig.period_s, leaks)
        physics.measure(self.constants, self._state, self.truth)

"""The cart-pole swing-up of PILCO (Deisenroth and Rasmussen 2011)."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from mbrl.envs.controllers import Vector

CART, POLE, LENGTH, FRICTION, GRAVITY = 0.5, 0.5, 0.5, 0.1, 9.82  # SI units
PERIOD, SUBSTEPS = 0.1, 5
FORCE, COST_WIDTH = 10.0, 0.25
START_NOISE, SENSOR_NOISE = 0.1, 0.01


class CartPoleSwingUp(gym.Env[Vector, Vector]):
    """It observes the position, the velocity, the angular velocity and the angle from hanging.

    The reward is 1 less the saturating cost of the tip's distance from above the origin.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = gym.spaces.Box(-FORCE, FORCE, (1,), np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = START_NOISE * self.np_random.normal(size=4)
        return self._observed(), {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        force, step, state = float(action[0]), PERIOD / SUBSTEPS, self.state
        for _ in range(SUBSTEPS):  # Runge-Kutta
            first = rates(state, force)
            second = rates(state + step / 2 * first, force)
            third = rates(state + step / 2 * second, force)
            state = state + step / 6 * (
                first + 2 * (second + third) + rates(state + step * third, force)
            )
        self.state, (position, _, _, angle) = state, state
        distance = math.hypot(position + LENGTH * math.sin(angle), LENGTH * (1 + math.cos(angle)))
        return self._observed(), math.exp(-0.5 * (distance / COST_WIDTH) ** 2), False, False, {}

    def _observed(self) -> Vector:
        return self.state + SENSOR_NOISE * self.np_random.normal(size=4)


def rates(state: Vector, force: float) -> Vector:
    _, velocity, spin, angle = state
    sine, cosine, push = math.sin(angle), math.cos(angle), force - FRICTION * velocity
    inertia, whirl = 4 * (CART + POLE) - 3 * POLE * cosine**2, POLE * LENGTH * spin**2 * sine
    acceleration = (2 * whirl + 3 * POLE * GRAVITY * sine * cosine + 4 * push) / inertia
    torque = 3 * whirl * cosine + 6 * (CART + POLE) * GRAVITY * sine + 6 * push * cosine
    return np.array([velocity, acceleration, -torque / (LENGTH * inertia), spin])

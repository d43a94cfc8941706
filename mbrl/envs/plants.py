"""Quick regulation tasks, each with the classical controller that an engineer would try first.

The PI gains minimise the cost of the episodes with seeds 0 to 9, by Nelder-Mead.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.linalg import expm

from mbrl.envs.controllers import PI, Controller, Vector, lqr_gain


class Plant(gym.Env[Vector, Vector]):
    """A subclass supplies `start`, `advance` and `baseline`."""

    state: Vector

    def __init__(self, observations: int, low: float, high: float, actions: int = 1) -> None:
        self.low, self.high = low, high
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (observations,), np.float64)
        self.action_space = gym.spaces.Box(low, high, (actions,), np.float64)

    def start(self) -> Vector:
        raise NotImplementedError

    def advance(self, action: Vector) -> tuple[Vector, float, bool]:
        """The next state, the reward, and whether the plant trips."""
        raise NotImplementedError

    def baseline(self) -> Controller:
        """A new controller, for one episode."""
        raise NotImplementedError

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.start()
        return self.state.copy(), {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        self.state, reward, tripped = self.advance(np.clip(action, self.low, self.high))
        return self.state.copy(), float(reward), bool(tripped), False, {}

    def set_point(self, last: float, low: float, high: float, mean_steps: int) -> float:
        """It jumps at random times."""
        chance, new = self.np_random.random(), self.np_random.uniform(low, high)
        return new if chance < 1 / mean_steps else last


def baseline_return(env: gym.Env[Any, Any], seeds: Sequence[int]) -> float | None:
    """The mean return of a plant's own controller, or None for any other env."""
    if not isinstance(plant := env.unwrapped, Plant):
        return None
    total = 0.0
    for seed in seeds:
        observation, controller, has_ended = env.reset(seed=seed)[0], plant.baseline(), False
        while not has_ended:
            observation, reward, terminated, truncated, _ = env.step(controller(observation))
            total, has_ended = total + float(reward), terminated or truncated
    return total / len(seeds)


class LinearPlant(Plant):
    """x <- A x + B u + noise, at a cost of x'x + 0.1 u'u.

    `draw` seeds A and B, and `radius` is the size of A's largest eigenvalue.
    """

    PERIOD, EFFORT, NOISE, LIMIT = 0.2, 0.1, 0.05, 10.0

    def __init__(
        self, radius: float = 1.05, draw: int = 0, states: int = 4, actions: int = 2
    ) -> None:
        super().__init__(states, -self.LIMIT, self.LIMIT, actions)
        random = np.random.default_rng(draw)
        a = expm(self.PERIOD * random.normal(size=(states, states)))
        self.a = a * radius / np.abs(np.linalg.eigvals(a)).max()
        self.b = self.PERIOD * random.normal(size=(states, actions))

    def start(self) -> Vector:
        return self.np_random.normal(size=len(self.a))

    def advance(self, action: Vector) -> tuple[Vector, float, bool]:
        cost = self.state @ self.state + self.EFFORT * action @ action
        noise = self.NOISE * self.np_random.normal(size=len(self.a))
        return self.a @ self.state + self.b @ action + noise, -float(cost), False

    def baseline(self) -> Controller:
        states, actions = self.b.shape
        gain = lqr_gain(self.a, self.b, np.eye(states), self.EFFORT * np.eye(actions))
        return lambda state: -gain @ state


class Reactor(Plant):
    """A cooled, exothermic stirred tank (Seborg et al., Process Dynamics and Control, chapter 2).

    It observes the concentration in mol/L, the temperature in K and the concentration's set-point.
    The action is the coolant's temperature.
    """

    MINUTES, SUBSTEPS = 0.25, 25

    def __init__(self) -> None:
        super().__init__(3, 295.0, 302.0)

    def start(self) -> Vector:
        return self.np_random.uniform([0.85, 320, 0.85], [0.9, 326, 0.91])

    def advance(self, action: Vector) -> tuple[Vector, float, bool]:
        concentration, temperature, target = self.state.tolist()
        coolant, minutes = float(action[0]), self.MINUTES / self.SUBSTEPS
        for _ in range(self.SUBSTEPS):
            rate = 7.2e10 * math.exp(-8750 / temperature) * concentration
            heating = 350 - temperature + 209.2 * rate + 2.092 * (coolant - temperature)
            concentration += minutes * (1 - concentration - rate)
            temperature += minutes * heating
        cost = 1000 * (concentration - target) ** 2
        target = self.set_point(target, 0.85, 0.91, 30)
        return np.array([concentration, temperature, target]), -cost, False

    def baseline(self) -> Controller:
        return PI(-256.0, -28.0, self.low, self.high, integral=299.0)


class Motor(Plant):
    """Current control of a DC motor, which trips when the current passes its limit of 1.

    It observes the current, the back EMF and the set-point. One step at full voltage trips it.
    """

    DECAY, GAIN, TRIP_COST = 0.9, 1.5, 10.0

    def __init__(self) -> None:
        super().__init__(3, -1.0, 1.0)

    def start(self) -> Vector:
        return self.np_random.uniform([0, 0.1, -0.5], [0, 0.3, 0.5])

    def advance(self, action: Vector) -> tuple[Vector, float, bool]:
        current, back_emf, target = self.state.tolist()
        current = self.DECAY * current + self.GAIN * (action[0] - back_emf)
        cost = self.TRIP_COST if (tripped := abs(current) > 1) else abs(current - target) / 2
        target = np.clip(target + 0.02 * self.np_random.normal(), -0.5, 0.5)
        return np.array([current, back_emf, target]), -cost, tripped

    def baseline(self) -> Controller:
        return PI(0.59, 0.08, self.low, self.high, integral=0.2)


class DeadTime(Plant):
    """A first-order lag, which an action reaches `delay` steps late.

    It observes the output and its set-point, so an agent needs `env.history` of `delay` or more.
    """

    LAG, NOISE = 10.0, 0.005  # steps, and the output's units

    def __init__(self, delay: int = 4) -> None:
        super().__init__(2, -1.0, 1.0)
        self.delay = delay

    def start(self) -> Vector:
        self.on_the_way = deque([0.0] * self.delay)
        return np.array([0.0, self.np_random.uniform(-0.5, 0.5)])

    def advance(self, action: Vector) -> tuple[Vector, float, bool]:
        output, target = self.state.tolist()
        self.on_the_way.append(float(action[0]))
        output += (self.on_the_way.popleft() - output) / self.LAG
        output += self.NOISE * self.np_random.normal()
        cost = abs(output - target)
        return np.array([output, self.set_point(target, -0.5, 0.5, 50)]), -cost, False

    def baseline(self) -> Controller:
        return PI(1.38, 0.114, self.low, self.high)

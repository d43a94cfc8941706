"""Classical controllers, as functions from an observation to an action."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_discrete_are

Vector = NDArray[np.float64]
Controller = Callable[[Vector], Vector]


def lqr_gain(a: Vector, b: Vector, q: Vector, r: Vector) -> Vector:
    """The K of u = -K x that minimises the sum of x'Qx + u'Ru, where x <- A x + B u."""
    cost_to_go = solve_discrete_are(a, b, q, r)
    return np.asarray(np.linalg.solve(r + b.T @ cost_to_go @ b, b.T @ cost_to_go @ a), np.float64)


@dataclass
class PI:
    """Drives an observation's first element to its last. The integral stops at the bounds."""

    gain: float
    integral_gain: float  # a step
    low: float
    high: float
    integral: float = 0.0

    def __call__(self, observation: Vector) -> Vector:
        error = observation[-1] - observation[0]
        wanted = self.gain * error + self.integral + self.integral_gain * error
        if self.low < wanted < self.high:
            self.integral += self.integral_gain * error
        return np.array([min(max(wanted, self.low), self.high)])

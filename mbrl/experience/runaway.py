"""Tells the steps at which an unstable plant has run away.

Under random actions its states grow by orders of magnitude. They would set every scale, and leave
the region where the plant is meant to work too small for a network to resolve.
"""

from typing import NamedTuple, Self

import numpy as np

from mbrl.experience.envs.spaces import Array

FIRST_STEPS = 10  # of an episode, which show where the plant is meant to work
COSTLIER = 20  # times their mean cost
FARTHER = 3  # of their standard deviations
LEAST_SHARE, MOST_SHARE = 0.15, 0.9  # of the steps


class Runaway(NamedTuple):
    """A step has run away if it is both far costlier and far from where episodes start."""

    least_reward: Array
    centre: Array  # [O]
    reach: Array  # [O]

    @classmethod
    def shown_by(cls, observation: Array, reward: Array, age: Array) -> Self | None:
        """From steps [B, O] and [B], each `age` steps into its episode. Most tasks have none."""
        cost, is_early = reward.max() - reward, age < FIRST_STEPS
        limit = max(COSTLIER * cost[is_early].mean(), np.quantile(cost, 1 - MOST_SHARE))
        early = observation[is_early]
        found = cls(np.asarray(reward.max() - limit), early.mean(0), FARTHER * early.std(0))
        if (beyond := found.holds_for(observation, reward)).mean() < LEAST_SHARE:
            return None
        # The cost crosses the limit and goes on growing, where a new set-point makes it jump.
        low, high = np.quantile(cost[beyond], [0.1, 0.9])
        return found if low < 3 * limit and high > 8 * low else None

    def holds_for(self, observation: Array, reward: Array) -> Array:
        is_far = (np.abs(observation - self.centre) > self.reach).any(-1)
        return np.asarray(is_far & (reward < self.least_reward))

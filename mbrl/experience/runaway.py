"""Tells the steps at which an unstable plant has run away.

Under random actions its states grow by orders of magnitude. They would set every scale, and leave
the region where the plant is meant to work too small for a network to resolve.
"""

from typing import NamedTuple, Self

import numpy as np

from mbrl.experience.envs.spaces import Array

FIRST_STEPS = 10  # of an episode, which show where the plant is meant to work
COSTLIER, WILD = 3, 20  # times their mean cost
FARTHER = 2  # of their standard deviations
LEAST_WILD, LEAST_KEPT = 0.15, 0.1  # of the steps


class Runaway(NamedTuple):
    """A step has run away if it is both far costlier and far from where episodes start."""

    least_reward: Array
    centre: Array  # [O]
    reach: Array  # [O]

    @classmethod
    def shown_by(cls, observation: Array, reward: Array, age: Array) -> Self | None:
        """From steps [B, O] and [B], each `age` steps into its episode. Most tasks have none."""
        # The quantiles leave out fault codes.
        best, is_early = np.quantile(reward, 0.99), age < FIRST_STEPS
        cost, early = best - reward, observation[is_early]
        usual = cost[is_early].clip(0, np.quantile(cost[is_early], 0.98)).mean()
        limit = max(COSTLIER * usual, np.quantile(cost, LEAST_KEPT))
        found = cls(np.asarray(best - limit), early.mean(0), FARTHER * early.std(0))
        is_wild = found.holds_for(observation, reward) & (cost > WILD * usual)
        if is_wild.mean() < LEAST_WILD:
            return None
        # The cost passes that level and goes on growing, where a new set-point makes it jump.
        low, high = np.quantile(cost[is_wild], [0.1, 0.9])
        return found if low < 3 * WILD * usual and high > 8 * low else None

    def holds_for(self, observation: Array, reward: Array) -> Array:
        is_far = (np.abs(observation - self.centre) > self.reach).any(-1)
        return np.asarray(is_far & (reward < self.least_reward))

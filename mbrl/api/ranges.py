"""Flags observations that lie far from all that a policy was trained on."""

import logging

import numpy as np

from mbrl.experience.envs.spaces import Array, Spaces

log = logging.getLogger(__name__)
MARGIN = 0.5  # of a range's width, on each side


class TrainedRanges:
    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        self.names = spaces.labels or spaces.observation_names
        self._named = np.zeros(len(self.names), bool)
        self.follow(None)

    def follow(self, states: Array | None) -> None:
        """From the least and the greatest [2, O] in the package's units, if they are known."""
        if states is None:
            states = np.outer([-np.inf, np.inf], np.ones(len(self.names)))
        self.trained = self.spaces.to_observation(states)
        low, high = states
        margin = MARGIN * (high - low) + 1e-5 * np.abs(states).max(0)
        self.low, self.high = low - margin, high + margin

    def are_far(self, observed: Array) -> Array:
        """Of each element of [..., O], in the package's units."""
        return np.asarray((observed < self.low) | (observed > self.high))

    def warn(self, observed: Array) -> None:
        """Once for each element."""
        if not (far := self.are_far(observed)).any():
            return
        for *row, at in np.argwhere(far & ~self._named):
            if not self._named[at]:
                self._named[at] = True
                log.warning(
                    "Observation %s is %.6g, far outside the %.6g to %.6g of the policy's "
                    "training, so its action may be wrong.",
                    self.names[at],
                    self.spaces.to_observation(observed)[*row, at],
                    *self.trained[:, at],
                )

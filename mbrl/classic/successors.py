"""Successor features and generalised policy improvement (Dayan 1993; Barreto et al. 2017).

A step has the features of the state that it enters, so a reward is `features[next_state] @ w`.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mbrl.classic.checks import (
    check_array,
    check_count,
    check_discount,
    check_indices,
    check_positive,
)
from mbrl.classic.experience import Transition


class SuccessorFeatures:
    """The discounted sum of future features under each of several policies, learned by TD.

    `policies` is (policies, states) actions, and `features` is (states, features). The default,
    one feature for each state, gives the successor representation.
    """

    def __init__(
        self,
        policies: ArrayLike,
        actions: int,
        discount: float,
        features: ArrayLike | None = None,
        step_size: float = 0.1,
    ) -> None:
        actions = check_count("actions", actions, 1)
        self.policies = check_indices("policies", policies, actions, None, None)
        count, states = self.policies.shape
        features = np.eye(states) if features is None else features
        self.features = check_array("features", features, states, None)
        self.discount = check_discount(discount)
        self.step_size = check_positive("step_size", step_size, 1)
        self.successors = np.zeros((count, states, actions, self.features.shape[1]))
        self._each_policy = np.arange(count)

    def observe(self, transition: Transition[int]) -> None:
        """One TD update of every policy. The transition may come from any behaviour."""
        state, action, _, next_state, terminated, _ = transition
        target = self.features[next_state]
        if not terminated:
            later = self.successors[self._each_policy, next_state, self.policies[:, next_state]]
            target = target + self.discount * later
        estimate = self.successors[:, state, action]
        estimate += self.step_size * (target - estimate)

    def action_values(self, weights: ArrayLike) -> NDArray[np.float64]:
        """(policies, states, actions) values for the reward with these feature weights."""
        checked = check_array("weights", weights, self.features.shape[1])
        return np.asarray(self.successors @ checked)

    def improved_policy(self, weights: ArrayLike) -> NDArray[np.intp]:
        """Generalised policy improvement: greedy on the best of the stored policies."""
        return np.asarray(self.action_values(weights).max(axis=0).argmax(axis=1))

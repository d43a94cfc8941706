"""The conversions of `Spaces` on tensors, so that the user's functions work in the env's units."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mbrl.experience.envs.spaces import Spaces


class Units:
    """The env's side is flat and float64. Each conversion is differentiable, and compiles."""

    def __init__(self, spaces: Spaces, device: torch.device) -> None:
        self._origin, self._unit, low, high = (
            torch.tensor(array, dtype=torch.float64, device=device).flatten()
            for array in (spaces.origin, spaces.unit, spaces.action_low, spaces.action_high)
        )
        self.window = spaces.window
        self._centre, self._reach = (high + low) / 2, (high - low) / 2
        self._spread = None
        if (actions := spaces.actions).spec.discrete:
            offsets, gains = actions.offsets_and_gains
            spread = gains[:, None] * (actions.elements[:, None] == np.arange(len(offsets)))
            self._centre, self._spread = (torch.tensor(x, device=device) for x in (offsets, spread))

    def observation(self, state: Tensor) -> Tensor:
        return self.window.newest(state) * self._unit + self._origin

    def state(self, observation: Tensor) -> Tensor:
        return ((observation - self._origin) / self._unit).float()

    def env_action(self, action: Tensor) -> Tensor:
        """A discrete part becomes its whole number."""
        if self._spread is not None:
            return self._centre + action.double() @ self._spread
        return self._centre + self._reach * action

    def physics_on_states(self, physics: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def converted(state: Tensor, action: Tensor) -> Tensor:
            # An ensemble trains on a batch for each member, and `physics` takes one batch.
            rows = self.observation(state).flatten(0, -2), self.env_action(action).flatten(0, -2)
            return self.state(physics(*rows)).view_as(self.window.newest(state))

        return converted

    def reward_on_states(self, reward: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def converted(state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
            before, after = self.observation(state), self.observation(next_state)
            return reward(before, self.env_action(action), after).float()

        return converted

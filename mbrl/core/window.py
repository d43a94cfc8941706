"""The agent's state in a partly observed system: an observation, and the steps that led to it.

A state is the newest observation [O], and then each earlier step from the latest back: how it
changed the observation [O], and its action [A]. Steps before an episode's start are zeros.
Changes say as much as the earlier observations would, and standardising them shows a small
velocity, which two nearly equal positions would hide from a network.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from mbrl.core.batch import Sizes
from mbrl.core.moves import Moves


@dataclass(frozen=True)
class Window:
    """With no history, the state is the observation."""

    observations: int
    actions: int
    history: int = 0
    moves: Moves | None = None
    discrete: tuple[int, ...] = ()

    @property
    def sizes(self) -> Sizes:
        state = self.observations + self.history * self.step_size
        return Sizes(state, self.actions, self.discrete, moves=self.moves)

    @property
    def memory_size(self) -> int:
        return 1 + sum(self.sizes) if self.history else 0

    def newest(self, state: Tensor) -> Tensor:
        """The observation [..., O] in a state [..., S]."""
        return state[..., : self.observations] if self.history else state

    def first(self, observation: Tensor) -> Tensor:
        """The state at the start of an episode."""
        return pad(observation, (0, self.history * self.step_size))

    def shifted(self, state: Tensor, action: Tensor, observation: Tensor) -> Tensor:
        """The state once `action` has led to `observation`, which may have more leading axes."""
        if not self.history:
            return observation
        kept = torch.cat([action, state[..., self.observations : -self.step_size]], -1)
        change = observation - self.newest(state)
        return torch.cat([observation, change, kept.expand(*observation.shape[:-1], -1)], -1)

    def remember(self, state: Tensor, action: Tensor) -> Tensor:
        """What an agent keeps until the next observation. Its first element tells it from zeros."""
        return torch.cat([torch.ones_like(action[..., :1]), state, action], -1)

    def recall(self, memory: Tensor, observation: Tensor) -> Tensor:
        """The state, from what was remembered, or from zeros at the start of an episode."""
        has_past, state, action = memory.split([1, *self.sizes], -1)
        shifted = self.shifted(state, action, observation)
        return torch.where(has_past > 0, shifted, self.first(observation))

    def along(
        self, before: Tensor, action: Tensor, after: Tensor, ended: Tensor
    ) -> tuple[Tensor, Tensor]:
        """States and next states [B, S], from the observations around consecutive steps."""
        state, continues = self.first(before), pad(~ended[:-1], (1, 0))[:, None]
        # Each pass hands every row one more step of its predecessor's past.
        for _ in range(self.history):
            past = self.shifted(state, action, after).roll(1, 0)[:, self.observations :]
            state = torch.cat([before, continues * past], 1)
        return state, self.shifted(state, action, after)

    @property
    def step_size(self) -> int:
        return self.observations + self.actions

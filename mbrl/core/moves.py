"""Actions as moves from the last one, which the state's history holds.

A policy that chooses moves keeps to a rate limit by construction. If it is also kept from seeing
where the action stands, it has integral action: it can rest only at observations where it asks for
no move, whatever constant action a disturbance requires there.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class Moves:
    """An episode's first action follows none, and is free."""

    observations: int
    history: int
    reach: tuple[float, ...]  # the largest move of each action, which ranges over [-1, 1]
    integrates: bool

    def limited(self, last: Tensor, action: Tensor) -> Tensor:
        reach = self._reach(last)
        return action.clamp(last - reach, last + reach)

    def within_reach(self, state: Tensor, action: Tensor) -> Tensor:
        last, reach = self._last_and_reach(state)
        return action.clamp(last - reach, last + reach)

    def action(self, state: Tensor, share: Tensor) -> Tensor:
        """From a share [..., A] of the largest move, in [-1, 1]."""
        last, reach = self._last_and_reach(state)
        return (last + reach * share).clamp(-1, 1)

    def share(self, state: Tensor, action: Tensor) -> Tensor:
        last, reach = self._last_and_reach(state)
        return (action - last) / reach

    def seen(self, state: Tensor, usual: Tensor) -> Tensor:
        """With integral action, the actions are shifted as if the last were the `usual` state's."""
        if not self.integrates:
            return state
        shift = pad(
            self._last_step(state - usual)[..., self.observations :], (self.observations, 0)
        )
        return state - pad(shift.tile(self.history), (self.observations, 0))

    def _last_step(self, state: Tensor) -> Tensor:
        return state[..., self.observations : 2 * self.observations + len(self.reach)]

    def _last_and_reach(self, state: Tensor) -> tuple[Tensor, Tensor]:
        last = (step := self._last_step(state))[..., self.observations :]
        return last, torch.where((step != 0).any(-1, keepdim=True), self._reach(last), 1.0)

    def _reach(self, like: Tensor) -> Tensor:
        # A CUDA graph cannot hold a copy from the host.
        return torch.stack([like.new_full((), reach) for reach in self.reach])

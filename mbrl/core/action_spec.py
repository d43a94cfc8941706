"""The parts of an action.

A policy's `act` gives a score for each choice of a discrete part, and the highest that is allowed
is taken. So whatever explores or plans in [-1, 1] serves discrete actions too.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class ActionSpec(NamedTuple):
    """An action is its continuous values, in [-1, 1], and then each discrete part, one-hot."""

    continuous: int
    discrete: tuple[int, ...] = ()  # the number of choices in each

    def split(self, action: Tensor) -> tuple[Tensor, ...]:
        return torch.split(action, [self.continuous, *self.discrete], -1)

    def chosen(self, action: Tensor, allowed: Tensor | None = None) -> Tensor:
        """From scores [..., A], and booleans [..., choices]. It passes no gradient to a score."""
        if not self.discrete:
            return action
        values, scores = action.split([self.continuous, sum(self.discrete)], -1)
        scores = scores if allowed is None else scores.where(allowed, -torch.inf)
        return torch.cat([values, *map(highest, scores.split(list(self.discrete), -1))], -1)


def highest(scores: Tensor) -> Tensor:
    """One-hot, like `scores` [..., N]."""
    places = torch.arange(scores.shape[-1], device=scores.device)
    return (places == scores.argmax(-1, keepdim=True)).to(scores.dtype)

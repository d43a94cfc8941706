"""Batch types.

Shape legend: B batch rows, S state size, A action size, M members of an ensemble,
W the width of a packed transition.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor

from mbrl.core.action_spec import ActionSpec
from mbrl.core.moves import Moves

Metrics = dict[str, Tensor | float]
Carry = Tensor | None
"""A policy's memory within one episode. The caller keeps it."""
Images = tuple[tuple[int, tuple[int, ...]], ...]
"""Where each begins in a state, and its shape. Its pixels go from 0 to 255."""
SCALARS = 5  # reward, terminated, truncated, continuation and stream
UNKNOWN_COST = -1.0  # of a logged step


@dataclass
class Transitions:
    state: Tensor  # [..., S]
    action: Tensor  # [..., A]
    next_state: Tensor  # [..., S]
    reward: Tensor  # [...]
    terminated: Tensor  # [...], 1 where the return ends
    truncated: Tensor  # [...], 1 where the episode was cut short and the return goes on
    continuation: Tensor  # [...], the weight of the next state's value, before one discount
    stream: Tensor  # [...], which of several envs it came from
    extras: dict[str, Tensor]  # [...] each, as `Sizes.extras` names them

    @classmethod
    def of(cls, *step: Tensor, **extras: Tensor) -> Self:
        """Single steps of stream 0, from the first six fields."""
        state, action, next_state, reward, terminated, truncated = step
        rest = 1 - terminated, torch.zeros_like(reward), extras
        return cls(state, action, next_state, reward, terminated, truncated, *rest)

    def __iter__(self) -> Iterator[Tensor]:
        """The first six fields, which are a Gymnasium step."""
        flags = self.terminated, self.truncated
        return iter((self.state, self.action, self.next_state, self.reward, *flags))

    @property
    def ended(self) -> Tensor:
        """Booleans [...]: whether the stream's next transition belongs to another episode."""
        return (self.terminated + self.truncated) > 0

    def pack(self) -> Tensor:
        """[..., W]. One row a transition, so that drawing a batch is one gather."""
        state, action, next_state, *scalars = self
        scalars += [self.continuation, self.stream, *self.extras.values()]
        return torch.cat([state, action, next_state, torch.stack(scalars, -1)], -1)


@dataclass(frozen=True)
class Sizes:
    """What a task tells the networks, and the fields of its transitions."""

    state: int
    action: int
    discrete: tuple[int, ...] = ()
    extras: tuple[str, ...] = ()  # one more number each, such as a cost
    moves: Moves | None = None
    images: Images = ()

    def __iter__(self) -> Iterator[int]:
        return iter((self.state, self.action))

    @property
    def actions(self) -> ActionSpec:
        return ActionSpec(self.action - sum(self.discrete), self.discrete)

    @property
    def row(self) -> int:
        return 2 * self.state + self.action + SCALARS + len(self.extras)

    def unpack(self, rows: Tensor) -> Transitions:
        """Views into packed rows [..., W]."""
        widths = [self.state, self.action, self.state, SCALARS + len(self.extras)]
        state, action, next_state, scalars = torch.split(rows, widths, -1)
        reward, terminated, truncated, continuation, stream, *extras = scalars.unbind(-1)
        rest = continuation, stream, dict(zip(self.extras, extras, strict=True))
        return Transitions(state, action, next_state, reward, terminated, truncated, *rest)

    @property
    def pixels(self) -> int:
        return sum(self._runs[1::2])

    def split(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """States [..., S] as their numbers [..., S - P] and their images' pixels [..., P]."""
        runs = torch.split(state, self._runs, -1)
        return torch.cat(runs[::2], -1), torch.cat(runs[1::2], -1) if self.images else state[
            ..., :0
        ]

    def joined(self, numbers: Tensor, pixels: Tensor) -> Tensor:
        runs = [*torch.split(numbers, self._runs[::2], -1)]
        for place, image in enumerate(torch.split(pixels, self._runs[1::2], -1)):
            runs.insert(2 * place + 1, image.to(numbers.dtype))
        return torch.cat(runs, -1)

    @property
    def _runs(self) -> list[int]:
        """The lengths of a state's stretches of numbers and of its images, in turns."""
        edges = [edge for at, shape in self.images for edge in (at, at + math.prod(shape))]
        return [end - start for start, end in pairwise([0, *edges, self.state])]


class Prediction(NamedTuple):
    next_state: Tensor  # [B, S]
    reward: Tensor  # [B]

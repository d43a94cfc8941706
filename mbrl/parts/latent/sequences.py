"""Transitions as a recurrent model reads them: one entry for each observation."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from mbrl.core.batch import Sizes, Transitions
from mbrl.core.replay import Replay


class Sequences(NamedTuple):
    """Each observation [T, B, ...], with the step that led to it. A first one's step is zeros."""

    numbers: Tensor
    pixels: Tensor
    action: Tensor
    reward: Tensor
    terminated: Tensor
    is_first: Tensor

    @classmethod
    def drawn(cls, replay: Replay, length: int, count: int) -> Self:
        steps = replay.sizes.unpack(replay.windows(length, count))
        origin, is_first = _origins(steps, length)
        sequences = cls._of(steps, origin, is_first, replay.sizes)
        if not replay.frames:
            return sequences
        keys = steps.extras["frames"][origin]
        return sequences._replace(pixels=replay.frames.pixels(keys, ~is_first))

    @classmethod
    def along(cls, steps: Transitions, sizes: Sizes) -> Self:
        """All of consecutive steps [T] that have their images, as one sequence."""
        column = sizes.unpack(steps.pack()[:, None])
        length = len(steps.reward) + 1 + int(steps.ended[:-1].sum())
        return cls._of(column, *_origins(column, length), sizes)

    @classmethod
    def _of(
        cls, steps: Transitions, origin: tuple[Tensor, Tensor], is_first: Tensor, sizes: Sizes
    ) -> Self:
        state, action, next_state, reward, terminated, _ = (field[origin] for field in steps)
        arrived = ~is_first
        numbers, pixels = sizes.split(torch.where(arrived[..., None], next_state, state))
        step = action * arrived[..., None], reward * arrived, terminated * arrived
        return cls(numbers, pixels.byte(), *step, is_first)


def _origins(steps: Transitions, length: int) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """The index of each entry's transition, and whether the entry is the observation before it.

    A transition [T, B] gives two entries if it begins its column or an episode, and otherwise one.
    """
    begins = pad(steps.ended[:-1], (0, 0, 1, 0), value=True)
    arrivals = ((1 + begins).cumsum(0) - 1).T.contiguous()
    entries = torch.arange(length, device=begins.device).repeat(len(arrivals), 1)
    rows = torch.searchsorted(arrivals, entries)
    columns = torch.arange(len(arrivals), device=begins.device)
    return (rows.T, columns), (arrivals.gather(1, rows) != entries).T.contiguous()

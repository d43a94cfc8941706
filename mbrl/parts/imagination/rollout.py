"""Imagined steps through a model."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mbrl.core.batch import Sizes, Transitions
from mbrl.core.protocols import Actor, World, WorldNoise
from mbrl.core.runtime import Runtime


class Rollout:
    """One step is one kernel, so the horizon can change without recompiling."""

    def __init__(self, world: World, actor: Actor, sizes: Sizes, runtime: Runtime) -> None:
        self.world = world
        self.actor = actor
        self.sizes = sizes
        self.advance = runtime.kernel(self._advance)

    def __call__(self, start: Tensor, horizon: int) -> Iterator[tuple[Tensor, Tensor]]:
        """From states [B, S], yield each step's packed rows [B, W] and which are valid [B].

        A terminating transition is valid, and the later ones in its row are not.
        """
        state, valid = start.contiguous(), start.new_ones(len(start), dtype=torch.bool)
        for _ in range(horizon):
            action_noise = self.actor.draw_noise(len(state))
            rows, state, ended = self.advance(
                state, action_noise, self.world.draw_noise(len(state))
            )
            yield rows, valid
            valid = valid & ~ended

    def trajectories(self, starts: Tensor) -> Tensor:
        """Rows [T, B, W] from `starts[0]`. One that has just ended goes on from `starts[t]`."""
        action_noise = self.actor.draw_noise(*starts.shape[:2])
        state, ended, steps = starts[0], starts.new_ones(starts.shape[1], dtype=torch.bool), []
        for start, noise in zip(starts, action_noise, strict=True):
            state = torch.where(ended[:, None], start, state)
            rows, state, ended = self.advance(state, noise, self.world.draw_noise(len(state)))
            steps.append(rows)
        return torch.stack(steps)

    @torch.no_grad()
    def _advance(
        self, state: Tensor, action_noise: Tensor, noise: WorldNoise
    ) -> tuple[Tensor, Tensor, Tensor]:
        action = self.actor.action(state, action_noise)
        next_state, reward, ended = self.world.step(state, self.sizes.actions.chosen(action), noise)
        zeros = torch.zeros_like(reward)
        extras = dict.fromkeys(self.sizes.extras, zeros)
        step = Transitions.of(state, action, next_state, reward, ended.float(), zeros, **extras)
        return step.pack(), next_state, ended


class PairedRollout(Rollout):
    """Rows 2i and 2i + 1 differ only by one action, so their returns show what it was worth.

    Every `span` steps the second row rejoins the first, and takes the opposite action noise. All
    other noise is common to both, as in the vine of Schulman et al. 2015 (arXiv 1502.05477).
    """

    def __init__(
        self, world: World, actor: Actor, sizes: Sizes, runtime: Runtime, span: int
    ) -> None:
        super().__init__(world, actor, sizes, runtime)
        self.span = span

    def __call__(self, start: Tensor, horizon: int) -> Iterator[tuple[Tensor, Tensor]]:
        state = start[::2].contiguous()
        valid = state.new_ones(len(state), dtype=torch.bool)
        for step in range(horizon):
            noise = other_noise = self.actor.draw_noise(len(state))
            if step % self.span == 0:
                other_state, other_valid, other_noise = state, valid, -noise
            common = self.world.draw_noise(len(state))
            rows, state, ended = self.advance(state, noise, common)
            other_rows, other_state, other_ended = self.advance(other_state, other_noise, common)
            yield _interleaved(rows, other_rows), _interleaved(valid, other_valid)
            valid, other_valid = valid & ~ended, other_valid & ~other_ended


def _interleaved(even: Tensor, odd: Tensor) -> Tensor:
    return torch.stack([even, odd], 1).flatten(0, 1)

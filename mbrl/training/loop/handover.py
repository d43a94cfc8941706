"""Passes control from the user's controller to the learned policy, as far as evidence allows."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Carry, Metrics
from mbrl.core.protocols import Actor
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.core.window import Window
from mbrl.experience.envs.spaces import Array
from mbrl.parts.imagination.counterfactual import replayed

log = logging.getLogger(__name__)
REVIEW_EVERY = 100  # real steps
DITHER_SHARE, LEAST_DITHER = 0.2, 0.005  # of the baseline's deviation, and of half the range
KEPT_STEPS, STRETCH = 2000, 50
STRETCHES, PLANNED_STRETCHES = 128, 8
SURE = 2  # standard errors
STRIDE = 0.25


class Handover(nn.Module):
    """A policy: a blend of the baseline's action and the delivered policy's, with a dither."""

    share: Tensor
    dither: Tensor
    kept: Tensor
    """Steps of the baseline alone, which the policy has to beat."""

    def __init__(
        self,
        algorithm: Algorithm,
        advice: Callable[[], Array],
        dither: float | None,
        window: Window,
        runtime: Runtime,
    ) -> None:
        super().__init__()
        self.algorithm, self.advice, self.window, self.runtime = algorithm, advice, window, runtime
        self.follows_baseline = dither is None
        zero = torch.zeros((), device=runtime.device)
        first = LEAST_DITHER if dither is None else dither
        self.register_buffer("share", zero)
        self.register_buffer("dither", zero.new_full((window.actions,), first))
        self.register_buffer("kept", zero.new_zeros(0), persistent=False)

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        advised = learned = torch.from_numpy(self.advice()[None]).to(state.device)
        if self.share:
            learned, carry = self.algorithm.policy.act(state, carry, explore=False)
        noise = self.runtime.normal(*advised.shape)
        action = (advised.lerp(learned, self.share) + explore * self.dither * noise).clamp(-1, 1)
        if self.window.discrete:
            # Choices do not blend, so the share and the dither are chances.
            first = self.window.sizes.actions.continuous
            is_learned, is_random = self.runtime.uniform(2) < torch.stack(
                [self.share, explore * self.dither[first:].mean()]
            )
            scores = noise.tanh() if is_random else learned if is_learned else advised
            action[:, first:] = scores[:, first:]
        return action, carry

    def watch_baseline(self, replay: Replay) -> None:
        """While it acts alone."""
        self.kept = replay.consecutive(KEPT_STEPS)
        if self.follows_baseline:
            spread = replay.sizes.unpack(self.kept).action.std(0, correction=0)
            self.dither.copy_((DITHER_SHARE * spread).clamp(min=LEAST_DITHER))

    def review(self, replay: Replay) -> Metrics:
        """One stride towards the policy if it is surely better, or back if it is not better."""
        gain, error = self._gain(replay)
        strides = 1 if gain > SURE * error else 0 if gain > 0 else -1
        if self._has_done_worse(replay):
            strides = -2
        before = float(self.share)
        self.share.add_(STRIDE * strides).clamp_(0, 1)
        if self.share != before and float(self.share) in (0, 1):
            log.info("The %s is in control.", "learned policy" if self.share else "baseline")
        return {"train/policy_share": self.share.clone(), "train/expected_gain": gain}

    def get_extra_state(self) -> Tensor:
        return self.kept

    def set_extra_state(self, state: Tensor) -> None:
        self.kept = state.to(self.runtime.device)

    def _gain(self, replay: Replay) -> tuple[float, float]:
        """In reward a step, with its standard error."""
        world, policy = self.algorithm.world, self.algorithm.policy
        assert world is not None
        count = STRETCHES if isinstance(policy, Actor) else PLANNED_STRETCHES
        places = torch.arange(STRETCH, device=self.kept.device)[:, None]
        rows = self.kept[(places + self.runtime.integers(len(self.kept), count)) % len(self.kept)]
        steps = replayed(
            world, policy, self.window, replay.sizes.unpack(rows), world.model.draw_noise(count)
        )
        gains = torch.stack([step.reward - step.real_reward for step in steps]).sum(0) / STRETCH
        distinct = min(count, len(self.kept) / STRETCH)
        return float(gains.mean()), float(gains.std()) / distinct**0.5

    def _has_done_worse(self, replay: Replay) -> bool:
        """Than the baseline ever did over as many steps."""
        rewards = replay.sizes.unpack(self.kept).reward
        means = rewards.unfold(0, min(REVIEW_EVERY, len(rewards)), 1).mean(1)
        return bool(replay.sizes.unpack(replay.newest(REVIEW_EVERY)).reward.mean() < means.min())

"""Keeps an algorithm up with the real steps, however they arrive. It never acts."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.protocols import Policy
from mbrl.core.replay import Replay
from mbrl.experience.screen import Screened
from mbrl.parts.policies.roaming import RoamingPolicy, is_still_sparse
from mbrl.parts.policies.uniform import UniformPolicy
from mbrl.training.loop.handover import REVIEW_EVERY, Handover

log = logging.getLogger(__name__)
MOST_REVIEWED = 50_000  # real steps


@dataclass
class Learning:
    algorithm: Algorithm
    replay: Screened
    warmup: int
    before_learning: Callable[[Replay], None]
    is_roaming: bool = False
    """Whether held actions are looking for a sparse reward. Once over, that never starts again."""
    learned_at: int = -1
    """The count of real steps when it last caught up."""
    head_start: int = 0
    """Steps of learning that come at once, before the policy's first action."""
    is_carried: bool = False
    """Whether the policy came from another run, so that it can act during the warm-up."""
    handover: Handover | None = None

    @property
    def has_begun(self) -> bool:
        return self.learned_at >= self.warmup

    @property
    def explorer(self) -> Policy:
        if self.handover:
            return self.handover
        if self.has_begun and self.is_roaming:
            return RoamingPolicy(self.replay.raw)
        if self.has_begun or self.is_carried:
            return self.algorithm.explorer or self.algorithm.policy
        return UniformPolicy(self.replay.sizes, self.replay.runtime)

    def catch_up(self, step: int) -> Metrics:
        """Do what is due once `step` real steps have been taken."""
        metrics: Metrics = {}
        if self.handover and not self.has_begun:
            is_due = step % REVIEW_EVERY == 0 or step >= self.warmup
            if is_due and len(self.replay):
                self.handover.watch_baseline(
                    self.replay if step >= self.warmup else self.replay.raw
                )
        if (elapsed := step - max(self.learned_at, self.warmup - 1)) > 0:
            if not self.has_begun:
                self.before_learning(self.replay)
            self.replay.runtime.begin_step(step, learning=True)
            if not self.has_begun and self.head_start:
                log.info("Learning for %d steps before the policy acts.", self.head_start)
                for early in range(self.head_start):
                    metrics |= self.algorithm.learn(self.replay, Clock(early))
            clock = Clock(step - self.warmup + self.head_start, elapsed)
            if self.is_roaming and clock.every(REVIEW_EVERY):
                self._review_roaming(clock)
            metrics |= self.algorithm.learn(self.replay, clock)
            if self.handover and clock.every(REVIEW_EVERY):
                metrics |= self.handover.review(self.replay)
            if held_back := self.replay.held_back:
                metrics |= {"train/held_back": held_back}
        self.learned_at = step
        return metrics

    def _review_roaming(self, clock: Clock) -> None:
        rows = self.replay.consecutive(MOST_REVIEWED)
        self.is_roaming = is_still_sparse(self.replay.sizes.unpack(rows))
        if clock.is_first and self.is_roaming:
            log.info("The reward is sparse, so held random actions look for it (roam=false stops).")
        elif not (clock.is_first or self.is_roaming):
            log.info("The reward has been found, and the policy takes over.")

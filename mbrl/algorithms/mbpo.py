"""Model-based policy optimisation (Janner et al. 2019, arXiv 1906.08253).

`conf/algo/mbpo.yaml` is tuned for return per second, and `mbpo_paper.yaml` has the authors'.
"""

import math
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from mbrl.algorithms.sac import SAC
from mbrl.data import Metrics, Sizes
from mbrl.learners.actor_critic import ActorCritic
from mbrl.learners.sac import SACConfig
from mbrl.maths import linear_ramp, multi_step
from mbrl.protocols import Branching, Model, Policy, SearchControl, Termination
from mbrl.replay import Replay
from mbrl.runtime import Runtime
from mbrl.settings import ADDED, Count, Fraction, Horizon, Settings

# Wider batches fall out of a CPU's cache.
MOST_PARALLEL_ROLLOUTS = 4000


class RolloutConfig(Settings):
    every: Count = 20
    starts: Count = 400
    lifetime: Count = 250
    horizon: Horizon = 10
    final_horizon: Horizon | None = None
    ramp: tuple[Annotated[int, Field(ge=0)], Count] = (20_000, 100_000)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.ramp[0] > self.ramp[1]:
            raise ValueError("ramp should be [first step, last step], in that order")
        if self.lifetime < self.every:
            raise ValueError(f"lifetime={self.lifetime} should be at least every={self.every}")
        return self

    @property
    def longest_horizon(self) -> int:
        return max(self.horizon, self.final_horizon or 1)

    def horizon_at(self, step: int) -> int:
        return linear_ramp(step, *self.ramp, self.horizon, self.final_horizon or self.horizon)

    def rows_kept_at(self, step: int) -> int:
        return self.starts * self.horizon_at(step) * self.lifetime // self.every


class BranchingConfig(Settings):
    fit_every: Count = 100
    real_fraction: Fraction = 0.0
    rollout: RolloutConfig = RolloutConfig()

    def merged(self, rows: Tensor, valid: Tensor, sizes: Sizes) -> Tensor:
        """What the imagined buffer keeps of rollouts [T, B, W]."""
        return rows


class MBPOConfig(BranchingConfig, SACConfig):
    kind: Literal["mbpo"] = "mbpo"
    name: str = "mbpo"
    target_steps: Annotated[Horizon, ADDED] = 1

    @property
    def entropy_bonus_share(self) -> float:
        return 1 / self.target_steps

    def merged(self, rows: Tensor, valid: Tensor, sizes: Sizes) -> Tensor:
        if self.target_steps == 1:
            return rows
        return multi_step(sizes.unpack(rows), valid, self.target_steps, self.discount).pack()


class MBPO(SAC):
    def __init__(
        self,
        config: BranchingConfig,
        learner: ActorCritic,
        explorer: Policy | None,
        model: Model,
        termination: Termination,
        search: SearchControl,
        rollout: Branching,
        learning_steps: int,
        sizes: Sizes,
        runtime: Runtime,
    ) -> None:
        super().__init__(learner, explorer, runtime)
        self.config = config
        self.model = model
        self.termination = termination
        self.search = search
        self.rollout = rollout
        capacity = max(map(config.rollout.rows_kept_at, (0, learning_steps)))
        purpose = "imagined transitions (lower algo.rollout.starts or algo.rollout.lifetime)"
        self.imagined = Replay(sizes, capacity, runtime, purpose)

    def learn(self, replay: Replay, step: int) -> Metrics:
        config, timed = self.config, self.runtime.timed
        metrics = self.learner.watch(replay, step)
        if step % config.fit_every == 0:
            with timed(metrics, "model"):
                metrics |= self.termination.fit(replay) | self.model.fit(replay)
        if step % config.rollout.every == 0:
            with timed(metrics, "rollout"):
                metrics |= self._imagine(replay, step)
        with timed(metrics, "agent"):
            metrics |= self.learner.update(self._mixed_batches(replay), step)
        return metrics

    def _imagine(self, replay: Replay, step: int) -> Metrics:
        """Branch short rollouts from real states into the imagined buffer."""
        config, added_before = self.config.rollout, self.imagined.added
        horizon = config.horizon_at(step)
        groups = math.ceil(config.starts / MOST_PARALLEL_ROLLOUTS)
        group_size = config.starts // groups
        for _ in range(groups):
            if steps := list(self.rollout(self.search.starts(replay, group_size), horizon)):
                rows, valid = map(torch.stack, zip(*steps, strict=True))
                self.imagined.add(self.config.merged(rows, valid, replay.sizes)[valid])
        self.imagined.keep_newest(config.rows_kept_at(step))
        length = (self.imagined.added - added_before) / (groups * group_size)
        return {"rollout/horizon": horizon, "rollout/length": length}

    def _mixed_batches(self, replay: Replay) -> Tensor:
        updates, size = self.learner.config.updates_per_step, self.learner.config.batch_size
        real = int(self.config.real_fraction * size)
        # A rollout may trust none of its steps.
        imagined = self.imagined if len(self.imagined) else replay
        parts = replay.sample(updates, real), imagined.sample(updates, size - real)
        return torch.cat(parts, 1)

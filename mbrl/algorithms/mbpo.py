"""Model-based policy optimisation (Janner et al. 2019, arXiv 1906.08253).

The defaults are tuned for return per second, and `conf/algo/mbpo_paper.yaml` has the authors'.
Departure: rollouts branch in pairs, which teach the critics what an action changes.
"""

import math
from statistics import fmean
from typing import Annotated, ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.learners.actor_critic import UpdateConfig
from mbrl.algorithms.learners.sac import PairedSACLearner, SACConfig, SACLearner
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics, Sizes
from mbrl.core.clock import Clock
from mbrl.core.maths import linear_ramp, multi_step
from mbrl.core.protocols import ActionCritic, Critic, Learner, World
from mbrl.core.replay import Replay
from mbrl.core.settings import Count, Fraction, Horizon, NonNegative, Settings, setting
from mbrl.errors import InputError
from mbrl.parts.search.config import Guide

# Wider batches fall out of a CPU's cache.
MOST_PARALLEL_ROLLOUTS = 4000
Ramp = tuple[Annotated[int, Field(ge=0)], Count]


class RolloutConfig(Settings):
    every: Count = setting(20, "real steps between rounds of rollouts")
    starts: Count = setting(200, "rollouts in a round; a pair counts as two")
    lifetime: Count = setting(250, "real steps for which imagined transitions are kept")
    horizon: Horizon = setting(20, "steps in a rollout")
    final_horizon: Horizon | None = setting(None, "the horizon moves linearly to this")
    ramp: Ramp = setting((20_000, 100_000), "between these steps after the warm-up")

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.ramp[0] > self.ramp[1]:
            raise ValueError("ramp should be [first step, last step], in that order")
        if self.lifetime < self.every:
            raise ValueError(f"lifetime={self.lifetime} should be at least every={self.every}")
        return self

    def horizon_at(self, step: int) -> int:
        return linear_ramp(step, *self.ramp, self.horizon, self.final_horizon or self.horizon)

    def rows_kept_at(self, step: int) -> int:
        return self.starts * self.horizon_at(step) * self.lifetime // self.every


class BranchingConfig(UpdateConfig, AlgorithmConfig):
    """MBPO's loop. A subclass supplies the learner."""

    uses = frozenset(
        {"model", "search", "guided_search", "horizon", "bonus", "noise", "log", "roam"}
        | {"cost", "moves", "integral", "discrete"}
    )

    fit_every: Count = setting(100, "real steps between fits of the model")
    real_fraction: Fraction = setting(0.0, "of a batch, drawn from the real transitions")
    rollout: RolloutConfig = RolloutConfig()

    @property
    def pair_span(self) -> int:
        """The steps between branchings of a pair of rollouts, or 0 if there are no pairs."""
        return 0

    @property
    def unit(self) -> int:
        """The rows that are stored and drawn together."""
        return 2 if self.pair_span else 1

    @property
    def imagined_draws(self) -> int:
        """The units in a batch."""
        return (self.batch_size - int(self.real_fraction * self.batch_size)) // self.unit

    def learner(self, task: Task, world: World) -> Learner:
        raise NotImplementedError

    def merged(self, rows: Tensor, valid: Tensor, sizes: Sizes) -> Tensor:
        """What the imagined buffer keeps of rollouts [T, B, W]."""
        return rows

    def build(self, task: Task) -> Algorithm:
        if task.config.horizon and max(self.rollout.horizon, self.rollout.final_horizon or 1) == 1:
            raise InputError("horizon= cuts rollouts of one step short; raise algo.rollout.horizon")
        return MBPO(self, task)

    def horizons(self, step: int) -> dict[str, int]:
        return {"algo.rollout.horizon": self.rollout.horizon_at(step)}


class MBPOConfig(SACConfig, BranchingConfig):
    defaults: ClassVar = {
        "updates_per_step": 4,
        "discount": 0.995,
        "actor": {"width": 256},
        "critic": {"width": 256},
        "actor_pessimism": 1,
        "value_gain": 10,
        "actor_lr_decay": 30_000,
        "real_fraction": 0.125,
        "rollout": {"every": 10, "starts": 160, "horizon": 16, "lifetime": 120},
    }

    target_steps: Horizon = setting(4, "imagined steps that a critic's target spans")
    pair_weight: NonNegative = setting(100.0, "of the loss within pairs of rollouts; 0 has none")

    @property
    def pair_span(self) -> int:
        return self.target_steps if self.pair_weight else 0

    @property
    def steps_to_repay_compiling(self) -> float:
        return 8000 / self.updates_per_step

    def target_span(self, step: int) -> float:
        horizon = self.rollout.horizon_at(step)
        stretches = map(len, torch.arange(horizon).split(self.pair_span or horizon))
        spans = (min(left + 1, self.target_steps) for steps in stretches for left in range(steps))
        return self.real_fraction + (1 - self.real_fraction) * fmean(spans)

    def learner(self, task: Task, world: World) -> Learner:
        if self.pair_span and self.imagined_draws:
            return PairedSACLearner(self, task, self.imagined_draws, self.pair_weight)
        return SACLearner(self, task)

    def merged(self, rows: Tensor, valid: Tensor, sizes: Sizes) -> Tensor:
        if self.target_steps == 1:
            return rows
        # No target may cross the step at which a pair rejoins.
        stretches = (part.split(self.pair_span or len(rows)) for part in (rows, valid))
        return torch.cat(
            [
                multi_step(sizes.unpack(steps), mask, self.target_steps, self.discount).pack()
                for steps, mask in zip(*stretches, strict=True)
            ]
        )


class MBPO(Algorithm):
    world: World

    def __init__(self, config: BranchingConfig, task: Task) -> None:
        self.config, self.runtime = config, task.runtime
        self.world = task.world()
        self.learner = learner = config.learner(task, self.world)
        self.policy, self.explorer = learner.policy, task.explorer(learner.policy)
        self.critic = learner if isinstance(learner, Critic) else None
        self.rollout = task.rollout(self.world, learner.policy, config.pair_span)
        guide = None
        if isinstance(learner, ActionCritic):
            guide = Guide(learner, learner.policy, self.world.termination, task.sizes, task.runtime)
        self.search = task.search(guide)
        self.imagined = task.buffer(
            max(map(self._rows_kept_at, (0, task.learning_steps))),
            "imagined transitions (lower algo.rollout.starts or algo.rollout.lifetime)",
        )
        self.parts = {"learner": learner, "search": self.search, "rollout": self.rollout}
        self.parts |= {"imagined": self.imagined}

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        config, timed = self.config, self.runtime.timed
        metrics = self.learner.watch(replay, clock)
        if clock.every(config.fit_every):
            with timed(metrics, "model"):
                metrics |= self.world.fit(replay)
        for _ in range(clock.every(config.rollout.every)):
            with timed(metrics, "rollout"):
                metrics |= self._imagine(replay, clock.step)
        with timed(metrics, "agent"):
            for _ in range(clock.elapsed):
                metrics |= self.learner.update(self._mixed_batches(replay))
        return metrics

    def _imagine(self, replay: Replay, step: int) -> Metrics:
        """Branch short rollouts from real states into the imagined buffer."""
        config, added_before = self.config.rollout, self.imagined.added
        horizon = config.horizon_at(step)
        groups = math.ceil(config.starts / MOST_PARALLEL_ROLLOUTS)
        unit = self.config.unit
        count = math.ceil(config.starts // groups / unit)
        for _ in range(groups):
            starts = self.search.starts(replay, count).repeat_interleave(unit, 0)
            if steps := list(self.rollout(starts, horizon)):
                rows, valid = map(torch.stack, zip(*steps, strict=True))
                units = self.config.merged(rows, valid, replay.sizes).unflatten(1, (count, unit))
                self.imagined.add(units[valid.unflatten(1, (count, unit)).all(2)].flatten(0, 1))
        self.imagined.keep_newest(self._rows_kept_at(step))
        length = (self.imagined.added - added_before) / (groups * count * unit)
        return {"rollout/horizon": horizon, "rollout/length": length}

    def _rows_kept_at(self, step: int) -> int:
        unit = self.config.unit
        return math.ceil(self.config.rollout.rows_kept_at(step) / unit) * unit

    def _mixed_batches(self, replay: Replay) -> Tensor:
        """The real rows come first."""
        config, updates, unit = self.config, self.config.updates_per_step, self.config.unit
        # A rollout may trust none of its steps.
        imagined = self.imagined if len(self.imagined) else replay
        first = unit * self.runtime.integers(len(imagined) // unit, updates, config.imagined_draws)
        rows = imagined[torch.stack([first + place for place in range(unit)], 2).flatten(1)]
        if not (count := config.batch_size - rows.shape[1]):
            return rows
        real, constraint = replay.sample(updates, count), self.world.constraint
        return torch.cat([constraint.charged(real) if constraint else real, rows], 1)

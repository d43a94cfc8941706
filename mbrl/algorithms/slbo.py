"""Stochastic lower bound optimisation (Luo et al. 2019, arXiv 1807.03858).

The reward is learned. The defaults are tuned for return per second, and
`conf/algo/slbo_paper.yaml` has the authors'. With one alternation, this is MB-TRPO.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from mbrl.data import Metrics, Sizes
from mbrl.learners.trpo import TRPOConfig, TRPOLearner
from mbrl.policies.ornstein_uhlenbeck import DriftConfig, OrnsteinUhlenbeck
from mbrl.protocols import Model, SearchControl, Termination
from mbrl.replay import Bookmark, Replay
from mbrl.rollout import Rollout
from mbrl.runtime import Runtime
from mbrl.search.initial import InitialSearch
from mbrl.settings import BatchSize, Count, Horizon, Settings

# Imagining whole episodes costs as much as a few dozen policy steps.
SCORE_EVERY = 10_000  # real steps
LONGEST_SCORED_EPISODE = 1000
# A policy step holds about this many copies of each row and of each hidden layer.
WORKING_COPIES = 8


class TrajectoryConfig(Settings):
    starts: BatchSize = 64
    horizon: Horizon = 64


class SLBOConfig(TRPOConfig):
    kind: Literal["slbo"] = "slbo"
    name: str = "slbo"
    stage_steps: Count = 2000
    alternations: Count = 5
    policy_steps: Count = 8
    rollout: TrajectoryConfig = TrajectoryConfig()
    drift: DriftConfig = DriftConfig()

    @property
    def steps_to_repay_compiling(self) -> float:
        return 400 * self.stage_steps / (self.alternations * self.policy_steps)


class SLBO(nn.Module):
    def __init__(
        self,
        config: SLBOConfig,
        model: Model,
        termination: Termination,
        search: SearchControl,
        sizes: Sizes,
        runtime: Runtime,
    ) -> None:
        super().__init__()
        rows = config.rollout.starts * config.rollout.horizon
        row_size = WORKING_COPIES * 4 * (sizes.row + config.actor.width * config.actor.depth)
        runtime.reserve(
            rows * row_size, f"{rows:,} imagined transitions (lower algo.rollout.starts)"
        )
        self.config = config
        self.model = model
        self.termination = termination
        self.search = search
        self.runtime = runtime
        self.learner = TRPOLearner(config, sizes, runtime)
        self.policy = OrnsteinUhlenbeck(config.drift, self.learner.policy, runtime)
        self.rollout = Rollout(model, self.learner.policy, termination, sizes, runtime)
        self.bookmark = Bookmark()

    def export_policy(self) -> dict[str, Any]:
        return self.learner.policy.export()

    def learn(self, replay: Replay, step: int) -> Metrics:
        config, timed = self.config, self.runtime.timed
        metrics: Metrics = {}
        if step % config.stage_steps:
            return metrics
        with timed(metrics, "model"):
            metrics |= self.termination.fit(replay)
            self.learner.policy.scale.update(
                replay.sizes.unpack(self.bookmark.unread(replay)).state
            )
        for _ in range(config.alternations):
            with timed(metrics, "model"):
                metrics |= self.model.fit(replay)
            for _ in range(config.policy_steps):
                with timed(metrics, "rollout"):
                    trajectories = self._imagine(replay)
                with timed(metrics, "agent"):
                    metrics |= self.learner.update(trajectories, step)
        if step % SCORE_EVERY < config.stage_steps:
            with timed(metrics, "rollout"):
                metrics["eval/imagined_return"] = self._imagined_return(replay)
        return metrics

    def _imagine(self, replay: Replay) -> Tensor:
        horizon, width = self.config.rollout.horizon, self.config.rollout.starts
        starts = self.search.starts(replay, horizon * width)
        return self.rollout.trajectories(starts.reshape(horizon, width, -1))

    def _imagined_return(self, replay: Replay) -> Tensor:
        """What the model expects an evaluation to score, in episodes as long as real ones get."""
        sizes, firsts = replay.sizes, replay.episode_starts()
        longest = int(firsts.diff(append=firsts.new_tensor([len(replay)])).max())
        start = InitialSearch().starts(replay, self.config.rollout.starts)
        steps = self.rollout(start, min(longest, LONGEST_SCORED_EPISODE), explore=False)
        rewards = [torch.where(valid, sizes.unpack(rows).reward, 0.0) for rows, valid in steps]
        return torch.stack(rewards).sum(0).mean()

"""Stochastic lower bound optimisation (Luo et al. 2019, arXiv 1807.03858).

The reward is learned. The defaults are tuned for return per second, and
`conf/algo/slbo_paper.yaml` has the authors'. With one alternation, this is MB-TRPO.
"""

from typing import ClassVar

import torch
from torch import Tensor

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.learners.trpo import TRPOConfig, TRPOLearner
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.protocols import World
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.settings import BatchSize, Count, Horizon, Settings, setting
from mbrl.parts.imagination.rollout import Rollout
from mbrl.parts.policies.ornstein_uhlenbeck import DriftConfig, OrnsteinUhlenbeck
from mbrl.parts.search.initial import InitialSearch

# Imagining whole episodes costs as much as a few dozen policy steps.
SCORE_EVERY = 10_000  # real steps
LONGEST_SCORED_EPISODE = 1000
# A policy step holds about this many copies of each row and of each hidden layer.
WORKING_COPIES = 8


class TrajectoryConfig(Settings):
    starts: BatchSize = setting(64, "imagined trajectories for a policy step")
    horizon: Horizon = setting(64, "steps in each")


class SLBOConfig(TRPOConfig, AlgorithmConfig):
    uses = frozenset({"model", "search", "log", "roam", "discrete"})
    defaults: ClassVar = {
        "discount": 0.995,
        "trace": 0.96,
        "entropy_bonus": 0.003,
        "fisher_share": 0.125,
        "actor": {"initial_std": 0.6},
        "average_rate": 0.04,
        "critic": {"width": 128, "activation": "silu", "layer_norm": True},
        "critic_epochs": 2,
        "critic_batch_size": 512,
    }

    stage_steps: Count = setting(500, "real steps between stages of learning")
    alternations: Count = setting(5, "turns of the model and of the policy in a stage")
    policy_steps: Count = setting(2, "TRPO steps in a turn")
    rollout: TrajectoryConfig = TrajectoryConfig()
    drift: DriftConfig = DriftConfig()

    def build(self, task: Task) -> Algorithm:
        return SLBO(self, task)

    def horizons(self, step: int) -> dict[str, int]:
        return {"algo.rollout.horizon": self.rollout.horizon}

    @property
    def steps_to_repay_compiling(self) -> float:
        return 400 * self.stage_steps / (self.alternations * self.policy_steps)


class SLBO(Algorithm):
    world: World

    def __init__(self, config: SLBOConfig, task: Task) -> None:
        sizes, runtime = task.sizes, task.runtime
        rows = config.rollout.starts * config.rollout.horizon
        row_size = WORKING_COPIES * 4 * (sizes.row + config.actor.width * config.actor.depth)
        runtime.reserve(
            rows * row_size, f"{rows:,} imagined transitions (lower algo.rollout.starts)"
        )
        self.config, self.runtime = config, runtime
        self.world, self.search, self.bookmark = task.world(), task.search(), Bookmark()
        self.critic = self.learner = learner = TRPOLearner(config, task)
        self.policy = learner.policy
        self.explorer = OrnsteinUhlenbeck(config.drift, learner.policy, runtime)
        self.rollout = Rollout(self.world, learner.policy, sizes, runtime)
        self.parts = {"learner": learner, "search": self.search, "bookmark": self.bookmark}

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        config, timed, step = self.config, self.runtime.timed, clock.step
        metrics: Metrics = {}
        if not (stages := clock.every(config.stage_steps)):
            return metrics
        new = replay.sizes.unpack(self.bookmark.unread(replay))
        self.learner.watch(new, is_first=clock.is_first)
        for _ in range(stages * config.alternations):
            with timed(metrics, "model"):
                metrics |= self.world.fit(replay)
            for _ in range(config.policy_steps):
                with timed(metrics, "rollout"):
                    trajectories = self._imagine(replay)
                with timed(metrics, "agent"):
                    metrics |= self.learner.update(trajectories, step)
        if Clock(step, stages * config.stage_steps).every(SCORE_EVERY):
            with timed(metrics, "rollout"):
                metrics["eval/imagined_return"] = self._imagined_return(replay)
        return metrics

    def _imagine(self, replay: Replay) -> Tensor:
        horizon, width = self.config.rollout.horizon, self.config.rollout.starts
        starts = self.search.starts(replay, horizon * width)
        return self.rollout.trajectories(starts.reshape(horizon, width, -1))

    @torch.no_grad()
    def _imagined_return(self, replay: Replay) -> Tensor:
        """What the model expects an evaluation to score, in episodes as long as real ones get."""
        state = InitialSearch().starts(replay, self.config.rollout.starts)
        total, has_ended = torch.zeros_like(state[:, 0]), state.new_zeros(len(state)).bool()
        for _ in range(min(int(replay.episodes().length.max()), LONGEST_SCORED_EPISODE)):
            # The delivered policy, which is not the one that rollouts follow.
            action = replay.sizes.actions.chosen(self.learner.policy.best_action(state))
            noise = self.world.draw_noise(len(state))
            state, reward, ended = self.world.step(state, action, noise)
            total, has_ended = total + torch.where(has_ended, 0.0, reward), has_ended | ended
        return total.mean()

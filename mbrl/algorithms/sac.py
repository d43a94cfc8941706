"""Model-free SAC: MBPO's learner on real data alone."""

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.learners.sac import SACConfig, SACLearner
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.replay import Replay


class ModelFreeSACConfig(SACConfig, AlgorithmConfig):
    uses = frozenset({"noise", "log", "roam", "moves", "integral", "discrete"})

    def build(self, task: Task) -> Algorithm:
        return SAC(self, task)


class SAC(Algorithm):
    def __init__(self, config: ModelFreeSACConfig, task: Task) -> None:
        self.config, self.runtime = config, task.runtime
        self.critic = self.learner = learner = SACLearner(config, task)
        self.policy, self.explorer = learner.policy, task.explorer(learner.policy)
        self.parts = {"learner": learner}

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        metrics = self.learner.watch(replay, clock)
        with self.runtime.timed(metrics, "agent"):
            for _ in range(clock.elapsed):
                batches = replay.sample(self.config.updates_per_step, self.config.batch_size)
                metrics |= self.learner.update(batches)
        return metrics

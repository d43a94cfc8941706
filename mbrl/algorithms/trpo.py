"""Model-free TRPO: SLBO's learner on real data alone."""

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.learners.trpo import TRPOConfig, TRPOLearner
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.settings import setting
from mbrl.errors import InputError


class ModelFreeTRPOConfig(TRPOConfig, AlgorithmConfig):
    uses = frozenset({"discrete"})  # It is on-policy, so not even a log.

    batch_size: int = setting(1000, "real steps for each update", ge=2, le=10**6)

    def build(self, task: Task) -> Algorithm:
        if self.batch_size > task.config.replay_capacity:
            raise InputError(f"replay_capacity should hold algo.batch_size={self.batch_size}")
        return TRPO(self, task)

    @property
    def steps_to_repay_compiling(self) -> float:
        return 190_000


class TRPO(Algorithm):
    def __init__(self, config: ModelFreeTRPOConfig, task: Task) -> None:
        self.config, self.runtime = config, task.runtime
        self.critic = self.learner = TRPOLearner(config, task)
        self.policy, self.bookmark = self.learner.policy, Bookmark()
        self.parts = {"learner": self.learner, "bookmark": self.bookmark}

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        metrics: Metrics = {}
        if clock.every(self.config.batch_size):
            with self.runtime.timed(metrics, "agent"):
                rows = self.bookmark.unread(replay)
                # The warm-up's actions are not the policy's, so they only set the scale.
                if not clock.is_first:
                    metrics |= self.learner.update(rows[:, None], clock.step)
                # Afterwards, since a new scale would no longer be the policy that made the rows.
                self.learner.watch(replay.sizes.unpack(rows), is_first=clock.is_first)
        return metrics

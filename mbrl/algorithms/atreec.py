"""ATreeC (Farquhar et al. 2018): advantage actor-critic, with a learned tree's Q as the logits.

Departure: Adam in place of RMSprop.
"""

from torch import Tensor, nn

from mbrl.algorithms.learners.tree import TreeAlgorithm, TreeConfig, TreePolicy
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.maths import gumbel
from mbrl.core.replay import Replay
from mbrl.core.settings import NonNegative, setting
from mbrl.errors import InputError


class ATreeCConfig(TreeConfig):
    value_weight: NonNegative = setting(0.5, "of the critic's loss")
    entropy_weight: NonNegative = setting(0.1, "of the policy's entropy")

    def build(self, task: Task) -> Algorithm:
        if self.batch_size > task.config.replay_capacity:
            raise InputError(f"replay_capacity should hold algo.batch_size={self.batch_size}")
        return ATreeC(self, task)


class Softmax(TreePolicy):
    def explored(self, scores: Tensor) -> Tensor:
        return scores + gumbel(self.runtime.normal(*scores.shape))


class ATreeC(TreeAlgorithm):
    config: ATreeCConfig

    def __init__(self, config: ATreeCConfig, task: Task) -> None:
        self.baseline = nn.Linear(config.width, 1)
        super().__init__(config, task, Softmax(config, task), baseline=self.baseline)

    def value(self, state: Tensor) -> Tensor:
        return self.baseline.forward(self.policy.encoder(self.policy.seen(state)))[:, 0]

    def loss(self, encoding: Tensor, scores: Tensor, action: Tensor, returns: Tensor) -> Tensor:
        advantage = returns - self.baseline.forward(encoding)[:, 0]
        log_chances = scores.log_softmax(1)
        gain = advantage.detach() * log_chances.gather(1, action[:, None])[:, 0]
        entropy = -(log_chances.exp() * log_chances).sum(1)
        critic = self.config.value_weight * advantage.square()
        return (critic - gain - self.config.entropy_weight * entropy).mean()

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        metrics, count = Metrics(), self.config.batch_size
        if clock.every(count):
            with self.runtime.timed(metrics, "agent"):
                self.watch(replay)
                # The warm-up's actions are not the policy's.
                if not clock.is_first and len(replay) >= count:
                    metrics |= self.update(replay.consecutive(count))
        return metrics

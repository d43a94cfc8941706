"""TreeQN (Farquhar et al. 2018): n-step Q-learning, with a learned tree as the Q-function.

Departures: Adam in place of RMSprop, a target network that is a running average, and a schedule of
exploration for far shorter runs.
"""

import torch
from torch import Tensor, nn

from mbrl.algorithms.learners.tree import TreeAlgorithm, TreeConfig, TreePolicy
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.nets import frozen_copy, move_towards
from mbrl.core.replay import Replay
from mbrl.core.settings import Count, Fraction, Rate, setting


class TreeQNConfig(TreeConfig):
    target_rate: Rate = setting(0.02, "how fast the target network follows")
    exploration_steps: Count = setting(100_000, "over which epsilon falls from 1")
    epsilon: Fraction = setting(0.05, "the share of random actions after that")

    def build(self, task: Task) -> Algorithm:
        return TreeQN(self, task)

    @property
    def is_on_policy(self) -> bool:
        return False


class EpsilonGreedy(TreePolicy):
    def explored(self, scores: Tensor) -> Tensor:
        is_random = self.runtime.uniform(len(scores), 1) < self.epsilon
        return torch.where(is_random, self.runtime.uniform(*scores.shape), scores)


class TreeQN(TreeAlgorithm):
    config: TreeQNConfig

    def __init__(self, config: TreeQNConfig, task: Task) -> None:
        policy = EpsilonGreedy(config, task)
        self.target = frozen_copy(nn.Sequential(policy.encoder, policy.tree))
        self.target[0].scale = policy.encoder.scale
        super().__init__(config, task, policy, target=self.target)

    def value(self, state: Tensor) -> Tensor:
        scores: Tensor = self.target(self.policy.seen(state))[0]
        return scores.amax(1)

    def loss(self, encoding: Tensor, scores: Tensor, action: Tensor, returns: Tensor) -> Tensor:
        return (scores.gather(1, action[:, None])[:, 0] - returns).square().mean()

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        config = self.config
        if metrics := super().learn(replay, clock):
            move_towards(self.target, self.policy, config.target_rate)
            left = max(0, 1 - clock.step / config.exploration_steps)
            self.policy.epsilon.fill_(config.epsilon + left * (1 - config.epsilon))
        return metrics

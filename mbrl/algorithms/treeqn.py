"""TreeQN (Farquhar et al. 2018): n-step Q-learning, with a learned tree as the Q-function.

Departures, for far shorter runs: a replay buffer, Adam, and a target network that is a running
average. A return stops before an action that is not greedy, as in Watkins's Q(lambda).
"""

import math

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
    uses = TreeConfig.uses | {"log"}

    update_every: Count = setting(32, "real steps between updates")
    target_rate: Rate = setting(0.02, "how fast the target network follows")
    exploration_steps: Count = setting(50_000, "over which epsilon falls from 1")
    epsilon: Fraction = setting(0.05, "the share of random actions after that")

    def build(self, task: Task) -> Algorithm:
        return TreeQN(self, task)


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

    def strays(self, scores: Tensor, action: Tensor) -> Tensor:
        return action != scores.argmax(1)

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        config, metrics = self.config, Metrics()
        stretches = math.ceil(config.batch_size / config.target_steps)
        for _ in range(clock.every(config.update_every)):
            with self.runtime.timed(metrics, "agent"):
                self.watch(replay)
                rows = replay.windows(config.target_steps, stretches).transpose(0, 1).flatten(0, 1)
                metrics |= self.update(rows)
                move_towards(self.target, self.policy, config.target_rate)
            left = max(0, 1 - clock.step / config.exploration_steps)
            self.policy.epsilon.fill_(config.epsilon + left * (1 - config.epsilon))
        return metrics

"""The learner of DHMBPO (Kubo et al. 2025): one differentiable rollout serves both losses.

Departure: a termination has no gradient, so a row that terminates would teach the actor only to
grab reward on the way down. For such a row the actor climbs the critic at the last living step.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mbrl.algorithms.learners.actor_critic import ActorCritic, ActorCriticConfig
from mbrl.algorithms.task import Task
from mbrl.core.batch import Metrics
from mbrl.core.protocols import World, WorldNoise
from mbrl.core.settings import setting


class ModelGradientConfig(ActorCriticConfig):
    # Every step is unrolled into the compiled graph.
    horizon: int = setting(5, "differentiable steps in an update", ge=1, le=32)

    @property
    def steps_to_repay_compiling(self) -> float:
        return 3000 / self.updates_per_step


class Unrolled(NamedTuple):
    """Each row as far as it stayed alive: to the horizon, or to the step before it terminated."""

    rewards: Tensor  # [B], discounted, with the later actions' entropy bonuses
    weight: Tensor  # [B], the discount of what follows
    state: Tensor  # [B, S]
    action: Tensor  # [B, A]
    alive: Tensor  # [B], booleans: whether it reached the horizon
    last_reward: Tensor  # [B], that of the terminating step, if there was one


class ModelGradientLearner(ActorCritic):
    """Of each row that it is given, it uses only the state."""

    config: ModelGradientConfig

    def __init__(self, config: ModelGradientConfig, task: Task, world: World) -> None:
        super().__init__(config, task)
        self.world = world
        # Two kernels, which compile side by side.
        self.update_actor = task.runtime.kernel(self._update_actor)
        self.update_critic = task.runtime.kernel(self.step_critic)

    def unroll(
        self, state: Tensor, action: Tensor, action_noise: Tensor, model_noise: list[WorldNoise]
    ) -> Unrolled:
        """Follow the policy through the model, for as many steps as there is noise."""
        rewards = last_reward = torch.zeros_like(state[:, 0])
        weight, alive = rewards + 1, rewards == 0
        for policy_noise, step_noise in zip(action_noise, model_noise, strict=True):
            next_state, reward, ended = self.world.step(state, action, step_noise)
            next_action, log_density = self.sample(next_state, policy_noise)
            last_reward = torch.where(alive, reward / self.rewards.unit, last_reward)
            alive = alive & ~ended
            soft_reward = last_reward - self.config.discount * self.temperature * log_density
            rewards = torch.where(alive, rewards + weight * soft_reward, rewards)
            weight = torch.where(alive, weight * self.config.discount, weight)
            state = torch.where(alive[:, None], next_state, state)
            action = torch.where(alive[:, None], next_action, action)
        return Unrolled(rewards, weight, state, action, alive, last_reward)

    def actor_objective(self, end: Unrolled) -> Tensor:
        return end.rewards + end.weight * self.actor_value(end.state, end.action)

    @torch.no_grad()
    def critic_target(self, end: Unrolled) -> Tensor:
        rest = torch.where(end.alive, self.target_value(end.state, end.action), end.last_reward)
        return end.rewards + end.weight * rest

    def update(self, batches: Tensor) -> Metrics:
        horizon = self.config.horizon
        for start in self.sizes.unpack(batches).state:
            action_noise = self.policy.draw_noise(horizon + 1, len(start))
            model_noise = [self.world.draw_noise(len(start)) for _ in range(horizon)]
            metrics, first_action, target = self.update_actor(start, action_noise, model_noise)
            metrics |= self.update_critic(start, first_action, target)
        self.updates.count += len(batches)
        return metrics

    def _update_actor(
        self, start: Tensor, action_noise: Tensor, model_noise: list[WorldNoise]
    ) -> tuple[Metrics, Tensor, Tensor]:
        """Also returns the first actions [B, A], and the critics' target [B] for them."""
        first_action, log_density = self.sample(start, action_noise[0])
        end = self.unroll(start, first_action, action_noise[1:], model_noise)
        target = self.critic_target(end)
        metrics = self.step_actor(self.actor_objective(end), log_density)
        return metrics, first_action.detach(), target

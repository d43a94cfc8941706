"""What the soft learners share: an actor, twin critics, a temperature and a watch on reality."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from mbrl.data import Metrics, Sizes, Transitions
from mbrl.errors import RunError
from mbrl.maths import generalised_advantages, pessimistic_value, soft_td_target
from mbrl.nets import BatchedMLP, MLPConfig, frozen_copy, move_towards
from mbrl.optim import Adam
from mbrl.policies.gaussian import ActorConfig, GaussianPolicy
from mbrl.replay import Bookmark, Replay
from mbrl.runtime import Runtime
from mbrl.settings import ADDED, BatchSize, Count, Discount, Fraction, Positive, Rate, Settings

CRITICS = 2
REVIEW_EVERY = 100  # real steps
COMPARE_EVERY = 1000  # real steps, all of which the comparison covers
DIVERGED = 10  # times the largest value that the rewards could add up to


class ActorCriticConfig(Settings):
    updates_per_step: Annotated[int, Field(ge=1, le=1000)] = 8
    batch_size: BatchSize = 128
    discount: Discount = 0.99
    actor: ActorConfig = ActorConfig()
    critic: MLPConfig = MLPConfig()
    actor_lr: Rate = 1e-3
    critic_lr: Rate = 1e-3
    target_rate: Rate = 0.01
    average_rate: Rate = 0.002
    target_pessimism: Fraction = 1.0
    actor_pessimism: Fraction = 0.0
    initial_temperature: Positive = 0.1
    entropy_per_action: Annotated[float, Field(lt=math.log(2))] = -0.5
    target_entropy: float | None = None
    standardise_states: bool = True
    scale_rewards: Annotated[bool, ADDED] = False
    value_gain: Annotated[Positive, ADDED] = 1.0
    actor_lr_decay: Annotated[Count | None, ADDED] = None
    actor_gradient_limit: Annotated[Annotated[float, Field(gt=1)] | None, ADDED] = None

    @property
    def entropy_bonus_share(self) -> float:
        """The share of steps whose entropy bonus is part of a value."""
        return 1.0


class ActorCritic(nn.Module):
    """A subclass supplies `update`. Values and the temperature are in units of `reward_unit`."""

    largest_reward: Tensor
    reward_unit: Tensor
    largest_bonus = 0.0
    """The most that imagination adds to a reward, in units of `reward_unit`."""

    def __init__(self, config: ActorCriticConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__()
        self.config = config
        self.sizes = sizes
        self.runtime = runtime
        self.target_entropy = (
            config.entropy_per_action * sizes.action
            if config.target_entropy is None
            else config.target_entropy
        )
        self.policy = GaussianPolicy(config.actor, sizes, runtime)
        inputs = sizes.state + sizes.action
        self.critic = BatchedMLP(
            config.critic, CRITICS, inputs, 1, runtime.generator, runtime.matmul_dtype
        )
        self.target = frozen_copy(self.critic)
        self.log_temperature = nn.Parameter(
            torch.tensor(math.log(config.initial_temperature), device=runtime.device)
        )
        self.critic_optimiser = Adam(self.critic.parameters(), config.critic_lr)
        self.actor_optimiser = Adam(
            [*self.policy.net.parameters(), self.log_temperature],
            config.actor_lr,
            decay_steps=config.actor_lr_decay,
            spike_limit=config.actor_gradient_limit,
        )
        self.bookmark = Bookmark()
        self.register_buffer("largest_reward", torch.zeros((), device=runtime.device))
        self.register_buffer(
            "reward_unit", torch.ones((), device=runtime.device), persistent=config.scale_rewards
        )

    def watch(self, real: Replay, step: int) -> Metrics:
        """Follow the real data. It sets the policy's scale, so it comes before any use of that."""
        metrics: Metrics = {}
        if step % REVIEW_EVERY == 0:
            self._review(self.sizes.unpack(self.bookmark.unread(real)))
        if step % COMPARE_EVERY == 0 and step > 0:
            value, earned = self.values_and_returns(self.sizes.unpack(real.newest(COMPARE_EVERY)))
            metrics |= {"agent/real_q": value.mean(), "agent/real_return": earned.mean()}
        return metrics

    def update(self, batches: Tensor, step: int) -> Metrics:
        """One update on each of `batches` [updates_per_step, B, W]."""
        raise NotImplementedError

    def values(self, critic: BatchedMLP, state: Tensor, action: Tensor) -> Tensor:
        """Each critic's value [M, B]."""
        inputs = torch.cat([self.policy.scale(state), action], -1)
        return self.config.value_gain * critic.forward(inputs.expand(CRITICS, -1, -1))[..., 0]

    def state_values(self, state: Tensor) -> Tensor:
        """The critics' mean value [B] of the policy's central action."""
        action = self.policy.action(state, state.new_zeros(len(state), self.sizes.action))
        return self.values(self.critic, state, action).mean(0)

    @torch.no_grad()
    def td_errors(self, batch: Transitions) -> Tensor:
        target = self._td_target(batch, self.runtime.normal(*batch.action.shape))
        return (target - self.values(self.critic, batch.state, batch.action).mean(0)).abs()

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

    @torch.no_grad()
    def _target_value(self, state: Tensor, action: Tensor) -> Tensor:
        values = self.values(self.target, state, action)
        return pessimistic_value(values, self.config.target_pessimism)

    @torch.no_grad()
    def _td_target(self, batch: Transitions, noise: Tensor) -> Tensor:
        next_action, log_density = self.policy.sample(batch.next_state, noise)
        return soft_td_target(
            batch.reward / self.reward_unit,
            batch.terminated,
            self._target_value(batch.next_state, next_action),
            -self.temperature * log_density,
            self.config.discount,
        )

    def _actor_value(self, state: Tensor, action: Tensor) -> Tensor:
        values = self.values(self.critic, state, action)
        return pessimistic_value(values, self.config.actor_pessimism)

    def _step_critic(self, state: Tensor, action: Tensor, target: Tensor) -> Metrics:
        values = self.values(self.critic, state, action)
        loss = (values - target).square().mean()
        norm = self.critic_optimiser.minimise(loss)
        move_towards(self.target, self.critic, self.config.target_rate)
        return {
            "agent/critic_loss": loss.detach(),
            "agent/critic_gradient": norm,
            "agent/q": self.reward_unit * values.detach().mean(),
        }

    def _step_actor(self, value: Tensor, log_density: Tensor) -> Metrics:
        """Climb `value` [B] plus the entropy of the actions that it is the value of."""
        temperature, entropy = self.temperature, -log_density.detach().mean()
        loss = (temperature * log_density - value).mean()
        temperature_loss = self.log_temperature * (entropy - self.target_entropy)
        norm = self.actor_optimiser.minimise(loss + temperature_loss)
        self.policy.update_average(self.config.average_rate)
        return {
            "agent/actor_loss": loss.detach(),
            "agent/actor_gradient": norm,
            "agent/entropy": entropy,
            "agent/temperature": temperature,
        }

    @torch.no_grad()
    def _review(self, new: Transitions) -> None:
        """Follow the scale of the real data, and stop critics that have left reality."""
        config = self.config
        if config.standardise_states:
            self.policy.scale.update(new.state)
        # The first rewards fix the unit. If it moved, so would every value that was learned.
        if config.scale_rewards and self.largest_reward == 0 and new.reward.any():
            self.reward_unit.copy_(new.reward[new.reward != 0].double().square().mean().sqrt())
        self.largest_reward.clamp_(min=new.reward.abs().max())
        entropy_bonus = self.reward_unit * max(1.0, config.initial_temperature) * self.sizes.action
        largest_step = self.largest_reward + entropy_bonus + self.reward_unit * self.largest_bonus
        possible = float(largest_step) / (1 - config.discount)
        value = float(self.reward_unit * self.values(self.critic, new.state, new.action).mean())
        if abs(value) > DIVERGED * possible:
            raise RunError(
                f"the critic has diverged: it predicts {value:.3g}, and the rewards seen allow "
                f"{possible:.3g} at most; lower algo.critic_lr or algo.updates_per_step"
            )

    @torch.no_grad()
    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        """Q [T] on consecutive real rows, and the discounted soft return [T] that followed."""
        discount = self.config.discount
        noise = self.runtime.normal(*recent.action.shape)
        next_action, log_density = self.policy.sample(recent.next_state, noise)
        weight = self.config.entropy_bonus_share * self.temperature
        bonus = torch.where(recent.terminated > 0, 0.0, -weight * log_density)
        soft = recent._replace(reward=recent.reward / self.reward_unit + discount * bonus)
        value = self.values(self.critic, recent.state, recent.action).mean(0)
        next_value = self.values(self.critic, recent.next_state, next_action).mean(0)
        # Within an episode the action that was really taken follows, so the values cancel.
        next_value[:-1] = torch.where(recent.ended[:-1], next_value[:-1], value[1:])
        real_return = value + generalised_advantages(soft, value, next_value, discount, 1.0)
        return self.reward_unit * value, self.reward_unit * real_return

"""What the soft learners share: an actor, twin critics, a temperature and a watch on reality."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from mbrl.algorithms.learners.anchor import Anchor
from mbrl.algorithms.task import Task
from mbrl.core.action_spec import ActionSpec
from mbrl.core.batch import Metrics, Transitions
from mbrl.core.clock import Clock
from mbrl.core.maths import pessimistic_value, returns_that_followed, td_target
from mbrl.core.nets import BatchedMLP, MLPConfig, frozen_copy, move_towards
from mbrl.core.optim import Adam
from mbrl.core.replay import Bookmark, Counter, Replay
from mbrl.core.settings import (
    BatchSize,
    Count,
    Discount,
    Fraction,
    Positive,
    Rate,
    Repeats,
    Settings,
    setting,
)
from mbrl.errors import RunError
from mbrl.parts.policies.gaussian import ActorConfig, GaussianPolicy

CRITICS = 2
REVIEW_EVERY = 100  # real steps
COMPARE_EVERY = 1000  # real steps, all of which the comparison covers
RECENT_STEPS, PRIZE_STEPS = 300, 10_000
HOTTEST = 0.2  # times the size of a recent reward
ANCHORED_HASTE = 10  # of the temperature, which has few updates in which to find its level
DIVERGED = 10  # times the largest value that the rewards could add up to


class UpdateConfig(Settings):
    updates_per_step: Repeats = setting(8, "updates of the learner for each real step")
    batch_size: BatchSize = setting(128, "transitions in an update")


class EntropyConfig(Settings):
    entropy_per_action: float = setting(-0.5, "the entropy target for each action", lt=math.log(2))
    entropy_share: Fraction = setting(0.4, "that of a discrete part, as a share of its largest")
    target_entropy: float | None = setting(None, "the whole target, in place of those")

    def entropy_target(self, actions: ActionSpec) -> float:
        usual = self.entropy_per_action * actions.continuous
        usual += self.entropy_share * sum(map(math.log, actions.discrete))
        return usual if self.target_entropy is None else self.target_entropy


class ActorCriticConfig(EntropyConfig, UpdateConfig):
    discount: Discount = 0.99
    actor: ActorConfig = ActorConfig()
    critic: MLPConfig = MLPConfig()
    actor_lr: Rate = setting(1e-3, "learning rate of the actor and the temperature")
    critic_lr: Rate = setting(1e-3, "learning rate of the critics")
    target_rate: Rate = setting(0.01, "of the target critics' running average")
    average_rate: Rate = setting(0.002, "of the actor's running average, which is delivered")
    target_pessimism: Fraction = setting(1.0, "in the target: 0 the critics' mean, 1 their minimum")
    actor_pessimism: Fraction = setting(0.0, "the same, in the actor's objective")
    initial_temperature: Positive = setting(0.1, "the first weight of the entropy bonus")
    standardise_states: bool = setting(True, "standardise the networks' inputs")
    scale_rewards: bool = setting(True, "measure rewards in their own usual size")
    value_gain: Positive = setting(1.0, "multiplies the critics' output")
    actor_lr_decay: Count | None = setting(None, "updates in which the actor's rate halves")
    actor_gradient_limit: float | None = setting(2.0, "clip at this times the usual norm", gt=1)
    anchor: Positive = setting(0.1, "nats an action by which it may leave a log's behaviour")

    def target_span(self, step: int) -> float:
        """The mean number of steps in a critic's target, of which one has an entropy bonus."""
        return 1.0


class ActorCritic(nn.Module):
    """A subclass supplies `update`. Inside, values and the temperature are in `rewards.unit`."""

    def __init__(self, config: ActorCriticConfig, task: Task) -> None:
        super().__init__()
        self.config, self.rewards = config, task.rewards
        self.sizes, self.runtime = sizes, runtime = task.sizes, task.runtime
        self.target_entropy = config.entropy_target(sizes.actions)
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
            self.policy.net.parameters(),
            config.actor_lr,
            decay_steps=config.actor_lr_decay,
            spike_limit=config.actor_gradient_limit,
        )
        lr = config.actor_lr * (ANCHORED_HASTE if task.config.anchored_steps else 1)
        self.temperature_optimiser = Adam(
            [self.log_temperature], lr, decay_steps=config.actor_lr_decay
        )
        self.bookmark, self.updates = Bookmark(), Counter()
        steps, self.is_carried = task.config.anchored_steps, task.config.init is not None
        self.anchor = Anchor(self.policy, config.anchor, steps) if steps else None

    def watch(self, real: Replay, clock: Clock) -> Metrics:
        if clock.every(REVIEW_EVERY):
            if len(new := self.bookmark.unread(real)):
                self._review(self.sizes.unpack(new))
            if self.anchor:
                self.anchor.follow(clock.step)
            self._follow_small_rewards(self.sizes.unpack(real.newest(PRIZE_STEPS)))
        if clock.is_first and self.anchor:
            self.anchor.clone(self.policy, real, start_there=not self.is_carried)
        if clock.is_first or not clock.every(COMPARE_EVERY):
            return {}
        value, earned = self.values_and_returns(self.sizes.unpack(real.consecutive(COMPARE_EVERY)))
        return {"agent/real_q": value.mean(), "agent/real_return": earned.mean()}

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, A], and what the temperature weighs [B]: with no anchor, the log-density."""
        given = self.policy.distribution(self.policy.net, state)
        action, log_density = self.policy.drawn(state, given, noise)
        if self.anchor is None:
            return action, log_density
        excess = self.anchor.excess(self.policy, state, given)
        return action, log_density.lerp(excess, self.anchor.weight)

    @property
    def freedom(self) -> Tensor | float:
        """The share of the entropy bonus that no anchor has replaced."""
        return 1.0 if self.anchor is None else 1 - self.anchor.weight

    def values(self, critic: BatchedMLP, state: Tensor, action: Tensor) -> Tensor:
        """Each critic's value [M, B]."""
        inputs = torch.cat([self.policy.scale(state), self.policy.share(state, action)], -1)
        return self.config.value_gain * critic.forward(inputs.expand(CRITICS, -1, -1))[..., 0]

    def value(self, state: Tensor) -> Tensor:
        """The critics' mean value [B] of the policy's central action."""
        action = self.policy.action(state, state.new_zeros(len(state), self.sizes.action))
        return self.rewards.unit * self.values(self.critic, state, action).mean(0)

    @torch.no_grad()
    def td_errors(self, batch: Transitions) -> Tensor:
        target = self.soft_target(batch, self.policy.draw_noise(len(batch.state)))
        return (target - self.values(self.critic, batch.state, batch.action).mean(0)).abs()

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

    @torch.no_grad()
    def target_value(self, state: Tensor, action: Tensor) -> Tensor:
        values = self.values(self.target, state, action)
        return pessimistic_value(values, self.config.target_pessimism)

    @torch.no_grad()
    def soft_target(self, batch: Transitions, noise: Tensor) -> Tensor:
        next_action, log_density = self.sample(batch.next_state, noise)
        soft = self.target_value(batch.next_state, next_action) - self.temperature * log_density
        reward = batch.reward / self.rewards.unit
        return td_target(reward, batch.continuation, soft, self.config.discount)

    def actor_value(self, state: Tensor, action: Tensor) -> Tensor:
        values = self.values(self.critic, state, action)
        return pessimistic_value(values, self.config.actor_pessimism)

    def critic_loss(self, errors: Tensor) -> Tensor:
        return errors.square().mean()

    def step_critic(self, state: Tensor, action: Tensor, target: Tensor) -> Metrics:
        values = self.values(self.critic, state, action)
        errors = values - target
        norm = self.critic_optimiser.minimise(
            self.critic_loss(errors * self.rewards.weights(values.mean(0)))
        )
        move_towards(self.target, self.critic, self.config.target_rate)
        return {
            "agent/critic_loss": errors.detach().square().mean(),
            "agent/critic_gradient": norm,
            "agent/q": self.rewards.unit * values.detach().mean(),
        }

    def step_actor(self, value: Tensor, log_density: Tensor) -> Metrics:
        """Climb `value` [B] plus the entropy of the actions that it is the value of."""
        temperature, entropy = self.temperature, -log_density.detach().mean()
        loss = ((temperature * log_density - value) * self.rewards.weights(value).sqrt()).mean()
        norm = self.actor_optimiser.minimise(loss)
        surplus = entropy - self.freedom * self.target_entropy
        self.temperature_optimiser.minimise(self.log_temperature * surplus)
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
        if (factor := self.rewards.update(new.reward, rescale=config.scale_rewards)) != 1:
            self._convert(factor)
        bonuses = max(1.0, config.initial_temperature) * self.sizes.action
        largest_step = self.rewards.largest + self.rewards.unit * (
            bonuses + self.rewards.largest_bonus
        )
        possible = float(largest_step) / (1 - config.discount)
        value = float(self.rewards.unit * self.values(self.critic, new.state, new.action).mean())
        # A constraint's penalties have no such bound.
        if (value if self.sizes.extras else abs(value)) > DIVERGED * possible:
            raise RunError(
                f"the critic has diverged: it predicts {value:.3g}, and the rewards seen allow "
                f"{possible:.3g} at most; lower algo.critic_lr or algo.updates_per_step"
            )

    @torch.no_grad()
    def _follow_small_rewards(self, steps: Transitions) -> None:
        """Near a set-point, the costs that remain are far below those of the warm-up.

        The unit shrinks with them, and so does the noise: each action's costs about half the
        temperature a step. A prize that has been seen lately keeps both up.
        """
        recent = (steps.reward * (1 - steps.terminated))[-RECENT_STEPS:]
        if not recent.any():
            return
        size = recent[recent != 0].abs().mean().clamp(min=steps.reward.mean())
        if self.config.scale_rewards:
            # Keeping the values, as `_convert` does, would keep their errors too.
            self.log_temperature.sub_(math.log(self.rewards.shrink_towards(float(size))))
        self.log_temperature.clamp_(max=(HOTTEST * size / self.rewards.unit / self.freedom).log())

    def _convert(self, factor: float) -> None:
        """To a new unit of reward, keeping the values (PopArt, van Hasselt et al. 2016).

        The temperature grows with the unit, or the policy would stop exploring.
        """
        for critic in (self.critic, self.target):
            critic.weights[-1].mul_(factor)
            critic.biases[-1].mul_(factor)

    @torch.no_grad()
    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        """Q [T] on consecutive real rows, and the discounted soft return [T] that followed."""
        discount = self.config.discount
        noise = self.policy.draw_noise(len(recent.state))
        next_action, log_density = self.sample(recent.next_state, noise)
        step = self.updates.count // self.config.updates_per_step
        weight = self.temperature / self.config.target_span(step)
        bonus = -weight * log_density * recent.continuation
        soft = replace(recent, reward=recent.reward / self.rewards.unit + discount * bonus)
        value = self.values(self.critic, recent.state, recent.action).mean(0)
        next_value = self.values(self.critic, recent.next_state, next_action).mean(0)
        # Within an episode the action that was really taken follows, so the values cancel.
        next_value[:-1] = torch.where(recent.ended[:-1], next_value[:-1], value[1:])
        real_return = returns_that_followed(soft, value, next_value, discount)
        return self.rewards.unit * value, self.rewards.unit * real_return

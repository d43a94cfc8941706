"""Dreamer's actor and critic, which learn from a latent model's imagination alone."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.learners.actor_critic import EntropyConfig
from mbrl.core.batch import Metrics, Transitions
from mbrl.core.maths import lambda_returns, returns_that_followed
from mbrl.core.nets import frozen_copy, move_towards
from mbrl.core.optim import Adam
from mbrl.core.settings import BatchSize, Fraction, Horizon, Rate, setting
from mbrl.parts.latent.layers import head
from mbrl.parts.latent.world_model import WorldModel
from mbrl.parts.policies.gaussian import ActorConfig, GaussianPolicy

VALUE_GAIN = 10.0  # A value is many rewards, and a network's outputs start small.
RANGE_RATE, SPIKE_LIMIT = 0.05, 3.0
# The weight of the entropy, beside returns that have a range of 1.
FIRST_TEMPERATURE, TEMPERATURES, TEMPERATURE_RATE = 0.03, (1e-4, 0.1), 0.02
FULL_SHORTFALL = 0.2  # nats of entropy, from which the temperature moves at its full rate


class ImaginationConfig(EntropyConfig, AlgorithmConfig):
    horizon: Horizon = setting(15, "imagined steps")
    starts: BatchSize = setting(96, "replayed states that an update imagines from")
    trace: Fraction = setting(0.95, "the lambda of the returns")
    actor: ActorConfig = ActorConfig(layer_norm=True)
    actor_lr: Rate = setting(3e-4, "Adam's rate for the actor")
    critic_lr: Rate = setting(1e-3, "Adam's rate for the critic")
    target_rate: Rate = setting(0.1, "how fast the slow critic follows")
    average_rate: Rate = setting(0.05, "how fast the delivered actor follows")


class ImaginationLearner(nn.Module):
    """The actor climbs the lambda-return: through the model for its continuous actions, and by
    the score function for its choices, between which the model's slope means nothing.
    """

    return_range: Tensor
    temperature: Tensor

    def __init__(self, config: ImaginationConfig, model: WorldModel) -> None:
        super().__init__()
        self.config, runtime, size = config, model.runtime, model.config.size
        # Its methods alone, since the model is stored as a part of its own.
        self.imagine, self.outcome, self.recall = model.rssm.imagine, model.outcome, model.recall
        self.reward_unit, self.sizes = model.reward_unit, model.sizes
        self.actor = GaussianPolicy(config.actor, replace(model.sizes, state=size), runtime)
        self.critic = head(size, model.config.width, 1, runtime.matmul_dtype).to(runtime.device)
        self.slow_critic = frozen_copy(self.critic)
        self.actor_optimiser, self.critic_optimiser = (
            Adam(net.parameters(), lr, spike_limit=SPIKE_LIMIT)
            for net, lr in [(self.actor.net, config.actor_lr), (self.critic, config.critic_lr)]
        )
        self.register_buffer("return_range", torch.zeros((), device=runtime.device))
        self.register_buffer("temperature", self.return_range + FIRST_TEMPERATURE)
        self.target_entropy = config.entropy_target(model.sizes.actions)
        self.step, self.losses = runtime.piece(self._step), runtime.piece(self._losses)
        self.descend = runtime.piece(self._descend)

    def update(self, start: Tensor, is_alive: Tensor, normal: Tensor, uniform: Tensor) -> Metrics:
        """From latent states [B, L], with the noise of each step's action and of its model."""
        steps: list[tuple[Tensor, ...]] = []
        latent = start.requires_grad_(self.sizes.actions.continuous > 0)
        for noise in zip(normal, uniform, strict=True):
            steps.append(self.step(latent, *noise))
            latent = steps[-1][0]
        latents, log_densities, log_chances = zip(*steps, strict=True)
        log_density = torch.stack(log_densities)
        path = torch.stack([start, *latents]), log_density, torch.stack(log_chances)
        loss, returns, critic_loss = self.losses(*path, is_alive)
        trained = [*self.actor_optimiser.trained, *self.critic_optimiser.trained]
        entropy = -log_density.detach().mean()
        self.descend(returns, entropy, *torch.autograd.grad(loss, trained))
        return {
            "agent/critic_loss": critic_loss,
            "agent/value": self.reward_unit * returns.mean(),
            "agent/entropy": entropy,
            "agent/temperature": self.temperature.clone(),
        }

    def value(self, state: Tensor) -> Tensor:
        """As the first observations of episodes."""
        zeros = torch.zeros_like(state[:, 0])
        action = state.new_zeros(len(state), self.sizes.action)
        steps = Transitions.of(state, action, state, zeros, zeros, 1 + zeros)
        return self.reward_unit * _value(self.critic, self.recall(steps)[0])

    @torch.no_grad()
    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        value, after = (self.reward_unit * _value(self.critic, x) for x in self.recall(recent))
        return value, returns_that_followed(recent, value, after, self.config.discount)

    def _step(self, latent: Tensor, normal: Tensor, uniform: Tensor) -> tuple[Tensor, ...]:
        """The next state, the action's log-density for its entropy, and its choices' log-chance."""
        given = self.actor.distribution(self.actor.net, latent.detach())
        action, log_density = self.actor.drawn(latent, given, normal)
        values, *choices = self.sizes.actions.split(action)
        choices, log_chance = [choice.detach() for choice in choices], torch.zeros_like(log_density)
        for choice, log_chances in zip(choices, given.log_chances, strict=True):
            log_chance = log_chance + (choice * log_chances).sum(1)
        action = torch.cat([values, *choices] if values.shape[1] else choices, 1)
        return self.imagine(latent, action, uniform), log_density, log_chance

    def _losses(
        self, latent: Tensor, log_density: Tensor, log_chance: Tensor, is_alive: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        config = self.config
        reward, ending = self.outcome(latent[1:])
        discount = config.discount * (-ending).sigmoid()
        returns = lambda_returns(
            reward, discount, _value(self.slow_critic, latent[1:]), config.trace
        )
        weight = torch.cat([is_alive[None], discount[:-1].detach()]).cumprod(0)
        error = _value(self.critic, latent[:-1].detach()) - returns.detach()
        gain = (returns - error.detach() * log_chance) / self.return_range.clamp(min=1)
        gain = gain - self.temperature * log_density
        critic_loss = (weight * (error / VALUE_GAIN).square()).mean()
        return critic_loss - (weight * gain).mean(), returns[0].detach(), critic_loss.detach()

    @torch.no_grad()
    def _descend(self, returns: Tensor, entropy: Tensor, *gradients: Tensor) -> None:
        count = len(self.actor_optimiser.trained)
        self.actor_optimiser.descend(*gradients[:count])
        self.critic_optimiser.descend(*gradients[count:])
        move_towards(self.slow_critic, self.critic, self.config.target_rate)
        self.actor.update_average(self.config.average_rate)
        # The span of the middle 90%, were they normal.
        self.return_range.lerp_(3.3 * returns.std(correction=0), RANGE_RATE)
        shortfall = ((self.target_entropy - entropy) / FULL_SHORTFALL).clamp(-1, 1)
        self.temperature.mul_((TEMPERATURE_RATE * shortfall).exp()).clamp_(*TEMPERATURES)


def _value(critic: nn.Sequential, latent: Tensor) -> Tensor:
    value: Tensor = critic(latent)[..., 0]
    return VALUE_GAIN * value

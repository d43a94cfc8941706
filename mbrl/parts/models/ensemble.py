"""A probabilistic ensemble (Chua et al. 2018, arXiv 1805.12114) as one batched network.

Departures: a step deals its rows evenly among the members, so that it costs one forward pass,
and predicted states are clamped, so that a long rollout cannot overflow.
"""

import math
from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mbrl.core.batch import Metrics, Prediction, Sizes, Transitions
from mbrl.core.maths import mean_pairwise_divergence
from mbrl.core.nets import BatchedMLP, move_towards
from mbrl.core.optim import Adam
from mbrl.core.protocols import Noise
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.runtime import Runtime
from mbrl.core.scales import Standardiser, TerminalReward
from mbrl.core.user_code import resolve
from mbrl.core.window import Window
from mbrl.parts.models.categories import CategoricalHead, Category, OneHot
from mbrl.parts.models.config import EnsembleConfig
from mbrl.parts.models.fits import AveragedFit
from mbrl.parts.models.heads import (
    Expectation,
    Head,
    LocalVariance,
    PredictedVariance,
    ResidualVariance,
)
from mbrl.parts.models.mixture import Mixture

STATE_LIMIT = 20.0  # standard deviations of the real states
NOMINAL_STD = 0.02  # of a standardised target, for a head that states none


class Ensemble(nn.Module):
    """Predicts the state difference and the reward.

    Gradient steps change `net`. Predictions come from `predictor`, which the fit derives from it.
    Of a state with a `window`, it predicts only the observation, and shifts the rest. With
    `physics`, from a state and an action to the next observation, it learns what that misses.
    The `exogenous` observations are inputs, which an imagined step leaves as they are.
    """

    def __init__(
        self,
        config: EnsembleConfig,
        sizes: Sizes,
        runtime: Runtime,
        window: Window | None = None,
        physics: Callable[[Tensor, Tensor], Tensor] | None = None,
        exogenous: Sequence[int] = (),
        categories: Sequence[Category] = (),
    ) -> None:
        super().__init__()
        self.config = config
        self.predicting_members = config.predicting_members
        self.sizes = sizes
        self.runtime = runtime
        self.window = window or Window(*sizes)
        self.target_size = self.window.observations + 1
        self.exogenous = list(exogenous)
        places = torch.arange(self.window.observations, device=runtime.device)
        self.is_exogenous = torch.isin(places, places[self.exogenous])
        self.state_scale = Standardiser(sizes.state, runtime.device)
        self.target_scale = Standardiser(self.target_size, runtime.device)
        self.terminal_reward = TerminalReward(runtime.device)
        self.bookmark = Bookmark()
        self.baseline = physics or (lambda state, _: self.window.newest(state))
        self.head: Head = _new_head(config, self.target_size, runtime.device)
        self.one_hot = OneHot(categories, runtime.device)
        self.categories = [one for one in categories if one.place not in self.exogenous]
        if self.categories:
            parts = self.categories, self.target_scale, config.noise_gain
            self.head = CategoricalHead(self.head, *parts)
            self.firsts = torch.full((len(places),), torch.nan, device=runtime.device)
            for place, first, _ in self.categories:
                self.firsts[place] = first
        # Weights, gradients, two moments and the predictor, in the hidden layers alone.
        weights = config.members * (config.net.depth - 1) * config.net.width**2
        runtime.reserve(5 * 4 * weights, "the model (lower model.net.width or model.members)")
        self.net = self._new_net(config.members)
        self.predictor = self._new_net(self.predicting_members).requires_grad_(False)
        self.optimiser = Adam(
            [*self.net.parameters(), *cast(nn.Module, self.head).parameters()],
            config.lr,
            config.weight_decay,
            config.max_gradient_norm,
        )
        self.train_on = runtime.kernel(self.train_eagerly)
        self.average_rate = config.fit.average_rate if isinstance(config.fit, AveragedFit) else 0
        if self.average_rate:
            move_towards(self.predictor, self.net, 1.0)

    def fit(self, replay: Replay) -> Metrics:
        return self.config.fit.run(self, replay)

    def draw_noise(self, rows: int) -> Noise:
        members = self.predicting_members
        share = math.ceil(rows / members)
        order = self.runtime.permutation(members * share)
        return order, self.runtime.normal(members, share, self.target_size)

    def step(self, state: Tensor, action: Tensor, noise: Noise) -> Prediction:
        (order, gaussian), rows = noise, len(state)
        # Spare places get zeros, and their predictions are dropped.
        inputs = pad(self.inputs(state, action), (0, 0, 0, len(order) - rows))
        places = _placed(torch.arange(len(order), device=order.device), order)
        raw = self.predictor(_placed(inputs, places).unflatten(0, (len(gaussian), -1)))
        dealt = self.head.sample(raw, self.config.noise_gain * gaussian).flatten(0, 1)
        target = self.target_scale.restore(_placed(dealt, order)[:rows])
        return Prediction(self._next_state(state, action, target), target[:, -1])

    def member_means(self, state: Tensor, action: Tensor) -> Tensor:
        """The next state [M, B, S] that each predicting member expects."""
        return self.expected_state(state, action, self._ask_all(state, action))

    def expected_state(
        self, state: Tensor, action: Tensor, raw: Tensor, real: Tensor | None = None
    ) -> Tensor:
        """The `real` next observation, if it is known, gives the exogenous and discrete ones."""
        target = self.target_scale.restore(self.head.mean(raw))
        return self._next_state(state, action, target, real)

    def uncertainty(self, state: Tensor, action: Tensor) -> Tensor:
        """How far [B] the members disagree on the next state, beyond the noise that they expect."""
        raw = self._ask_all(state, action)
        mean = self.head.mean(raw)
        stated = getattr(self.head, "std", None)
        std = stated(raw) if callable(stated) else mean.new_full((), NOMINAL_STD)
        return mean_pairwise_divergence(mean[..., :-1], std.expand_as(mean)[..., :-1])

    def update_scales(self, new_rows: Tensor) -> None:
        new = self.sizes.unpack(new_rows)
        self.state_scale.update(new.state)
        self.terminal_reward.update(new.reward, new.terminated)
        if self.config.standardise_targets:
            self.target_scale.update(self._targets(new))

    @torch.no_grad()
    def errors(self, net: BatchedMLP, rows: Tensor) -> Tensor:
        """Each member's mean squared error [M] on the same rows [B, W]."""
        batch = self.sizes.unpack(rows)
        inputs = self.inputs(batch.state, batch.action).expand(len(net.weights[0]), -1, -1)
        error: Tensor = self.head.mean(net(inputs)) - self.scaled_targets(batch)
        return error.square().mean((1, 2))

    def train_eagerly(self, rows: Tensor) -> Tensor:
        """One gradient step, which returns the loss."""
        loss = self.config.fit.loss(self, rows)
        for layer, strength in enumerate(self.config.l2_by_layer):
            loss = loss + 0.5 * strength * self.net.weights[layer].square().sum()
        self.optimiser.minimise(loss)
        if self.average_rate:
            move_towards(self.predictor, self.net, self.average_rate)
        return loss.detach()

    def _ask_all(self, state: Tensor, action: Tensor) -> Tensor:
        inputs = self.inputs(state, action).expand(self.predicting_members, -1, -1)
        return self.predictor.forward(inputs)

    def _next_state(
        self, state: Tensor, action: Tensor, target: Tensor, real: Tensor | None = None
    ) -> Tensor:
        scale, window = self.state_scale, self.window
        centre, reach = window.newest(scale.mean), STATE_LIMIT * window.newest(scale.std)
        observation = self.baseline(state, action) + target[..., :-1]
        observation = observation.clamp(centre - reach, centre + reach)
        if self.categories:
            classes = self.firsts + target[..., :-1].detach().round() if real is None else real
            observation = torch.where(self.firsts.isnan(), observation, classes)
        if self.exogenous:
            given = window.newest(state) if real is None else real
            observation = torch.where(self.is_exogenous, given, observation)
        return window.shifted(state, action, observation)

    def scaled_targets(self, batch: Transitions) -> Tensor:
        return self.target_scale.forward(self._targets(batch))

    def _targets(self, batch: Transitions) -> Tensor:
        missed = self.window.newest(batch.next_state) - self.baseline(batch.state, batch.action)
        if self.categories:
            classes = self.window.newest(batch.next_state) - self.firsts
            missed = torch.where(self.firsts.isnan(), missed, classes)
        if self.exogenous:
            missed = torch.where(self.is_exogenous, 0.0, missed)
        reward = batch.reward - self.terminal_reward.value * batch.terminated
        return torch.cat([missed, reward[..., None]], -1)

    def inputs(self, state: Tensor, action: Tensor) -> Tensor:
        classes = [self.one_hot(state)] if len(self.one_hot.places) else []
        return torch.cat([self.state_scale(state), action, *classes], -1)

    def _new_net(self, members: int) -> BatchedMLP:
        inputs = sum(self.sizes) + len(self.one_hot.places)
        shape, runtime = (members, inputs, self.head.outputs), self.runtime
        return BatchedMLP(self.config.net, *shape, runtime.generator, runtime.matmul_dtype)


def _placed(rows: Tensor, places: Tensor) -> Tensor:
    """Row i goes to `places[i]`. Indexing's gradient would take atomic sums, which are slow."""
    return torch.zeros_like(rows).index_put((places,), rows)


def _new_head(
    config: EnsembleConfig, targets: int, device: torch.device
) -> Expectation | PredictedVariance | Mixture:
    if config.head:
        return cast(Expectation, resolve("model.head", config.head)(targets).to(device))
    if config.variance == "predicted":
        return PredictedVariance(targets, device)
    if config.variance == "mixture":
        return Mixture(targets, config.components)
    squared_loss = config.loss == "squared"
    if config.variance == "none":
        return Expectation(targets, squared_loss=squared_loss)
    head_type = LocalVariance if config.variance == "local" else ResidualVariance
    return head_type(targets, device, squared_loss=squared_loss)

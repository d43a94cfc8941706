"""The contracts between parts. `batch.py` has the shape legend."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from mbrl.core.batch import Carry, Metrics, Prediction, Transitions
from mbrl.core.clock import Clock
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.scales import TerminalReward

Noise = tuple[Tensor, ...]
"""The random numbers for one step. They are drawn outside a kernel and passed in."""
WorldNoise = tuple[Noise, Noise]

Uncertainty = Callable[[Tensor, Tensor], Tensor]
"""From states [B, S] and actions [B, A] to how unsure [B] a model is of the step."""

Branching = Callable[[Tensor, int], Iterator[tuple[Tensor, Tensor]]]
"""From states [B, S] and a horizon to each imagined step's rows [B, W] and which are valid [B]."""


@runtime_checkable
class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any], /) -> object: ...


class Policy(Protocol):
    """One that carries [B, N] when it is not exploring states N as its `carry_size`.

    If its carry ends with its action, it says `remembers_actions`, and is told what was applied.
    """

    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        """Actions [B, A] for states [B, S]. `carry` is None when an episode starts."""


def remembers_actions(policy: Policy) -> bool:
    return getattr(policy, "remembers_actions", False)


def with_action(carry: Tensor, applied: Tensor) -> Tensor:
    return torch.cat([carry[:, : -applied.shape[1]], applied.to(carry.device)], 1)


@runtime_checkable
class Actor(Policy, Protocol):
    """A policy that can be sampled inside a kernel."""

    def draw_noise(self, *rows: int) -> Tensor: ...

    def action(self, state: Tensor, noise: Tensor) -> Tensor:
        """Sample actions [B, A]. Zero noise gives the central ones."""


class Model(Protocol):
    def fit(self, replay: Replay) -> Metrics: ...

    def draw_noise(self, rows: int) -> Noise: ...

    def step(self, state: Tensor, action: Tensor, noise: Noise) -> Prediction:
        """Sample one step. Differentiable in the state and the action."""


class Termination(Protocol):
    bookmark: Bookmark

    def fit(self, replay: Replay) -> Metrics:
        """Learn from the real `terminated` flags, or check against them."""

    def draw_noise(self, rows: int) -> Noise: ...

    def __call__(self, next_state: Tensor, noise: Noise = (), /) -> Tensor:
        """Whether an episode ends [B] on reaching states [B, S]. Without noise, the likelier."""


class Constraint(Protocol):
    def fit(self, replay: Replay) -> Metrics: ...

    def penalty(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        """The reward [B] that imagined steps lose for their cost."""

    def charged(self, rows: Tensor) -> Tensor:
        """Real rows [..., W], whose rewards have paid likewise."""


class World(NamedTuple):
    """All that stands in for the env in an imagined episode."""

    model: Model
    termination: Termination
    constraint: Constraint | None = None

    def fit(self, replay: Replay) -> Metrics:
        metrics = self.termination.fit(replay) | self.model.fit(replay)
        return metrics | self.constraint.fit(replay) if self.constraint else metrics

    def draw_noise(self, rows: int) -> WorldNoise:
        return self.model.draw_noise(rows), self.termination.draw_noise(rows)

    def step(self, state: Tensor, action: Tensor, noise: WorldNoise) -> tuple[Tensor, ...]:
        """Sample next states [B, S], rewards [B], and whether the episode ends [B]."""
        next_state, reward = self.model.step(state, action, noise[0])
        ended = self.termination(next_state.detach(), noise[1])
        if self.constraint is not None:
            reward = reward - self.constraint.penalty(state, action, next_state)
        return next_state, self.whole_reward(reward, ended), ended

    def whole_reward(self, reward: Tensor, ended: Tensor) -> Tensor:
        """With any `terminal_reward` that the model leaves out of its predictions."""
        terminal = getattr(self.model, "terminal_reward", None)
        return reward + terminal.value * ended if isinstance(terminal, TerminalReward) else reward

    def stateful(self) -> dict[str, Stateful]:
        return {name: part for name, part in self._asdict().items() if isinstance(part, Stateful)}

    @property
    def steps_seen(self) -> int:
        """How many transitions had been gathered at the last fit."""
        return self.termination.bookmark.count


class LatentWorld(Protocol):
    """A model with a state [..., L] of its own."""

    def recall(self, real: Transitions) -> tuple[Tensor, Tensor]:
        """Its states before and after each of [T] consecutive steps, having seen them."""

    def foresee(self, latent: Tensor, action: Tensor) -> Tensor:
        """A sample of the next state."""

    def decode(self, latent: Tensor) -> Prediction:
        """What is observed there, and the reward on arriving."""


@runtime_checkable
class Critic(Protocol):
    """Its values are in the env's units of reward."""

    def value(self, state: Tensor) -> Tensor:
        """The values [B] of states [B, S]. Differentiable."""

    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        """The values [T] of consecutive real steps, and the returns [T] that followed."""


@runtime_checkable
class ActionCritic(Critic, Protocol):
    """A critic of Q, with the entropy bonus."""

    def td_errors(self, batch: Transitions) -> Tensor:
        """How far [B] each transition's value is from its one-step target."""


class Learner(Protocol):
    """It cannot tell real transitions from imagined ones. It may be a `Critic` too."""

    @property
    def policy(self) -> Actor: ...

    def watch(self, real: Replay, clock: Clock) -> Metrics:
        """Follow the real data. It sets the policy's scale, so it comes before any use of that."""

    def update(self, batches: Tensor) -> Metrics:
        """One update on each of `batches` [updates_per_step, B, W]."""


class SearchControl(Protocol):
    def starts(self, replay: Replay, count: int) -> Tensor:
        """The states [count, S] to imagine from."""

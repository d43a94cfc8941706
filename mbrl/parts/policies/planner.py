"""Model-predictive control with particles (Chua et al. 2018, arXiv 1805.12114).

A plan is improved by the cross-entropy method, or by MPPI (Williams et al. 2015, arXiv
1509.01149). Departures: the candidates' noise is correlated in time and clipped, the iterations
for one step share the model's noise, and MPPI weighs returns in units of their deviation.

Shapes: N candidates, H steps of the horizon.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from mbrl.core.batch import Carry, Sizes
from mbrl.core.protocols import World, WorldNoise
from mbrl.core.runtime import Runtime
from mbrl.core.settings import Fraction, Horizon, Positive, Rate, Repeats, Settings, setting

# Steps in one kernel. Calling it costs as much as a small model's step, and each step adds to
# the time that it takes to compile.
LONGEST_STRIDE = 5
Value = Callable[[Tensor], Tensor]
"""From states [B, S] to the returns [B] that follow them."""


class PlannerConfig(Settings):
    planner: Literal["cem", "mppi"] = setting("cem", "how a plan is improved: cem or mppi")
    horizon: Horizon = setting(20, "steps in a plan; a multiple of 5 is fastest")
    population: int = setting(64, "candidate plans in an iteration", ge=2, le=65_536)
    particles: Repeats = setting(2, "model rollouts for each candidate")
    iterations: Repeats = setting(2, "updates of the plan for each real step")
    discount: Fraction = setting(0.99, "of later rewards in a plan, up to 1")
    spread: Positive = setting(0.7, "the candidates' first standard deviation")
    correlation: float = setting(0.8, "of a candidate's noise from step to step", ge=0, lt=1)
    elite_share: Rate = setting(0.1, "of the candidates, which cem refits to")
    temperature: Positive = setting(0.2, "of mppi's weights, in deviations of the returns")


class Planner:
    """Its carry is the rest of the last plan, flat as [B, H * A]. Zeros start an episode too.

    It plans for one state at a time, so that its kernel has one shape whatever the batch.
    """

    def __init__(
        self,
        config: PlannerConfig,
        world: World,
        sizes: Sizes,
        runtime: Runtime,
        final_value: Value | None = None,
    ) -> None:
        self.config = config
        self.world = world
        self.sizes = sizes
        self.runtime = runtime
        self.final_value = final_value
        self.carry_size = config.horizon * sizes.action
        self.rows = config.population * config.particles
        floats = config.horizon * (self.rows + config.iterations * config.population) * sizes.row
        runtime.reserve(2 * 4 * floats, "planning (lower the population or the particles)")
        self.smoothing = smoothing(config.horizon, config.correlation, runtime.device)
        self.stride = max(n for n in range(1, LONGEST_STRIDE + 1) if config.horizon % n == 0)
        self.advance = runtime.kernel(self._advance)

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        if carry is None:
            carry = state.new_zeros(len(state), self.carry_size)
        guesses = carry.unflatten(1, (self.config.horizon, -1))
        plans = torch.stack(
            [
                self._plan(start, guess, *(self._draw_noise() if explore else self._fixed_noise))
                for start, guess in zip(state, guesses, strict=True)
            ]
        )
        return plans[:, 0], torch.cat([plans[:, 1:], plans[:, -1:]], 1).flatten(1)

    def returns(self, start: Tensor, candidates: Tensor, noise: list[WorldNoise]) -> Tensor:
        """The mean return [N] of the particles that follow `candidates` [N, H, A] from [S]."""
        actions = torch.cat([candidates.transpose(0, 1)] * self.config.particles, 1)
        state = start.expand(self.rows, -1).contiguous()
        total, weight = state.new_zeros(self.rows), state.new_ones(self.rows)
        for first in range(0, len(actions), self.stride):
            steps = slice(first, first + self.stride)
            state, total, weight = self.advance(state, total, weight, actions[steps], noise[steps])
        if self.final_value:
            total = total + _weighted(weight, self.final_value(state))
        return total.view(self.config.particles, -1).mean(0)

    def _plan(
        self, start: Tensor, plan: Tensor, deviations: Tensor, model_noise: list[WorldNoise]
    ) -> Tensor:
        config = self.config
        std = torch.full_like(plan, config.spread)
        for deviation in deviations:
            candidates = (plan + std * deviation).clamp(-1, 1)
            returns = _worst_where_undefined(self.returns(start, candidates, model_noise))
            if config.planner == "cem":
                plan, std = cem_step(candidates, returns, config.elite_share)
            else:
                plan = mppi_step(candidates, returns, config.temperature)
        return plan

    def _advance(
        self, state: Tensor, total: Tensor, weight: Tensor, actions: Tensor, noise: list[WorldNoise]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`weight` is the discount so far, and 0 once a particle has terminated."""
        for action, step_noise in zip(actions, noise, strict=True):
            if self.sizes.moves:
                action = self.sizes.moves.within_reach(state, action)
            state, reward, ended = self.world.step(
                state, self.sizes.actions.chosen(action), step_noise
            )
            total = total + _weighted(weight, reward)
            weight = torch.where(ended, 0.0, self.config.discount * weight)
        return state, total, weight

    def _draw_noise(self) -> tuple[Tensor, list[WorldNoise]]:
        """The candidates' deviations [iterations, N, H, A], and the model's noise for each step."""
        config = self.config
        shape = config.iterations, config.population, config.horizon, self.sizes.action
        deviations = self.smoothing @ self.runtime.normal(*shape)
        return deviations, [self.world.draw_noise(self.rows) for _ in range(config.horizon)]

    @cached_property
    def _fixed_noise(self) -> tuple[Tensor, list[WorldNoise]]:
        """With it, an action depends on the state and the carry alone."""
        generator = self.runtime.generator
        before = generator.get_state()
        generator.manual_seed(0)
        noise = self._draw_noise()
        generator.set_state(before)
        return noise


def cem_step(candidates: Tensor, returns: Tensor, elite_share: float) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation [H, A] of the best of `candidates` [N, H, A]."""
    elites = candidates[returns.topk(math.ceil(elite_share * len(returns))).indices]
    return elites.mean(0), elites.std(0, correction=0)


def mppi_step(candidates: Tensor, returns: Tensor, temperature: float) -> Tensor:
    """The mean [H, A] of `candidates` [N, H, A], weighted exponentially by their returns [N]."""
    scale = (temperature * returns.std(correction=0)).clamp(min=torch.finfo(returns.dtype).tiny)
    weights = ((returns - returns.max()) / scale).softmax(0)
    return (weights[:, None, None] * candidates).sum(0).clamp(-1, 1)


def smoothing(horizon: int, correlation: float, device: torch.device) -> Tensor:
    """The matrix [H, H] that gives white noise `correlation` between steps, at unit variance."""
    steps = torch.arange(horizon, device=device)
    matrix = (correlation ** (steps[:, None] - steps).abs()).tril()
    matrix[:, 1:] *= math.sqrt(1 - correlation**2)
    return matrix


def _weighted(weight: Tensor, value: Tensor) -> Tensor:
    # What follows a termination may be NaN, which a weight of 0 would not remove.
    return torch.where(weight > 0, weight * value, 0.0)


def _worst_where_undefined(returns: Tensor) -> Tensor:
    """A user's reward may be undefined where the model strays."""
    is_defined = returns.isfinite()
    return torch.where(is_defined, returns, torch.where(is_defined, returns, math.inf).min())

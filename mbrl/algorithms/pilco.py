"""PILCO (Deisenroth and Rasmussen 2011): policy search on the moments of a Gaussian process.

Departures: the saturating cost has a width for each observation, and no cross terms, and a
wider one is mixed in. Without a target, the reward is learned.
"""

from copy import deepcopy
from typing import ClassVar

import torch
from torch import Tensor

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.protocols import World
from mbrl.core.quasi_newton import minimise
from mbrl.core.replay import Counter, Replay
from mbrl.core.settings import Count, Horizon, Positive, Repeats, setting
from mbrl.errors import InputError
from mbrl.parts.moments.features import Features
from mbrl.parts.moments.matching import Bumps, Gaussian, Pairs
from mbrl.parts.moments.policy import RadialPolicy
from mbrl.parts.moments.process import GaussianProcess

MOST_STATES, MOST_ACTIONS = 12, 4
WIDER, WIDE_SHARE = 3, 0.3  # Far from the target, the narrow cost alone has no slope.
HOLDING, EXTENSION = 0.6, 1.6
PROGRESS = 0.25  # A search that gains less, and does not hold, is tried again from scratch.
GROWTH = 8  # A fit waits for this part of the data to be new.
LEAST_START_SPREAD = 0.03  # of the states' standard deviations


class PILCOConfig(AlgorithmConfig):
    defaults: ClassVar = {"discount": 0.999}

    horizon: Horizon = setting(
        25, "steps predicted from the start; 1.6 times as many once it holds"
    )
    fit_every: Count = setting(25, "real steps between fits, or an eighth of all if that is more")
    evaluations: Repeats = setting(100, "of the expected return and its gradient, in each fit")
    points: int = setting(100, "the most that the model keeps; then it is sparse", ge=2, le=500)
    bases: int = setting(50, "radial basis functions in the policy", ge=1, le=500)
    angles: list[int] = setting([], "the places of observations that are unwrapped radians")
    target: list[float] = setting([], "observations to reach, in place of the env's reward")
    widths: list[Positive | None] = setting([], "of the cost around each; null leaves one free")

    def build(self, task: Task) -> Algorithm:
        states, actions = task.sizes
        if states > MOST_STATES or actions > MOST_ACTIONS:
            raise InputError(
                f"algo=pilco takes up to {MOST_STATES} observations, with any history, and "
                f"{MOST_ACTIONS} actions; the task has {states} and {actions}, so use algo=dhmbpo"
            )
        count = task.window.observations
        if not set(self.angles) <= set(range(count)) or len(set(self.angles)) < len(self.angles):
            raise InputError(f"algo.angles should be distinct places from 0 to {count - 1}")
        is_whole = len(self.target) == len(self.widths) == count and any(self.widths)
        if (self.target or self.widths) and not is_whole:
            raise InputError(
                f"algo.target and algo.widths should each have {count} entries, and one width "
                "at least should be a number"
            )
        return PILCO(self, task)

    @property
    def steps_to_repay_compiling(self) -> float:
        return float("inf")


class PILCO(Algorithm):
    world: World
    policy: RadialPolicy

    def __init__(self, config: PILCOConfig, task: Task) -> None:
        self.config, self.runtime, self.size = config, (runtime := task.runtime), task.sizes.state
        self.features = features = Features(self.size, config.angles).to(runtime.device)
        self.model = GaussianProcess(features, task.sizes, config.points, runtime).to(
            runtime.device
        )
        self.world, self.fitted = World(self.model, task.termination()), Counter()
        self.policy = RadialPolicy(features, task.sizes.action, config.bases, runtime).to(
            runtime.device
        )
        self.parts = {"policy": self.policy, "fitted": self.fitted}
        self.closeness = self._closeness(task) if config.target else None

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        metrics, fitted = Metrics(), self.fitted.count
        if not clock.is_first and replay.added - fitted < max(
            self.config.fit_every, fitted / GROWTH
        ):
            return metrics
        self.fitted.count = replay.added
        with self.runtime.timed(metrics, "model"):
            metrics |= self.world.fit(replay)
        with self.runtime.timed(metrics, "agent"):
            real = replay.sizes.unpack(replay.newest(len(replay)))
            if not self.policy.weights.any():
                self.policy.restart(real.state)
            order, first, _ = replay.episodes()
            starts = real.state[order[first]].double()
            least = (LEAST_START_SPREAD * real.state.double().std(0)).square() + 1e-12
            start = Gaussian(starts.mean(0), (starts.var(0, correction=0) + least).diag())
            extremes = (0.0, 1.0) if self.closeness else map(float, real.reward.aminmax())
            metrics |= self._improve(start, real.state, *extremes)
        return metrics

    def expected_rewards(self, start: Gaussian, dynamics: Pairs, horizon: int) -> Tensor:
        """Of each step [horizon], discounted."""
        state, policy, size = start, self.policy.matcher(), self.size
        noise, seen = self.model.noise[:size].diag(), []
        for _ in range(horizon):
            features, feature_gain = self.features.moments(state)
            action, action_gain = policy(features)
            seen.append(inputs := features.joined(action, action_gain))
            change, gain = dynamics.moments(inputs)
            through = gain[: self.features.size] + action_gain @ gain[self.features.size :]
            cross = state.covariance @ feature_gain @ through
            half = (state.covariance + change.covariance + noise) / 2 + cross
            state = Gaussian(state.mean + change.mean, half + half.T)
        means, covariances = map(torch.stack, zip(*seen, strict=True))
        reward, ending = self.model.bumps(slice(size, None)).mean(Gaussian(means, covariances))[0].T
        if self.closeness:
            bump, picking = self.closeness
            reward = bump.mean(Gaussian(means, covariances).mapped(picking))[0].sum(1)
        going_on = self.config.discount * (1 - ending.clamp(0, 1))
        return torch.cat([reward[:1], going_on[:-1].cumprod(0) * reward[1:]])

    def _improve(self, start: Gaussian, states: Tensor, worst: float, best: float) -> Metrics:
        model, changes = self.model, slice(self.size)
        used = len((bumps := model.bumps(changes)).centres)
        dynamics = Pairs.of(
            bumps, (model.variance[changes], model.explained[changes, :used, :used])
        )

        horizon, unit = self.config.horizon, best - worst or 1.0

        def loss() -> Tensor:
            return (
                worst * horizon / unit
                - self.expected_rewards(start, dynamics, horizon).sum() / unit
            )

        def holds() -> bool:
            last = self.expected_rewards(start, dynamics, self.config.horizon)[-1]
            return bool(last > worst + HOLDING * unit)

        def search() -> float:
            return minimise(loss, self.policy.parameters(), self.config.evaluations)

        # A long horizon rewards passing the goal again and again, so it waits until the goal holds.
        horizon = round(EXTENSION * horizon) if holds() else horizon
        before, least = float(loss().detach()), search()
        if least > (1 + PROGRESS) * before and not holds():
            kept = deepcopy(self.policy.state_dict())
            self.policy.restart(states)
            if (fresh := search()) >= least:
                self.policy.load_state_dict(kept)
            least = min(least, fresh)
        self.policy.settle()
        return {"agent/value": worst * horizon - unit * least, "rollout/horizon": horizon}

    def _closeness(self, task: Task) -> tuple[Bumps, Tensor]:
        """One less the saturating cost, and the matrix that picks its inputs from the model's."""
        device, given = self.runtime.device, self.config
        target = torch.tensor(given.target, dtype=torch.float64, device=device)
        widths = target.new_tensor([width or 0 for width in given.widths])
        centre, edge = (task.window.first(task.state(x)) for x in (target, target + widths))
        width = (edge - centre).double()[self.features.places]
        (counted,) = width.nonzero().T
        picking = torch.eye(self.features.size + task.sizes.action, device=device).double()
        precision = (target.new_tensor([[1], [WIDER]]) * width[counted]) ** -2
        shares = target.new_tensor([[1 - WIDE_SHARE], [WIDE_SHARE]])
        return Bumps(self.features(centre)[None, counted], precision, shares), picking[:, counted]

"""What a policy would gain over the controller that wrote a log, judged on that log alone.

Each logged episode is replayed under the policy, by each member of a newly fitted ensemble. Steps
on which the members disagree more than they do on the log could bring any reward that the log has.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from scipy.stats import t as student
from torch import Tensor

from mbrl.algorithms.task import Task
from mbrl.api.agent import Agent, load
from mbrl.api.fitted_model import FittedModel, restored_world
from mbrl.api.training import fit_model
from mbrl.core.batch import Carry, Transitions
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.core.user_code import resolve
from mbrl.errors import InputError
from mbrl.experience.logs.log import Log
from mbrl.experience.logs.sources import read_log
from mbrl.parts.imagination.counterfactual import replayed
from mbrl.parts.models.ensemble import Ensemble
from mbrl.parts.models.known_reward import dynamics_of

MOST_STRETCHES, LONGEST_STRETCH = 50, 1000
LEVEL = 0.9
USUAL = 0.99  # the quantile of the log's disagreement that still counts as evidence
LOST_AFTER = 3  # steps in a row without evidence
MOST_SURVEYED = 5000


@dataclass(frozen=True)
class Estimate:
    """In an episode's return, less the logged controller's."""

    gain: float
    low: float
    high: float
    logged_return: float
    beyond_log: float
    """The share of the policy's steps for which the log holds no evidence."""

    @property
    def verdict(self) -> Literal["better", "worse", "unknown"]:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unknown"

    def __str__(self) -> str:
        verdict = f"The policy is {self.verdict} than the logged controller."
        if self.verdict == "unknown":
            verdict = "The log cannot tell whether the policy is better than its controller."
        return (
            f"{verdict}\nExpected gain in an episode: {self.gain:+.4g}, from {self.low:+.4g} to "
            f"{self.high:+.4g}, on a logged return of {self.logged_return:.4g}. "
            f"{self.beyond_log:.0%} of the policy's steps go beyond what the log shows."
        )


def estimate(
    agent: Agent | str | Path,
    log: Log | str | Path,
    *,
    model: FittedModel | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Estimate:
    """It fits a model with `fit_model`'s `settings`, unless it is given one of the same log."""
    agent = agent if isinstance(agent, Agent) else load(agent)
    log = log if isinstance(log, Log) else read_log(log)
    order = log.ordered_for(agent.spaces)
    if model is None:
        given = {"env.history": agent.spaces.history, **(settings or {})}
        if log.rewards is None and not given.get("env.reward"):
            raise InputError("the log has no reward column; add one, or give env.reward")
        actions = agent.spaces.actions
        space = actions.space() if actions.spec.discrete else None
        model = fit_model(log, action_space=space, seed=seed, settings=given)
    runtime = Runtime.plain(seed)
    world = restored_world(model.config, model.world_state(), runtime)
    ensemble, spaces = dynamics_of(world.model), model.spaces
    if not isinstance(ensemble, Ensemble) or (members := ensemble.predicting_members) < 2:
        raise InputError("an interval needs the built-in model, with two or more members")
    name = model.config.env.reward
    known = name and Task(model.config, runtime).reward_on_states(resolve("env.reward", name))
    replay = Replay(spaces.sizes, len(log), runtime, "logged transitions")
    replay.add(log.to_rows(spaces, known or None))
    real, stretches_an_episode = _stretches(replay, members)
    usual = spaces.sizes.unpack(replay.sample(MOST_SURVEYED))
    limit = _disagreement(ensemble, usual.state, usual.action).quantile(USUAL)
    if model.report and model.report.warnings:  # The members share whatever they guess.
        limit = -torch.ones(())
    worst, best = usual.reward.quantile(torch.tensor([1 - USUAL, USUAL]))
    if can_end := bool(log.terminated.any()):  # Ending earns nothing from then on.
        worst, best = worst.clamp(max=0), best.clamp(min=0)

    noise = torch.arange(rows := real.reward.shape[1]), ensemble.draw_noise(rows)[1]  # in order
    sums = torch.zeros(6, rows, dtype=torch.float64)
    streaks, are_lost = torch.zeros(2, rows), torch.zeros(2, rows, dtype=torch.bool)
    steps_taken = replayed(world, _InModelUnits(agent, model, order), spaces.window, real, noise)
    for step, *logged_step in zip(steps_taken, real.state, real.action, strict=False):
        doubts = [_disagreement(ensemble, *own) for own in (step[:2], logged_step)]
        are_beyond = step.is_running & ~(torch.stack(doubts) <= limit)
        streaks = (streaks + 1) * are_beyond
        are_lost |= streaks >= LOST_AFTER
        # A model leads a lost episode back to the log, where the real one may have fallen.
        is_unknown = are_beyond[0] | (are_lost[0] & ~are_lost[1] & (step.is_running | can_end))
        reward = step.reward.nan_to_num(float(worst))
        losses = (reward - worst).clamp(min=0), (best - reward).clamp(min=0)
        counts = is_unknown & step.is_running, step.is_running
        sums += torch.stack([reward, step.real_reward, *(is_unknown * x for x in losses), *counts])
    earned, logged, at_risk, at_hope, beyond, steps = sums.unflatten(1, (members, -1))
    gains = (earned - logged) * stretches_an_episode
    margin = _margin(gains)
    return Estimate(
        gain=(gain := float(gains.mean())),
        low=gain - margin - stretches_an_episode * float(at_risk.mean()),
        high=gain + margin + stretches_an_episode * float(at_hope.mean()),
        logged_return=float(spaces.sizes.unpack(replay.rows).reward.double().sum())
        / len(replay.episodes().first),
        beyond_log=float(beyond.sum() / steps.sum()),
    )


class _InModelUnits(NamedTuple):
    """The agent, whose run may have other origins, bounds and a history of its own."""

    agent: Agent
    model: FittedModel
    order: list[int]

    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        ours, theirs = self.model.spaces, self.agent.spaces
        observed = theirs.to_state(ours.to_observation(state.numpy())[:, self.order])
        memory = torch.zeros(len(state), self.agent.memory_size) if carry is None else carry
        action, memory = self.agent.act(torch.from_numpy(observed), memory, explore=False)
        applied = theirs.actions.to_flat(action.numpy())
        return torch.from_numpy(ours.actions.from_flat(applied)), memory


def _stretches(replay: Replay, members: int) -> tuple[Transitions, float]:
    """Steps [T, members * N] from the starts of episodes, which are cut if they are long."""
    _, first, length = replay.episodes()
    longest = min(int(length.max()), LONGEST_STRETCH)
    pieces = [torch.arange(at, at + n, longest) for at, n in zip(first, length, strict=True)]
    starts = torch.cat(pieces)
    chosen = starts[replay.runtime.permutation(len(starts))[:MOST_STRETCHES]].repeat(members)
    rows = replay[(torch.arange(longest)[:, None] + chosen) % len(replay)]
    return replay.sizes.unpack(rows), len(starts) / len(first)


@torch.no_grad()
def _disagreement(ensemble: Ensemble, state: Tensor, action: Tensor) -> Tensor:
    """[B], in standard deviations of a real step's change."""
    spread = ensemble.window.newest(ensemble.member_means(state, action)).std(0)
    return (spread * ensemble.target_scale.inverse_std[:-1]).square().mean(-1).sqrt()


def _margin(gains: Tensor) -> float:
    """From gains [members, stretches]. The truth is one more member, and no mean of them."""
    members, count = gains.shape
    quantile = (1 + LEVEL) / 2
    models = student.ppf(quantile, members - 1) * float(gains.mean(1).std())
    if count < 2:
        return float(models + gains.abs().mean())
    episodes = student.ppf(quantile, count - 1) * float(gains.mean(0).std()) / math.sqrt(count)
    return float(np.hypot(models * math.sqrt(1 + 1 / members), episodes))

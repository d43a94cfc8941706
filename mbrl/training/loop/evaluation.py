"""Scores a policy on envs of its own, without exploration."""

import logging
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import torch

from mbrl.core.batch import Carry, Metrics
from mbrl.core.protocols import Policy, remembers_actions, with_action
from mbrl.envs.plants import baseline_return
from mbrl.experience.envs.adapter import BadReading, Env, EnvConfig
from mbrl.experience.envs.spaces import Array
from mbrl.experience.envs.vector import FirstCopy

log = logging.getLogger(__name__)
MOST_BAD_STARTS = 10
MOST_PARALLEL_EPISODES = 10
STEPS_WITHOUT_TIME_LIMIT = 10_000


class _Episode:
    """A non-finite reading cuts it short. After one at the start, the next seed is tried."""

    def __init__(self, env: Env, seed: int) -> None:
        self.env = env
        self.total, self.length, self.is_running, self.is_cut = 0.0, 0, True, False
        self.cost = 0.0
        self.is_success: Any = None
        for bad_starts in count():
            try:
                self.state, self.bad_starts = env.reset((seed + bad_starts) % 2**32), bad_starts
                return
            except BadReading:
                if bad_starts == MOST_BAD_STARTS:
                    raise

    def step(self, action: Array) -> None:
        try:
            self.state, reward, terminated, truncated, _, cost = self.env.step(action)
        except BadReading:
            self.is_running, self.is_cut = False, True
            return
        self.total, self.length, self.cost = self.total + reward, self.length + 1, self.cost + cost
        self.is_running, self.is_success = not (terminated or truncated), self.env.is_success


class Evaluator:
    """Plays one episode for each seed. They run side by side, so the policy acts in batches."""

    def __init__(self, config: EnvConfig, seeds: Sequence[int], device: torch.device) -> None:
        self.envs = [Env(config)]
        if not (config.single or isinstance(self.envs[0].gym_env, FirstCopy)):
            self.envs += [Env(config) for _ in seeds[1:MOST_PARALLEL_EPISODES]]
        self.seeds = seeds
        self.device = device
        self._has_told_of_limit = False

    def __call__(self, policy: Policy) -> Metrics:
        episodes = [
            episode
            for first in range(0, len(self.seeds), len(self.envs))
            for episode in self._play(policy, self.seeds[first : first + len(self.envs)])
        ]
        # Part of a return would pass for a better or a worse policy.
        scored = [episode for episode in episodes if not episode.is_cut] or episodes
        returns = [episode.total for episode in scored]
        metrics: Metrics = {
            "eval/return": float(np.mean(returns)),
            "eval/return_std": float(np.std(returns)),
            "eval/length": float(np.mean([episode.length for episode in scored])),
        }
        if any(episode.is_success is not None for episode in scored):
            metrics["eval/success"] = float(
                np.mean([bool(np.all(one.is_success)) for one in scored])
            )
        if self.envs[0].spaces.has_cost:
            metrics["eval/cost"] = float(np.mean([episode.cost for episode in scored]))
        if self.baseline_return is not None:
            metrics["eval/baseline_return"] = self.baseline_return
        if bad_readings := sum(episode.bad_starts + episode.is_cut for episode in episodes):
            metrics["eval/bad_readings"] = bad_readings
        return metrics

    @cached_property
    def baseline_return(self) -> float | None:
        """That of a built-in plant's classical controller, in the same episodes."""
        env = self.envs[0].gym_env
        return None if self.envs[0].config.is_function else baseline_return(env, self.seeds)

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _play(self, policy: Policy, seeds: Sequence[int]) -> list[_Episode]:
        episodes = [_Episode(env, seed) for env, seed in zip(self.envs, seeds, strict=False)]
        carry: Carry = None
        for _ in count() if self.envs[0].has_time_limit else range(STEPS_WITHOUT_TIME_LIMIT):
            batch = torch.from_numpy(np.stack([episode.state for episode in episodes]))
            actions, carry = policy.act(batch.to(self.device), carry, explore=False)
            for episode, action in zip(episodes, actions.cpu().numpy(), strict=True):
                if episode.is_running:
                    episode.step(action)
            if carry is not None and remembers_actions(policy):
                applied = [np.asarray(episode.env.applied) for episode in episodes]
                carry = with_action(carry, torch.from_numpy(np.stack(applied)))
            if not any(episode.is_running for episode in episodes):
                return episodes
        if not self._has_told_of_limit:
            self._has_told_of_limit = True
            log.warning(
                "The env has no TimeLimit, so evaluation stops it at step %d.",
                STEPS_WITHOUT_TIME_LIMIT,
            )
        return episodes

"""Notices that a simulator was edited since a run's steps were taken, by playing them again.

An env that does not repeat itself cannot be told from an edited one, so it passes.
"""

import math
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
import torch

from mbrl.core.batch import Transitions
from mbrl.errors import InputError, RunError
from mbrl.experience.envs.adapter import Env
from mbrl.training.loop.collector import TOO_MANY_BAD, Collector
from mbrl.training.loop.seeds import Purpose, episode_seed
from mbrl.training.setup.run_config import RunConfig

STEPS_AT_EACH_END = 1000
ROUNDING = 1e-5  # of a quantity's size; another CPU or library may differ by that much
# Unseeded noise may be rare. The longer the env agreed, the longer it has to repeat itself.
REPEATS_PER_AGREEING_STEP, MOST_REPEATED_STEPS = 100, 20_000


class Episode(NamedTuple):
    number: int
    steps: Transitions
    trusted_from: int
    """An earlier step's readings may differ by a curriculum, or another memory of past episodes."""


class Playback(NamedTuple):
    agreeing: int
    """How many states agreed with the stored ones, from the reset's on."""
    difference: str | None = None
    readings: bytes = b""


def refuse_changed_env(config: RunConfig, collector: Collector, logged_steps: int) -> None:
    if not collector.may_repeat:
        return
    agreeing = 0
    # The run's own instance stays as it is.
    with closing(Env(config.env)) as env:
        for episode in _first_and_last(collector, logged_steps):
            playback = _play(env, config.seed, episode)
            agreeing += playback.agreeing
            if playback.difference:
                break
        else:
            return
        budget = min(REPEATS_PER_AGREEING_STEP * (agreeing + 1), MOST_REPEATED_STEPS)
        for _ in range(max(2, math.ceil(budget / (playback.agreeing + 1)))):
            if _play(env, config.seed, episode) != playback:
                return
    with closing(Env(config.env)) as env:
        if _play(env, config.seed, episode) != playback:
            return  # Each instance draws parameters of its own.
        # An episode that began with a bad step has used up a seed, and left no row.
        for number in range(max(0, episode.number - TOO_MANY_BAD), episode.number + TOO_MANY_BAD):
            other = _play(env, config.seed, episode._replace(number=number))
            if other.agreeing > len(episode.steps.reward):
                return
    raise InputError(
        f"the env has changed since the run in {config.folder()} took its steps: with the seed and "
        f"actions of episode {episode.number}, {playback.difference}; restore the env, or choose "
        "another run_dir. An env that changes by design needs nondeterministic=True in its spec"
    )


def _first_and_last(collector: Collector, logged_steps: int) -> list[Episode]:
    """Whole episodes: a new instance must repeat the first, and the last have come furthest."""
    replay, acting = collector.replay, collector.acting
    taken = replay.added - logged_steps
    rows = replay.newest(taken).cpu()
    # The ring may have dropped the first episodes, and the start of the oldest that is left.
    has_first, rows = len(rows) == taken, rows[replay.sizes.unpack(rows).stream == acting.stream]
    ends = (replay.sizes.unpack(rows).ended.nonzero()[:, 0] + 1).tolist()
    spans = [(a, b) for a, b in zip([0, *ends], [*ends, len(rows)], strict=True) if a < b]
    first_number = acting.episode - len(ends)
    episodes = []
    for place, (start, end) in enumerate(spans):
        if has_first and start < STEPS_AT_EACH_END:
            number, trusted_from = place, min(place, 1) * 2
        elif end > len(rows) - STEPS_AT_EACH_END and start:
            number, trusted_from = first_number + place, 1 + has_first
        else:
            continue
        episodes.append(Episode(number, replay.whole(rows[start:end]), trusted_from))
    return episodes


def _play(env: Env, seed: int, episode: Episode) -> Playback:
    """As far as the env is in the very state in which the next action was chosen."""
    steps, spaces, agreeing = episode.steps, env.spaces, 0
    states = torch.cat([steps.state[:1], steps.next_state]).numpy()
    _, actions, _, rewards, terminations, truncations = (part.numpy() for part in steps)
    state_slack, reward_slack = (ROUNDING * np.abs(part).max(0) for part in (states, rewards))
    # Training will meet a fault of the env's too, and knows what to do about it.
    with suppress(RunError):
        state = env.reset(episode_seed(seed, Purpose.TRAINING, episode.number))
        while np.array_equal(state, states[agreeing]):
            if (at := agreeing) == len(actions):
                return Playback(agreeing + 1)
            state, reward, terminated, truncated, *_ = env.step(actions[at])
            if env.reports_actions:
                return Playback(agreeing)  # What it was asked for has not been kept.
            agreeing, difference = agreeing + 1, None
            if terminated != terminations[at] or truncated > truncations[at]:
                difference = "now ends it" if terminated or truncated else "no longer ends it"
            elif abs(reward - rewards[at]) > reward_slack:
                if agreeing < episode.trusted_from:
                    return Playback(agreeing)
                difference = f"now has a reward of {reward:.6g}, and had {rewards[at]:.6g}"
            if difference:
                return Playback(agreeing, f"step {agreeing} {difference}", state.tobytes())
        is_off = np.abs(state - states[agreeing]) > state_slack
        if is_off.any() and agreeing >= episode.trusted_from:
            column = int(is_off.argmax()) % spaces.window.observations
            now, then = (spaces.to_observation(row)[column] for row in (state, states[agreeing]))
            place = f"step {agreeing}" if agreeing else "the reset"
            name = spaces.observation_names[column]
            difference = f"{place} now gives {now:.9g} for observation {name}, and gave {then:.9g}"
            return Playback(agreeing, difference, state.tobytes())
    return Playback(agreeing)

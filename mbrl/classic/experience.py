"""Real transitions, and the one loop that gathers them from a Gymnasium env."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.wrappers import TransformAction, TransformObservation

from mbrl.classic.checks import check_count
from mbrl.errors import InputError

MAX_PAIRS = 10_000_000


class Transition[State](NamedTuple):
    state: State
    action: int
    reward: float
    next_state: State
    terminated: bool = False
    truncated: bool = False


def play[State](
    env: gymnasium.Env[State, Any], policy: Callable[[State], int], seed: int
) -> Iterator[Transition[State]]:
    """Follow a policy without end, from one episode into the next."""
    state, _ = env.reset(seed=check_count("seed", seed))
    while True:
        action = policy(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        if not math.isfinite(reward):
            raise InputError(f"state {state}, action {action}: the env paid a reward of {reward}")
        ended = bool(terminated), bool(truncated)
        yield Transition(state, action, float(reward), next_state, *ended)
        state = env.reset()[0] if any(ended) else next_state


def random_transitions[State](
    env: gymnasium.Env[State, Any], steps: int, seed: int = 0
) -> list[Transition[State]]:
    """Transitions under uniformly random actions."""
    space, random = _discrete_actions(env), Random(check_count("seed", seed))
    actions = range(space.start, space.start + space.n)
    return list(
        islice(play(env, lambda _: random.choice(actions), seed), check_count("steps", steps))
    )


def numbered(env: gymnasium.Env[Any, Any]) -> tuple[gymnasium.Env[int, int], int, int]:
    """The env with states and actions numbered from 0, and how many it has of each."""
    space = _discrete_actions(env)
    first_action, actions = int(space.start), int(space.n)
    starts, sizes = zip(*_digits(env.observation_space), strict=True)
    states = math.prod(sizes)

    def number(observation: Any) -> int:
        state = 0
        for digit, start, size in zip(np.ravel(observation).tolist(), starts, sizes, strict=True):
            if not 0 <= digit - start < size:
                raise InputError(f"observation {observation} is not in {env.observation_space}")
            state = state * size + int(digit) - start
        return state

    if states * actions > MAX_PAIRS:
        raise InputError(
            f"{states:,} states with {actions} actions pass the limit of {MAX_PAIRS:,} pairs"
        )
    shifted = TransformAction(env, lambda action: action + first_action, None)
    return TransformObservation(shifted, number, None), states, actions


def _discrete_actions(env: gymnasium.Env[Any, Any]) -> Discrete[Any]:
    if not isinstance(env.action_space, Discrete):
        raise InputError(f"the action space must be Discrete, not {env.action_space}")
    return env.action_space


def _digits(space: gymnasium.Space[Any]) -> list[tuple[int, int]]:
    """The first value and the number of values of each part of a finite observation."""
    if isinstance(space, Discrete):
        return [(int(space.start), int(space.n))]
    if isinstance(space, MultiDiscrete):
        return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
    if isinstance(space, MultiBinary):
        return [(0, 2)] * math.prod(space.shape)
    if isinstance(space, Tuple) and all(isinstance(part, Discrete) for part in space):
        return [digit for part in space for digit in _digits(part)]
    raise InputError(
        "the observation space must be Discrete, MultiDiscrete, MultiBinary or a Tuple of "
        f"Discrete, not {space}; for continuous states use KBRL, KBSF or CCME"
    )

"""Names the wrapper that makes an env unfit for a run."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from mbrl.errors import InputError
from mbrl.experience.envs.actions import is_unbounded

AnyEnv = gym.Env[Any, Any]
PROBED_STEPS = 5
# Gymnasium's is RunningMeanStd, and the others are what its many copies are called.
RUNNING_CLASS = re.compile("Running(Mean|Stat|Norm)|Welford|MeanStdFilter|ZFilter")
STATISTIC = re.compile("(^|_)(mean|mu|var|variance|std|sigma|rms|m2|min|max|scale)s?(_|$)")


def wrappers_of(env: AnyEnv) -> Iterator[gym.Wrapper[Any, Any, Any, Any]]:
    """From the outermost."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def refuse_unfit_wrappers(env: AnyEnv) -> None:
    """It sends nothing to the env."""
    for wrapper in wrappers_of(env):
        is_running = any(RUNNING_CLASS.search(type(part).__name__) for part in _parts(wrapper))
        if is_running and getattr(wrapper, "update_running_mean", True):
            _refuse_statistics(wrapper)
        spaces = env.action_space, wrapper.action_space, wrapper.env.action_space
        if [*map(is_unbounded, spaces)] == [True, True, False]:
            raise InputError(
                f"the action space is unbounded, since {type(wrapper).__name__} hides the env's "
                f"{spaces[-1]}; remove that wrapper, as a run keeps actions within the bounds"
            )


def may_keep_statistics(env: AnyEnv) -> bool:
    return any(map(_statistics, wrappers_of(env)))


def probe_for_statistics(env: AnyEnv) -> None:
    """Refuse a wrapper whose statistics move, and change what it makes of the same episode."""
    for wrapper in filter(_statistics, wrappers_of(env)):
        first, held = _brief_episode(wrapper), repr(_statistics(wrapper))
        repeats = data_equivalence(first, _brief_episode(wrapper), exact=True)
        if not repeats and held != repr(_statistics(wrapper)):
            inner = _brief_episode(wrapper.env), _brief_episode(wrapper.env)
            if data_equivalence(*inner, exact=True):
                _refuse_statistics(wrapper)


def _parts(wrapper: AnyEnv) -> list[Any]:
    """It, and what it holds beside the env."""
    return [wrapper, *(part for part in vars(wrapper).values() if not isinstance(part, gym.Env))]


def _statistics(wrapper: AnyEnv) -> list[Any]:
    return [
        value
        for part in _parts(wrapper)
        for name, value in getattr(part, "__dict__", {}).items()
        if STATISTIC.search(name) and not (isinstance(value, int | None) or callable(value))
    ]


def _brief_episode(env: AnyEnv) -> list[Any]:
    env.action_space.seed(0)
    readings = [deepcopy(env.reset(seed=0)[0])]
    for _ in range(PROBED_STEPS):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        readings += [deepcopy(observation), np.array(reward)]
        if terminated or truncated:
            break
    return readings


def _refuse_statistics(wrapper: AnyEnv) -> NoReturn:
    raise InputError(
        f"{type(wrapper).__name__} keeps running statistics, which each instance of the env would "
        "have apart and no run would save; remove that wrapper, as a run standardises by itself"
    )

"""Makes the env that the settings name, and tells one that was written for the old `gym`."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Number
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

import mbrl.envs
from mbrl.core.redaction import redacted_text
from mbrl.core.user_code import Untrusted, blamed, describe, resolve
from mbrl.errors import InputError
from mbrl.experience.envs.config import LOG, OWN_LOOP, EnvConfig
from mbrl.experience.envs.pixels import Pixels, draw_off_screen
from mbrl.experience.envs.vector import Copies, FirstCopy

PORTING = (
    "an env for the old `gym` package needs porting to Gymnasium, where reset(seed=, options=) "
    "returns (observation, info) and step returns (observation, reward, terminated, truncated, "
    "info), or wrapping in shimmy's GymV21CompatibilityV0"
)
OLD_API_ERRORS = ("values to unpack", "keyword argument 'seed'", "keyword argument 'options'")


def make_env(config: EnvConfig) -> gym.Env[Any, Any]:
    if config.id in (LOG, OWN_LOOP):
        source = "a log" if config.id == LOG else "an mbrl.Controller"
        raise InputError(f"the run learns from {source}, and has no env; name one with --env-id")
    if config.is_function and isinstance(config.id, Untrusted):
        raise InputError(
            f"the run's env came from the Python function {config.id}; pass --trust-code, or "
            "name the env with --env-id, as an id or as 'module:function()'"
        )
    if config.pixels:
        drawing = draw_off_screen()
        kwargs = config.kwargs if config.is_function else config.kwargs | drawing
        env = make_env(config.model_copy(update={"pixels": False, "kwargs": kwargs}))
        if isinstance(env, FirstCopy):
            raise InputError("env.pixels takes no vector env; give one env, and env.copies")
        return Pixels(env)
    function = resolve("env.id", config.id) if config.is_function else None
    try:
        if function is None:
            # The checks in Env replace Gymnasium's, which only warn.
            return gym.make(config.id, **{"disable_env_checker": True, **config.arguments})
        made = function(**config.arguments)
    except Exception as error:
        is_elsewhere = isinstance(error, gym.error.UnregisteredEnv) and "gym" in sys.modules
        advice = f"; {PORTING}" if is_elsewhere else ""
        reason = redacted_text(describe(error), config.kwargs)
        raise InputError(f"env.id={config.id} cannot be made: {reason}{advice}") from error
    if isinstance(made, VectorEnv):
        return FirstCopy(made)
    if not isinstance(made, gym.Env):
        kind = type(made).__name__
        raise InputError(f"{config.id} gives a {kind}, and not one gymnasium.Env{_advice(made)}")
    return made


def make_copies(config: EnvConfig) -> Copies:
    """They do not reset themselves, so each episode has a seed that repeats it."""
    parent = os.getpid()

    def make() -> gym.Env[Any, Any]:
        if os.getpid() != parent:  # Ctrl-C reaches it too, and the run must first finish its step.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        return make_env(config)

    # Any other way to start a process would run the user's script a second time.
    in_processes = partial(AsyncVectorEnv, context="fork" if sys.platform == "linux" else None)
    kind = in_processes if config.processes else SyncVectorEnv
    unassisted: dict[str, Any] = {"autoreset_mode": AutoresetMode.DISABLED}
    with blamed(f"env.copies={config.copies}", InputError):
        if config.id in mbrl.envs.VECTORISED and not config.processes:
            return Copies(gym.make_vec(config.id, config.copies, **unassisted | config.arguments))
        return Copies(kind([make] * config.copies, **unassisted))


def refuse_foreign_spaces(env: gym.Env[Any, Any]) -> None:
    for name in ("observation_space", "action_space"):
        if not isinstance(space := getattr(env, name, None), gym.Space):
            raise InputError(f"the env's {name} is {space}, not a gymnasium.Space{_advice(space)}")


def checked_start(result: Any) -> Any:
    """What `reset` returned. An old env's observation of two numbers would unpack too."""
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    if not is_pair or isinstance(result[1], Number | np.ndarray):
        raise InputError(f"the env's reset returned no info; {PORTING}")
    return result


@contextmanager
def telling_the_old_api() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_at_the_call = frame.f_globals.get("__name__", "").startswith(("gymnasium.", "mbrl."))
        if is_at_the_call and any(words in str(error) for words in OLD_API_ERRORS):
            raise InputError(f"calling the env failed ({error}); {PORTING}") from error
        raise


def _advice(value: object) -> str:
    is_old = any(base.__module__.startswith("gym.") for base in type(value).__mro__)
    return f"; {PORTING}" if is_old else ""

"""A Gymnasium env with flat float32 states, actions in [-1, 1] and checked outputs."""

import warnings
from contextlib import closing
from typing import Any
from weakref import WeakValueDictionary

import gymnasium as gym
import mujoco
import numpy as np

from mbrl.core.user_code import blamed
from mbrl.errors import InputError, RunError
from mbrl.experience.envs import making, origin, wrappers
from mbrl.experience.envs.config import EnvConfig
from mbrl.experience.envs.interface import BadReading, Interface, Outcome
from mbrl.experience.envs.layout import declared_bounds
from mbrl.experience.envs.spaces import Array, Spaces

__all__ = ["BadReading", "Env", "EnvConfig", "Outcome"]

COMPARED_RESETS = 3
_in_use: WeakValueDictionary[int, Env] = WeakValueDictionary()


class Env(Interface):
    def __init__(self, config: EnvConfig) -> None:
        # MuJoCo's own handler writes MUJOCO_LOG.TXT into the working directory.
        mujoco.set_mju_user_warning(_forward_mujoco_warning)
        self.config = config
        self.gym_env = making.make_env(config)
        if _in_use.setdefault(id(self.gym_env.unwrapped), self) is not self:
            raise InputError(f"env.id={config.id} gives the same env each time, and not a new one")
        self._unused_reset: dict[int, Any] = {}
        self._first_steps: list[Array] | None = None
        try:
            making.refuse_foreign_spaces(self.gym_env)
            wrappers.refuse_unfit_wrappers(self.gym_env)
            self.spaces = config.shaped(Spaces.of(self.gym_env))
            if config.spaces is not None:
                self.adopt(config.spaces)
            elif not config.single and wrappers.may_keep_statistics(self.gym_env):
                self._probe_another_instance()
        except InputError, RunError:
            self.close()
            raise

    @property
    def has_time_limit(self) -> bool:
        spec, layers = self.gym_env.spec, wrappers.wrappers_of(self.gym_env)
        is_wrapped = any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers)
        return is_wrapped or (spec is not None and spec.max_episode_steps is not None)

    @property
    def observation_bounds(self) -> Array:
        return declared_bounds(self.gym_env.observation_space)

    def adopt(self, saved: Spaces) -> None:
        """Measure observations as a saved run did."""
        self.spaces = self.spaces.as_in(saved, self.config.id)

    def centre(self, seed: int, logged: Array | None = None) -> None:
        """Measure observations from the first of those `logged`, or else of episode `seed`."""
        if self._is_stock():
            return  # Its observations suit float32, and papers' settings count on them as they are.
        if logged is None:
            more = range(1, 1 if self.config.single else COMPARED_RESETS)
            others = [self.flatten(self._reset((seed + offset) % 2**32)[0]) for offset in more]
            self._unused_reset[seed], self._first_steps = self._reset(seed), []
            logged = np.stack([self.flatten(self._unused_reset[seed][0]), *others])
        bounds = self.observation_bounds
        first = origin.sound_origin(np.atleast_2d(logged), bounds)
        self.spaces = self.spaces.centred_on(first, bounds)

    def reset(self, seed: int) -> Array:
        # A real system is not reset twice for one episode.
        unused, self._unused_reset = self._unused_reset, {}
        return self.started(*(unused[seed] if seed in unused else self._reset(seed)))

    def step(self, action: Array) -> Outcome:
        env_action = self.command(action, self.mask)
        with blamed("the env", RunError), making.telling_the_old_api():
            observation, reward, terminated, truncated, info = self.gym_env.step(env_action)
            outcome = self.stepped(observation, reward, terminated, truncated, info)
        if self._first_steps is not None:
            self._first_steps.append(self.flat)
            if len(self._first_steps) == origin.WATCHED_STEPS:
                origin.report_lost_changes(self.spaces, self._first_steps)
                self._first_steps = None
        return outcome

    def close(self) -> None:
        _in_use.pop(id(self.gym_env.unwrapped), None)
        self.gym_env.close()

    def _is_stock(self) -> bool:
        """Whether it is one of Gymnasium's own tasks, with no wrapper added."""
        spec = self.gym_env.spec
        if spec is None or spec.additional_wrappers or self.config.is_function:
            return False
        return str(spec.entry_point).startswith("gymnasium.")

    def _probe_another_instance(self) -> None:
        # The same one again may be a real system, whose user forgot env.single.
        if (other := making.make_env(self.config)).unwrapped is not self.gym_env.unwrapped:
            with closing(other), blamed("the env", RunError), making.telling_the_old_api():
                wrappers.probe_for_statistics(other)

    def _reset(self, seed: int) -> Any:
        with blamed("the env", RunError), making.telling_the_old_api():
            return making.checked_start(self.gym_env.reset(seed=seed))


def _forward_mujoco_warning(message: str) -> None:
    # Stock HalfCheetah uses this deprecated option, and a user can do nothing about it.
    if "settotalmass" not in message:
        warnings.warn(f"MuJoCo: {message}", RuntimeWarning, stacklevel=1)

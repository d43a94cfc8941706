"""The DeepMind Control Suite (Tassa et al. 2018, arXiv 1801.00690)."""

import os
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np

from mbrl.envs.controllers import Vector

ACTION_REPEAT = 2
# The papers' short names.
DOMAINS = {"cup": "ball_in_cup", "pointmass": "point_mass"}


class DeepMindControl(gym.Env[Vector, Vector]):
    """A step holds its action for two of the suite's, and sums their rewards."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012
    width = height = 480

    def __init__(self, task: str, render_mode: str | None = None) -> None:
        self.env, self.render_mode = _load(task), render_mode
        self.metadata = self.metadata | {
            "render_fps": 1 / ACTION_REPEAT / self.env.control_timestep()
        }
        self.camera = 2 if task.startswith("quadruped") else 0  # as in the papers
        size = self.env.observation_spec()["observations"].shape
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, size, np.float64)
        action = self.env.action_spec()
        self.action_space = gym.spaces.Box(action.minimum, action.maximum, action.shape, np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.env.task.random.seed(self.np_random.integers(2**32))
        return self.env.reset().observation["observations"], {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        reward = 0.0
        for _ in range(ACTION_REPEAT):
            reward += (outcome := self.env.step(action)).reward
            if outcome.last():
                break
        terminated = bool(outcome.discount == 0)
        truncated = outcome.last() and not terminated
        return outcome.observation["observations"], reward, terminated, truncated, {}

    def render(self) -> Any:
        return self.env.physics.render(self.height, self.width, self.camera)

    def close(self) -> None:
        self.env.physics.free()


def _load(task: str) -> Any:
    try:
        # Or else the import looks for a display.
        with patch.dict(os.environ, {"MUJOCO_GL": "disable", **os.environ}):
            from dm_control import suite
    except ModuleNotFoundError as error:
        advice = "pip install '.[dmc]' && pip install --no-deps dm-control"
        raise ModuleNotFoundError(f"DeepMind Control needs {advice}") from error
    domain, _, name = task.partition("-")
    if (pair := (DOMAINS.get(domain, domain), name.replace("-", "_"))) not in suite.ALL_TASKS:
        valid = (f"{domain}-{name.replace('_', '-')}" for domain, name in suite.ALL_TASKS)
        raise ValueError(f"unknown task {task!r}; valid choices: {', '.join(valid)}")
    return suite.load(*pair, environment_kwargs={"flat_observation": True})

"""A fitted model as a Gymnasium env."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from mbrl.experience.envs.spaces import Array

if TYPE_CHECKING:
    from mbrl.api.fitted_model import FittedModel


class ModelEnv(gym.Env[Array, Array]):
    """An episode starts from any logged state, or from `options["observation"]`."""

    def __init__(self, fitted: FittedModel) -> None:
        self.fitted, self.spaces = fitted, fitted.spaces
        shape = self.spaces.observation_shape
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape, np.float64)
        self.action_space = self.spaces.actions.space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        model = self.fitted
        self.state = model.tensor(self.np_random.choice(model.logged_states))
        if "observation" in (options := options or {}):
            observed = self.spaces.checked_states(options["observation"])
            self.state = self.spaces.window.first(model.tensor(observed))
        return self._observation(), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        model = self.fitted
        model.runtime.begin_step(int(self.np_random.integers(2**31)))
        flat = self.spaces.actions.flatten(action) if self.spaces.action_parts else action
        scaled = model.tensor(model.checked_actions(flat, ()).clip(-1, 1))
        self.state, reward, terminated = model.mean_step(self.state, scaled, 1)
        return self._observation(), float(reward), bool(terminated), False, {}

    def _observation(self) -> Array:
        return self.spaces.to_observation(self.state[0].cpu().numpy())

"""A peer takes its turns through its env, so its own training loop runs unchanged."""

from typing import Any

import gymnasium as gym
import mujoco
from turns import Turns, orders


class CountedEnv(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, **options: Any) -> None:
        mujoco.set_mju_user_warning(lambda _: None)
        super().__init__(gym.make(**{"id": orders()["env_id"]} | orders()["env_kwargs"] | options))
        self.turns = Turns()

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self.turns.count()
        return outcome

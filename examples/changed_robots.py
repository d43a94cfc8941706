"""MuJoCo tasks with a speed limit, or with more mass, for the figures in docs/live-system.md.

mbrl train algo=dhmbpo env=halfcheetah env.id='examples.changed_robots:limited_cheetah()'
"""

import gymnasium as gym


class SpeedLimit(gym.Wrapper):
    """A step above the limit costs 1, as in Safety-Gymnasium's v1 velocity tasks."""

    def __init__(self, env: gym.Env, limit: float) -> None:
        super().__init__(env)
        self.limit = limit

    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, info | {"cost": float(info["x_velocity"] > self.limit)}


def limited_cheetah() -> gym.Env:
    return SpeedLimit(gym.make("HalfCheetah-v5"), 3.2096)


def limited_walker() -> gym.Env:
    return SpeedLimit(gym.make("Walker2d-v5"), 2.3415)


def heavy_cheetah() -> gym.Env:
    env = gym.make("HalfCheetah-v5")
    env.unwrapped.model.body_mass[:] *= 1.2
    env.unwrapped.model.body_inertia[:] *= 1.2
    return env

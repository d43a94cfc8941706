"""Small envs with known answers, and faults on demand."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SPACES = {
    "unbounded": spaces.Box(-np.inf, np.inf, (1,)),
    "float_max": spaces.Box(0, np.finfo(np.float32).max, (1,)),
    "text": spaces.Tuple([spaces.Text(5)]),
    "image": spaces.Box(0, 255, (8, 8, 3), np.uint8),
    "huge": spaces.Box(-1, 1, (10_001,)),
}


class Point(gym.Env):
    """Steer a point to the origin. Action 4 stands still, and the bounds are 2 and 6.

    The second observation is constant, and the observation array is reused.
    Over 20 steps, standing still earns about -10 and the best policy about -1.
    """

    def __init__(
        self,
        fault=None,
        fault_at=0,
        cliff=None,
        seeded=True,
        actions=None,
        observations=None,
        constant=300,
        gain=1,
    ):
        self.action_space = SPACES.get(actions, spaces.Box(2, 6, (1,)))
        self.observation_space = SPACES.get(
            observations, spaces.Box(-np.inf, np.inf, (2,), np.float64)
        )
        self.fault, self.fault_at, self.cliff, self.seeded = fault, fault_at, cliff, seeded
        self.observation = np.array([0.0, constant])
        self.received = []
        self.gain = gain

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = self.np_random if self.seeded else np.random.default_rng()
        self.observation[0] = random.uniform(-1, 1)
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.received.append(action[0])
        self.observation[0] += 0.1 * (action[0] - 4)
        observation, reward = self.observation, -self.gain * abs(self.observation[0])
        if len(self.received) == self.fault_at:
            if self.fault == "raise":
                raise OSError("sensor unplugged")
            faults = {"observation": observation * [1, np.nan], "shape": observation[:1]}
            observation = faults.get(self.fault, observation)
            reward = np.inf if self.fault == "reward" else reward
        fell = self.cliff is not None and observation[0] > self.cliff
        return observation, reward, fell, False, {}


gym.register("Point-v0", Point, max_episode_steps=20)
gym.register("EndlessPoint-v0", Point)


def distance(observation, action, next_observation):
    """Point's reward, as `env.reward` takes it."""
    return -next_observation[:, 0].abs()


class Ridge(gym.Env):
    """Stay on a ridge. Every step earns 1, so only the termination says what to do.

    Random actions last about 10 of the 30 steps, and so does standing still.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-0.5, 0.5, 1)
        return self.position, {}

    def step(self, action):
        self.position = 1.2 * self.position + 0.25 * action + self.np_random.normal(0, 0.02)
        return self.position, 1.0, bool(abs(self.position[0]) > 1), False, {}


gym.register("Ridge-v0", Ridge, max_episode_steps=30)


class Geared(gym.Env):
    """Drive a point to the origin. Standing still earns about -10, and the best policy -1."""

    observation_space = spaces.Box(-9, 9, (1,), np.float64)
    action_space = spaces.Dict(gear=spaces.Discrete(3, start=-1), push=spaces.Box(0, 1, (1,)))

    def __init__(self, masked=False):
        self.masked = masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-1, 1, 1), 0
        return self.position, self.info()

    def step(self, action):
        assert action in self.action_space
        assert not self.masked or action["gear"] == self.steps % 3 - 1
        self.position = self.position + 0.3 * action["gear"] * action["push"]
        self.steps += 1
        return self.position, -abs(self.position[0]), False, self.steps == 20, self.info()

    def info(self):
        mask = {"gear": np.arange(3) == self.steps % 3, "push": None}
        return {"action_mask": mask} if self.masked else {}


gym.register("Geared-v0", Geared)


class Lamp(gym.Env):
    """Two pictures and a gauge. The first picture alone shows which choice pays."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (12, 20, 3), np.uint8),
        gauge=spaces.Box(0, 999, (1,)),
        infrared=spaces.Box(0, 255, (1, 8, 8), np.uint8),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observation(), {}

    def step(self, action):
        reward, self.steps = float(action == self.side), self.steps + 1
        return self.observation(), reward, False, self.steps == 10, {}

    def observation(self):
        self.side, camera = self.np_random.integers(2), np.zeros((12, 20, 3), np.uint8)
        camera[:, 10 * self.side : 10 * self.side + 10] = 200
        infrared = np.full((1, 8, 8), self.steps, np.uint8)
        return {"camera": camera, "gauge": np.float32([500 + self.steps]), "infrared": infrared}


gym.register("Lamp-v0", Lamp)


def is_right(observation, action, next_observation):
    return (next_observation[:, 0] > 0).double()


def steer(observation):
    return [4 - observation[0]]

"""A tank with an on/off heater and a valve: `mbrl train env=gym env.id=mixed_tank:MixedTank-v0`.

Cold water flows in through the valve. Delivered water earns a reward, if it is near its set-point.
"""

import gymnasium as gym
import numpy as np


class MixedTank(gym.Env):
    observation_space = gym.spaces.Box(0, 100, (2,), np.float64)  # the temperature, its set-point
    action_space = gym.spaces.Dict(heater=gym.spaces.Discrete(2), valve=gym.spaces.Box(0, 1, (1,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.temperature, self.set_point = self.np_random.uniform([30, 40], [60, 55])
        return np.array([self.temperature, self.set_point]), {}

    def step(self, action):
        valve = float(action["valve"][0])
        cooling = (0.01 + 0.08 * valve) * (self.temperature - 15)
        self.temperature += 2 * action["heater"] - cooling + 0.05 * self.np_random.normal()
        reward = valve - 0.5 * abs(self.temperature - self.set_point)
        return np.array([self.temperature, self.set_point]), reward, False, False, {}


def relay(observation, opening=0.5):
    return {"heater": int(observation[0] < observation[1]), "valve": np.float32([opening])}


gym.register("MixedTank-v0", MixedTank, max_episode_steps=100)

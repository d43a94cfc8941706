"""A test of memory: `mbrl train algo=dreamer env=gym env.id=cue:Cue-v0`.

The first observation shows a cue of 1 or -1. The action that is taken `delay` steps later earns
itself times the cue, so the best return is 1, and one without memory is 0.
"""

import gymnasium as gym
import numpy as np


class Cue(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (2,))  # the cue, and the share of the delay gone by
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, delay=30):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = self.np_random.choice([-1, 1]), 0
        return np.float32([self.cue, 0]), {}

    def step(self, action):
        is_due, self.time = self.time == self.delay, self.time + 1
        observation = np.float32([0, self.time / (self.delay + 1)])
        return observation, is_due * self.cue * float(action[0]), is_due, False, {}


gym.register("Cue-v0", Cue)

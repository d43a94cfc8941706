"""The package's own Gymnasium envs. Importing it registers them."""

import gymnasium as gym

for name, entry_point, steps in [
    ("LinearPlant", "plants:LinearPlant", 100),
    ("Reactor", "plants:Reactor", 100),
    ("Motor", "plants:Motor", 200),
    ("DeadTime", "plants:DeadTime", 150),
    ("DeepMindControl", "dmc:DeepMindControl", 500),
]:
    gym.register(f"mbrl/{name}-v0", f"{__name__}.{entry_point}", max_episode_steps=steps)

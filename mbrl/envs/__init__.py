"""The package's own Gymnasium envs. Importing it registers them."""

import gymnasium as gym

for name, entry_point, steps in [
    ("LinearPlant", "plants:LinearPlant", 100),
    ("Reactor", "plants:Reactor", 100),
    ("Motor", "plants:Motor", 200),
    ("DeadTime", "plants:DeadTime", 150),
    ("CartPoleSwingUp", "cart_pole:CartPoleSwingUp", 25),
    ("DeepMindControl", "dmc:DeepMindControl", 500),
]:
    gym.register(f"mbrl/{name}-v0", f"{__name__}.{entry_point}", max_episode_steps=steps)

VECTORISED = ("mbrl/BoxPushing-v0",)
"""These can be reset copy by copy, each with a seed."""
gym.register(
    VECTORISED[0],
    f"{__name__}.box_pushing:BoxPushing",
    vector_entry_point=f"{__name__}.box_pushing:BoxPushingVector",
)

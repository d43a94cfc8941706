"""Tasks with position sensors alone, as in `env=gym env.id=hidden_velocity:BlindPendulum-v0`."""

import gymnasium as gym


def make(task, positions, **options):
    env = gym.make(task, max_episode_steps=-1, **options)
    seen = gym.spaces.Box(
        env.observation_space.low[:positions],
        env.observation_space.high[:positions],
        dtype=env.observation_space.dtype,
    )
    return gym.wrappers.TransformObservation(env, lambda whole: whole[:positions], seen)


for name, task, positions, steps in [
    ("BlindPendulum-v0", "Pendulum-v1", 2, 200),
    ("BlindCheetah-v0", "HalfCheetah-v5", 8, 1000),
]:
    gym.register(name, make, max_episode_steps=steps, kwargs={"task": task, "positions": positions})

"""The figures of docs/logs-to-policy.md: `python offline_study.py hopper middling 100`.

It makes a log, trains on it alone, and sets the estimated gain beside the true one.
"""

import json
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import gymnasium as gym
import numpy as np

import mbrl
import mbrl.envs

ROBOTS = {"halfcheetah": "HalfCheetah-v5", "hopper": "Hopper-v5", "walker": "Walker2d-v5"}
PLANTS = {"motor": "mbrl/Motor-v0", "reactor": "mbrl/Reactor-v0"}
FIELDS = "observations", "actions", "rewards", "next_observations", "terminated", "truncated"
SEED, CAUTION = 7, 0.3


def episode(env: gym.Env, act, seed: int) -> list[tuple]:
    observation, steps = env.reset(seed=seed)[0], []
    while not (steps and any(steps[-1][-2:])):
        after, reward, *ends, _ = env.step(action := act(observation))
        steps.append((observation, action, reward, observation := after, *ends))
    return steps


def recorded(env: gym.Env, new_controller, length: int) -> mbrl.Log:
    steps = []
    while len(steps) < length:
        steps += episode(env, new_controller(), seed=len(steps))
    return mbrl.read_log(dict(zip(FIELDS, map(np.array, zip(*steps, strict=True)), strict=True)))


def cautious(pi):
    return replace(pi, gain=CAUTION * pi.gain, integral_gain=CAUTION * pi.integral_gain)


def new_log(task: str, kind: str, env: gym.Env) -> mbrl.Log:
    """A plant's `pi`; or a short run's whole `replay`, or its `middling` policy with its noise."""
    if kind == "pi":
        return recorded(env, lambda: cautious(env.unwrapped.baseline()), 3000)
    settings = {"eval_every": 60_000}
    agent = mbrl.train(task, "slbo", steps=60_000, seed=SEED, settings=settings)
    if kind == "replay":
        return mbrl.read_log(agent.run_dir)
    agent = mbrl.load(agent.run_dir, SEED)
    return recorded(env, lambda: lambda seen: agent.predict(seen, deterministic=False)[0], 50_000)


def stored_log(task: str, kind: str) -> tuple[mbrl.Log, gym.Env]:
    env = gym.make((ROBOTS | PLANTS)[task])
    if not (path := Path(f"{task}_{kind}.npz")).exists():
        new_log(task, kind, env).save(path)
    return mbrl.read_log(path), env


def true_return(env: gym.Env, new_controller, episodes: int = 20) -> float:
    played = (episode(env, new_controller(), 10**6 + seed) for seed in range(episodes))
    return float(np.mean([sum(step[2] for step in steps) for steps in played]))


def returns(env: gym.Env, log: mbrl.Log, act) -> tuple[float, float]:
    """The logged controller's and the policy's. A PI controller plays the policy's episodes."""
    if not hasattr(env.unwrapped, "baseline"):
        episodes = (log.terminated | log.truncated).sum()
        return float(log.rewards.sum() / episodes), true_return(env, lambda: act)
    logged = true_return(env, lambda: cautious(env.unwrapped.baseline()), 100)
    return logged, true_return(env, lambda: act, 100)


if __name__ == "__main__":
    task, kind, seed = sys.argv[1], sys.argv[2], int(sys.argv[3])
    log, env = stored_log(task, kind)
    started = time.monotonic()
    settings = {"env.exogenous": [2]} if task in PLANTS else {}
    agent = mbrl.train_offline(log, action_space=env.action_space, seed=seed, settings=settings)
    result = {"minutes": (time.monotonic() - started) / 60}
    result["logged"], result["return"] = returns(env, log, lambda seen: agent.predict(seen)[0])
    print(json.dumps(result | asdict(mbrl.estimate(agent, log, seed=seed, settings=settings))))

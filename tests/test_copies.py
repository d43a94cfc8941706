"""Envs side by side: `env.copies`, and a user's own vector env."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
import toy_envs
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from helpers import assert_same_state, rows
from python_runs import real_steps, train

import mbrl

POINT = "toy_envs:Point-v0"
THREE = {"env.copies": 3, "env.kwargs.cliff": 0.9, "eval_episodes": 1, "warmup": 70}


def assert_whole_episodes(run_dir, steps):
    log = mbrl.read_log(run_dir)
    moved = (log.next_observations - log.observations)[:, 0]
    assert moved == pytest.approx(0.1 * (log.actions[:, 0] - 4), abs=1e-5)
    goes_on = ~(log.terminated | log.truncated)[:-1]
    assert np.array_equal(log.next_observations[:-1][goes_on], log.observations[1:][goes_on])
    assert len(log) == steps and log.terminated.any()


@pytest.mark.parametrize(
    ("algo", "settings"),
    [("sac", {"env.history": 1}), ("slbo", {}), ("trpo", {"env.processes": True})],
)
def test_a_run_that_stops_within_a_round_resumes_exactly(tmp_path, algo, settings):
    for name, lengths in {"whole": [101], "parts": [2, 64, 81, 101]}.items():
        for steps in lengths:
            train(POINT, THREE | settings, algo, steps=steps, run_dir=tmp_path / name)
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    assert_whole_episodes(tmp_path / "whole", 101)
    steps = real_steps(tmp_path / "whole")
    assert steps.stream[:6].tolist() == [0, 1, 2] * 2
    assert len(steps.state[:3, 0].unique()) == 3


def test_processes_change_no_result(tmp_path):
    for name in (False, True):
        train(POINT, THREE | {"env.processes": name}, "sac", run_dir=tmp_path / str(name))
    assert torch.equal(*(real_steps(tmp_path / name).pack() for name in ("False", "True")))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_reset_of_a_users_vector_env_is_stored_as_a_step(tmp_path, mode):
    def env():
        return gym.wrappers.TransformObservation(gym.make(POINT, cliff=0.9), np.copy, None)

    def vector():
        return SyncVectorEnv([env] * 3, autoreset_mode=mode)

    for steps in (80, 150):
        train(vector, {"warmup": 140}, "sac", steps=steps, run_dir=tmp_path)
    assert_whole_episodes(tmp_path, 150)
    assert 1 <= rows(tmp_path)[-1]["eval/length"] <= 20


def test_a_final_observation_that_a_reset_overwrote_is_refused(cwd):
    envs = [partial(gym.make, POINT, cliff=0.9)] * 3
    with pytest.raises((mbrl.InputError, mbrl.RunError), match="return a new array"):
        train(lambda: SyncVectorEnv(envs, autoreset_mode="SameStep"), {"warmup": 200}, steps=200)


def test_a_bad_reading_ends_one_copys_episode(tmp_path):
    class Glitching(toy_envs.Point):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, np.nan if action[0] > 5.9 else reward, *rest

    train(
        lambda: gym.wrappers.TimeLimit(Glitching(cliff=0.9), 20),
        {"env.copies": 3, "warmup": 200},
        "sac",
        steps=200,
        run_dir=tmp_path,
    )
    bad = sum(row.get("train/bad_readings", 0) for row in rows(tmp_path))
    assert bad > 0
    assert_whole_episodes(tmp_path, 200 - bad)


def test_a_real_system_has_no_copies(cwd):
    with pytest.raises(mbrl.InputError, match=r"env\.single"):
        train(POINT, THREE | {"env.single": True})

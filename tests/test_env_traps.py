"""Envs that would train on another task than their author meant, or not at all."""

import enum
import sys
import types

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers
from helpers import POINT, RUNTIME
from python_runs import real_steps, small_settings, train
from toy_envs import Point, Ridge

import mbrl
from mbrl.api.agent import Agent
from mbrl.api.training import configure
from mbrl.cli.main import main
from mbrl.experience.envs.adapter import BadReading, Env
from mbrl.experience.envs.spaces import Spaces
from mbrl.training.check import check_setup
from mbrl.training.loop import evaluation

SINGLE = {"env.single": True}
CPU = torch.device("cpu")


def point(**arguments):
    return wrappers.TimeLimit(Point(**arguments), 20)


def config_of(make, settings=()):
    return configure(make, "sac", small_settings("sac") | dict(settings))


class Altered(gym.Wrapper):
    """`change(steps in the episode, *outcome)` gives the outcome."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def reset(self, **arguments):
        self.steps = 0
        return self.env.reset(**arguments)

    def step(self, action):
        self.steps += 1
        return self.change(self.steps, *self.env.step(action))


class Smoothed(gym.ObservationWrapper):
    def __init__(self, env, forgets):
        super().__init__(env)
        self.forgets, self.obs_mean = forgets, np.zeros(2)

    def reset(self, **arguments):
        self.obs_mean = self.obs_mean * (not self.forgets)
        return super().reset(**arguments)

    def observation(self, observation):
        self.obs_mean = 0.9 * self.obs_mean + 0.1 * observation
        return observation - self.obs_mean


class Noisy(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.std = 0.1

    def observation(self, observation):
        return np.random.default_rng().normal(observation, self.std)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("wrapper", [wrappers.NormalizeObservation, wrappers.NormalizeReward])
def test_running_statistics_are_refused_by_name(cwd, wrapper, single):
    inner = Point()
    with pytest.raises(mbrl.InputError, match=f"{wrapper.__name__} keeps running statistics"):
        train(lambda: wrappers.TimeLimit(wrapper(inner), 20), {"env.single": single})
    assert not inner.received
    assert not any(cwd.iterdir())


def test_a_wrapper_of_ones_own_is_refused_only_if_its_statistics_outlast_an_episode():
    with pytest.raises(mbrl.InputError, match="Smoothed keeps running statistics"):
        Env(config_of(lambda: Noisy(Smoothed(point(), forgets=False))).env)

    def frozen():
        env = wrappers.NormalizeObservation(point())
        env.update_running_mean = False
        return env

    for make in (frozen, lambda: Noisy(point()), lambda: Smoothed(point(), forgets=True)):
        assert not Env(config_of(make).env).gym_env.unwrapped.received
    rig = Smoothed(Point(), forgets=False)
    for settings in ({}, SINGLE):
        Env(config_of(lambda: rig, settings).env).close()
    assert not rig.unwrapped.received


def timed_out(env, limit=20):
    return Altered(env, lambda t, o, r, ended, _, info: (o, r, ended or t == limit, False, info))


def rewarded(env, reward):
    return Altered(env, lambda _, o, r, ended, *rest: (o, reward(r, ended), ended, *rest))


def clocked():
    return wrappers.TimeAwareObservation(wrappers.TimeLimit(timed_out(Point()), 20))


TRAPS = {
    "time limit": (lambda: timed_out(Point()), "TimeLimit(env, 19)"),
    "long time limit": (lambda: timed_out(Point(), 600), "TimeLimit(env, 599)"),
    "time limit among failures": (lambda: timed_out(Ridge(), 12), "TimeLimit(env, 11)"),
    "its remedy": (lambda: wrappers.TimeLimit(timed_out(Point()), 19), None),
    "finite with a clock": (clocked, None),
    "failures alone": (Ridge, None),
    "escape": (lambda: point(cliff=0.8), "will learn to end them"),
    "small penalty": (lambda: rewarded(point(cliff=0.8), lambda r, end: r - 5 * end), "end them"),
    "large penalty": (lambda: rewarded(point(cliff=0.8), lambda r, end: r - 1e3 * end), None),
    "goal": (lambda: rewarded(point(cliff=0.8), lambda r, end: r + 10 * end), None),
    "costs alone": (point, None),
    "no reward": (lambda: point(gain=0), "nothing to learn"),
    "one step": (lambda: wrappers.TimeLimit(Point(), 1), "end at their first step"),
    "stale": (lambda: wrappers.TransformObservation(point(), np.zeros_like, None), "No step"),
}


@pytest.mark.parametrize(("make", "words"), TRAPS.values(), ids=TRAPS)
def test_check_names_a_trap_and_no_sound_env(caplog, make, words):
    caplog.set_level("INFO", "mbrl")
    check_setup(config_of(make, {"warmup": 2000}))
    *warnings, verdict = caplog.messages
    assert [words in warning for warning in warnings] == [True] * bool(words)
    assert verdict.startswith("1 warning" if words else "No fault")


def test_training_names_a_trap_before_it_learns_and_sends_nothing_for_it(tmp_path, caplog):
    rig = timed_out(Point(), 10)
    train(lambda: rig, SINGLE, "sac", steps=52, run_dir=tmp_path)
    assert "TimeLimit(env, 9)" in caplog.text
    assert len(rig.unwrapped.received) == 52
    logged = SINGLE | {"env.log": tmp_path, "env.termination": "never"}
    with pytest.raises(mbrl.InputError, match=r"never cannot hold.*TimeLimit\(env, 9\)"):
        mbrl.check(lambda: rig, settings=small_settings() | logged)
    assert len(rig.unwrapped.received) == 52


def test_check_steps_a_real_system_only_when_asked():
    rig = Point()
    with pytest.raises(mbrl.InputError, match="--play"):
        check_setup(config_of(lambda: rig, SINGLE))
    with pytest.raises(mbrl.InputError, match=r"set env\.single=true"):
        check_setup(config_of(lambda: rig))
    assert not rig.received
    check_setup(config_of(lambda: rig, SINGLE), play=True)
    assert len(rig.received) == 50
    main(["check", *POINT, "--play", "algo=sac", "env.single=true", *RUNTIME])


class Still:
    def act(self, state, carry, *, explore):
        return torch.zeros(len(state), 1), carry


def scores(make, seeds):
    return evaluation.Evaluator(config_of(make).env, seeds, CPU)(Still())


def test_evaluation_runs_to_the_limit_of_a_wrapper(monkeypatch):
    monkeypatch.setattr(evaluation, "STEPS_WITHOUT_TIME_LIMIT", 10)
    assert scores(lambda: gym.Wrapper(point()), [0])["eval/length"] == 20
    assert scores(Point, [0])["eval/length"] == 10


def starts(seeds):
    return np.array([Point().reset(seed=seed)[0][0] for seed in seeds])


@pytest.mark.parametrize("otherwise", [{}, {"is_success": False}])
def test_success_is_the_share_of_episodes_that_end_in_it(otherwise):
    def judge(steps, observation, *rest):
        is_success = observation[0] > 0 or steps < 20
        return observation, *rest[:-1], {"is_success": np.True_} if is_success else otherwise

    share = np.mean(starts(range(13)) > 0)
    assert 0 < scores(lambda: Altered(point(), judge), range(13))["eval/success"] == share < 1
    assert "eval/success" not in scores(point, [0])


@pytest.mark.parametrize("fault", ["observation", "reward"])
def test_a_bad_reading_ends_its_evaluation_episode_and_is_counted(fault):
    at = iter([0, 5, 0])
    found = scores(lambda: point(fault=fault, fault_at=next(at)), range(3))
    assert found["eval/return"] == pytest.approx(-20 * np.abs(starts([0, 2])).mean())
    assert (found["eval/bad_readings"], found["eval/length"]) == (1, 20)
    found = scores(lambda: point(fault=fault, fault_at=5), range(3))
    assert (found["eval/bad_readings"], found["eval/length"]) == (3, 4)


class BadStart(Point):
    """Element 0 reads `code` at the resets that are numbered in `when`."""

    def __init__(self, code, when, bound=np.inf):
        super().__init__()
        self.observation_space = spaces.Box(-bound, bound, (2,), np.float64)
        self.code, self.when, self.resets = code, when, 0

    def reset(self, **arguments):
        observation, info = super().reset(**arguments)
        self.resets += 1
        return np.array([self.code, 300]) if self.resets in self.when else observation, info


def test_evaluation_starts_again_after_a_bad_start_but_not_for_ever():
    found = scores(lambda: wrappers.TimeLimit(BadStart(np.nan, [1]), 20), [0])
    assert found["eval/return"] == pytest.approx(-20 * abs(starts([1])[0]))
    assert found["eval/bad_readings"] == 1
    with pytest.raises(BadReading):
        scores(lambda: BadStart(np.nan, range(99)), [0])


ALWAYS = range(9)


@pytest.mark.parametrize(
    ("code", "when", "bound", "single"),
    [
        *[(1234e6, [reset], np.inf, False) for reset in (1, 2, 3)],
        (1234e6, ALWAYS, 1e3, False),
        (-9999, ALWAYS, np.inf, False),
        (1234e6, [1], 1e3, True),
        *[(code, [1], np.inf, True) for code in (-9999, 1e9, 65535, np.float32(1e20), 3e38)],
    ],
)
def test_a_fault_code_is_no_origin(code, when, bound, single):
    env = Env(config_of(lambda: BadStart(code, when, bound), {"env.single": single}).env)
    env.centre(seed=0)
    env.reset(seed=0)
    before, after = (env.step(np.array([0.005])).state for _ in range(2))
    assert after - before == pytest.approx([0.001, 0], abs=1e-6)
    assert (env.spaces.origin[1], env.gym_env.resets) == (300, 1 if single else 3)


def test_an_origin_that_loses_the_changes_is_named_at_once(tmp_path, caplog):
    train(lambda: BadStart(1234e6, [1]), SINGLE, "sac", steps=10, run_dir=tmp_path)
    assert "Observation 0 is measured from 1.234e+09" in caplog.text
    assert "Observation 1" not in caplog.text


KEYS = [
    np.array(["x", "y"]),
    enum.StrEnum("Key", ["x", "y"]),
    enum.Enum("Key", {"X": "x", "Y": "y"}, type=str),
    enum.Enum("Key", ["x", "y"]),
]


@pytest.mark.parametrize("keys", KEYS, ids=["numpy", "StrEnum", "str and Enum", "Enum"])
def test_keys_of_any_type_train_and_load(tmp_path, keys):
    def observe(values):
        return dict(zip(keys, values, strict=True))

    space = spaces.Dict(observe([spaces.Box(-np.inf, np.inf, (), np.float64)] * 2))
    for steps in (2, 3):
        make = lambda: wrappers.TransformObservation(point(), observe, space)  # noqa: E731
        train(make, algo="sac", steps=steps, run_dir=tmp_path)
    agent = mbrl.load(tmp_path)
    assert (agent.spaces.observation_names, len(real_steps(tmp_path).state)) == (["x", "y"], 3)
    assert agent.predict(observe([0.5, 300]))[0] == agent.predict({"y": 300, "x": 0.5})[0]


class OldReset(Point):
    def reset(self, **arguments):
        return super().reset(**arguments)[0]


class Unseeded(Point):
    def reset(self):
        return super().reset()[0]


class OldStep(Point):
    def step(self, action):
        return *super().step(action)[:3], {}


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: wrappers.TimeLimit(env, 20)])
@pytest.mark.parametrize("old", [OldReset, Unseeded, OldStep])
def test_the_old_api_is_named(old, wrap):
    with pytest.raises(mbrl.InputError, match="old `gym` package"):
        check_setup(config_of(lambda: wrap(old())))


def test_the_old_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gym", types.ModuleType("gym"))
    old, half_ported = type("Old", (), {"__module__": "gym.core"}), Point()
    half_ported.action_space = old()
    for env in (lambda: old(), lambda: half_ported, "RegisteredThere-v0"):
        with pytest.raises(mbrl.InputError, match="old `gym` package"):
            Env(config_of(env).env)


def test_a_wrapper_that_hides_the_action_bounds_is_named():
    with pytest.raises(mbrl.InputError, match="unbounded, since ClipAction hides"):
        Env(config_of(lambda: gym.Wrapper(wrappers.ClipAction(point()))).env)


@pytest.mark.parametrize(
    ("space", "count"), [(spaces.Discrete(20_000), 1), (spaces.MultiDiscrete([9000, 9000]), 2)]
)
def test_a_discrete_observation_is_one_number(space, count):
    assert Spaces.between(space, spaces.Box(-1, 1)).sizes.state == count


class Counting:
    def act(self, state, carry, *, explore):
        carry = (torch.zeros(len(state), 1) if carry is None else carry) + 0.25
        return carry, carry


def test_predict_never_acts_without_a_memory_that_it_needs(tmp_path):
    plain, windowed = (Spaces((1,), -np.ones(1), np.ones(1), history=steps) for steps in (0, 2))
    recurrent = Counting()
    with pytest.raises(mbrl.InputError, match="carry_size"):
        Agent(recurrent, plain, 0, tmp_path).predict([0.0])
    recurrent.carry_size = 1
    for agent in (Agent(Still(), windowed, 0, tmp_path), Agent(recurrent, plain, 0, tmp_path)):
        for flags in ({}, {"episode_start": [False]}):
            with pytest.raises(mbrl.InputError, match=r"predict\(observation, memory\)"):
                agent.predict([0.0], **flags)
        _, memory = agent.predict([0.0], None)
        assert np.array_equal(agent.predict([0.0], episode_start=True)[1], memory)
    assert agent.predict([0.0], memory)[0] == 0.5
    assert Agent(Still(), plain, 0, tmp_path).predict([0.0])[1] is None


@pytest.mark.parametrize(("exogenous", "warnings"), [([], 1), ([2], 0)])
def test_a_set_point_that_is_not_named_is_told(caplog, exogenous, warnings):
    mbrl.check("reactor", settings={"env.exogenous": exogenous})
    assert caplog.text.count("Observation 2 seldom changes") == warnings

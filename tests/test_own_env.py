"""Any spaces and units, a given rule and reward, and a system that exists once."""

import gymnasium as gym
import heated_tank
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TransformObservation
from helpers import assert_same_state, checkpoint, returns, rows
from python_runs import real_steps, small_settings, train
from toy_envs import Point

import mbrl
from mbrl.algorithms.task import Task
from mbrl.api.stored_settings import stored_config
from mbrl.core.files.run_folder import RunFolder
from mbrl.experience.envs.adapter import Env, EnvConfig

TANK = "heated_tank:HeatedTank-v0"
KNOWN = {"env.termination": heated_tank.shutdown, "env.reward": heated_tank.reward}


def unbounded(*shape):
    return spaces.Box(-np.inf, np.inf, shape, np.float64)


def point_seen_as(observe, space=None):
    def make():
        point = gym.make("toy_envs:Point-v0", disable_env_checker=True)
        return TransformObservation(point, observe, space or unbounded(2))

    return make


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return train(point_seen_as(np.copy), algo="sac", run_dir=tmp_path_factory.mktemp("plain"))


def test_the_tank_is_a_proper_env():
    with pytest.warns(UserWarning, match="symmetric and normalized"):
        check_env(gym.make(TANK).unwrapped)


@pytest.mark.parametrize(
    ("observe", "space"),
    [
        (lambda o: {"x": o[..., 0], "y": o[..., 1:]}, spaces.Dict(x=unbounded(), y=unbounded(1))),
        (
            lambda o: (o[..., :1], {"mode": o[..., 1].astype(int)}),
            spaces.Tuple([unbounded(1), spaces.Dict(mode=spaces.Discrete(301))]),
        ),
        (lambda o: o[..., None], unbounded(2, 1)),
    ],
    ids=["dict", "tuple", "matrix"],
)
def test_the_form_of_an_observation_changes_nothing(tmp_path, plain, observe, space):
    agent = train(point_seen_as(observe, space), algo="sac", run_dir=tmp_path)
    assert_same_state(tmp_path, plain.run_dir)
    batch = np.array([[0.5, 300], [-0.2, 300], [0, 300]])
    for observation in (batch, batch[0]):
        assert np.array_equal(agent.predict(observe(observation))[0], plain.predict(observation)[0])
    with pytest.raises(mbrl.InputError, match="expected an observation or a batch"):
        agent.predict({"x": 1})


@pytest.mark.parametrize(
    ("scale", "offset"), [(1e3, 0), (1e-3, 0), (1, 1e9), (1e-9, 1), (1e-18, 0), (1e20, 0)]
)
def test_the_units_of_an_observation_change_nothing(tmp_path, plain, scale, offset):
    make = point_seen_as(lambda o: scale * o + offset)
    for steps in (67, 90):
        agent = train(make, algo="sac", steps=steps, run_dir=tmp_path)
    assert returns(tmp_path)[-1] == pytest.approx(returns(plain.run_dir)[-1], rel=1e-5)
    batch = np.array([[0.5, 300], [-0.5, 300]])
    expected = plain.predict(batch)[0]
    difference = agent.predict(scale * batch + offset)[0] - expected
    assert np.abs(difference).max() < 0.001 * np.ptp(expected)


@pytest.mark.parametrize("algo", ["mbpo", "dhmbpo", "slbo"])
def test_the_units_change_nothing_in_imagination(tmp_path, algo):
    usual, scaled = (
        returns(train(point_seen_as(observe), algo=algo, run_dir=tmp_path / name).run_dir)[-1]
        for name, observe in [("usual", lambda o: o), ("scaled", lambda o: 1000 * o + 1e6)]
    )
    assert scaled == pytest.approx(usual, rel=1e-3)


def shifted_hopper():
    return TransformObservation(gym.make("Hopper-v5"), lambda o: o + 1e9, unbounded(11))


def test_only_a_stock_task_keeps_its_own_origin():
    gym.register("ShiftedHopper-v0", shifted_hopper)
    for env_id, origin in [("Hopper-v5", 0), ("ShiftedHopper-v0", 1e9)]:
        env = Env(EnvConfig(id=env_id))
        env.centre(seed=0)
        assert env.spaces.origin[0] == pytest.approx(origin)


def test_other_spaces_cannot_continue_a_run(tmp_path):
    train(point_seen_as(np.copy), algo="sac", steps=5, run_dir=tmp_path)
    with pytest.raises(mbrl.InputError, match="and the policy has"):
        train(point_seen_as(np.atleast_2d, unbounded(1, 2)), algo="sac", run_dir=tmp_path)


def test_a_given_rule_and_reward_are_what_is_imagined(tmp_path, runtime):
    agent = train(TANK, KNOWN | {"warmup": 150}, "dhmbpo", steps=160, run_dir=tmp_path)
    config, real = stored_config(RunFolder(tmp_path), trust_code=True), real_steps(tmp_path)
    model, ends, _ = Task(config, runtime).world()
    assert real.terminated.any()
    assert torch.equal(ends(real.next_state), real.terminated > 0)
    next_state, reward = model.step(real.state, real.action, model.draw_noise(160))
    expected = heated_tank.reward(None, None, agent.spaces.to_observation(next_state.numpy()))
    np.testing.assert_allclose(reward, expected, rtol=1e-5)


def test_code_that_a_run_names_needs_trust(tmp_path, runtime):
    train(TANK, KNOWN, steps=2, run_dir=tmp_path)
    config = stored_config(RunFolder(tmp_path))
    with pytest.raises(mbrl.InputError, match=r"heated_tank:reward.*--trust-code"):
        Task(config, runtime).world()


WRONG = [
    ("env.termination", lambda o: o[:, 0] > 368, "disagrees with the env's `terminated` flag"),
    ("env.reward", lambda o, a, n: heated_tank.reward(o, a, o), "disagrees with the env's reward"),
]


@pytest.mark.parametrize(("key", "function", "message"), WRONG)
def test_a_wrong_rule_or_reward_never_trains(tmp_path, key, function, message):
    with pytest.raises(mbrl.RunError, match=f"after step 250: .*{message}"):
        train(TANK, {key: function, "warmup": 250}, steps=260, run_dir=tmp_path)
    with pytest.raises(mbrl.RunError, match=message):
        mbrl.check(TANK, settings=small_settings() | {key: function, "warmup": 250})


@pytest.mark.parametrize(
    ("key", "function", "message"),
    [
        ("env.termination", lambda o: o[0] > 368, r"should have shape \[37\], and has shape \[4\]"),
        ("env.termination", lambda o: 368 - o[:, 0], "should be booleans"),
        ("env.termination", lambda o: o[0] > 368 or o[1] < 0, r"raised RuntimeError.*py, line"),
        ("env.termination", "heated_tank:trip", "cannot be imported: AttributeError"),
        ("env.reward", lambda o, a, n: n[:, :1], r"has shape \[37, 1\]"),
        ("env.reward", lambda o, a, n: 1.0, "should be a tensor"),
        ("env.reward", lambda o, a, n: np.exp(n[:, 0]), "numpy"),
    ],
)
def test_a_function_of_the_wrong_form_is_refused_at_once(cwd, key, function, message):
    with pytest.raises(mbrl.InputError, match=message):
        train(TANK, {key: function}, "dhmbpo")
    assert not any(cwd.iterdir())


class Rig(Point):
    """It has no time limit, and keeps count of all that is done to it."""

    resets = 0

    def reset(self, **arguments):
        self.resets += 1
        return super().reset(**arguments)


def test_a_single_system_gets_each_action_once_and_no_others(tmp_path):
    rig = Rig()
    for steps in (65, 90):
        train(lambda: rig, {"env.single": True}, "sac", steps=steps, run_dir=tmp_path)
    real = real_steps(tmp_path)
    np.testing.assert_allclose(rig.received, 4 + 2 * real.action[:, 0], rtol=1e-6)
    assert (rig.resets, real.truncated.nonzero().flatten().tolist()) == (2, [64])
    assert all("train/reward" in row and "eval/return" not in row for row in rows(tmp_path))


def test_a_single_system_that_fails_loses_no_step(tmp_path):
    rig = Rig(fault="raise", fault_at=76)

    def run():
        return train(lambda: rig, {"env.single": True}, run_dir=tmp_path)

    with pytest.raises(mbrl.RunError, match="sensor unplugged"):
        run()
    assert (checkpoint(tmp_path)["step"], len(real_steps(tmp_path).state)) == (76, 75)
    assert (run().step, len(rig.received)) == (90, 90)
    assert real_steps(tmp_path).truncated.nonzero().flatten().tolist() == [74]

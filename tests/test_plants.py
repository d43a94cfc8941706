"""The built-in envs, and their classical controllers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import rows, train_small

from mbrl.analysis.benchmarks.suite import load_suite
from mbrl.cli.overrides import compose
from mbrl.envs.controllers import PI, lqr_gain
from mbrl.envs.plants import DeadTime, LinearPlant, Motor, Reactor, baseline_return
from mbrl.errors import InputError
from mbrl.experience.envs.adapter import Env
from mbrl.training.loop.seeds import Purpose, episode_seed


def test_lqr_of_an_integrator_is_the_golden_ratio():
    assert lqr_gain(*[np.ones((1, 1))] * 4) == pytest.approx((5**0.5 - 1) / 2)


def test_pi_integrates_only_within_its_bounds():
    controller = PI(2.0, 0.5, -3.0, 3.0)
    actions = [controller(np.array([output, 1.0]))[0] for output in (0, 0, 0, 0, 1)]
    assert actions == [2.5, 3, 3, 3, 0.5]


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric|alternative render)")
@pytest.mark.parametrize("plant", [LinearPlant, Reactor, Motor, DeadTime])
def test_a_baseline_has_under_a_third_of_the_cost_of_random_actions(plant):
    check_env(plant())
    env = gym.make(f"mbrl/{plant.__name__}-v0")
    controlled = baseline_return(env, range(5))
    env.action_space.seed(0)
    env.unwrapped.baseline = lambda: lambda _: env.action_space.sample()
    assert baseline_return(env, range(5)) / 3 < controlled < 0


@pytest.mark.parametrize("radius", [0.9, 1.1])
def test_a_linear_plant_has_the_radius_asked_for(radius):
    assert np.abs(np.linalg.eigvals(LinearPlant(radius, 3).a)).max() == pytest.approx(radius)


def test_the_reactor_rests_where_its_equations_balance():
    (plant := Reactor()).reset(seed=0)
    for _ in range(100):
        (concentration, temperature, _), *_ = plant.step(np.array([300.0]))
    assert (concentration, temperature) == pytest.approx((0.8773, 324.48), rel=1e-3)


def test_dead_time_delays_an_action():
    (plant := DeadTime(delay=3)).reset(seed=0)
    outputs = [plant.step(np.ones(1))[0][0] for _ in range(5)]
    assert outputs == pytest.approx([0, 0, 0, 0.1, 0.19], abs=0.03)


def test_the_baseline_is_scored_in_the_policys_episodes(tmp_path):
    run_dir = train_small(tmp_path, "steps=52", algo="sac", env=["env=motor"])
    seeds = [episode_seed(0, Purpose.EVALUATION, episode) for episode in range(2)]
    expected = baseline_return(gym.make("mbrl/Motor-v0"), seeds)
    assert rows(run_dir)[-1]["eval/baseline_return"] == pytest.approx(expected)


def test_deepmind_control_repeats_each_action_and_follows_its_seed():
    config = compose(["env=dmc", "env.task=cartpole-swingup"])
    assert config.folder().parts[1] == "cartpole-swingup"
    env = Env(config.env)
    first, other, again = (env.reset(seed) for seed in (1, 2, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    outcomes = [env.step(np.zeros(1)) for _ in range(500)]
    assert [outcome.truncated for outcome in outcomes] == [False] * 499 + [True]
    assert not any(outcome.terminated for outcome in outcomes)
    assert env.gym_env.unwrapped.env.physics.time() == pytest.approx(1000 * 0.01)

    balancing = Env(compose(["env=dmc", "env.task=cartpole-balance-sparse"]).env)
    balancing.reset(0)
    assert balancing.step(np.zeros(1)).reward == 2


def test_an_unknown_task_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"unknown task 'walker-fly'.*walker-run"):
        Env(compose(["env=dmc", "env.task=walker-fly"]).env)


def test_a_suite_names_a_task_after_its_preset():
    (cell,) = load_suite("dmc").cells(envs=["finger-spin"])
    assert compose(cell.overrides).env.arguments == {"task": "finger-spin"}

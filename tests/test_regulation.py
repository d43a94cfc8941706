"""The rules that follow a task's data: for runaways, the size of the noise, and sparse rewards."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import assert_same_state, checkpoint, task_of, train_small

import mbrl
from mbrl.algorithms.learners.sac import SACConfig, SACLearner
from mbrl.algorithms.learners.trpo import affordable_std
from mbrl.cli.overrides import compose
from mbrl.core.batch import Sizes, Transitions
from mbrl.core.clock import Clock
from mbrl.core.replay import Replay
from mbrl.core.scales import RewardScale
from mbrl.experience.envs.adapter import Env
from mbrl.experience.runaway import Runaway
from mbrl.experience.screen import Screened
from mbrl.parts.policies.roaming import RoamingPolicy, is_still_sparse
from mbrl.parts.policies.uniform import UniformPolicy
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.collector import Collector

MOUNTAIN_CAR = ["env=gym", "env.id=MountainCarContinuous-v0"]


def warmed_up(runtime, *overrides, steps=1000):
    env = Env(compose(list(overrides)).env)
    raw = Replay(env.spaces.sizes, 10_000, runtime, "rows")
    collector = Collector(env, Acting(raw), 0)
    for _ in range(steps):
        collector.step(UniformPolicy(raw.sizes, runtime))
    (view := Screened(raw, env.spaces)).judge()
    return view, collector


def steps_of(action, reward, terminated=None):
    state, zeros = torch.zeros(len(reward), 1), torch.zeros_like(reward)
    ended = zeros if terminated is None else terminated
    return Transitions.of(state, action, state, reward, ended, zeros)


@pytest.mark.parametrize("draw", range(4))
def test_an_unstable_plant_is_learned_where_it_works(runtime, draw):
    view, _ = warmed_up(runtime, "env=unstable_plant", f"env.kwargs.draw={draw}")
    raw, shown = (view.sizes.unpack(replay.newest(1000)) for replay in (view.raw, view))
    assert raw.reward.min() < -1e4 and shown.reward.min() > -300
    assert shown.state.unique(dim=0, return_counts=True)[1].max() < 40
    first, second = map(view.sizes.unpack, view.windows(2, 3000))
    assert ((first.next_state == second.state).all(1) | first.ended).all()


@pytest.mark.parametrize(
    "task", ["stable_plant", "reactor", "motor", "dead_time", "pendulum", "hopper", "halfcheetah"]
)
def test_other_tasks_neither_run_away_nor_are_sparse(runtime, task):
    view, _ = warmed_up(runtime, f"env={task}")
    assert view.runaway is None
    assert not is_still_sparse(view.sizes.unpack(view.consecutive(1000)))


def test_a_new_set_point_is_no_runaway_and_a_penalty_near_the_start_is_kept():
    random, age = np.random.default_rng(0), np.tile(np.arange(100), 10)
    output = random.normal(size=1000)
    jumping = np.column_stack([output, 30.0 * (age > 20)])
    assert Runaway.shown_by(jumping, -((output - jumping[:, 1]) ** 2), age) is None

    growing = output * 1.05**age
    reward = -(growing**2)
    reward[[3, 500]] = -1e9, 1e9  # fault codes
    found = Runaway.shown_by(growing[:, None], reward, age)
    assert found.holds_for(np.array([[0.0], [50]]), np.full(2, -1e4)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("env", "reason"), [(["env=unstable_plant"], "runaways"), (MOUNTAIN_CAR, "is_roaming")]
)
def test_a_run_under_either_rule_resumes_exactly(tmp_path, env, reason):
    settings = {"algo": "sac", "env": env}
    short = ["warmup=300", "eval_every=1000", "log_every=110", "eval_episodes=1"]
    whole = train_small(tmp_path / "whole", *short, "steps=420", **settings)
    for steps in (330, 420):
        parts = train_small(tmp_path / "parts", *short, f"steps={steps}", **settings)
    assert_same_state(whole, parts)
    stored = checkpoint(parts)
    assert stored["is_roaming"] == (reason == "is_roaming")
    assert (len(stored["screen"]["runaways"]) > 100) == (reason == "runaways")


@pytest.mark.parametrize(("prize", "temperature"), [(0, 0.2 * 0.01), (2300, 0.1 * 2)])
def test_the_temperature_falls_with_the_cost_unless_there_is_a_prize(runtime, prize, temperature):
    learner = SACLearner(SACConfig(), task_of(sizes := Sizes(1, 1), runtime))
    replay = Replay(sizes, 1000, runtime, "rows")
    replay.add(steps_of(torch.zeros(100, 1), torch.full((100,), -2.0)).pack())
    learner.watch(replay, Clock(0))
    reward, terminated = torch.full((400,), -0.01), torch.zeros(400)
    reward[0] = prize / 3
    reward[-1], terminated[-1] = -10, 1
    replay.add(steps_of(torch.zeros(400, 1), reward, terminated).pack())
    learner.watch(replay, Clock(100))
    assert learner.rewards.unit * learner.temperature == pytest.approx(temperature, rel=1e-4)


def test_the_unit_shrinks_with_the_cost_and_grows_again_for_new_rewards():
    scale = RewardScale(torch.device("cpu"))
    scale.update(torch.full((100,), -100.0), rescale=True)
    values = torch.tensor([-5.0, -15, -95])
    assert scale.weights(values).tolist() == [1, 1, 1]
    factors = [scale.shrink_towards(0.1) for _ in range(12)]
    assert factors == [0.6] * 10 + [1, 1]
    assert scale.weights(values).tolist() == pytest.approx([1, 0.5, 0.1])
    assert scale.update(torch.full((100,), -0.1), rescale=True) == 1
    assert scale.unit == pytest.approx(100 * 0.6**10)
    scale.update(torch.full((200,), 50.0), rescale=True)
    assert scale.unit == pytest.approx(50 / 2**0.5, rel=1e-3)
    assert scale.weights(values).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("living", "cost", "can_end", "std"),
    [
        (1, 4, True, 0.125**0.5),
        (1, 4, False, math.inf),
        (-1, 4, True, math.inf),
        (1, 400, True, 0.1),
    ],
)
def test_the_first_noise_leaves_half_the_reward_for_living(runtime, living, cost, can_end, std):
    action = 2 * runtime.uniform(200, 3) - 1
    terminated = torch.arange(200).eq(50).float() * can_end
    steps = steps_of(action, living - cost * action.square().mean(1), terminated)
    assert affordable_std(steps, 0.5) == pytest.approx(std, rel=1e-4)


@pytest.mark.parametrize("effort", [0, 0.1])
@pytest.mark.parametrize(("visits", "is_sparse"), [(0, True), (9, True), (10, False)])
def test_a_reward_is_sparse_until_it_has_been_found_ten_times(runtime, effort, visits, is_sparse):
    action = 2 * runtime.uniform(3000, 2) - 1
    reward = -effort * action.square().sum(1)
    for visit in range(visits):
        reward[100 * visit + 5 : 100 * visit + 8] += 100
    assert is_still_sparse(steps_of(action, reward)) == is_sparse


def test_roaming_finds_the_goal_that_white_noise_misses(runtime):
    view, collector = warmed_up(runtime, *MOUNTAIN_CAR, steps=3000)
    for _ in range(3000):
        collector.step(RoamingPolicy(view.raw))
    white, held = view.sizes.unpack(view.raw.newest(6000)).terminated.view(2, -1).sum(1)
    assert white == 0 and held >= 3


@pytest.mark.parametrize("setting", [{"env.single": True}, {"roam": False}])
def test_a_real_system_never_roams(tmp_path, setting):
    env = gym.make("MountainCarContinuous-v0")
    make = (lambda: env) if "env.single" in setting else "MountainCarContinuous-v0"
    settings = setting | {"warmup": 50, "eval_episodes": 1}
    mbrl.train(make, "sac", steps=52, run_dir=tmp_path, settings=settings)
    assert not checkpoint(tmp_path)["is_roaming"]

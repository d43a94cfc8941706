import json
import math

import numpy as np
import pytest
import torch
from helpers import returns, train_small, world_of
from python_runs import train
from toy_envs import Point

import mbrl
from mbrl.cli.main import main
from mbrl.core.batch import Prediction, Sizes
from mbrl.parts.policies.planner import Planner, PlannerConfig, cem_step, mppi_step, smoothing

SIZES = Sizes(1, 1)


class Walk:
    """The action moves the state, and the reward is the state that is reached."""

    def draw_noise(self, rows):
        return ()

    def step(self, state, action, noise):
        return Prediction(state + action, (state + action)[:, 0])


def never(state):
    return torch.zeros(len(state), dtype=torch.bool)


def distance(observation, action, next_observation):
    return -next_observation[:, 0].abs()


def final_position(agent, start=0.8):
    env, memory = Point(), None
    observation, _ = env.reset(seed=0)
    observation[0] = start
    for _ in range(15):
        action, memory = agent.predict(observation, memory)
        observation, *_ = env.step(action)
    return observation[0]


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    settings = ["warmup=150", "steps=200", "eval_every=200", "model.fit.first_batches=300"]
    return train_small(tmp_path_factory.mktemp("pets"), *settings, algo="pets")


def test_both_updates_by_hand():
    candidates = torch.tensor([-1.0, 0, 0.5, 1]).view(4, 1, 1)
    mean, spread = cem_step(candidates, torch.tensor([3.0, 0, 1, 2]), elite_share=0.5)
    assert (mean.item(), spread.item()) == (0, 1)
    # The returns are two of their standard deviations apart, so the weights are as 1 to 3.
    mean = mppi_step(candidates[[1, 3]], torch.tensor([100.0, 140]), temperature=2 / math.log(3))
    assert mean.item() == pytest.approx(0.75)
    assert mppi_step(candidates, torch.full((4,), 5.0), temperature=1).item() == 0.125


def test_smoothed_noise_has_unit_variance_and_the_correlation():
    matrix = smoothing(3, 0.5, torch.device("cpu"))
    expected = torch.tensor([[1, 0.5, 0.25], [0.5, 1, 0.5], [0.25, 0.5, 1]])
    torch.testing.assert_close(matrix @ matrix.T, expected)


def test_returns_by_hand_end_at_a_termination_or_with_the_final_value(runtime):
    config = PlannerConfig(horizon=2, population=2, particles=3, discount=0.5)
    planner = Planner(
        config, world_of(Walk(), lambda s: s[:, 0] < 2), SIZES, runtime, lambda s: 8 * s[:, 0]
    )
    candidates = torch.tensor([[1.0, 1], [-1, math.nan]])[..., None]
    found = planner.returns(torch.tensor([2.0]), candidates, [((), ())] * 2)
    assert found.tolist() == [3 + 0.5 * 4 + 0.25 * 32, 1]


@pytest.mark.parametrize("method", ["cem", "mppi"])
def test_the_warm_start_goes_on_improving_a_plan(runtime, method):
    config = PlannerConfig(planner=method, horizon=4, iterations=1, spread=0.2)
    planner, carry, actions = Planner(config, world_of(Walk(), never), SIZES, runtime), None, []
    for _ in range(8):
        action, carry = planner.act(torch.zeros(1, 1), carry, explore=True)
        actions.append(action.item())
    assert 0 < actions[0] < 0.6 < 0.95 < actions[-1]


@pytest.mark.parametrize("method", ["cem", "mppi"])
def test_a_planner_avoids_where_the_reward_is_undefined(runtime, method):
    class Bounded(Walk):
        def step(self, state, action, noise):
            return Prediction(state, torch.where(action > 0.5, math.nan, action)[:, 0])

    planner = Planner(
        PlannerConfig(planner=method, horizon=1), world_of(Bounded(), never), SIZES, runtime
    )
    assert 0.3 < planner.act(torch.zeros(1, 1), None, explore=True)[0] <= 0.5


def test_it_learns_and_the_commands_work(pets, capsys):
    assert returns(pets)[-1] > -2.5
    main(["evaluate", str(pets), "--episodes", "3", "--json"])
    assert json.loads(capsys.readouterr().out)["eval/return"] > -2.5
    numbers = mbrl.diagnose(pets, steps=40).numbers
    assert numbers["model/imagined_steps"] == 3 and numbers["model/reward_explained"] > 0.5
    assert "value/real" not in numbers
    with pytest.raises(SystemExit):
        main(["export", str(pets)])
    assert "a planner searches through its model" in capsys.readouterr().err


def test_evaluation_does_not_disturb_training(tmp_path):
    often, seldom = (
        train_small(tmp_path / str(every), f"eval_every={every}", "eval_episodes=1", algo="pets")
        for every in (60, 90)
    )
    assert returns(often)[-1] == returns(seldom)[-1]


def test_predict_keeps_a_plan_for_each_row_until_its_episode_starts(pets):
    agent, seen = mbrl.load(pets), np.array([[0.1, 300], [-0.1, 300]])
    fresh, memory = agent.predict(seen)
    np.testing.assert_array_equal(mbrl.load(pets).predict(seen[1])[0], fresh[1])
    warm, _ = agent.predict(seen, memory)
    assert (warm != fresh).all()
    mixed, _ = agent.predict(seen, memory, episode_start=[True, False])
    np.testing.assert_array_equal(mixed, [fresh[0], warm[1]])
    with pytest.raises(mbrl.InputError, match="what predict returned"):
        agent.predict(seen[0], memory)


def test_a_planner_runs_its_own_code_only_when_told_to(tmp_path):
    agent = train("toy_envs:Point-v0", {"env.reward": distance}, "pets", steps=51, run_dir=tmp_path)
    with pytest.raises(mbrl.InputError, match="--trust-code"):
        mbrl.load(tmp_path)
    for given in ({"trust_code": True}, {"code": {"env.reward": distance}}):
        assert mbrl.load(tmp_path, **given).predict([0.1, 300])[0] == agent.predict([0.1, 300])[0]


def test_a_new_reward_gives_a_new_task_without_training(pets):
    agent = mbrl.load_planner(
        pets, reward=lambda _, __, seen: -(seen[:, 0] + 0.5).abs(), settings={"planner": "mppi"}
    )
    assert final_position(agent) == pytest.approx(-0.5, abs=0.1)


def test_a_critic_guides_a_plan_whose_rewards_say_nothing(tmp_path):
    train_small(tmp_path, "warmup=150", "steps=260", "algo.discount=0.9")
    agent = mbrl.load_planner(tmp_path, critic=True, settings={"horizon": 1})
    assert agent.policy.config.discount == 0.9
    step = agent.policy.world.model.step
    agent.policy.world.model.step = lambda *given: step(*given)._replace(reward=torch.zeros(()))
    assert abs(final_position(agent)) < 0.3


def test_slbo_lends_its_critic_too(tmp_path):
    train_small(tmp_path, "steps=126", algo="slbo")
    guided, plain = (mbrl.load_planner(tmp_path, critic=critic) for critic in (True, False))
    assert (guided.predict([0.1, 300])[1] != plain.predict([0.1, 300])[1]).any()


def test_what_makes_no_sense_is_refused(pets, tmp_path):
    for arguments, message in [
        ({"critic": True}, "algo=pets has no critic"),
        ({"critic": True, "reward": distance}, "cannot go with a new one"),
        ({"reward": lambda *given: given[0]}, r"reward: its result should have shape \[37\]"),
        ({"settings": {"horizon": 0}}, "horizon=0"),
    ]:
        with pytest.raises(mbrl.InputError, match=message):
            mbrl.load_planner(pets, **arguments)
    with pytest.raises(mbrl.InputError, match="algo=sac has no model"):
        mbrl.load_planner(train_small(tmp_path, "steps=51", algo="sac"))
    with pytest.raises(mbrl.InputError, match="algo=pets has no search"):
        mbrl.train("pendulum", "pets", settings={"search": "recent"})

"""What a real system asks for, through `mbrl.train`: limits, a baseline, and an earlier run."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import assert_same_state, checkpoint, rows, world_of
from python_runs import real_steps, train
from toy_envs import Point, is_right

import mbrl
from mbrl.api.export import Exporter
from mbrl.api.training import configure
from mbrl.core.batch import Prediction, Sizes, Transitions
from mbrl.core.moves import Moves
from mbrl.core.replay import Replay
from mbrl.core.window import Window
from mbrl.experience.envs.spaces import Spaces
from mbrl.parts.imagination.counterfactual import replayed
from mbrl.parts.models.constraint import Constraint
from mbrl.parts.policies.gaussian import ActorConfig, GaussianPolicy
from mbrl.training.loop.handover import Handover

POINT = "toy_envs:Point-v0"
QUICK = {"steps": 60, "eval_episodes": 1, "model.fit.first_batches": 5, "env.termination": "never"}


class Interlocked(gym.Wrapper):
    """It lets no action above 5 through, and one above 4.5 has a cost."""

    def __init__(self):
        super().__init__(gym.wrappers.TimeLimit(Point(), 20))

    def step(self, action):
        *outcome, _ = self.env.step(applied := np.minimum(action, 5))
        return *outcome, {"applied_action": applied, "cost": float(applied[0] > 4.5)}


def test_moves_by_hand():
    moves = Moves(observations=1, history=2, reach=(0.25,), integrates=True)
    # An observation, and then two steps: a change and an action each.
    first, later, at_top = torch.tensor(
        [[3.0, 0, 0, 0, 0], [3, 1, 0.5, 2, 0.25], [3, 0, 0.9, 0, 0]]
    )
    assert moves.action(first, torch.tensor([0.8])) == pytest.approx(0.8)
    assert moves.action(later, torch.tensor([-0.5])) == 0.375
    assert moves.action(at_top, torch.tensor([1.0])) == 1
    assert moves.share(later, torch.tensor([0.375])) == -0.5
    assert moves.within_reach(later, torch.tensor([-1.0])) == 0.25
    assert moves.seen(later, torch.zeros(5)).tolist() == [3, 1, 0, 2, -0.25]


def test_integral_action_rests_where_it_did_under_a_disturbance(runtime):
    spaces = Spaces((1,), -np.ones(1), np.ones(1), history=1, has_integral_action=True)
    policy = GaussianPolicy(ActorConfig(depth=1, width=3, activation="tanh"), spaces.sizes, runtime)
    # Its third unit would answer the last action, if it saw that.
    policy.average.weights[0].copy_(torch.eye(3))
    policy.average.weights[1].copy_(torch.tensor([[-0.1, 0], [-0.3, 0], [-0.2, 0]]))
    for disturbance in (0.0, 0.4, -0.7):
        state = torch.tensor([[0.5, 0, 0]])
        for _ in range(200):
            action = policy.best_action(state)
            seen = 0.8 * state[:, :1] + 0.2 * (action + disturbance)
            state = spaces.window.shifted(state, action, seen)
        assert state[0].tolist() == pytest.approx([0, 0, -disturbance], abs=1e-4)


@pytest.mark.parametrize("algo", ["mbpo", "pets"])
def test_a_rate_limit_holds_in_training_in_predict_and_in_an_export(tmp_path, algo):
    agent = train(POINT, QUICK | {"env.max_action_change": 0.1}, algo, run_dir=tmp_path)
    log = mbrl.read_log(tmp_path)
    moves = np.abs(np.diff(log.actions[:, 0]))[~log.truncated[:-1]]
    assert 0.0999 < moves.max() <= 0.1

    memory, actions = None, []
    for position in [1, -1, 1, -1]:
        action, memory = agent.predict([position, 300], memory, deterministic=False)
        actions.append(action[0])
    assert 0 < np.abs(np.diff(actions)).max() <= 0.1
    if algo == "mbpo":
        agent.policy.average.weights[-1].mul_(1000)
        program = Exporter(agent, "float32", flags=True).program.module()
        seen = torch.tensor([[0.5, 300], [0.5, 301]])
        first, memory, flags = program(seen, torch.zeros(2, agent.memory_size))
        assert flags.tolist() == [[False, False], [False, True]]
        assert (program(-seen, memory)[0] - first).abs().max() <= 0.1


def test_applied_actions_and_costs_are_stored_reported_and_resumed(tmp_path, caplog):
    settings = QUICK | {"env.cost_limit": 1, "log_every": 20}
    agent = train(Interlocked, settings, run_dir=tmp_path / "whole")
    for steps in (55, 60):
        train(Interlocked, settings, steps=steps, run_dir=tmp_path / "parts")
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    steps, (first, *_, last) = real_steps(agent.run_dir), rows(agent.run_dir)
    assert steps.action.max() == 0.5
    assert torch.equal(steps.extras["cost"] > 0, steps.action[:, 0] > 0.25)
    assert first["train/cost"] == steps.extras["cost"][:20].sum() > 0
    assert first["train/violations"] == pytest.approx(first["train/cost"] / 20)
    assert last["agent/cost_multiplier"] > 1
    assert "eval/cost" in last

    assert agent.out_of_range([[0, 300], [50, 300]]).tolist() == [[False, False], [True, False]]
    agent.predict([50, 300]), agent.predict([60, 300])
    assert caplog.text.count("far outside") == 1


def test_an_on_policy_learner_keeps_the_actions_that_it_chose(tmp_path):
    train(Interlocked, {"steps": 40, "eval_episodes": 1}, "trpo", run_dir=tmp_path)
    assert real_steps(tmp_path).action.max() > 0.5


def test_a_planner_gives_up_reward_to_stay_out_of_a_costly_region(tmp_path):
    def rightwards(observation, action, next_observation):
        return next_observation[:, 0]

    def env():
        point = gym.wrappers.TimeLimit(Point(), 20)
        return gym.wrappers.TransformReward(point, lambda _: point.unwrapped.observation[0])

    settings = {"env.reward": rightwards, "env.cost": is_right, "env.cost_limit": 0}
    settings |= {"steps": 201, "warmup": 200, "eval_every": 500, "model.fit.first_batches": 200}
    agent = train(env, QUICK | settings, "pets", run_dir=tmp_path)
    assert agent.predict([-0.9, 300])[0] > 5
    assert agent.predict([0.05, 300])[0] < 4


def test_the_multiplier_follows_the_real_cost_by_hand(runtime):
    constraint = Constraint(25.0, None, Sizes(1, 1, extras=("cost",)), runtime)
    constraint._follow(0.06, 100, 1000)  # The aim is 0.02 a step, so the excess is 2.
    assert constraint.log_multiplier == pytest.approx(0.06)
    constraint._follow(0.0, 100, 1000)
    assert constraint.log_multiplier == pytest.approx(0.03)


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("mbpo", {"env.cost_limit": 1}, "needs a `cost` in each step's info"),
        ("mbpo", {"env.cost": lambda *step: -torch.ones(len(step[0]))}, "may not be negative"),
        ("mbpo", {"env.cost": lambda *step: 1.0}, "one cost for each row"),
        ("slbo", {"env.cost_limit": 0}, r"needs algo=dhmbpo\|mbpo\|pets"),
        ("slbo", {"env.max_action_change": 1}, "env.max_action_change needs algo="),
        ("mbpo", {"env.max_action_change": [1, 1]}, "should have 1 entries"),
        ("mbpo", {"env.baseline": lambda seen: [1, 2]}, r"not of shape \(1,\)"),
        ("mbpo", {"env.baseline": lambda seen: [np.nan]}, "not finite"),
        ("mbpo", {"init": "nowhere"}, "no run that has a policy"),
    ],
)
def test_a_bad_setting_is_named(cwd, algo, settings, message):
    with pytest.raises((mbrl.InputError, mbrl.RunError), match=message):
        train(POINT, QUICK | settings, algo)


class Drifting:
    """A model that has the action's effect right, and all else wrong."""

    def draw_noise(self, rows):
        return ()

    def step(self, state, action, noise):
        return Prediction(state + action + 7, 3 - state[:, 0].abs())


class Proportional:
    def __init__(self, gain):
        self.gain = gain

    def act(self, state, carry, *, explore):
        return -self.gain * state, carry


def disturbed_steps(disturbances, gain):
    state, steps = torch.ones(1, 1), []
    for push in disturbances:
        after, zero = (1 - gain) * state + push, torch.zeros(1)
        steps.append(Transitions.of(state, -gain * state, after, -state[:, 0].abs(), zero, zero))
        state = after
    return torch.stack([step.pack() for step in steps])


@pytest.mark.parametrize(("gain", "rewards"), [(0.5, [-1, -0.5, -1.25]), (1, [-1, 0, -1])])
def test_a_replay_meets_the_real_disturbances(gain, rewards):
    world = world_of(Drifting(), lambda state: state[:, 0] > 99)
    real = Sizes(1, 1).unpack(disturbed_steps([0, 1, 0], 0.5))
    steps = list(replayed(world, Proportional(gain), Window(1, 1), real, ()))
    assert [float(step.reward) for step in steps] == rewards
    assert [float(step.real_reward) for step in steps] == [-1, -0.5, -1.25]


def test_control_passes_to_a_better_policy_and_back_from_a_worse_one(runtime):
    algorithm = mbrl.Algorithm()
    algorithm.world = world_of(Drifting(), lambda state: state[:, 0] > 99)
    replay = Replay(Sizes(1, 1), 1000, runtime, "rows")
    replay.add(disturbed_steps(0.1 * runtime.normal(600), 0.2)[:, 0])
    handover = Handover(algorithm, lambda: np.float32([0.5]), None, Window(1, 1), runtime)
    handover.watch_baseline(replay)
    assert handover.dither.item() == pytest.approx(0.2 * replay.rows[:600, 1].std().item(), 0.01)

    def share_after(gain):
        algorithm.policy = Proportional(gain)
        return float(handover.review(replay)["train/policy_share"])

    assert [share_after(gain) for gain in (0, 0.8, 0.8, 0.8, 0.05)] == [0, 0.25, 0.5, 0.75, 0.5]
    assert handover.act(torch.tensor([[2.0]]), None, explore=False)[0].item() == pytest.approx(0.2)
    replay.add(disturbed_steps(torch.ones(100), 0.2)[:, 0])  # Reality overrules the model.
    assert share_after(0.8) == 0


class Steering:
    def reset(self):
        self.calls = 0

    def __call__(self, observation):
        self.calls += 1
        return [4 - observation[0] + 0.01 * self.calls]


def test_the_warm_up_follows_the_baseline_and_resumes_exactly(tmp_path):
    for name, lengths in {"whole": [60], "parts": [33, 55, 60]}.items():
        for steps in lengths:
            settings = QUICK | {"env.baseline": Steering(), "pretrain": 3, "steps": steps}
            train(POINT, settings, "dhmbpo", run_dir=tmp_path / name)
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    log = mbrl.read_log(tmp_path / "whole")
    advised = 4 - log.observations[:50, 0] + 0.01 * (np.arange(50) % 20 + 1)
    assert (log.actions[:50, 0] - advised).std() == pytest.approx(0.01, rel=0.3)


def test_init_carries_the_weights_to_another_reward_and_acts_with_them(tmp_path):
    old = train(POINT, QUICK, run_dir=tmp_path / "old")
    settings = QUICK | {"init": old.run_dir, "env.reward": "toy_envs:distance", "seed": 1}
    new = train(POINT, settings, steps=10, run_dir=tmp_path / "new")
    before, after = (checkpoint(agent.run_dir)["algorithm"] for agent in (old, new))
    assert new.predict([0.3, 300])[0] == old.predict([0.3, 300])[0]
    assert torch.equal(before["model"]["net.weights.0"], after["model"]["dynamics.net.weights.0"])
    assert torch.equal(before["learner"]["critic.weights.0"], after["learner"]["critic.weights.0"])
    assert after["model"]["dynamics.bookmark._extra_state"] == 0
    with pytest.raises(mbrl.InputError, match="another kind or size"):
        train(POINT, settings | {"algo.actor.width": 8}, run_dir=tmp_path / "other")
    (old.run_dir / "checkpoint.pt").unlink()
    assert train(POINT, settings, run_dir=tmp_path / "new").step == 60


def test_a_carried_run_has_a_short_warm_up_unless_told():
    def warmup(env, **settings):
        return configure(env, None, {"init": "old", **settings}).warmup

    assert [warmup("halfcheetah"), warmup("pendulum"), warmup("ant", warmup=3000)] == [
        1000,
        500,
        3000,
    ]

"""Discrete and mixed actions."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from helpers import EAGER, assert_same_state, returns
from python_runs import small_settings, train
from toy_envs import Geared

import mbrl
from mbrl.api.export import Exporter
from mbrl.api.snapshot import Snapshot
from mbrl.api.stored_settings import stored_config
from mbrl.core.action_spec import ActionSpec, highest
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.maths import gumbel, with_gradient
from mbrl.experience.envs.actions import Actions

MIXED = Geared.action_space
SPACES = [
    Discrete(4, start=-2),
    MultiDiscrete([[2, 3], [4, 1]], start=[[0, 5], [-1, 2]]),
    MultiBinary(3),
    Box(-1, 2, (2,), np.int16),
    MIXED,
    Tuple([Box(-1, 3, (2, 2)), Dict(on=MultiBinary(1), mode=Discrete(2)), Box(0, 1, (), float)]),
]
QUICK = {"steps": 60, "eval_episodes": 1, "model.fit.first_batches": 5}


def distance(observation, action, next_observation):
    return -(observation[:, 0] + 0.3 * action[:, 0] * action[:, 1]).abs()


@pytest.mark.parametrize("space", SPACES)
def test_an_action_survives_the_round_trip_and_any_scores_give_a_member(space):
    actions, random = Actions.of(space), np.random.default_rng(0)
    space.seed(0)
    for _ in range(20):
        flat = actions.flatten(space.sample())
        assert not actions.are_outside(flat).any()
        assert actions.flatten(actions.to_env(actions.from_flat(flat))) == pytest.approx(flat, 1e-4)
        made = actions.to_env(random.uniform(-1, 1, len(actions.elements)))
        assert made in space and made in actions.space()


def test_the_forms_of_an_action_by_hand():
    actions = Actions.of(MIXED)
    assert actions.spec == (1, (3,))
    assert actions.from_flat(np.array([1, 0.25])).tolist() == [-0.5, 0, 0, 1]
    assert actions.to_flat(np.array([1, 0.2, -0.3, 0.1])).tolist() == [-1, 1]
    outside = actions.are_outside(np.array([[0.5, 1.001], [2, 1.1]]))
    assert outside.tolist() == [[True, False], [True, True]]
    scores, allowed = torch.tensor([0.5, 3, 2, 1, 0, 1]), torch.tensor([0, 1, 1, 1, 0]).bool()
    assert ActionSpec(1, (3, 2)).chosen(scores, allowed).tolist() == [0.5, 0, 1, 0, 1, 0]


def test_a_sampled_choice_has_the_chances_and_the_gradient_of_its_logits(runtime):
    logits = torch.tensor([0.0, 1, -1], requires_grad=True)
    log_chances = logits.log_softmax(0)
    drawn = highest(log_chances + gumbel(runtime.normal(20_000, 3)))
    assert drawn.mean(0).tolist() == pytest.approx(log_chances.exp().tolist(), abs=0.01)

    def worth(choice):
        return (choice @ torch.tensor([1.0, -2, 4])).square()

    chances, choices = log_chances.exp(), torch.eye(3)
    estimated = chances.detach() @ worth(with_gradient(choices, log_chances.expand(3, 3)))
    ours, exact = (
        torch.autograd.grad(total, logits, retain_graph=True)[0]
        for total in (estimated, chances @ worth(choices))
    )
    torch.testing.assert_close(ours, exact)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("dhmbpo", {"steps": 350, "algo.average_rate": 0.05, "algo.horizon": 2}),
        ("mbpo", {"steps": 400, "algo.average_rate": 0.05, "env.reward": distance}),
        ("sac", {"steps": 900, "algo.actor_lr": 3e-3, "algo.average_rate": 0.05}),
        ("pets", {"steps": 151}),
        ("slbo", {"steps": 350}),
        ("trpo", {"steps": 3000, "algo.batch_size": 100, "algo.max_kl": 0.03}),
    ],
)
def test_every_algorithm_learns_a_mixed_action(tmp_path, algo, settings):
    fit = {} if algo in ("sac", "trpo") else {"model.fit.first_batches": 200}
    given = {"warmup": 150, "algo.discount": 0.9, "eval_every": 9999, "eval_episodes": 6}
    train(Geared, given | fit | settings, algo, run_dir=tmp_path)
    assert returns(tmp_path)[-1] > -4


@pytest.mark.parametrize("algo", ["mbpo", "pets", "trpo"])
def test_a_mask_is_obeyed_and_the_run_resumes_exactly(tmp_path, algo):
    settings = {"env.kwargs.masked": True, "env.history": 1, "eval_episodes": 1}
    for name, lengths in {"whole": [60], "parts": [53, 60]}.items():
        for steps in lengths:
            agent = train(Geared, settings, algo, steps=steps, run_dir=tmp_path / name)
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    action, memory = agent.predict(np.zeros((3, 1)), None, action_mask=np.eye(3))
    assert action["gear"].tolist() == [-1, 0, 1]
    assert memory[:, 8:11].tolist() == np.eye(3).tolist()
    for mask, message in [([0, 0, 0], "allows no choice"), ([1, 1], "2 flags, for 3 choices")]:
        with pytest.raises(mbrl.InputError, match=message):
            agent.predict([0], None, action_mask=mask)


def test_a_run_is_exported_diagnosed_and_read_as_a_log(tmp_path):
    agent = train(Geared, QUICK, run_dir=tmp_path / "run")
    seen = np.float32([[0.3], [-0.8]])
    session = onnxruntime.InferenceSession(Exporter(agent).to_onnx().contents)
    gear, push = session.run(["action.gear", "action.push"], {"observation": seen})
    assert (gear.dtype, gear.tolist()) == (np.int64, agent.predict(seen)[0]["gear"].tolist())
    assert push == pytest.approx(agent.predict(seen)[0]["push"], abs=1e-5)
    assert mbrl.diagnose(agent.run_dir, Geared, steps=40).numbers["model/held_out_steps"] == 40

    mbrl.read_log(agent.run_dir).save(tmp_path / "log.csv")
    log = mbrl.read_log(tmp_path / "log.csv")
    change = (log.next_observations - log.observations)[:, 0]
    assert change == pytest.approx(0.3 * log.actions.prod(1), abs=1e-6)
    brief = {"runtime": EAGER, "model.fit.first_batches": 5, "model.fit.horizon": 1}
    env = mbrl.fit_model(log, action_space=MIXED, settings=brief).env()
    env.reset(seed=0), env.step(MIXED.sample())
    assert env.action_space == MIXED

    tiny = small_settings("dhmbpo") | QUICK | {"steps": 3}
    offline = mbrl.train_offline(log, action_space=MIXED, run_dir=tmp_path / "log", settings=tiny)
    assert offline.predict([0.5])[0] in MIXED
    assert mbrl.estimate(offline, log, settings=brief).verdict == "unknown"
    log.actions[3, 0] = 0.5
    with pytest.raises(mbrl.InputError, match=r"is 0.5, outside the env's whole numbers -1 to 1"):
        mbrl.fit_model(log, action_space=MIXED)


def test_a_baseline_keeps_its_choice_but_for_the_dither(tmp_path):
    baseline = {"env.baseline": lambda seen: {"gear": 0, "push": [0.5]}, "env.dither": 0.15}
    train(Geared, QUICK | baseline | {"steps": 600, "warmup": 600}, run_dir=tmp_path)
    assert (mbrl.read_log(tmp_path).actions[:, 0] != 0).mean() == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    ("space", "algo", "settings", "message"),
    [
        (Discrete(10**12), "sac", {}, "1,000,000,000,000 choices in all"),
        (Dict(), "sac", {}, "0 actions"),
        (Tuple([Discrete(2), Box(0, np.inf)]), "sac", {}, "is unbounded"),
        (MIXED, "sac", {"env.max_action_change": 1}, "take no discrete actions"),
        (MIXED, "own_algorithm:Config", {}, '"discrete" in the `uses`'),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(cwd, space, algo, settings, message):
    def env():
        made = Geared()
        made.action_space = space
        return made

    with pytest.raises(mbrl.InputError, match=message):
        mbrl.train(env, algo, settings=settings)


class Slippery(gym.Env):
    """A ring of five cells, numbered from 10. A step goes back one, or with chance 0.7 on one."""

    observation_space = Dict(cell=Discrete(5, start=10), wind=Box(-9, 9, (1,)))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 2
        return self.step(0)[0], {}

    def step(self, action):
        self.cell = (self.cell + action * self.np_random.choice([1, -1], p=[0.7, 0.3])) % 5
        return {"cell": 10 + self.cell, "wind": np.float32([action])}, 0.0, False, False, {}


@pytest.mark.parametrize("algo", ["mbpo", "slbo"])
def test_a_discrete_observation_is_imagined_as_one_of_its_classes(tmp_path, runtime, algo):
    settings = {
        "steps": 4001,
        "warmup": 4000,
        "model.fit.first_batches": 300,
        "env.termination": "never",
    }
    settings |= {"eval_episodes": 1}
    train(
        lambda: gym.wrappers.TimeLimit(Slippery(), 50),
        settings | {"model.batch_size": 128},
        algo,
        run_dir=tmp_path,
    )
    run = Snapshot.read(folder := RunFolder(tmp_path), stored_config(folder), runtime)
    state = torch.from_numpy(run.spaces.to_state(np.array([[14, 0]]))).expand(2000, -1)
    model = run.algorithm.world.model
    after = model.step(state, torch.tensor([[0.0, 1]]).expand(2000, -1), model.draw_noise(2000))
    cells, wind = run.spaces.to_observation(after.next_state.numpy()).T
    assert [(cells == cell).mean() for cell in (10, 13)] == pytest.approx([0.7, 0.3], abs=0.08)
    assert wind.mean() == pytest.approx(1, abs=0.05)

"""A policy and an estimate from a log alone."""

import json
import math

import gymnasium as gym
import numpy as np
import pytest
import torch
import toy_envs  # noqa: F401
from helpers import EAGER, assert_same_state, linear_replay, rows
from python_runs import small_settings, train

import mbrl
from mbrl.algorithms.learners.anchor import Anchor
from mbrl.api.estimate import _margin
from mbrl.cli.main import main
from mbrl.core.batch import Sizes
from mbrl.experience.envs.spaces import Spaces
from mbrl.parts.policies.gaussian import ActorConfig, GaussianPolicy

POINT = "toy_envs:Point-v0"
TINY = small_settings("dhmbpo") | {"env.termination": "never", "algo.horizon": 2}
BRIEF_FIT = {"runtime": EAGER, "model.fit.first_batches": 400, "model.fit.horizon": 1}


def played(act, episodes=20):
    env, steps = gym.make(POINT, disable_env_checker=True), []
    for seed in range(episodes):
        seen = env.reset(seed=seed)[0].copy()
        for step in range(20):
            after, reward, *_ = env.step(action := np.float32(act(seen)).clip(2, 6))
            steps.append((seen, action, reward, seen := after.copy(), step == 19))
    names = "observations", "actions", "rewards", "next_observations", "truncated"
    return mbrl.read_log(dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True)))


def mean_return(log):
    return log.rewards.sum() / log.truncated.sum()


@pytest.fixture(scope="module")
def log():
    noise = np.random.default_rng(0)
    return played(lambda seen: 4 - 0.7 * seen[:1] + noise.normal(0, 0.4))


@pytest.fixture(scope="module")
def model(log):
    return mbrl.fit_model(log, settings=BRIEF_FIT)


class Gain:
    def __init__(self, gain):
        self.gain = gain

    def act(self, state, carry, *, explore):
        return (-self.gain * state[:, :1] / 2).clamp(-1, 1), carry


def test_it_beats_the_logged_controller_and_init_takes_it_to_the_plant(tmp_path, log):
    settings = TINY | {"steps": 300, "log_every": 100, "algo.average_rate": 0.05}
    agent = mbrl.train_offline(log, run_dir=tmp_path / "offline", settings=settings)
    assert mean_return(played(lambda seen: agent.predict(seen)[0])) > 0.8 * mean_return(log)
    assert rows(agent.run_dir)[-1]["agent/entropy"] == pytest.approx(0, abs=0.3)

    given = TINY | {"init": agent.run_dir, "steps": 5}
    online = train(POINT, given, "dhmbpo", run_dir=tmp_path / "plant")
    assert online.predict([0.5, 300])[0] == pytest.approx(agent.predict([0.5, 300])[0], abs=1e-5)
    assert online.predict([0.5, 300])[0].dtype == np.float32


def test_from_the_shell_it_resumes_exactly_and_is_judged(cwd, log, capsys):
    log.save("log.csv")
    tiny = [f"{key}={value}" for key, value in (TINY | {"model.fit.first_batches": 5}).items()]
    tiny = [setting for setting in tiny if not setting.startswith(("steps", "runtime.compile"))]
    main(["offline", "log.csv", *tiny, "steps=8", "run_dir=whole"])
    main(["offline", "log.csv", *tiny, "steps=3", "run_dir=parts"])
    main(["resume", "parts", "steps=8"])
    assert_same_state(cwd / "whole", cwd / "parts")
    main(["evaluate", "whole", "--env-id", POINT, "--episodes", "1"])
    with pytest.raises(SystemExit):
        main(["evaluate", "whole"])
    assert "has no env; name one" in capsys.readouterr().err

    brief = ["model.fit.first_batches=5", "model.fit.horizon=1", "runtime.threads=1"]
    main(["fit", "log.csv", "model.pt", *brief])
    assert mbrl.load_model("model.pt").report.names == ["0", "1"]
    main(["estimate", "whole", "log.csv", *brief, "--json"])
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert printed["logged_return"] == pytest.approx(mean_return(log), rel=1e-5)


@pytest.mark.parametrize(("gain", "verdict"), [(1.2, "better"), (0.2, "worse")])
def test_an_estimate_holds_the_true_gain(tmp_path, log, model, gain, verdict):
    spaces = Spaces((2,), np.float32([2]), np.float32([6]))
    agent = mbrl.Agent(Gain(gain), spaces, 0, tmp_path)
    true_gain = mean_return(played(lambda seen: agent.predict(seen)[0])) - mean_return(log)
    estimate = mbrl.estimate(agent, log, model=model)
    assert estimate.low < true_gain < estimate.high
    assert estimate.gain == pytest.approx(true_gain, rel=0.15)
    assert estimate.verdict == verdict


def test_a_log_that_never_left_a_line_cannot_tell(tmp_path):
    narrow = played(lambda seen: 4 - 0.2 * seen[:1])
    agent = mbrl.Agent(Gain(3), Spaces((2,), np.float32([2]), np.float32([6])), 0, tmp_path)
    estimate = mbrl.estimate(agent, narrow, settings=BRIEF_FIT)
    assert str(estimate).startswith("The log cannot tell")
    assert estimate.beyond_log > 0.5


def test_the_margin_by_hand():
    # Members' means of 1 and 3, and the same in both episodes. Student's t(1) at 95% is 6.314.
    assert _margin(torch.tensor([[1.0, 1], [3, 3]])) == pytest.approx(6.314 * math.sqrt(3), 1e-3)


def test_an_anchor_clones_the_behaviour_and_then_fades(runtime):
    replay = linear_replay(runtime, 600)
    steps = replay.sizes.unpack(replay.rows[:600])
    steps.action.copy_((0.3 * steps.state[:, :1] + 0.2 * runtime.normal(600, 1)).tanh())
    policy = GaussianPolicy(ActorConfig(width=16), Sizes(2, 1), runtime)
    policy.scale.update(steps.state)
    anchor = Anchor(policy, budget=0.5, steps=100)
    anchor.clone(policy, replay, start_there=True)
    mean, std, _ = given = policy.distribution(policy.net, state := torch.tensor([[1.0, 7]]))
    assert (mean.item(), std.item()) == pytest.approx((0.3, 0.2), abs=0.04)
    # Two deviations away is 2 nats, or 4 budgets: 0.5 (4 * 4 - 1) / 2.
    shifted = given._replace(mean=mean + 2 * std)
    assert anchor.excess(policy, state, shifted).item() == pytest.approx(3.75, abs=0.12)
    weights = [anchor.follow(step) or float(anchor.weight) for step in (100, 600, 5000)]
    assert weights == [1, 0.75, 0]


def test_with_env_log_the_first_action_is_already_like_the_logs(tmp_path):
    log = played(lambda seen: 4.5 + 0.01 * np.sin(1000 * seen[:1]))
    settings = TINY | {"env.log": log, "steps": 10, "pretrain": 5, "eval_episodes": 1}
    train(POINT, settings, "dhmbpo", run_dir=tmp_path)
    assert mbrl.read_log(tmp_path).actions[-10:, 0] == pytest.approx(4.5, abs=0.4)

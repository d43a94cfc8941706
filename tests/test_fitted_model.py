"""A model that is fitted on a log alone."""

import json

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from helpers import EAGER, ROOT, checkpoint, linear_replay, returns, train_small
from python_runs import train
from toy_envs import distance

import mbrl
from mbrl.cli.main import main
from mbrl.core.batch import Sizes
from mbrl.core.window import Window
from mbrl.envs.controllers import PI
from mbrl.parts.models.free_run import Folds

SCALE, OFFSET = 1e-3, 1e9
SETTINGS = {
    "runtime": EAGER,
    "model.net": {"width": 32, "depth": 2},
    "model.fit.first_batches": 250,
}


@pytest.fixture(scope="module")
def model():
    """A point that falls off beyond 0.5, seen through a sensor with a large offset."""
    position, action = np.random.default_rng(0).uniform([-1, 2], [0.5, 6], (300, 2)).T
    moved = position + 0.1 * (action - 4)
    log = {"obs": OFFSET + SCALE * position, "next_obs": OFFSET + SCALE * moved, "action": action}
    log |= {"reward": -abs(moved), "terminated": moved > 0.5}
    return mbrl.fit_model(mbrl.read_log(log), settings=SETTINGS)


def test_it_predicts_in_the_units_of_the_log(model):
    observations, actions = OFFSET + SCALE * np.array([[-0.5], [0.45]]), [[3], [5.9]]
    after, reward, terminated = model.predict(observations, actions)
    np.testing.assert_allclose((after[:, 0] - OFFSET) / SCALE, [-0.6, 0.64], atol=0.05)
    np.testing.assert_allclose(reward, [-0.6, -0.64], atol=0.1)
    assert terminated.tolist() == [False, True]
    assert [np.shape(part) for part in model.predict(observations[0], actions[0])] == [(1,), (), ()]
    assert np.array_equal(model.predict(observations, actions)[0], after)
    with pytest.raises(mbrl.InputError, match=r"actions of shape \(2, 1\)"):
        model.predict(observations, [3, 4])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_is_a_gymnasium_env(model):
    check_env(model.env())
    env = model.env(max_episode_steps=3)
    env.reset(seed=0, options={"observation": [OFFSET]})
    steps = [env.step(np.array([3.0])) for _ in range(3)]
    assert (steps[-1][0][0] - OFFSET) / SCALE == pytest.approx(-0.3, abs=0.05)
    assert [step[3] for step in steps] == [False, False, True]


def test_a_policy_trains_in_it(tmp_path, model):
    train(lambda: model.env(10), algo="sac", steps=55, run_dir=tmp_path)
    assert -15 < returns(tmp_path)[-1] < 0


def lagging_log(controller=None, steps=600, seed=0):
    """A noisy sensor on a second-order lag, with a measured disturbance and no reward."""
    random, hidden, output, rows = np.random.default_rng(seed), 0.0, 0.0, []
    for step in range(steps):
        if step % 12 == 0:
            held, load = random.uniform(-1, 1, 2)
        reading = output + 0.01 * random.normal()
        action = controller(reading) if controller else held
        rows.append([step, reading, load, action])
        hidden += 0.3 * (np.tanh(2 * action) + load - hidden)
        output += 0.3 * (hidden - output)
    columns = dict(zip(["time", "y", "load", "u"], np.transpose(rows), strict=True))
    return mbrl.read_log(columns, {"observation": ["y", "load"], "action": "u"})


BRIEF = {"runtime": EAGER, "model.net.width": 24, "model.batch_size": 64, "env.history": 2}
BRIEF |= {"model.fit": {"first_batches": 800, "stage_batches": 75, "horizon": 16}}


@pytest.fixture(scope="module")
def lag():
    return mbrl.fit_model(lagging_log(), settings=BRIEF | {"env.exogenous": ["Load"]})


def free_run(model, log):
    seen = np.vstack([log.observations, log.next_observations[-1:]])
    return seen, model.simulate(seen[:3], log.actions, exogenous=seen[:, 1])


def test_a_free_run_follows_an_unseen_record(lag):
    seen, path = free_run(lag, lagging_log(steps=200, seed=1))
    assert np.array_equal(path[:3], seen[:3])
    np.testing.assert_allclose(path[:, 1], seen[:, 1], atol=1e-6)
    assert (path - seen)[:, 0].std() < 0.1 * seen[:, 0].std()
    assert lag.simulate(seen[:3], np.zeros(9))[2:, 1] == pytest.approx(seen[2, 1], abs=1e-6)


def test_the_report_has_both_models_errors_by_horizon(lag):
    report = lag.report
    assert (report.names, report.horizons, report.warnings) == (["y"], [1, 2, 5, 10, 20, 60], [])
    assert 0.01 < report.errors[0, 0] < 0.03
    assert report.errors[-1, 0] < 0.9 * report.linear_errors[-1, 0]


def test_no_member_trains_on_what_scores_it(runtime):
    replay = linear_replay(runtime, 1000)
    replay.sizes.unpack(replay.rows).reward[:1000] = torch.arange(1000)
    folds = Folds(replay, 4, Window(2, 1))
    trained, scored = (
        replay.sizes.unpack(folds.runs(8, 2000, held_out=held_out)) for held_out in (False, True)
    )
    for member in range(4):
        assert not torch.isin(scored.reward[:, member], trained.reward[:, member]).any()
    assert len(scored.reward.unique()) == 1000
    assert torch.equal(trained.reward.diff(dim=0) != 1, trained.ended[:-1])


@pytest.mark.parametrize(
    ("controller", "is_blind"),
    [(None, False), (lambda y: 0.3, True), (lambda y: -y, True), ("pi", True), ("dither", False)],
)
def test_a_log_without_excitation_is_told(controller, is_blind):
    if isinstance(controller, str):
        pi, noise = PI(1.0, 0.2, -0.6, 0.6), np.random.default_rng(0).normal
        size = 0.05 * (controller == "dither")
        log = lagging_log(lambda y: pi(np.array([y, 0]))[0] + size * noise())
    else:
        log = lagging_log(controller)
    briefest = {"model.fit": {"first_batches": 1, "horizon": 1}}
    warnings = mbrl.fit_model(log, settings=BRIEF | briefest).report.warnings
    assert [warning.partition(":")[0] for warning in warnings] == [
        "The log cannot show what u does"
    ] * is_blind


def test_a_saved_model_simulates_and_plans_as_it_did(tmp_path, lag):
    lag.save(path := tmp_path / "new" / "model.pt")
    lag.save(path)
    loaded, log = mbrl.load_model(path), lagging_log(steps=20, seed=1)
    assert np.array_equal(free_run(loaded, log)[1], free_run(lag, log)[1])
    assert (repr(loaded.report), loaded.period) == (repr(lag.report), 1)
    for target in (-0.8, 0.8):
        agent = mbrl.load_planner(
            path, 0, reward=lambda _, __, after, to=target: -(after[:, 0] - to).abs()
        )
        assert agent.predict([0, 0], None)[0] * target > 0.2


def test_what_a_model_cannot_do_is_refused(tmp_path, lag):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for call, message in [
        (lambda: lag.save(notes), "not written by dyna-mbrl"),
        (lambda: mbrl.load_model(ROOT / "tests/formats/4/scaled_sac/policy.pt"), "not written by"),
        (lambda: lag.predict([0, 0], [0]), "use `simulate`"),
        (lambda: lag.simulate([[0, 0, 0]], [0]), r"observations of shape \(steps, 2\)"),
        (lambda: lag.simulate([0, 0], [0, np.nan]), "finite actions"),
        (lambda: lag.simulate([0, 0], [0, 0], [1, 1]), "take 3 rows of exogenous"),
        (lambda: lag.simulate(np.zeros((4, 2)), [0]), "take 1 to 2 observations"),
        (lag.env, "no reward column"),
        (lambda: mbrl.load_planner(lag), "give the planner a `reward`"),
        (lambda: mbrl.fit_model(lagging_log(), settings={"env.exogenous": ["x"]}), "are y, load"),
    ]:
        with pytest.raises(mbrl.InputError, match=message):
            call()
    assert notes.read_text() == "mine"


def test_a_saved_models_code_runs_only_if_given_or_trusted(tmp_path):
    settings = SETTINGS | {"model.fit.first_batches": 1, "env.reward": distance}
    log = {"obs": np.c_[np.arange(9.0), np.ones(9)], "action": np.arange(8.0)}
    mbrl.fit_model(mbrl.read_log(log), settings=settings).save(path := tmp_path / "model.pt")
    with pytest.raises(mbrl.InputError, match="trust-code"):
        mbrl.load_model(path)
    for allowed in ({"trust_code": True}, {"code": {"env.reward": distance}}):
        after, reward, _ = mbrl.load_model(path, **allowed).predict([5, 1], [3])
        assert reward == pytest.approx(-abs(after[0]), rel=1e-4)


def test_a_stored_model_simulates_as_it_did():
    path = mbrl.load_model(ROOT / "tests/formats/model_4.pt").simulate([0.5, 0.1], np.zeros(5))
    assert path[-1] == pytest.approx([0.461273, 0.1], rel=1e-4)


def test_an_imagined_step_leaves_a_set_point_alone(tmp_path):
    run = ["env.exogenous=[2]", "steps=52", "eval_episodes=1"]
    train_small(tmp_path, *run, env=["env=motor"])
    imagined = Sizes(3, 1).unpack(checkpoint(tmp_path)["algorithm"]["imagined"]["rows"])
    assert torch.equal(imagined.next_state[:, 2], imagined.state[:, 2])
    assert not torch.equal(imagined.next_state[:, 0], imagined.state[:, 0])


def test_a_saved_model_is_diagnosed_on_another_log(tmp_path, lag, capsys):
    lag.save(path := tmp_path / "lag.pt")
    lagging_log(steps=300, seed=1).save(later := tmp_path / "later.csv")
    main(["diagnose", str(path), "--log", str(later), "--json"])
    numbers = json.loads(capsys.readouterr().out)
    assert (numbers["model/held_out_steps"], numbers["model/reward_explained"]) == (299, None)
    assert numbers["model/trusted_steps"] >= 3
    assert "judged on the last 299 steps of a log" in (tmp_path / "lag.html").read_text()
    with pytest.raises(mbrl.InputError, match="--log"):
        mbrl.diagnose(lag)

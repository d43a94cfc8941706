"""`mbrl.train`: the command line's runs, from Python."""

import itertools
import signal

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import assert_same_state, checkpoint, rows, train_small
from python_runs import train

import mbrl
from mbrl.api.training import configure
from mbrl.cli.main import main
from mbrl.cli.overrides import compose
from mbrl.training.setup import presets

POINT = "toy_envs:Point-v0"


def make_point(**kwargs):
    return gym.make(POINT, disable_env_checker=True, **kwargs)


def test_presets_are_those_of_the_command_line():
    algos, envs = presets.choices("algo"), presets.choices("env")
    pairs = {"_".join(pair) for pair in itertools.product(algos, envs)}
    assert set(presets.choices("tuned")) <= pairs
    assert configure("ant", "trpo", {}) == compose(["algo=trpo", "env=ant"])
    assert configure("halfcheetah", None, {}) == compose([])


def test_settings_are_those_of_the_command_line():
    settings = {
        "model": "expectation",
        "steps": 1e5,
        "env": {"kwargs": {"g": 9}},
        "algo.discount": 0.5,
    }
    typed = ["model=expectation", "steps=1e5", "env.kwargs.g=9", "algo.discount=0.5"]
    expected = compose(["algo=mb_trpo", "env=gym", "env.id=Pendulum-v1", *typed])
    assert configure("Pendulum-v1", "mb_trpo", settings) == expected


def test_an_id_or_a_function_gives_the_run_of_the_command_line(tmp_path):
    typed = train_small(tmp_path / "typed", algo="sac")
    for name, env in [("id", POINT), ("function", lambda: make_point())]:
        agent = train(env, algo="sac", run_dir=tmp_path / name)
        assert_same_state(agent.run_dir, typed)
        assert agent.predict([0.5, 300])[0] == mbrl.load(typed).predict([0.5, 300])[0]


def test_two_lambdas_never_share_a_folder_and_a_named_function_finds_its_own(cwd):
    first, second = (train(lambda c=c: make_point(cliff=c), algo="sac", steps=5) for c in (1, 2))
    assert [agent.run_dir.parts[1] for agent in (first, second)] == ["lambda", "lambda-2"]
    first, second = (train(make_point, algo="sac", steps=steps) for steps in (5, 9))
    assert (second.run_dir, len(rows(second.run_dir))) == (first.run_dir, 3)


def test_a_callback_sees_the_rows_and_stops_the_run(tmp_path):
    seen = []

    def stop_at_the_first_score(row):
        seen.append(row)
        return "eval/return" in row or len(seen)

    agent = train(POINT, algo="sac", run_dir=tmp_path, callback=stop_at_the_first_score)
    assert agent.step == 60
    assert [row["step"] for row in seen] == [row["step"] for row in rows(tmp_path)]
    assert train(POINT, algo="sac", run_dir=tmp_path).step == 90


def test_an_exception_in_the_callback_passes_after_a_save(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(POINT, run_dir=tmp_path, callback=lambda row: 1 / (row["step"] - 14))
    assert mbrl.load(tmp_path).step == 14


def test_an_interrupt_saves_and_says_how_to_continue(cwd):
    with pytest.raises(KeyboardInterrupt, match="run_dir='runs/lambda/") as interrupt:
        train(lambda: make_point(), callback=lambda row: signal.raise_signal(signal.SIGINT))
    run_dir = cwd / str(interrupt.value).split("'")[1]
    assert checkpoint(run_dir)["step"] == 7
    assert train(lambda: make_point(), run_dir=run_dir, steps=9).step == 9


def test_torch_keeps_its_threads(tmp_path):
    train(POINT, {"runtime.threads": 2}, "sac", steps=2, run_dir=tmp_path)
    assert torch.get_num_threads() == 1


def test_evaluate_calls_a_function_only_when_told_to(tmp_path, capsys):
    train(make_point, algo="sac", steps=5, run_dir=tmp_path)
    with pytest.raises(SystemExit):
        main(["evaluate", str(tmp_path)])
    assert "came from the Python function test_api:make_point()" in capsys.readouterr().err
    for env_id in (POINT, "test_api:make_point()"):
        main(["evaluate", str(tmp_path), "--json", "--episodes=1", "--env-id", env_id])
    by_id, by_function = capsys.readouterr().out.splitlines()
    assert by_id == by_function


ONLY_POINT = make_point()


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (ONLY_POINT, {}, "pass an id or a function"),
        (lambda: ONLY_POINT, {}, "gives the same env each time.*env.single=true"),
        (lambda: [gym.make(POINT)], {}, "gives a list, and not one gymnasium.Env"),
        (lambda size: None, {}, "cannot be made: TypeError"),
        (POINT, {"algo.lrr": 1}, "algo: unknown key 'lrr'"),
        (POINT, {"model": "../algo/sac"}, "unknown model '../algo/sac'; valid choices"),
        (POINT, {"env.kwargs.cliff": np.ones(2)}, "ndarray is no setting; pass a function"),
    ],
)
def test_bad_input_leaves_nothing(cwd, env, settings, message):
    with pytest.raises(mbrl.InputError, match=message):
        train(env, settings)
    assert not any(cwd.iterdir())

"""Logged transitions: in from files as people save them, and out of a run."""

import json
import os
import re

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformObservation
from helpers import assert_same_state, rows
from minari.data_collector import EpisodeBuffer
from python_runs import real_steps, train

import mbrl
from mbrl.cli.main import main
from mbrl.experience.logs import from_csv, from_files

POINT = "toy_envs:Point-v0"
# Two episodes. The first terminates, and the second runs out of time.
IN_SEQUENCE = """\
episode,obs_0,obs_1,action,reward,terminated
a,0.5,300.125,2,-0.5,0
a,0.25,300.125,6,-1,1
a,1.5,300.125,,,
b,-0.5,300.125,4.5,2,0
b,-0.25,300.125,3,7,0
"""
PAIRED = """\
obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated
0.5,300.125,2,-0.5,0.25,300.125,0
0.25,300.125,6,-1,1.5,300.125,1
-0.5,300.125,4.5,2,-0.25,300.125,0
"""
EXPECTED = {
    "observations": [[0.5, 300.125], [0.25, 300.125], [-0.5, 300.125]],
    "actions": [[2], [6], [4.5]],
    "rewards": [-0.5, -1, 2],
    "next_observations": [[0.25, 300.125], [1.5, 300.125], [-0.25, 300.125]],
    "terminated": [False, True, False],
    "truncated": [False, False, True],
}


def contents(log):
    return {key: getattr(log, key).tolist() for key in EXPECTED}


def read_text(folder, text, columns=None):
    (folder / "log.csv").write_text(text, encoding="utf-8", newline="")
    return mbrl.read_log(folder / "log.csv", columns)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(from_csv, "ROWS_AT_ONCE", 2)


AS_SAVED = {
    "clean": lambda text: text,
    "excel": lambda text: "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "tabs and capitals": lambda text: text.replace(",", "\t").upper(),
    "title and empty rows": lambda text: "Tank 3\n\n" + text.replace("\n", "\n,,\n\n"),
    "quotes and spaces": lambda text: re.sub(r"([^,\n]+)", r' "\1"', text),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "words for flags": lambda text: text.replace(",0\n", ",FALSE\n").replace(",1\n", ",True\n"),
    "minus signs": lambda text: text.replace("-", "\N{MINUS SIGN}"),
    "other columns": lambda text: "".join(f"note,{line}\n" for line in text.splitlines()),
    "reversed": lambda text: "\n".join(",".join(x.split(",")[::-1]) for x in text.splitlines()),
}


@pytest.mark.parametrize("text", [IN_SEQUENCE, PAIRED], ids=["in sequence", "paired"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_csv_as_it_is_saved_gives_the_clean_result(tmp_path, text, form):
    assert contents(read_text(tmp_path, AS_SAVED[form](text))) == EXPECTED


def test_the_flag_may_stand_on_the_final_observation(tmp_path):
    text = IN_SEQUENCE.replace("-1,1\n", "-1,0\n").replace(",,,\n", ",,,1\n")
    assert contents(read_text(tmp_path, text)) == EXPECTED


def test_own_column_names(tmp_path):
    text = "Batch,x [m],T [K],Valve,reward,Trip\n" + IN_SEQUENCE.partition("\n")[2]
    columns = {"observation": ["x [m]", "T [K]"], "action": "Valve"}
    log = read_text(tmp_path, text, columns | {"terminated": "Trip", "episode": "Batch"})
    assert contents(log) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIRED.replace("4.5", "4.5 kW"), "line 4: action is '4.5 kW'"),
        (PAIRED.replace("1.5", ""), "line 3: next_obs_0 is empty, or not finite"),
        (PAIRED.replace("-1", "inf"), "line 3: reward is empty, or not finite"),
        (PAIRED.replace("4.5", "4,5"), "line 4: 8 cells stand under 7"),
        (PAIRED.replace("300.125,1", "300.125,2"), "line 3: terminated should be 0 or 1"),
        (PAIRED.replace("terminated", "done"), "could mean a failure or a time limit"),
        (PAIRED.replace("next_obs_1", "note"), "has 2 observations and 1 next ones"),
        (PAIRED.replace("action", "valve"), r"has no column action\*"),
        (PAIRED.replace("-1,1.5", "-1,-0.5"), "line 3: .* from before the reset"),
        (PAIRED.partition("\n")[0], "holds no transition"),
        (AS_SAVED["excel"](PAIRED).replace("300,125", "300.125"), "line 2: obs_1 is '300.125'"),
        ("obs;action;episode\n1,250;2;a\n1,500;2;a\n", "line 2: obs is '1,250'"),
        (IN_SEQUENCE.replace("episode", "batch"), "does not say where its episodes end"),
        (IN_SEQUENCE.replace("a,1.5,300.125,,,\n", ""), "line 3: .* that it ends in is missing"),
        (IN_SEQUENCE.replace(",2,-0.5", ",,-0.5"), "line 2: action is empty"),
        (IN_SEQUENCE.replace("b,-0.25", ",-0.25"), "line 6: episode is empty"),
        (IN_SEQUENCE.replace("b,-0.25", "a,-0.25"), "line 6: an earlier episode comes back"),
        ("obs,action,episode,format_version\n1,2,a,2\n", "upgrade dyna-mbrl"),
    ],
)
def test_a_doubtful_csv_gets_a_message_with_the_place(tmp_path, text, message):
    with pytest.raises(mbrl.InputError, match=message):
        read_text(tmp_path, text)


def test_no_transition_spans_the_reset_of_a_vector_env():
    # The step after a time limit is the reset, from 2 to 10.
    path = {"obs": [0, 1, 2, 10], "next_obs": [1, 2, 10, 11], "truncated": [0, 1, 0, 0]}
    log = mbrl.read_log(path | {"action": np.zeros(4)})
    assert (log.next_observations - log.observations).tolist() == [[1], [1]]
    assert log.truncated.all()


def test_arrays_by_their_usual_names(tmp_path):
    usual = dict(
        zip([*list(EXPECTED)[:4], "terminals", "timeouts"], EXPECTED.values(), strict=True)
    )
    np.savez(tmp_path / "log.npz", **usual, notes=np.array([None]))
    assert contents(mbrl.read_log(tmp_path / "log.npz")) == EXPECTED
    episode = mbrl.read_log({"observations": [1, 2, 3], "actions": [4, 5], "terminated": [0, 1]})
    assert episode.next_observations.tolist() == [[2], [3]]
    assert (episode.terminated.tolist(), episode.rewards) == ([False, True], None)
    with pytest.raises(mbrl.InputError, match="has 3 actions and 2 rows of reward"):
        mbrl.read_log(usual | {"rewards": [1, 2]})


def test_an_npz_runs_no_code_and_has_a_limit(tmp_path, monkeypatch):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = tmp_path / "log.npz"
    np.savez_compressed(path, obs=np.array([MakesFolder()]), action=np.zeros(10_000))
    with pytest.raises(mbrl.InputError, match="obs is no array of numbers"):
        mbrl.read_log(path)
    assert not (tmp_path / "made").exists()
    monkeypatch.setattr(from_files, "MOST_BYTES", 10_000)
    with pytest.raises(mbrl.InputError, match="unpacks to, more than"):
        mbrl.read_log(path)
    path.write_text(PAIRED)
    with pytest.raises(mbrl.InputError, match="is no NPZ file"):
        mbrl.read_log(path)


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
def test_a_minari_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    number = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    episodes = [
        EpisodeBuffer(
            observations={"a": np.c_[path], "b": np.full((len(path), 1), 300.125)},
            actions=np.c_[EXPECTED["actions"][steps]],
            rewards=EXPECTED["rewards"][steps],
            terminations=EXPECTED["terminated"][steps],
            truncations=EXPECTED["truncated"][steps],
        )
        for path, steps in [([0.5, 0.25, 1.5], slice(2)), ([-0.5, -0.25], slice(2, 3))]
    ]
    spaces = {"observation_space": gym.spaces.Dict(a=number, b=number)}
    spaces["action_space"] = gym.spaces.Box(2, 6, (1,))
    minari.create_dataset_from_buffers("point/few-v0", episodes, **spaces)
    for source in ("minari:point/few-v0", tmp_path / "point" / "few-v0"):
        assert contents(mbrl.read_log(source)) == EXPECTED

    # Without its spaces, Minari would import what `env_spec` names.
    (source / "data" / "metadata.json").write_text(json.dumps({"env_spec": "{}"}))
    with pytest.raises(mbrl.InputError, match="lack the spaces"):
        mbrl.read_log(source)


@pytest.fixture(scope="module")
def earlier_run(tmp_path_factory):
    settings = {"env.kwargs.cliff": 0.8, "env.kwargs.constant": 1e9 + 0.5, "warmup": 100}
    return train(POINT, settings, "sac", steps=70, run_dir=tmp_path_factory.mktemp("run")).run_dir


@pytest.mark.parametrize("name", ["steps.csv", "steps.npz"])
def test_the_steps_of_a_run_go_out_and_come_back(tmp_path, capsys, earlier_run, name):
    main(["transitions", str(earlier_run), str(tmp_path / name)])
    assert capsys.readouterr().out.startswith("70 transitions in")
    log, real = mbrl.read_log(tmp_path / name), real_steps(earlier_run)
    assert contents(log) == contents(mbrl.read_log(earlier_run))
    assert log.terminated.any() and log.terminated.tolist() == (real.terminated > 0).tolist()
    assert set(log.observations[:, 1]) == {1e9 + 0.5}
    change = (log.next_observations - log.observations)[:, 0]
    np.testing.assert_allclose(change, 0.1 * (log.actions[:, 0] - 4), atol=1e-6)
    with pytest.raises(mbrl.InputError, match="exists; remove it"):
        log.save(tmp_path / name)


def test_a_log_replaces_the_warm_up_and_the_run_resumes_exactly(tmp_path, earlier_run):
    mbrl.read_log(earlier_run).save(path := tmp_path / "log.csv")
    settings = {"env.kwargs.cliff": 0.8, "env.kwargs.constant": 1e9 + 0.5, "eval_episodes": 1}
    for steps in (9, 21):
        train(POINT, settings | {"env.log": path}, steps=steps, run_dir=tmp_path / "pieces")
    whole = tmp_path / "whole"
    train(POINT, settings | {"env.log": mbrl.read_log(path)}, steps=21, run_dir=whole)
    assert_same_state(tmp_path / "pieces", whole)
    assert "model/loss" in rows(whole)[0]
    real = real_steps(whole)
    assert len(real.state) == 91 and real.ended[69]
    torch.testing.assert_close(real.action[:70], real_steps(earlier_run).action)

    path.write_text(path.read_text().rsplit("\n", 2)[0])
    with pytest.raises(mbrl.InputError, match="has changed since the run"):
        train(POINT, settings | {"env.log": path}, run_dir=tmp_path / "pieces")


def test_a_short_log_is_topped_up_and_a_function_supplies_its_rewards(tmp_path):
    log = read_text(tmp_path, PAIRED.replace("reward", "unused"))
    settings = {"env.log": log, "env.reward": lambda before, action, after: -abs(after[:, 0])}
    train(POINT, settings | {"log_every": 1}, "sac", steps=48, run_dir=tmp_path / "run")
    assert [row["step"] for row in rows(tmp_path / "run") if "agent/q" in row] == [48]
    assert real_steps(tmp_path / "run").reward[:3].tolist() == [-0.25, -1.5, -0.25]


def test_columns_find_the_keys_of_a_dict(tmp_path):
    def make():
        number = gym.spaces.Box(-np.inf, np.inf, (), np.float64)
        point = gym.make(POINT, disable_env_checker=True)
        space = gym.spaces.Dict(T=number, x=number)
        return TransformObservation(point, lambda o: {"x": o[0], "T": o[1]}, space)

    log = read_text(tmp_path, PAIRED.replace("obs_0", "obs_x").replace("obs_1", "obs_T"))
    train(make, {"env.log": log}, "sac", steps=1, run_dir=tmp_path / "run")
    assert mbrl.read_log(tmp_path / "run").observations[0].tolist() == [300.125, 0.5]

    misspelt = read_text(tmp_path, PAIRED.replace("obs_0", "obs_x").replace("obs_1", "obs_Temp"))
    with pytest.raises(mbrl.InputError, match="has observation x in another place"):
        train(make, {"env.log": misspelt}, "sac", steps=1, run_dir=tmp_path / "other")


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ([], PAIRED.replace("4.5", "0.45"), "line 4: action is 0.45, outside the env's 2 to 6"),
        ([], PAIRED.replace("reward", "cost"), "has no reward column; add one, or give env.reward"),
        ([], "obs,action,episode\n1,2,a\n2,2,a\n", "has 1 observations and 1 actions, and the env"),
        (["replay_capacity=2"], PAIRED, "raise replay_capacity"),
        (["algo=trpo"], PAIRED, "not trpo"),
        (["env.log=2027"], PAIRED, "2027 does not exist"),
    ],
)
def test_a_log_that_does_not_fit_the_run_leaves_nothing(cwd, capsys, arguments, text, message):
    (cwd / "my log.csv").write_text(text)
    run = ["env=gym", f"env.id={POINT}", "runtime.compile=false", "runtime.threads=1"]
    with pytest.raises(SystemExit):
        main(["train", *run, "env.log=my log.csv", *arguments])
    assert message in capsys.readouterr().err
    assert not (cwd / "runs").exists()


def test_columns_in_another_order_are_noticed(tmp_path):
    log = {"obs": [[107e3, 330, 290, 340]] * 2, "action": [[0, 0]], "reward": [1]}
    with pytest.raises(mbrl.InputError, match="observation 0 of the log is about 107000, outside"):
        train("heated_tank:HeatedTank-v0", {"env.log": mbrl.read_log(log)}, run_dir=tmp_path)

"""A log is read rightly, or refused by its place."""

import gymnasium as gym
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

import mbrl
from mbrl.analysis.reports.reference import read_references
from mbrl.cli.main import main
from mbrl.core.files import archives
from mbrl.experience.logs import from_csv

ARRAYS = {"obs": [[1, 2], [3, 4], [5, 6]], "action": [0, 1]}


def read_text(folder, text, columns=None):
    (folder / "log.csv").write_text(text, encoding="utf-8")
    return mbrl.read_log(folder / "log.csv", columns)


@pytest.mark.parametrize("comments", ["# ", "#", "% ", "// ", ""])
def test_the_header_of_savetxt_keeps_its_first_column(tmp_path, comments):
    rows, header = [[1, 10, 0, 0], [2, 20, 0, 1]], "Tank 3\nobs_0,obs_1,action_0,truncated"
    np.savetxt(tmp_path / "log.csv", rows, delimiter=",", header=header, comments=comments)
    assert mbrl.read_log(tmp_path / "log.csv").observations.tolist() == [[1, 10]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("obs_0,obs_2", "obs_2 where number 1"),
        ("obs_2,obs_3", "obs_2 where number 1"),
        ("obs_1,obs1", "obs1 where number 2"),
    ],
)
def test_numbered_columns_with_a_gap_are_refused_unless_listed(tmp_path, names, message):
    text = f"{names},action,episode\n1,2,0,a\n3,4,0,a\n"
    with pytest.raises(mbrl.InputError, match=message):
        read_text(tmp_path, text)
    log = read_text(tmp_path, text, {"observation": names.split(",")})
    assert log.observations.tolist() == [[1, 2]]


def test_numbers_may_start_at_one(tmp_path):
    log = read_text(tmp_path, "obs2,obs1,action,episode\n2,1,0,a\n4,3,0,a\n")
    assert log.observations.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", "950 1.200 1.450 990", "line 3: .* is '1.200', .* groups thousands or marks decim"),
        ("\t", "950 1,200 1,450 990", "line 3: .* is '1,200', .* groups thousands or marks decim"),
        (";", "950 1.200 1.450 0,5", "line 3: .* is '1.200'; .* the decimal mark ','"),
        (";", "950 1,200 1,450 0.5", "line 3: .* is '1,200'; .* the decimal mark '.'"),
        (";", "950 1.200,5 1 1", "line 3: .* is '1.200,5'"),
        (";", "950 1.200 1.450 0.5", [950, 1.2, 1.45, 0.5]),
        (";", "950 1.2000 1.450 990", [950, 1.2, 1.45, 990]),
        (";", "950 1,200 1,450 -5,0e-1", [950, 1.2, 1.45, -0.5]),
        (",", "950 1.200 1.450 990", [950, 1.2, 1.45, 990]),
    ],
)
def test_logs_and_curves_read_numbers_alike(tmp_path, monkeypatch, separator, cells, expected):
    monkeypatch.setattr(from_csv, "ROWS_AT_ONCE", 2)
    rows = [f"X Ant {step} {cell} 0 0" for step, cell in enumerate(cells.split())]
    text = "\n".join(["algo env env_steps return_mean action next_obs", *rows])
    (path := tmp_path / "both.csv").write_text(text.replace(" ", separator))
    for read in (
        lambda: mbrl.read_log(path, {"observation": "return_mean"}).observations[:, 0],
        lambda: read_references(path)[0].mean,
    ):
        if isinstance(expected, list):
            assert read().tolist() == expected
        else:
            with pytest.raises(mbrl.InputError, match=expected):
                read()


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
@pytest.mark.parametrize("terminates", [False, True])
def test_a_minari_episode_may_start_where_the_last_ended(tmp_path, monkeypatch, terminates):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        EpisodeBuffer(
            observations=np.c_[start : start + 3.0],
            actions=np.zeros((2, 1)),
            rewards=[0, 0],
            terminations=[False, terminates],
            truncations=[False, not terminates],
        )
        for start in (0, 2, 4)
    ]
    box = gym.spaces.Box(-9, 9, (1,))
    minari.create_dataset_from_buffers("on-v0", episodes, observation_space=box, action_space=box)
    log = mbrl.read_log("minari:on-v0")
    assert log.observations[:, 0].tolist() == [0, 1, 2, 3, 4, 5]
    assert (log.terminated if terminates else log.truncated).tolist() == [False, True] * 3
    with pytest.raises(mbrl.InputError, match="takes no columns"):
        mbrl.read_log("minari:on-v0", {"observation": "x"})


def test_another_format_is_named(tmp_path):
    np.save(tmp_path / "log.npy", np.zeros(3))
    with pytest.raises(mbrl.InputError, match=r"log.npy is .*NumPy.*; save it as CSV"):
        mbrl.read_log(tmp_path / "log.npy")


@pytest.mark.parametrize(
    ("changes", "columns", "message"),
    [
        ({"obs": [[1, 2], [3], [5, 6]]}, {}, "obs is no array of numbers"),
        ({"obs": np.zeros((3, 0))}, {}, "obs is no array of numbers: it is empty"),
        ({"obs": [[1, 2]], "action": []}, {}, "action is no array of numbers: it is empty"),
        ({"action": [1j, 2]}, {}, "action is no array of numbers: its type is complex"),
        ({"action": np.ma.masked_equal([0, -9999], -9999)}, {}, "index 1: action is empty"),
        ({"action": [0, None]}, {}, "index 1: action is empty"),
        ({"Action": [1, 1]}, {}, "two arrays named action"),
        ({"element_names": ["a"]}, {}, "element_names should hold 2 names"),
        ({}, ["obs"], "columns should give names by role"),
        ({}, {0: "obs"}, "unknown role 0"),
        ({}, {"observation": [0, 1]}, "has no column 0"),
        ({}, {"observation": None}, "has no column none"),
        ({}, {"observation": {"obs", "action"}}, "should be a list of distinct names"),
        ({}, {"observation": ["obs", "obs"]}, "should be a list of distinct names"),
    ],
)
def test_malformed_arrays_are_refused_by_place(changes, columns, message):
    with pytest.raises(mbrl.InputError, match=message):
        mbrl.read_log(ARRAYS | changes, columns)


@pytest.mark.parametrize("name", ["log.npz", "log.csv"])
def test_a_file_damaged_anywhere_is_read_or_refused_by_name(tmp_path, name):
    mbrl.read_log(ARRAYS).save(path := tmp_path / name)
    whole = path.read_bytes()
    for at in range(0, len(whole), len(whole) // 60):
        for damaged in (whole[:at], whole[:at] + b"\x01\x63" + whole[at + 2 :]):
            path.write_bytes(damaged)
            try:
                mbrl.read_log(path)
            except mbrl.InputError as error:
                assert name in str(error)


@pytest.mark.parametrize("source", ["x" * 300, "~nobody_here/log.csv", ""])
def test_a_path_that_leads_to_no_log_is_refused(cwd, source):
    with pytest.raises(mbrl.InputError):
        mbrl.read_log(source)


def test_a_checkpoint_without_transitions_is_refused(tmp_path):
    archives.write(tmp_path / "checkpoint.pt", {})
    with pytest.raises(mbrl.InputError, match=f"reading the run in .*{tmp_path.name}"):
        mbrl.read_log(tmp_path)


def test_a_role_may_be_given_in_several_options(cwd):
    (cwd / "log.csv").write_text("T,p,action,episode\n1,2,0,a\n3,4,0,a\n")
    main(["transitions", "log.csv", "log.npz", "--column=observation=p", "--column=observation=T"])
    assert mbrl.read_log("log.npz").observations.tolist() == [[2, 1]]

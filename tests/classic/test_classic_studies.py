"""The claim of each study, on its first few seeds, and the command that runs them."""

import json

import numpy as np
import pytest

from mbrl.classic.studies import (
    STUDIES,
    changing_maze,
    expectation,
    hallucination,
    kernels,
    maze,
    options,
    river_swim,
    search_control,
    transfer,
    tree_search,
)
from mbrl.cli.classic import main
from mbrl.errors import InputError


def test_planning_cuts_the_episodes_from_about_25_to_5_and_3():
    results = maze.STUDY.run(range(8))
    none, some, many = (seeds.mean() for seeds in results[maze.SETTLED].values())
    assert 20 <= none <= 30
    assert 3.5 <= some <= 6.5
    assert 2 <= many <= 3.5
    assert all(lengths[:, -10:].mean() < 20 for lengths in results[maze.LENGTHS].values())


def test_prioritised_sweeping_needs_five_times_fewer_backups():
    swept, uniform = (
        sum(
            search_control.learn(method, seed).backups for seed in range(search_control.STUDY.seeds)
        )
        for method in ("Prioritised sweeping", "Uniform")
    )
    assert 5 * swept <= uniform


def test_only_dyna_q_plus_finds_the_shortcut():
    fastest = changing_maze.STUDY.run(range(3))[changing_maze.FASTEST]
    assert fastest["Dyna-Q+"].max() == 10
    assert fastest["Dyna-Q"].min() == 16


def test_only_optimism_finds_the_far_reward():
    paid = river_swim.STUDY.run(range(7))[river_swim.FAR_REWARDS]
    assert paid["R-max"].min() > 300
    assert np.median(paid["Epsilon-greedy"]) == 0


def test_only_one_step_updates_are_misled_by_unreachable_states():
    results = hallucination.STUDY.run(range(2))
    goals, inflation = results[hallucination.GOALS], results[hallucination.INFLATION]
    correct = goals["Correct model"][:, -1]
    for method in ("One-step successors", "One-step predecessors"):
        assert (inflation[method][:, -1] > 0.1).all()
        assert (goals[method][:, -1] < 0.5 * correct).all()
    assert inflation["Multi-step predecessors"][:, -1] == pytest.approx(0, abs=1e-9)
    assert (goals["Multi-step predecessors"][:, -1] > 0.9 * correct).all()


def test_expectation_and_sample_models_agree_only_for_a_linear_value():
    linear, nonlinear = expectation.trial(0)[expectation.GAP].values()
    assert linear[-1] < 0.02
    assert linear[-1] == pytest.approx(linear[0] / 32, rel=0.3)  # just the noise of 1024 samples
    assert nonlinear[-1] > 0.2


def test_options_cut_the_sweeps():
    moves, with_options = options.STUDY.run(range(10))[options.SWEEPS].values()
    assert (with_options < moves).all()
    assert with_options.mean() < 0.7 * moves.mean()


def test_gpi_is_no_worse_than_any_stored_policy_in_any_state():
    results = transfer.STUDY.run(range(3))
    assert results[transfer.MARGIN]["GPI"].min() > -1e-9
    assert (results[transfer.VALUE]["GPI"] > results[transfer.VALUE]["Best stored policy"]).all()


def test_kernel_models_reach_the_goal_and_kbsf_grows_linearly():
    results = kernels.trial(0)
    assert all(results[kernels.SUCCESS][method] >= 0.9 for method in kernels.METHODS)
    assert results[kernels.SUCCESS]["Random"] < 0.5
    # Memory stands in for time, which a busy machine distorts: both follow the kernel matrices.
    growth = {method: peaks[-1] / peaks[-2] for method, peaks in results[kernels.MEMORY].items()}
    assert growth["KBSF"] < 2.1
    assert growth["KBRL"] > 3.5


def test_tree_search_improves_with_its_simulations():
    for regret in tree_search.STUDY.run(range(6))[tree_search.REGRET].values():
        few, _, some, _, many = regret.mean(axis=0)
        assert few > some > many
        assert many < 0.25 * few


def test_the_command_lists_the_studies(capsys):
    main([])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(STUDIES)


def test_the_command_writes_a_figure_and_its_numbers(tmp_path, capsys):
    main(["options", "--seeds", "2", "--out", str(tmp_path / "new")])
    assert (tmp_path / "new/options.png").read_bytes().startswith(b"\x89PNG")
    numbers = json.loads((tmp_path / "new/options.json").read_text())
    assert (numbers["format_version"], numbers["seeds"]) == (1, [0, 1])
    sweeps = numbers["measures"][1]["methods"]["Moves"]
    first, second = (options.trial(seed)[options.SWEEPS]["Moves"] for seed in (0, 1))
    assert sweeps["by_seed"] == [first, second]
    assert sweeps["standard_error"] == pytest.approx(abs(first - second) / 2)
    assert "Moves and options" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mase"], "no study 'mase': choose from maze"),
        (["maze", "--seeds", "1"], "--seeds must be at least 2"),
        (["maze", "--out", __file__], "--out: cannot write"),
    ],
)
def test_the_command_refuses_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        main(arguments)

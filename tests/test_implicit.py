"""TreeQN, ATreeC, the Predictron, and their tasks."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import MultiDiscrete
from helpers import TREES, assert_same_state, returns
from python_runs import train
from toy_envs import Geared

import mbrl
from mbrl.algorithms.learners.tree import n_step_returns, path_error
from mbrl.analysis import predictron as study
from mbrl.api.export import Exporter
from mbrl.cli.main import main
from mbrl.core.batch import Transitions
from mbrl.envs.box_pushing import MARGIN, BoxPushing
from mbrl.errors import InputError
from mbrl.parts.implicit.predictron import PlainNetwork, Predictron, mixture_weights, preturns
from mbrl.parts.implicit.tree import backed_up

BOXES = {"env.kwargs.size": 5, "env.copies": 3}


class Stepped(Geared):
    action_space = MultiDiscrete([3, 2])

    def step(self, action):
        self.position, self.steps = (
            self.position + (action[0] - 1) * 0.3 / (1 + 2 * action[1]),
            self.steps + 1,
        )
        return self.position, -abs(self.position[0]), False, self.steps == 20, {}


def test_the_backup_by_hand():
    rewards = [torch.tensor([[1.0, 2]]), torch.tensor([[0.0, np.log(3), 1, 0]]).float()]
    values = [torch.tensor([[10.0, 20]]), torch.tensor([[0.0, 0, 2, 4]])]
    assert backed_up(rewards[:1], values[:1], 0.5, 0.8).tolist() == [[6, 12]]
    # The first node's children have Q of 0 and log 3, so weights of 1/4 and 3/4. The second's tie.
    expected = [1 + (2 + 0.8 * 0.75 * np.log(3)) / 2, 2 + (4 + 0.8 * 2) / 2]
    assert backed_up(rewards, values, 0.5, 0.8)[0].tolist() == pytest.approx(expected)


def test_the_targets_by_hand():
    reward, zeros = torch.tensor([1.0, 2, 4, 8]), torch.zeros(4, 1)
    terminated, truncated = torch.tensor([[0.0, 1, 0, 0], [0, 0, 0, 1]])
    steps = Transitions.of(zeros, zeros, zeros, reward, terminated, truncated)
    assert n_step_returns(steps, torch.tensor([7.0, 9, 11, 16]), 0.5).tolist() == [2, 2, 12, 16]
    levels = [torch.tensor([1.0, 2]).expand(4, 2), torch.tensor([0.0, 5, 6, 0]).expand(4, 4)]
    # Rows 0 and 2 have a second step, which reaches the nodes 01 and 10.
    error = path_error(levels, torch.tensor([0, 1, 1, 0]), reward, steps.ended)
    assert error == (4 + 49) / 4 + (9 + 4) / 4


def test_the_lambda_return_by_hand():
    rewards, discounts, lambdas = torch.tensor([[1.0, 2], [0.5, 0.25], [0.75, 0.5]])
    each = preturns(rewards, discounts, torch.tensor([4.0, 8, 16]))
    assert each.tolist() == [4, 5, 4]
    assert mixture_weights(lambdas).tolist() == [0.25, 0.375, 0.375]
    backwards = 0.25 * 4 + 0.75 * (1 + 0.5 * (0.5 * 8 + 0.5 * (2 + 0.25 * 16)))
    assert mixture_weights(lambdas) @ each == backwards


@pytest.mark.parametrize(
    ("before", "after", "reward", "ends"),
    [
        (".A..", "..A.", 0, False),
        (".AB.", "..AB", 0, False),
        (".ABG", "..AG", 1, False),
        (".ABB", ".ABB", -0.1, False),
        (".AO.", "..A.", -0.2, False),
        (".ABO", "..AB", -0.2, False),
        ("...AB", "....A", -0.1, False),
        ("....A", ".....", -1, True),
    ],
)
def test_a_push_to_the_right(before, after, reward, ends):
    (env := BoxPushing(5)).reset(seed=0)
    boards, row = env.vector, MARGIN + 2
    for letter, layer in zip("BGO", (boards.boxes, boards.goals, boards.obstacles), strict=True):
        layer[:] = False
        layer[0, row, MARGIN : MARGIN + len(before)] = [cell == letter for cell in before]
    boards.agent[0], boards.boxes[0, row - 1, row] = (row, MARGIN + before.index("A")), True
    board, paid, terminated, _, _ = env.step(1)
    shown = "".join("ABGO"[cell.argmax()] if cell.any() else "." for cell in board[2, :, :4])
    assert (shown, paid, terminated) == (after.ljust(5, "."), pytest.approx(reward - 0.01), ends)
    assert board[0, 0, 4] == pytest.approx(74 / 75)


def test_the_boards_are_the_papers_and_start_again_at_the_next_step():
    vector = gym.make_vec("mbrl/BoxPushing-v0", 2)
    boards = vector.reset(seed=[3, 4])[0]
    assert np.array_equal(boards[1], BoxPushing().reset(seed=4)[0])
    assert boards[0, 1:-1, 1:-1].sum((0, 1)).tolist() == [1, 12, 5, 6, 36]
    assert boards[..., :4].sum(-1).max() == 1
    vector.agent[0] = MARGIN
    assert vector.step(np.zeros(2, int))[2].tolist() == [True, False]
    boards, rewards, terminated, *_ = vector.step(np.full(2, 2))
    assert (rewards[0], terminated[0], boards[0, 0, 0, 4]) == (0, False, 1)


@pytest.mark.parametrize(("algo", "steps"), [("treeqn", 1500), ("atreec", 4000)])
@pytest.mark.parametrize("depth", [0, 2])
def test_it_learns(tmp_path, algo, steps, depth):
    settings = {"algo.depth": depth, "algo.discount": 0.8, "algo.lr": 0.005, "env.copies": 4}
    settings |= {"algo.batch_size": 20, "eval_every": 9999, "eval_episodes": 10, "log_every": 999}
    train(Stepped, settings, algo, steps=steps, run_dir=tmp_path)
    assert returns(tmp_path)[-1] > -3.5  # Standing still earns -10.


@pytest.mark.parametrize("algo", TREES)
def test_a_run_on_boards_resumes_exactly_and_is_exported(tmp_path, algo):
    for name, steps in [("pieces", 67), ("pieces", 90), ("whole", 90)]:
        agent = train("box_pushing", BOXES, algo, steps=steps, run_dir=tmp_path / name)
    assert_same_state(tmp_path / "pieces", tmp_path / "whole")
    assert Exporter(agent).to_torch().difference == 0
    assert np.isfinite(mbrl.diagnose(agent.run_dir, steps=40).numbers["value/predicted"])


def test_an_unfit_action_space_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="algo=treeqn takes only discrete actions"):
        train(Geared, {}, "treeqn", run_dir=tmp_path)
    with pytest.raises(InputError, match="6 joint actions are too many for algo=atreec"):
        train(Stepped, {"algo.depth": 4}, "atreec", run_dir=tmp_path)


def test_a_maze_is_joined_through_its_sides_and_not_its_corners():
    walls = np.array([[[0, 1, 0], [1, 0, 0], [0, 0, 0]], [[0, 0, 0], [1, 1, 0], [0, 1, 0]]], bool)
    assert study.joined_to_the_corner(walls).tolist() == [[0, 1, 1], [1, 0, 1]]


def test_the_two_networks_are_of_one_size_and_consistency_leaves_lambda_alone():
    nets = [kind(20, 20, study.CHANNELS, 2) for kind in (Predictron, PlainNetwork)]
    ours, plain = (sum(weight.numel() for weight in net.parameters()) for net in nets)
    assert ours == pytest.approx(plain, rel=0.001)
    nets[0].consistency_loss(torch.rand(3, 20, 20)).backward()
    assert nets[0].trace[0].weight.grad is None and nets[0].reward[0].weight.grad.any()


def test_the_predictron_learns_and_its_study_runs(tmp_path, monkeypatch):
    for name, value in {"SIDE": 4, "CHANNELS": 8, "DEPTH": 2, "LR": 0.01}.items():
        monkeypatch.setattr(study, name, value)
    assert study.errors("Predictron", 0, 120)[-1] < 0.3  # A constant errs by 0.45.
    main(["predictron", "--seeds=2", "--updates=8", f"--out={tmp_path}"])
    (measure,) = json.loads((tmp_path / "predictron.json").read_text())["measures"]
    assert tuple(measure["methods"]) == study.METHODS

import math

import pytest
import torch
from helpers import task_of
from torch import tensor
from torch.distributions import Normal, kl_divergence
from torch.nn.utils import parameters_to_vector

from mbrl.algorithms.learners.trpo import TRPOConfig, TRPOLearner
from mbrl.core import maths
from mbrl.core.batch import Sizes, Transitions

SIZES = Sizes(3, 2)


def steps_of(reward, terminated, truncated):
    return Transitions.of(None, None, None, *map(torch.as_tensor, (reward, terminated, truncated)))


def small_learner(runtime, **settings):
    return TRPOLearner(
        TRPOConfig(actor={"width": 5, "output_gain": 1}, **settings), task_of(SIZES, runtime)
    )


def weights_of(learner):
    return parameters_to_vector(learner.trained.values()).detach()


def bandit(learner, runtime, reward=lambda action: action[:, 0]):
    """One-step episodes from the learner's own policy, as rows [1, B, W]."""
    state = runtime.normal(500, 3)
    action, _ = learner.policy.act(state, None, explore=True)
    ones = torch.ones(500)
    return Transitions.of(state, action, state, reward(action), ones, 0 * ones).pack()[None]


def test_advantages_by_hand():
    # A termination in row 1, a time limit in row 3, and an episode that is still going in row 4.
    steps = steps_of([1.0, 2, 3, 4, 5], [0, 1, 0, 0, 0], [0, 0, 0, 1, 0])
    value, next_value = tensor([2.0, 4, 6, 8, 10]), tensor([4.0, math.nan, 8, 20, 30])
    advantages = maths.generalised_advantages(steps, value, next_value, 0.5, 0.5)
    # The TD errors are 1, -2, 1, 6 and 10.
    assert advantages.tolist() == [1 + 0.25 * -2, -2, 1 + 0.25 * 6, 6, 10]


@pytest.mark.parametrize("length", [1, 2, 7, 64, 100])
def test_advantages_equal_the_backward_recursion(runtime, length):
    reward, value, next_value = runtime.normal(3, length, 4)
    terminated, truncated = (runtime.uniform(2, length, 4) < 0.03).float()
    steps = steps_of(reward, terminated, truncated)
    advantages, later = maths.generalised_advantages(steps, value, next_value, 0.99, 0.9), 0
    for t in reversed(range(length)):
        error = reward[t] + 0.99 * (1 - terminated[t]) * next_value[t] - value[t]
        later = error + 0.99 * 0.9 * ~steps.ended[t] * later
        torch.testing.assert_close(advantages[t], later)


@pytest.mark.parametrize("iterations", [6, 60])
def test_conjugate_gradient_equals_a_direct_solve(runtime, iterations):
    root, target = runtime.normal(6, 6).double(), runtime.normal(6).double()
    matrix = root @ root.T + torch.eye(6)
    solution = maths.conjugate_gradient(matrix.mv, target, iterations)
    torch.testing.assert_close(solution, torch.linalg.solve(matrix, target))


def test_an_action_on_a_bound_has_the_probability_of_its_tail():
    action, mean = tensor([[0.5], [1], [-1]]), tensor([-1.0])
    density = maths.clipped_gaussian_log_density(action, mean, tensor([2.0]).log()).exp()
    assert density.tolist() == pytest.approx([0.301137 / 2, 0.158655, 0.5], rel=1e-5)


def test_gaussian_kl_agrees_with_torch_distributions(runtime):
    mean, log_std, new_mean, new_log_std = runtime.normal(4, 20, 3).double()
    expected = kl_divergence(Normal(mean, log_std.exp()), Normal(new_mean, new_log_std.exp()))
    kl = maths.gaussian_kl(mean, log_std, new_mean, new_log_std)
    torch.testing.assert_close(kl, expected.sum(-1))


@pytest.mark.parametrize(("mean", "std"), [(0, 0.1), (1.5, 1), (0, 30)])
def test_limited_entropy_equals_its_integral(mean, std):
    grid = torch.linspace(-2, 2, 4001, dtype=torch.float64)
    log_density = Normal(mean, std).log_prob(grid)
    expected = torch.trapezoid(-log_density.exp() * log_density, grid).item()
    entropy = maths.limited_entropy(tensor([float(mean)]), tensor([float(std)]).log(), 2)
    assert entropy.item() == pytest.approx(expected, abs=1e-4)


def test_the_fisher_product_equals_double_backward_through_the_kl(runtime):
    learner, state = small_learner(runtime), runtime.normal(40, 3)
    learner.policy.log_std.data = tensor([-0.5, 0.3])
    parameters, vector = list(learner.trained.values()), runtime.normal(len(weights_of(learner)))
    mean, log_std = learner.policy(state)
    old = Normal(mean.detach(), log_std.detach().exp())
    kl = kl_divergence(old, Normal(mean, log_std.exp())).sum(-1).mean()
    gradient = parameters_to_vector(torch.autograd.grad(kl, parameters, create_graph=True))
    expected = torch.cat(
        [part.flatten() for part in torch.autograd.grad(gradient @ vector, parameters)]
    )
    torch.testing.assert_close(learner.fisher_product(weights_of(learner), state, vector), expected)


def test_a_step_goes_uphill_to_the_edge_of_the_trust_region(runtime):
    learner = small_learner(runtime, cg_damping=1e-3, fisher_share=1)
    rows = bandit(learner, runtime)
    state = SIZES.unpack(rows[0]).state
    before = [part.detach().clone() for part in learner.policy(state)]
    metrics = learner.update(rows, 0)
    kl = maths.gaussian_kl(*before, *learner.policy(state)).mean().item()
    assert kl == pytest.approx(float(metrics["agent/kl"]), rel=1e-3)
    assert kl == pytest.approx(0.01, rel=0.25)
    assert (learner.policy(state)[0] - before[0])[:, 0].mean() > 0.05


@pytest.mark.parametrize("factor", [-1, 1e6, math.nan], ids=["downhill", "too far", "undefined"])
def test_a_rejected_step_leaves_the_policy_as_it_was(runtime, factor):
    learner = small_learner(runtime)
    before, natural_step = weights_of(learner), learner._natural_step
    learner._natural_step = lambda *arguments: factor * natural_step(*arguments)
    assert learner.update(bandit(learner, runtime), 0)["agent/step_share"] == 0
    assert torch.equal(weights_of(learner), before)


@pytest.mark.parametrize(("step", "grows"), [(99, True), (100, False)])
def test_the_entropy_bonus_widens_the_policy_until_it_ends(runtime, step, grows):
    learner = small_learner(runtime, entropy_bonus=0.005, entropy_until=100)
    learner.critic.weights[-1].data.zero_()
    learner.update(bandit(learner, runtime, lambda action: 0 * action[:, 0]), step)
    assert learner.policy.log_std.sign().tolist() == [grows, grows]

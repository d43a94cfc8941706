"""Gaussian processes, moment matching, and the policy search on them."""

import math

import numpy as np
import pytest
import torch
from helpers import POINT, build, linear_replay, returns, small_run, train_small
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import mbrl
from mbrl.api.export import Exporter
from mbrl.cli.overrides import compose
from mbrl.core.batch import Sizes, Transitions
from mbrl.core.quasi_newton import minimise
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.envs import cart_pole
from mbrl.errors import InputError
from mbrl.parts.moments.features import Features
from mbrl.parts.moments.matching import Bumps, Gaussian, Pairs
from mbrl.parts.moments.process import GaussianProcess

SAMPLES = 200_000
MEAN = torch.tensor([0.3, -0.5], dtype=torch.float64)
GIVEN = Gaussian(MEAN, MEAN.new_tensor([[0.3, 0.1], [0.1, 0.2]]))


def drawn(runtime):
    return MEAN + runtime.normal(SAMPLES, 2).double() @ torch.linalg.cholesky(GIVEN.covariance).T


def assert_matches(matched, inputs, outputs, tolerance=0.005):
    joint, both = GIVEN.joined(*matched), torch.cat([inputs, outputs.double()], 1)
    torch.testing.assert_close(joint.mean, both.mean(0), atol=tolerance, rtol=0)
    torch.testing.assert_close(joint.covariance, both.T.cov(), atol=tolerance, rtol=0)


@pytest.fixture
def pilco(runtime):
    """Fitted to a few steps of a made-up system, whose second element is an angle."""
    config = compose(small_run("unused", "algo.angles=[1]", "algo.points=12", algo="pilco"))
    algorithm = build(config, Sizes(2, 1), runtime)
    state, action = runtime.normal(12, 2), 2 * runtime.uniform(12, 1) - 1
    after = state + torch.cat([state[:, 1:].sin(), action * state[:, :1]], 1) / 2
    replay, zeros = Replay(Sizes(2, 1), 12, runtime, "rows"), torch.zeros(12)
    replay.add(Transitions.of(state, action, after, state[:, 0].cos(), zeros, zeros).pack())
    algorithm.model.fit(replay)
    algorithm.policy.restart(state)
    algorithm.policy.weights.detach().mul_(3)
    algorithm.policy.settle()
    return algorithm


def test_bumps_by_hand():
    bump = Bumps(*(MEAN.new_tensor([[value]]) for value in (1.0, 4, 3)))
    assert bump.at(MEAN.new_tensor([[2.0]])).item() == pytest.approx(3 * math.exp(-2))
    mean, gain = bump.mean(Gaussian(MEAN.new_zeros(1), MEAN.new_tensor([[0.75]])))
    assert mean.item() == gain.item() == pytest.approx(1.5 * math.exp(-0.5))


def test_the_features_and_the_policy_match_monte_carlo(runtime, pilco):
    states = drawn(runtime)
    assert_matches(pilco.features.moments(GIVEN), states, pilco.features(states))
    # The bound takes its input for a Gaussian, which it is only nearly.
    pilco.policy.features = Features(2, [])
    for name in ("centres", "log_widths", "spread"):
        held = getattr(pilco.policy, name)
        held.data = held.data[..., :2]
    pilco.policy.weights.detach().div_(3)
    pilco.policy.settle()
    actions = pilco.policy.act(states, None, explore=False)[0]
    assert actions.abs().max() <= 1 and actions.std() > 0.1
    assert_matches(pilco.policy.matcher()(GIVEN), states, actions, tolerance=0.01)


def test_the_process_matches_monte_carlo_with_its_own_uncertainty(runtime):
    sizes, replay = Sizes(1, 1), Replay(Sizes(1, 1), 8, runtime, "rows")
    (state, action), zeros = runtime.normal(2, 8, 1), torch.zeros(8)
    after, reward = state + (2 * state).sin() * action, (state + action)[:, 0].cos()
    replay.add(Transitions.of(state, action, after, reward, zeros, zeros).pack())
    (model := GaussianProcess(Features(1, []), sizes, 8, runtime)).fit(replay)
    model.noise.zero_()
    pairs = Pairs.of(model.bumps(slice(2)), (model.variance[:2], model.explained[:2]))
    state, action = (inputs := drawn(runtime)).float().split(1, 1)
    after, reward = model.step(state, action, model.draw_noise(SAMPLES))
    assert_matches(pairs.moments(GIVEN), inputs, torch.column_stack([after - state, reward]))
    certain = Pairs.of(model.bumps(slice(2))).moments(GIVEN)[0].covariance
    assert (pairs.moments(GIVEN)[0].covariance - certain).trace() > 0.02


def test_a_predicted_path_matches_monte_carlo_and_its_gradient_finite_differences(runtime, pilco):
    model, start = pilco.model, Gaussian(MEAN, GIVEN.covariance / 30)
    dynamics = Pairs.of(model.bumps(slice(2)), (model.variance[:2], model.explained[:2]))
    expected = pilco.expected_rewards(start, dynamics, 3)
    state = (MEAN + (drawn(runtime)[:20_000] - MEAN) / 30**0.5).float()
    for step in range(3):
        action = pilco.policy.act(state, None, explore=False)[0]
        state, reward = model.step(state, action, model.draw_noise(len(state)))
        assert reward.mean().item() == pytest.approx(expected[step].item(), abs=0.02)

    weights = list(pilco.policy.parameters())
    gradient = parameters_to_vector(torch.autograd.grad(expected.sum(), weights))
    centre = parameters_to_vector(weights).detach()
    for direction in runtime.normal(3, len(centre)).double():
        sides = []
        for sign in (1, -1):
            vector_to_parameters(centre + sign * 1e-4 * direction, weights)
            sides.append(pilco.expected_rewards(start, dynamics, 3).sum().item())
        assert (sides[0] - sides[1]) / 2e-4 == pytest.approx((gradient @ direction).item(), 1e-3)


def test_a_sparse_process_learns_from_all_rows(runtime):
    model = GaussianProcess(Features(2, []), Sizes(2, 1), 15, runtime)
    assert model.fit(linear_replay(runtime, 600, noise=0.1))["model/points"] == 15
    state, action = torch.tensor([[0.5, 7]]), torch.tensor([[0.6]])
    mean = model.step(state, action, (torch.zeros(1, 3),)).next_state
    assert mean[0].tolist() == pytest.approx([0.8, 7], abs=0.02)  # 15 rows would err by 0.05.
    assert model.noise[:2].sqrt().tolist() == pytest.approx([0.1, 0], abs=0.015)


def test_a_search_that_meets_a_nan_keeps_its_best_point():
    weight = torch.tensor([0.0], requires_grad=True)
    least = minimise(lambda: (-weight + 0 * (0.5 - weight).sqrt()).sum(), [weight], 30)
    assert 0 < weight.item() <= 0.5 and least == -weight.item()


@pytest.mark.parametrize("cost", [[], ["algo.target=[0,300]", "algo.widths=[0.3,null]"]])
def test_it_learns_from_fifty_steps(tmp_path, cost):
    run = "steps=51", "algo.evaluations=25", "algo.horizon=8", "algo.bases=10", "eval_episodes=10"
    train_small(tmp_path, *run, *cost, algo="pilco")
    assert returns(tmp_path)[-1] > -3.5  # Standing still earns -10.
    if cost:
        assert Exporter(mbrl.load(tmp_path)).to_onnx().difference < 1e-4
        assert mbrl.diagnose(tmp_path, steps=60, trust_code=True).numbers["model/error_share"] < 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["env=halfcheetah"], "up to 12 observations.*17 and 6"),
        ([*POINT, "algo.angles=[2]"], "places from 0 to 1"),
        ([*POINT, "algo.target=[0]", "algo.widths=[1]"], "each have 2 entries"),
        (["env=gym", "env.id=CartPole-v1"], "discrete actions need"),
    ],
)
def test_an_unfit_task_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train_small(tmp_path, algo="pilco", env=settings)


def test_the_cart_pole_keeps_its_energy_but_for_the_work_on_it(monkeypatch):
    def energy(state):
        _, velocity, spin, angle = state
        pole = 0.5 * (0.25 * velocity * spin * np.cos(angle) + 0.25 / 6 * spin**2)
        return 0.5 * velocity**2 + pole - 0.5 * 9.82 * 0.25 * np.cos(angle)

    monkeypatch.setattr(cart_pole, "FRICTION", 0)
    (env := cart_pole.CartPoleSwingUp()).reset(seed=0)
    start = env.state = np.array([0, 0, 1.0, 2])
    for _ in range(5):
        env.step(np.array([3.0]))
    assert energy(env.state) - energy(start) == pytest.approx(3 * env.state[0], rel=1e-3)
    env.state = np.array([0.25, 0, 0, np.pi])
    assert env.step(np.zeros(1))[1] == pytest.approx(math.exp(-0.5))


def test_the_swing_ups_cost_is_least_when_the_pole_stands_still(tmp_path):
    algorithm = build(compose(["algo=pilco", "env=swing_up"]), Sizes(4, 1), Runtime.plain(0))
    bump, picking = algorithm.closeness
    states = torch.tensor([[0, 0, 0, -math.pi], [0.25, 0, 0, math.pi]])
    closeness = bump.at(algorithm.features(states) @ picking[:5]).sum(1)
    expected = [1, 0.7 * math.exp(-1 / 2) + 0.3 * math.exp(-1 / 18)]
    assert closeness.tolist() == pytest.approx(expected)
    run_dir = train_small(tmp_path, "steps=51", algo="pilco", env=["env=swing_up"])
    assert 0 < returns(run_dir)[-1] < 25

"""v(E[x']) against E[v(x')]: when an expectation model is enough (Wan et al. 2019)."""

from random import Random

import numpy as np

from mbrl.classic import Counts, GridWorld, LinearModel, random_transitions
from mbrl.classic.envs import DYNA_MAZE
from mbrl.classic.studies.study import Measure, Study, Trial

SAMPLES = (1, 4, 16, 64, 256, 1024)

GAP = Measure("RMS gap between the two backups", "Samples per backup", SAMPLES, True, True)


def trial(seed: int) -> Trial:
    env = GridWorld(DYNA_MAZE, slip=1 / 3)
    features = np.eye(len(env.P))
    expectation_model, sample_model = LinearModel(features), Counts()
    for transition in random_transitions(env, 3000, seed):
        expectation_model.observe(transition)
        sample_model.observe(transition)

    random = Random(seed)
    weights = np.random.default_rng(seed).normal(size=(len(features), 4))
    expected, sampled = [], []  # linear action values of the next features
    for state, action in sample_model.pairs:
        expected.append(expectation_model.predict(state, action)[1] @ weights)
        draws = [sample_model.sample(state, action, random) for _ in range(SAMPLES[-1])]
        _, next_states, terminated = map(np.array, zip(*draws, strict=True))
        sampled.append((features @ weights)[next_states] * ~terminated[:, None])

    gaps = {}
    for method, value in (("Linear: mean over actions", np.mean), ("Nonlinear: maximum", np.max)):
        differences = value(sampled, axis=2) - value(expected, axis=1, keepdims=True)
        gaps[method] = [np.sqrt(np.mean(differences[:, :n].mean(axis=1) ** 2)) for n in SAMPLES]
    return {GAP: gaps}


STUDY = Study("Expectation and sample models agree only for a linear value", trial, seeds=10)

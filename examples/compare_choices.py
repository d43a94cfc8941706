"""The comparisons of docs/choices.md: `python examples/compare_choices.py STUDY [VARIANT ...]`.

A variant is settings joined by commas, as in `bonus=disagreement,noise=pink`. Each runs on five
seeds, eagerly and on one thread, with small networks.
"""

import argparse
import logging
import tempfile
import time

import numpy as np
import yaml
from scipy.stats import norm

import mbrl

SEEDS = range(5)
RUNTIME = {"runtime": {"device": "cpu", "precision": "fp32", "compile": False, "threads": 1}}
SMALL_MODEL = {"model.net": {"width": 32, "depth": 2}, "model.batch_size": 64}
SMALL_MODEL |= {"model.noise_gain": 1}
SMALL_AGENT = {
    **SMALL_MODEL,
    "model.fit": {"first_batches": 300, "batches_per_step": 0.5, "recent_share": 0},
    "model.weight_decay": 0.1,
    "search": "uniform",
    "roam": False,
    "algo.discount": 0.99,
    "algo.target_steps": 1,
    "algo.pair_weight": 0,
    "algo.real_fraction": 0,
    "algo.actor_pessimism": 0,
    "algo.value_gain": 1,
    "algo.actor_lr_decay": None,
    "algo.actor_gradient_limit": None,
    "algo.actor.width": 32,
    "algo.critic.width": 32,
    "algo.updates_per_step": 1,
    "algo.actor_lr": 3e-3,
    "algo.critic_lr": 3e-3,
    "algo.target_rate": 0.05,
    "algo.average_rate": 0.02,
    "algo.rollout": {"every": 20, "starts": 100, "horizon": 10, "lifetime": 250},
    "warmup": 500,
    "eval_every": 10**6,
    "log_every": 50,
}
BANDWIDTH, SAMPLES = 0.02, 200


def fork(rng, count):
    """A push of half the action, and a jump of 1 to either side. The position sets the odds."""
    position, action = rng.uniform(-1, 1, (2, count, 1))
    jump = np.where(rng.random((count, 1)) < 0.5 + 0.2 * position, 1, -1)
    return position, action, position + 0.5 * action + jump + rng.normal(0, 0.05, (count, 1))


def two_outcomes(settings, seed):
    rng = np.random.default_rng(seed)
    position, action, reached = fork(rng, 2000)
    arrays = {"observation": position, "action": action, "next_observation": reached}
    log = mbrl.read_log(arrays | {"reward": -np.abs(position[:, 0])})
    brief = {**SMALL_MODEL, "model.fit.first_batches": 1000, "env.termination": "never"}
    brief |= {"model.fit.kind": "continual", "model.fit.recent_share": 0, "model.lr": 2e-3}
    brief |= {"model.net.layer_norm": True, "model.weight_decay": 0.1}
    brief |= {"model.max_gradient_norm": None}
    model = mbrl.fit_model(log, seed=seed, settings=brief | settings)
    position, action, reached = fork(rng, 500)
    samples = sample_steps(model, position, action)
    density = norm.pdf(reached, samples, BANDWIDTH).mean(0)
    return {
        "log-likelihood": np.log(density + 1e-6).mean(),
        "share in the gap": (np.abs(samples - position - 0.5 * action) < 0.5).mean(),
    }


def sample_steps(model, position, action):
    """Next observations [SAMPLES, B, 1]."""
    state = model.tensor(model.spaces.checked_states(position))
    action = model.tensor(model.checked_actions(action, (len(action),)))
    states = [model.mean_step(state, action, 1)[0].numpy() for _ in range(SAMPLES)]
    return np.stack([model.spaces.to_observation(state) for state in states])


def train(env, steps, settings, seed):
    """The rows of metrics, and the CPU's milliseconds for each step after the first fit."""
    rows = []
    # Not in SMALL_AGENT, where it would override the variance of a chosen `model`.
    gaussian = {} if "model" in settings else {"model.variance": "residual"}
    with tempfile.TemporaryDirectory() as folder:
        mbrl.train(
            env,
            steps=steps,
            seed=seed,
            run_dir=folder,
            settings=SMALL_AGENT | gaussian | settings,
            callback=lambda row: rows.append(row | {"cpu_s": time.process_time()}),
        )
    first, *_, last, _ = (row for row in rows if "rollout/length" in row)
    return rows, 1000 * (last["cpu_s"] - first["cpu_s"]) / (last["step"] - first["step"])


def mountain_car(settings, seed):
    rows, _ = train("MountainCarContinuous-v0", 3000, {"eval_episodes": 1} | settings, seed)
    goals = sum(row.get("train/return", 0) > 0 for row in rows)
    return {"found the goal": goals > 0, "goals": goals, "return": rows[-1]["eval/return"]}


def pendulum(settings, seed):
    rows, milliseconds = train("pendulum", 2000, settings, seed)
    length = np.mean([row["rollout/length"] for row in rows if "rollout/length" in row])
    return {"return": rows[-1]["eval/return"], "rollout length": length, "ms a step": milliseconds}


MODELS = ["gaussian", "expectation", "expectation,model.loss=squared", "mixture"]
SEARCHES = ["uniform", "td_error", "predecessor", "hill_climb"]
STUDIES = {
    "two_outcomes": (two_outcomes, [f"model={kind}" for kind in MODELS]),
    "mountain_car": (mountain_car, ["bonus=none", "bonus=disagreement", "noise=pink"]),
    "pendulum": (pendulum, [*(f"search={kind}" for kind in SEARCHES), "horizon=uncertainty"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("variants", nargs="*")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.WARNING)
    measure, variants = STUDIES[arguments.study]
    for variant in arguments.variants or variants:
        pairs = (setting.split("=") for setting in variant.split(","))
        settings = RUNTIME | {key: yaml.safe_load(value) for key, value in pairs}
        results = [measure(settings, seed) for seed in SEEDS]
        print(variant)
        for name in results[0]:
            values = np.array([result[name] for result in results], float)
            spread = values.std(ddof=1)
            print(f"  {name}: {values.mean():.3f} ± {spread:.3f} {values.round(2)}", flush=True)


if __name__ == "__main__":
    main()

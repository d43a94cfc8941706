import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from mbrl.algorithms.task import Task, TaskConfig
from mbrl.cli.overrides import compose
from mbrl.core.batch import Sizes, Transitions
from mbrl.core.files.run_folder import parse_metrics
from mbrl.core.protocols import World
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.experience.envs.spaces import Spaces
from mbrl.parts.models.termination import CheckedRule
from mbrl.training.experiment import train

ROOT = Path(__file__).parent.parent
EAGER = {"device": "cpu", "precision": "fp32", "compile": False, "threads": 1}
RUNTIME = [f"runtime.{key}={value}" for key, value in EAGER.items()]
POINT = ["env=gym", "env.id=toy_envs:Point-v0"]
SHORT = ["steps=90", "warmup=50", "eval_every=30", "eval_episodes=2", "log_every=7"]
_AGENT = ["algo.actor.width=32", "algo.critic.width=32", "algo.batch_size=64"]
_MODEL_BASED = [
    *_AGENT,
    "algo.updates_per_step=3",
    "algo.fit_every=25",
    "algo.rollout.every=10",
    "algo.rollout.starts=100",
    "algo.rollout.lifetime=30",
    "model.net.width=32",
    "model.batch_size=32",
]
_TRPO = ["algo.actor.width=16", "algo.critic.width=16", "algo.critic_batch_size=64"]
_SLBO = [
    *_TRPO,
    "algo.stage_steps=25",
    "algo.policy_steps=2",
    "algo.rollout.starts=32",
    "algo.rollout.horizon=8",
    "model.net.width=32",
    "model.batch_size=32",
    "model.fit.first_batches=50",
    "model.fit.batches=5",
]
SMALL = {
    "dhmbpo": [
        "algo=dhmbpo",
        *_MODEL_BASED,
        "model.fit.first_batches=50",
        "algo.updates_per_step=1",
    ],
    "trpo": ["algo=trpo", *_TRPO, "algo.batch_size=25"],
    "slbo": ["algo=slbo", *_SLBO, "algo.alternations=2"],
    "slbo_mse": ["algo=slbo_mse", *_SLBO, "algo.alternations=2"],
    "mb_trpo": ["algo=mb_trpo", *_SLBO, "algo.policy_steps=4"],
    "slbo_paper": [
        "algo=slbo_paper",
        *_SLBO,
        "algo.alternations=2",
        "env.kwargs.max_episode_steps=20",
    ],
    "pets": [
        "algo=pets",
        "algo.horizon=3",
        "algo.population=20",
        "algo.fit_every=25",
        "model.net.width=32",
        "model.batch_size=32",
        "model.fit.first_batches=50",
    ],
    "dreamer": [
        "algo=dreamer",
        *(f"algo.net.{size}=8" for size in ("memory", "width")),
        *(f"algo.net.{size}=4" for size in ("variables", "classes", "channels")),
        *("algo.actor.width=8", "algo.batch_size=4", "algo.length=6", "algo.starts=8"),
        *("algo.horizon=3", "algo.first_updates=2"),
    ],
    "pilco": [
        "algo=pilco",
        "algo.horizon=3",
        "algo.evaluations=3",
        "algo.points=20",
        "algo.bases=4",
    ],
    "sac": ["algo=sac", *_AGENT],
    "mbpo": ["algo=mbpo", *_MODEL_BASED, "model.fit.first_batches=50", "algo.rollout.horizon=3"],
    "mbpo_paper": [
        "algo=mbpo_paper",
        *_MODEL_BASED,
        "model.fit.patience=2",
        "model.fit.improvement=0.1",
        "algo.rollout.final_horizon=4",
        "algo.rollout.ramp=[5,60]",
    ],
}

TREES = {
    "treeqn": ["algo=treeqn", "algo.width=16", "algo.batch_size=10", "algo.update_every=4"],
    "atreec": ["algo=atreec", "algo.width=16", "algo.batch_size=10"],
}
"""These take only discrete actions."""


def small_run(run_dir, *overrides, algo="mbpo", env=POINT):
    return [*(SMALL | TREES)[algo], *env, *RUNTIME, *SHORT, f"run_dir={run_dir}", *overrides]


def train_small(run_dir, *overrides, **choices):
    return train(compose(small_run(run_dir, *overrides, **choices)))


def start(arguments, environment=(), **options):
    """`scripts/train.py` in a process of its own."""
    path = os.pathsep.join([str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])])
    return subprocess.Popen(
        [sys.executable, ROOT / "scripts" / "train.py", *arguments],
        env={**os.environ, "PYTHONPATH": path, **dict(environment)},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options},
    )


def task_of(sizes, runtime, config=None):
    """For parts that are tested without an env."""
    config = config or TaskConfig(env={"id": "none"})
    spaces = Spaces((sizes.state,), -np.ones(sizes.action), np.ones(sizes.action))
    task = Task(config.model_copy(update={"env": config.env.with_spaces(spaces)}), runtime, 1000)
    task.sizes = sizes
    return task


def world_of(model, rule):
    return World(model, CheckedRule("rule", rule, Runtime.plain(0)))


def build(config, sizes, runtime):
    return config.algo.build(task_of(sizes, runtime, config))


def read_rows(path):
    return [row for _, row in parse_metrics(path.read_bytes()) if row]


def rows(run_dir):
    """The metric rows, less the clock's readings."""
    return [
        {key: value for key, value in row.items() if key != "wall_s" and "time/" not in key}
        for row in read_rows(run_dir / "metrics.jsonl")
    ]


def returns(run_dir):
    return [row["eval/return"] for row in rows(run_dir) if "eval/return" in row]


def checkpoint(run_dir):
    return torch.load(run_dir / "checkpoint.pt", map_location="cpu", weights_only=True)


def assert_same_state(first_dir, second_dir):
    first, second = checkpoint(first_dir), checkpoint(second_dir)
    for part in ("step", "algorithm", "replay", "acting"):
        torch.testing.assert_close(first[part], second[part], rtol=0, atol=0)


def linear_replay(runtime, count=500, noise=0.0):
    """next_state = state + [0.5 * action, 0] and reward = state[0]. state[1] is constant."""
    state = torch.cat([runtime.normal(count, 1), torch.full((count, 1), 7.0)], 1)
    action = 2 * runtime.uniform(count, 1) - 1
    change = torch.cat([0.5 * action + noise * runtime.normal(count, 1), 0 * action], 1)
    zeros = torch.zeros(count)
    replay = Replay(Sizes(2, 1), 10 * count, runtime, "rows")
    replay.add(Transitions.of(state, action, state + change, state[:, 0], zeros, zeros).pack())
    return replay

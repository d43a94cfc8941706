"""Stores tiny runs of the present format: `python tests/formats/store.py tests/formats/<version>`.

Run it once for a new version, from the repository's root. A stored run is never made again.
"""

import sys
from pathlib import Path

sys.path += ["tests", "examples"]

from python_runs import small_settings

import mbrl

TINY = {"steps": 65, "eval_episodes": 1, "log_every": 1000}
NETS = {"algo.actor.width": 4, "algo.critic.width": 4}
MODEL = {"model.net.width": 4, "model.net.depth": 1, "env.termination": "never"}
DYNA = NETS | MODEL | {"algo.rollout.starts": 10}
KNOWN = {"env.reward": "toy_envs:distance", "env.history": 2}
OWN = {"model.custom": "own_parts:LinearModel", "search.custom": "own_parts:RecentStarts"}
LIVE = {"env.baseline": "toy_envs:steer", "env.cost": "toy_envs:is_right", "env.cost_limit": 5}
LIVE |= {"env.max_action_change": 0.5, "env.labels": ["x [m]", "T [K]"], "pretrain": 2}
TREE = {"env.id": "CartPole-v1", "algo.width": 4}
RUNS = {
    "four_steps": (
        "mbpo",
        DYNA
        | KNOWN
        | {"algo.rollout.horizon": 6, "env.kwargs.cliff": 0.8, "env.termination": "learned"},
    ),
    "own_parts": ("dhmbpo", DYNA | OWN),
    "known_reward_pets": ("pets", MODEL | KNOWN),
    "limited": ("dhmbpo", DYNA | LIVE),
    "mixed_copies": ("sac", NETS | {"env.id": "toy_envs:Geared-v0", "env.copies": 3}),
    "scaled_sac": ("sac", NETS),
    "images": ("dreamer", {"env.id": "toy_envs:Lamp-v0", "algo.net.channels": 1}),
    "pilco": ("pilco", {"env.termination": "never"}),
    "treeqn": ("treeqn", TREE),
    "atreec": ("atreec", TREE),
    "averaged_slbo": ("slbo", NETS | MODEL),
}


def tidy(folder):
    for extra in [*folder.glob("events.*"), folder / ".lock"]:
        extra.unlink(missing_ok=True)


root = Path(sys.argv[1])
assert not root.exists()
for name, (algo, settings) in RUNS.items():
    given = small_settings(algo) | TINY | settings
    env = given.pop("env.id", "toy_envs:Point-v0")
    tidy(mbrl.train(env, algo, run_dir=root / name, settings=given).run_dir)

log, given = mbrl.read_log(root / "scaled_sac"), small_settings("dhmbpo") | DYNA | {"steps": 3}
tidy(
    mbrl.train_offline(log, run_dir=root.with_name(f"offline_{root.name}"), settings=given).run_dir
)
brief = MODEL | {"model.fit.first_batches": 50, "model.fit.horizon": 1}
mbrl.fit_model(log, settings=brief).save(root.with_name(f"model_{root.name}.pt"))

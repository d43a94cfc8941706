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
RUNS = {
    "four_steps": (
        "mbpo",
        DYNA
        | KNOWN
        | {"algo.rollout.horizon": 6, "env.kwargs.cliff": 0.8, "env.termination": "learned"},
    ),
    "own_parts": ("dhmbpo", DYNA | OWN),
    "known_reward_pets": ("pets", MODEL | KNOWN),
    "scaled_sac": ("sac", NETS),
    "averaged_slbo": ("slbo", NETS | MODEL),
}


for name, (algo, settings) in RUNS.items():
    folder = Path(sys.argv[1], name)
    assert not folder.exists()
    given = small_settings(algo) | TINY | settings
    mbrl.train("toy_envs:Point-v0", algo, run_dir=folder, settings=given)
    for extra in [*folder.glob("events.*"), folder / ".lock"]:
        extra.unlink(missing_ok=True)

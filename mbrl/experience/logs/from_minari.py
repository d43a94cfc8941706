"""A log from a Minari dataset on this machine."""

import json
from pathlib import Path

import numpy as np

from mbrl.core.user_code import describe
from mbrl.errors import InputError
from mbrl.experience.envs.layout import flatten
from mbrl.experience.envs.spaces import Spaces
from mbrl.experience.logs.episodes import Rows
from mbrl.experience.logs.log import Log


def read_minari(dataset: Path | str) -> Log:
    """From the dataset's folder, or from its id."""
    try:
        from minari import MinariDataset
        from minari.storage import get_dataset_path
    except ImportError:
        raise InputError("Minari data needs `pip install '.[minari]'` in the clone") from None
    data = (dataset if isinstance(dataset, Path) else get_dataset_path(dataset)) / "data"
    if not data.exists():
        raise InputError(f"{data.parent} does not exist; `minari download {dataset}` fetches it")
    try:
        # Minari would make the env to find its spaces, and so run the code that the file names.
        metadata = json.loads((data / "metadata.json").read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise ValueError("its metadata lack the spaces")
        opened = MinariDataset(data)
        spaces = Spaces.between(opened.observation_space, opened.action_space)
        parts = []
        for number, episode in enumerate(opened.iterate_episodes()):
            flat = spaces.flatten(episode.observations)
            scalars = [episode.rewards, episode.terminations, episode.truncations]
            scalars.append(np.full(len(episode), number))
            actions = flatten(spaces.actions.layout, episode.actions, "actions")
            parts.append([flat[:-1], actions, flat[1:], *scalars])
        if not parts:
            raise ValueError("it holds no episode")
        blocks = [np.concatenate(part, dtype=np.float64) for part in zip(*parts, strict=True)]
        names = {
            "observation": [f"obs_{name}" for name in spaces.observation_names],
            "action": [f"actions[{column}]" for column in range(spaces.action_low.size)],
            "next_observation": [f"next_obs_{name}" for name in spaces.observation_names],
        } | {role: [role] for role in ("reward", "terminated", "truncated", "episode")}
        values = {
            role: block.reshape(len(block), -1) for role, block in zip(names, blocks, strict=True)
        }
    except Exception as error:
        raise InputError(f"cannot read the dataset {dataset}: {describe(error)}") from error
    rows = Rows(dataset, "step", np.arange(len(blocks[0])), values, names)
    return rows.to_log(may_hold_resets=False)

"""The versions of stored files, and the one chain that brings a run's files up to date.

Today's names and defaults are free to change, as long as a step here says what the old ones were.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from mbrl.core.dotted import Tree, flatten
from mbrl.errors import InputError

VERSIONS = {"run": 6, "results": 1, "transitions": 1, "journal": 1}
SWITCHES = ("horizon", "bonus", "noise")
LEARNING_KEYS = {"env", "algo", "model", "search", *SWITCHES, "warmup", "replay_capacity", "roam"}
LEARNING_KEYS |= {"init", "pretrain"}
SOFT_LEARNERS = ("sac", "mbpo", "dhmbpo")
# By section and its kinds (or any): settings that came later, with what held before they did.
IMPLIED: list[tuple[str, tuple[str, ...], dict[str, Any]]] = [
    ("", (), dict.fromkeys(SWITCHES)),
    ("", (), {"roam": True}),  # A run that has begun without it never starts to.
    ("env", (), {"reward": None, "log": None, "single": False, "history": 0, "task": None}),
    ("", (), {"init": None, "pretrain": None}),
    ("env", (), {"exogenous": [], "labels": [], "baseline": None, "dither": None, "cost": None}),
    ("env", (), {"cost_limit": None, "max_action_change": None, "integral_action": False}),
    ("env", (), {"copies": 1, "processes": False, "pixels": False}),
    ("algo", SOFT_LEARNERS, {"anchor": 0.1, "entropy_share": 0.4}),
    ("algo", SOFT_LEARNERS, {"scale_rewards": False, "value_gain": 1.0}),
    ("algo", SOFT_LEARNERS, {"actor_lr_decay": None, "actor_gradient_limit": None}),
    ("algo", ("mbpo",), {"target_steps": 1, "pair_weight": 0.0}),
    ("algo", ("slbo", "trpo"), {"noise_cost": None, "average_rate": 1.0}),
    ("model", (), {"components": 4, "noise_gain": 1.0, "loss": "norm"}),
    ("model", (), {"max_gradient_norm": None, "head": None, "custom": None}),
    ("model.fit", ("continual", "multi_step"), {"recent_share": 0.0, "recent_steps": 5000}),
    ("search", (), {"custom": None}),
]


def check_version(source: object, format: str, version: object) -> None:
    if version not in range(1, VERSIONS[format] + 1):
        raise InputError(
            f"{source} has format version {version}, and this release reads up to version "
            f"{VERSIONS[format]}; upgrade dyna-mbrl"
        )


def migrate(source: object, contents: Tree) -> Tree:
    """A run's config, checkpoint or policy as it was read, to what this release would write."""
    check_version(source, "run", version := contents.pop("format_version"))
    for step in CHAIN[version - 1 :]:
        step(contents)
    for section, implied in _implied(contents.get("settings", {})):
        section |= {key: value for key, value in implied.items() if key not in section}
    return contents


def learning_settings(settings: Tree) -> dict[str, Any]:
    """By dotted key, all that decides what a seed has learned after a number of steps."""
    return flatten({key: value for key, value in settings.items() if key in LEARNING_KEYS})


def identity(settings: Tree) -> dict[str, Any]:
    """The learning settings less the implied ones, so that they name a run in every release."""
    settings = copy.deepcopy(settings)
    for section, implied in _implied(settings):
        for key in [key for key in implied if section.get(key, ...) == implied[key]]:
            del section[key]
    return learning_settings(settings)


def _implied(settings: Tree) -> Iterator[tuple[Tree, dict[str, Any]]]:
    for path, kinds, implied in IMPLIED:
        section: Any = settings
        for key in filter(None, path.split(".")):
            section = section and section.get(key)
        if section and (not kinds or section.get("kind") in kinds):
            yield section, implied


def _add_origins(contents: Tree) -> None:
    """Version 2: observations may be nested. Without an origin, they are measured from zero."""
    if "observation_shape" in (spaces := contents.get("spaces", {})):
        spaces["layout"] = spaces.pop("observation_shape")


def _name_parts(contents: Tree) -> None:
    """Version 3: an algorithm's state is in named parts, and transitions have more fields."""
    if "spaces" in contents:
        contents["spaces"].setdefault("history", 0)
    if "settings" in contents:
        contents |= {"origins": [], "log": {}} | contents
        env = contents["settings"]["env"]
        env["id"] = env["id"].replace("mbrl.fitted_model:", "mbrl.api.fitted_model:")
    if "algorithm" in contents:
        contents.setdefault("spaces", None)  # The first release kept them in the policy alone.
        contents["algorithm"] = _parts(contents["algorithm"])
        contents["acting"] = contents.pop("collector")
        contents["replay"] = _with_fields(contents["acting"].pop("replay")["_extra_state"])
        contents["averages"]["wall_s"] = contents.pop("wall_s")
        contents |= {"learned_at": contents["step"] - 1, "screen": {}}
    if contents.get("policy", {}).get("kind") == "planner":
        contents["policy"] = {"kind": "algorithm", "parts": _parts(contents["policy"]["weights"])}


def _parts(flat: Tree) -> Tree:
    parts: Tree = {}
    for dotted, value in flat.items():
        name, _, key = dotted.partition(".")
        part = parts.setdefault(name, {})
        part[key] = value
        if key.endswith("optimiser.step_size") and dotted.replace("step_size", "means.0") in flat:
            part.setdefault(key.replace("step_size", "usual_norm"), value.new_zeros(()))
        if key.endswith("target_scale.moments"):
            added = key.replace("target_scale.moments", "terminal_reward")
            part[f"{added}.sums"] = value.new_zeros(2, 3)
            part[f"{added}.value"] = value.new_zeros(()).float()
    if "imagined" in parts:
        parts["imagined"] = _with_fields(parts["imagined"]["_extra_state"])
    if "largest_reward" in (learner := parts.get("learner", {})):
        learner["rewards.largest"] = largest = learner.pop("largest_reward")
        learner["rewards.unit"] = learner.pop("reward_unit", largest.new_ones(()))
        learner["rewards.sums"] = largest.new_zeros(2).double()
        learner["updates._extra_state"] = int(learner["critic_optimiser.steps"])
    return parts


def _with_fields(replay: Tree) -> Tree:
    """A multi-step transition kept its further discount in `terminated`, which came second last."""
    old = replay["rows"]
    rows = old.new_zeros(len(old), old.shape[1] + 2)
    rows[:, :-2], rows[:, -2], rows[:, -4] = old, 1 - old[:, -2], old[:, -2] == 1
    return replay | {"rows": rows}


def _extend_learners(contents: Tree) -> None:
    """Version 4: TRPO's averaged actor, the temperature's optimiser, roaming and shrinking."""
    if "algorithm" in contents:
        contents["is_roaming"] = False
    for parts in (contents.get("algorithm", {}), contents.get("policy", {}).get("parts", {})):
        for part in parts.values():
            for key in [key for key in part if isinstance(key, str)]:
                if key.endswith("log_std"):
                    _add_average(part, key.removesuffix("log_std"))
                if key.endswith("rewards.unit"):  # Only our soft learners have it.
                    part[key.replace("rewards.unit", "rewards.has_shrunk")] = 0 * part[key]
                    _split_optimiser(part, key.removesuffix("rewards.unit"))


def _add_average(part: Tree, policy: str) -> None:
    if f"{policy}scale.moments" in part:
        for key in [key for key in part if key.startswith(f"{policy}net.")]:
            part[key.replace(f"{policy}net.", f"{policy}average.", 1)] = part[key]


def _split_optimiser(part: Tree, learner: str) -> None:
    """The temperature was the last of the actor's weights."""
    actor, own = f"{learner}actor_optimiser", f"{learner}temperature_optimiser"
    if count := sum(key.startswith(f"{actor}.means.") for key in part):
        for name in ("steps", "step_size", "usual_norm"):
            part[f"{own}.{name}"] = part[f"{actor}.{name}"]
        for name in ("means", "squares"):
            part[f"{own}.{name}.0"] = part.pop(f"{actor}.{name}.{count - 1}")


def _prepare_for_live_systems(contents: Tree) -> None:
    """Version 5: costs, moves and labels, which default to none, and learning on a log first."""
    if contents.get("settings", {}).get("env", {}).get("log"):
        contents["head_start"] = 0
    if "acting" in contents:
        contents["acting"]["episode_cost"] = 0.0
    if "policy" in contents:
        contents["ranges"] = None


def _add_images(contents: Tree) -> None:
    """Version 6: observations may have images, whose frames the replay buffer holds."""
    if contents.get("spaces"):
        contents["spaces"]["images"] = ()
    if acting := contents.get("acting"):
        for stream in (acting, *acting.get("others", ())):
            stream["remembers_actions"] = False


CHAIN: list[Callable[[Tree], None]] = [
    *(_add_origins, _name_parts, _extend_learners, _prepare_for_live_systems, _add_images)
]

"""The one composer of settings: the YAML in `conf`, under what the user typed or passed.

A preset states its differences from the config classes' defaults. An algorithm's may also name
the preset that it `extends`, and its `choices` in the other groups.
"""

from collections.abc import Mapping
from functools import reduce
from importlib.resources import files
from typing import Any

import yaml

from mbrl.core.dotted import Tree, merge, nest
from mbrl.core.files.migrations import SWITCHES
from mbrl.errors import InputError

CONF = files("mbrl.conf")
GROUPS = ("algo", "model", "search", *SWITCHES, "env")  # A later one wins.
DEFAULTS = {"algo": "mbpo", "env": "halfcheetah"}
CARRIED_WARMUP = 1000  # A model that `init` brings has only the change to learn.


def choices(group: str) -> list[str]:
    return sorted(path.name.removesuffix(".yaml") for path in (CONF / group).iterdir())


def compose(settings: Mapping[str, Any], base: Tree | None = None) -> Tree:
    """From settings by dotted key, among which a group's name chooses its preset.

    `base` stands in for the algorithm's preset.
    """
    chosen = DEFAULTS | {group: settings[group] for group in GROUPS if group in settings}
    base = preset("algo", chosen["algo"]) if base is None else base
    chosen = base.pop("choices", {}) | chosen
    layers = [base, *(preset(group, chosen[group]) for group in GROUPS[1:] if chosen.get(group))]
    if (tuned := f"{chosen['algo']}_{chosen['env']}") in choices("tuned"):
        layers.append(preset("tuned", tuned))
    if settings.get("init"):
        usual = reduce(merge, layers).get("warmup", CARRIED_WARMUP)
        layers.append({"warmup": min(usual, CARRIED_WARMUP)})
    layers.append(nest({key: value for key, value in settings.items() if key not in GROUPS}))
    return dict(reduce(merge, layers))


def preset(group: str, name: Any) -> Tree:
    if group == "algo" and isinstance(name, str) and ":" in name:
        return {"algo": {"kind": name}}
    if name not in choices(group):
        raise InputError(f"unknown {group} {name!r}; valid choices: {', '.join(choices(group))}")
    own: Tree = yaml.safe_load((CONF / group / f"{name}.yaml").read_bytes())
    return dict(merge(preset(group, own.pop("extends")), own)) if "extends" in own else own

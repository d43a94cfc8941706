"""The YAML in `conf`, put together as the command line does it, without Hydra."""

from collections.abc import Mapping
from functools import reduce
from importlib.resources import files
from typing import Any

import yaml

from mbrl.errors import InputError
from mbrl.run_format import SWITCHES

CONF = files("mbrl.conf")
GROUPS = ("model", "search", *SWITCHES, "algo", "env")  # A later one wins.
TUNED = {"tuned/model": "model", "tuned": "env"}  # The group whose choice joins the algorithm's.
Tree = dict[str, Any]


def choices(group: str) -> list[str]:
    presets = (path for path in (CONF / group).iterdir() if path.is_file())
    return sorted(path.name.removesuffix(".yaml") for path in presets)


def compose(chosen: Mapping[str, str], settings: Mapping[str, Any]) -> Tree:
    """The presets `chosen` by group, under `settings` by dotted key."""
    defaults = yaml.safe_load((CONF / "train.yaml").read_bytes())["defaults"]
    names = _merged(*(entry for entry in defaults if isinstance(entry, dict)), dict(chosen))
    names |= _read("algo", names["algo"])[1] | dict(chosen)
    layers = [_read(group, names[group])[0] for group in GROUPS if names[group]]
    for folder, group in TUNED.items():
        if (tuned := f"{names['algo']}_{names[group]}") in choices(folder):
            layers.append(_read(folder, tuned)[0])
    return overridden(_merged(*layers), settings)


def overridden(tree: Tree, settings: Mapping[str, Any]) -> Tree:
    """`tree` under `settings` by dotted key."""
    return _merged(tree, *(_nested(key, value) for key, value in settings.items()))


def _read(group: str, name: str) -> tuple[Tree, dict[str, str]]:
    """A preset's settings, and what it chooses in other groups."""
    if name not in choices(group):
        raise InputError(f"unknown {group} {name!r}; valid choices: {', '.join(choices(group))}")
    text = (CONF / group / f"{name}.yaml").read_text(encoding="utf-8")
    own = yaml.safe_load(text)
    inherited: Tree = {}
    chosen: dict[str, str] = {}
    for entry in own.pop("defaults", []):
        if isinstance(entry, str):
            inherited, chosen = _read(group, entry)
        else:
            chosen |= {key.removeprefix("override /"): choice for key, choice in entry.items()}
    is_global = text.startswith("# @package _global_")
    return _merged(inherited, own if is_global else {group: own}), chosen


def _nested(dotted_key: str, value: Any) -> Tree:
    key, _, rest = dotted_key.partition(".")
    return {key: _nested(rest, value) if rest else value}


def _merged(*trees: Tree) -> Tree:
    return reduce(_merge, trees, {})


def _merge(under: Any, over: Any) -> Any:
    if not isinstance(under, dict) or not isinstance(over, dict):
        return over
    return under | {key: _merge(under.get(key), value) for key, value in over.items()}

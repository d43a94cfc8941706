"""The settings of a run that is being used. Its folder may have come from anyone."""

import inspect
import sys
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mbrl.core.dotted import Tree, flatten, merge, nest
from mbrl.core.files import storage
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.user_code import Given, is_out_of_reach, name_of, resolve
from mbrl.errors import InputError
from mbrl.experience.envs.config import EnvConfig
from mbrl.experience.envs.spaces import Spaces
from mbrl.training.setup.run_config import CODE_KEYS, RunConfig, code_in

Code = Mapping[str, Callable[..., Any]]
"""The caller's own functions and classes, by the dotted key of the setting that named each."""


def stored_config(
    folder: RunFolder, code: Code | None = None, *, trust_code: bool = False
) -> RunConfig:
    """Without `trust_code`, a function or class that the settings name is never imported."""
    record = storage.read(folder.config)
    config = RunConfig.parse(with_code(record["settings"], code), trust_code=trust_code)
    logged_steps = record["log"].get("transitions", 0)
    return config.begun(Spaces.stored_in(folder.policy), logged_steps, record.get("head_start"))


def with_code(settings: Tree, code: Code | None) -> Tree:
    for key, target in (code or {}).items():
        if (key := "algo.kind" if key == "algo" else key) not in code_in(flatten(settings)):
            raise InputError(f"the run has no code at {key}; runs may at {', '.join(CODE_KEYS)}")
        section, last = key.split(".")
        settings[section][last] = Given.of(name_of(target), target)
    return settings


def stored_env(
    folder: RunFolder, env: str | Callable[..., Any] | None = None, *, trust_code: bool = False
) -> EnvConfig:
    """With the caller's `env` in place of the one that the run names."""
    return _named_env(folder, env, trust_code).with_spaces(Spaces.stored_in(folder.policy))


def _named_env(
    folder: RunFolder, env: str | Callable[..., Any] | None, trust_code: bool
) -> EnvConfig:
    config = EnvConfig.parse(storage.read(folder.config)["settings"]["env"], trust_code=trust_code)
    if env is not None:
        name = env if isinstance(env, str) else Given.of(f"{name_of(env)}()", env)
        config = config.model_copy(update={"id": name})
    elif config.is_function:
        _refuse_a_lost_function(config.id, trust_code=trust_code)
    elif not trust_code:
        _refuse_code_near(folder, config.id)
    return config


def continued(folder: RunFolder, settings: Mapping[str, Any], *, trust_code: bool) -> RunConfig:
    """For more training in `folder`, which may have been moved."""
    _named_env(folder, None, trust_code)
    # Training adds to some files in place.
    if not trust_code and (link := next(filter(Path.is_symlink, folder.path.iterdir()), None)):
        raise InputError(f"{link} is a link; remove it, or pass --trust-code to write through it")
    given = nest({**settings, "run_dir": str(folder.path)})
    stored = storage.read(folder.config)["settings"]
    return RunConfig.parse(merge(stored, given), trust_code=trust_code)


def _refuse_a_lost_function(name: str, *, trust_code: bool) -> None:
    """The name of a method, such as `model.env`, says nothing of its object."""
    is_lost = is_out_of_reach(name) or name.endswith(":FittedModel.env()")
    if trust_code and not is_lost and inspect.isfunction(function := resolve("env.id", name)):
        is_lost = function.__code__.co_varnames[:1] == ("self",)
    if is_lost:
        raise InputError(
            f"the run's env, {name}, was given from Python, and the run cannot make it again; "
            "name one of the same spaces with --env-id, or pass it to mbrl.diagnose or mbrl.train"
        )


def _refuse_code_near(folder: RunFolder, env_id: str) -> None:
    """`module:Name-v0` imports the module, which must not be one that came with the run."""
    module, has_module, _ = env_id.partition(":")
    if has_module and module not in sys.modules and not _is_installed(module, folder):
        raise InputError(
            f"the env {env_id} is code that is not installed, or that may have come with the run; "
            "if you trust it, pass --trust-code"
        )


def _is_installed(module: str, folder: RunFolder) -> bool:
    """Only the outermost name is looked up, since finding a module imports its package."""
    name, inside = module.partition(".")[0], folder.path.resolve()
    # These register no env, and some act when they are imported.
    if not name or name in sys.stdlib_module_names or "__main__" in module:
        return False
    if (spec := find_spec(name)) is None:
        return False
    near = {Path.cwd(), *inside.parents}
    homes = (
        Path(at).parent.resolve() for at in spec.submodule_search_locations or [spec.origin or ""]
    )
    return not any(home in near or home.is_relative_to(inside) for home in homes)

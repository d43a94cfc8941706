"""The settings of a run that is being used. Its folder may have come from anyone."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mbrl.config import CODE_KEYS, RunConfig
from mbrl.errors import InputError
from mbrl.experiment import stored_config
from mbrl.presets import overridden
from mbrl.settings import Settings
from mbrl.training.run_folder import RunFolder
from mbrl.user_code import Given, name_of

SettingsT = TypeVar("SettingsT", bound=Settings)
Code = Mapping[str, Callable[..., Any]]
"""The caller's own functions, by the dotted key of the setting that named each."""


def reopen(
    folder: RunFolder,
    env: str | Callable[..., Any] | None = None,
    code: Code | None = None,
    *,
    trust_code: bool = False,
) -> RunConfig:
    """With the caller's `env` and `code` in place of those that the run names."""
    config = with_code(folder, code, trust_code)
    if env is not None:
        name = env if isinstance(env, str) else Given.of(f"{name_of(env)}()", env)
        config = _replaced(config, "env.id", name)
    elif not trust_code:
        _refuse_code_in_folder(config.env.id, folder)
    return config


def with_code(folder: RunFolder, code: Code | None, trust_code: bool) -> RunConfig:
    """For a caller that makes no env."""
    config = stored_config(folder, trust_code=trust_code)
    for key, target in (code or {}).items():
        if key not in CODE_KEYS or not config.learning_settings().get(key):
            raise InputError(f"the run has no code at {key}; runs may at {', '.join(CODE_KEYS)}")
        config = _replaced(config, key, Given.of(name_of(target), target))
    return config


def continued(folder: RunFolder, settings: Mapping[str, Any], *, trust_code: bool) -> RunConfig:
    """For more training in `folder`, which may have been moved."""
    stored = reopen(folder, trust_code=trust_code).model_dump(mode="json")
    given = overridden(stored, {**settings, "run_dir": str(folder.path)})
    return RunConfig.parse(given, trust_code=trust_code)


def _replaced(settings: SettingsT, dotted_key: str, name: str) -> SettingsT:
    key, _, rest = dotted_key.partition(".")
    value = _replaced(getattr(settings, key), rest, name) if rest else name
    return settings.model_copy(update={key: value})


def _refuse_code_in_folder(env_id: str, folder: RunFolder) -> None:
    """`module:Name-v0` imports the module, which must not be one that came with the run."""
    module, has_module, _ = env_id.partition(":")
    source = Path(*module.split(".")).resolve()
    is_local = source.exists() or any(source.parent.glob(f"{source.name}.*"))
    if has_module and is_local and source.is_relative_to(folder.path.resolve()):
        raise InputError(
            f"the env {env_id} is code inside the run folder; if you trust it, pass --trust-code"
        )

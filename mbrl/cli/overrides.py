"""From Hydra's overrides and the YAML in `conf` to a `RunConfig`.

The YAML states only differences from the config classes' defaults. So Hydra cannot know the valid
keys: it is told to accept any, and the config classes judge them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from mbrl.config import RunConfig
from mbrl.errors import InputError
from mbrl.presets import GROUPS

CONFIG_MODULE, CONFIG_NAME = "mbrl.conf", "train"


def for_hydra(argument: str) -> str:
    """`key=value` as `++key=value`, which sets a key whether or not the YAML has it."""
    match = re.fullmatch(r"\+{0,2}([\w.]+)=(.*)", argument, re.DOTALL)
    if match is None or match[1].startswith("hydra."):
        return argument
    key, value = match.groups()
    # Paths and choices are text, even those that Hydra's grammar would read as something else.
    is_path = key in ("run_dir", "env.log") and not re.match(r"""['"]|.*\$\{""", value)
    if is_path or (key in GROUPS and re.fullmatch(r"[\w.-]*", value)):
        value = "'" + value.replace("'", r"\'") + "'"
    return f"{key}={value}" if key in GROUPS else f"++{key}={value}"


def to_run_config(composed: DictConfig) -> RunConfig:
    given = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    return RunConfig.parse(cast(dict[str, Any], given))


def compose(overrides: list[str]) -> RunConfig:
    with short_errors(), hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
        return to_run_config(hydra.compose(CONFIG_NAME, [for_hydra(item) for item in overrides]))


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        if not error.options:
            raise InputError(str(error).splitlines()[0]) from error
        raise InputError(
            f"unknown {group} {choice!r}; valid choices: {', '.join(error.options)}"
        ) from error
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value") from error
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(f"cannot read the settings: {str(error).splitlines()[0]}") from error

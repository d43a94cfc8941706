"""The entry points for Python. They take the settings and presets of the command line."""

import itertools
import logging
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.task import TaskConfig
from mbrl.api.agent import Agent, load
from mbrl.api.fitted_model import FittedModel
from mbrl.core.dotted import flatten
from mbrl.core.out_of_memory import memory_explained
from mbrl.core.user_code import Given, name_of
from mbrl.errors import InputError, Stopped
from mbrl.experience.envs.config import LOG
from mbrl.experience.logs.log import Log
from mbrl.experience.logs.sources import read_log
from mbrl.training import experiment
from mbrl.training.check import check_setup
from mbrl.training.loop.trainer import Callback
from mbrl.training.setup import presets
from mbrl.training.setup.run_config import CODE_KEYS, RunConfig

FEW_OBSERVATIONS = 8
FEWEST_OFFLINE_STEPS, MOST_OFFLINE_STEPS = 4000, 6000
EnvChoice = str | Callable[..., gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]]
AlgoChoice = str | type[AlgorithmConfig] | None


def train(
    env: EnvChoice,
    algo: AlgoChoice = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    run_dir: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
) -> Agent:
    """Start or continue a run, and return its policy.

    `env` is a preset's name, a Gymnasium id, or a function that makes a new env. `algo` is a
    preset's name or a config class. `settings` takes any key of the command line, as in
    `{"algo.discount": 0.995, "env.termination": function}`.
    `callback` gets each row of metrics, and stops the run by returning True.
    """
    named = {"steps": steps, "seed": seed, "run_dir": run_dir}
    given = {key: value for key, value in named.items() if value is not None}
    config = configure(env, algo, {**(settings or {}), **given})
    return _trained(config, {"algo": algo} | flatten(settings or {}), callback)


def train_offline(
    log: Log | str | Path,
    algo: AlgoChoice = None,
    *,
    action_space: gym.Space[Any] | None = None,
    steps: int | None = None,
    seed: int | None = None,
    run_dir: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
) -> Agent:
    """Start or continue a run on a log alone, as `train` does on an env, by default with dhmbpo.

    `steps` counts steps of learning, and by default follows the size of the log. The policy's
    actions range as in the log, or as in `action_space`.
    """
    log = log if isinstance(log, Log) else read_log(log)
    named = {"steps": steps, "seed": seed, "run_dir": run_dir, "algo": algo}
    given = {key: value for key, value in named.items() if value is not None}
    config = offline_config(log, {**(settings or {}), **given}, action_space)
    return _trained(config, {"algo": algo} | flatten(settings or {}), callback)


def offline_config(
    log: Log, settings: Mapping[str, Any], action_space: gym.Space[Any] | None = None
) -> RunConfig:
    steps = min(max(len(log) // 2, FEWEST_OFFLINE_STEPS), MOST_OFFLINE_STEPS)
    config = configure(LOG, None, {"algo": "dhmbpo", "steps": steps, **settings, "env.log": log})
    return config.model_copy(update={"env": config.env.with_spaces(log.spaces(action_space))})


def _trained(config: RunConfig, given: Mapping[str, Any], callback: Callback | None) -> Agent:
    code = {key: given[key] for key in ("algo", *CODE_KEYS) if callable(given.get(key))}
    try:
        with as_a_command(), _in_a_folder_of_its_own(config) as config:
            return load(experiment.train(config, callback), code=code, trust_code=True)
    except Stopped as stopped:
        if stopped.signal_number != signal.SIGINT:
            raise SystemExit(128 + stopped.signal_number) from None
        advice = f"Saved. To continue, repeat the call with run_dir={str(config.folder())!r}."
        raise KeyboardInterrupt(advice) from None


def check(
    env: EnvChoice,
    algo: AlgoChoice = None,
    *,
    settings: Mapping[str, Any] | None = None,
    play: bool = False,
) -> None:
    """Try the env and the user's own parts on a few real steps, and raise at the first fault.

    Under `env.single`, no action is sent without `play`.
    """
    with as_a_command():
        check_setup(configure(env, algo, settings or {}), play=play)


def fit_model(
    log: Log | str | Path,
    *,
    action_space: gym.Space[Any] | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> FittedModel:
    """Fit a model on a log, with no env. Actions range as in the log, or as in `action_space`.

    `settings` takes `model`, `runtime`, and `env`'s `history`, `exogenous`, `termination` and
    `reward`, as `train` does.
    """
    given = {"env": "gym", "env.id": "log", **_as_settings(settings or {}), "seed": seed}
    with as_a_command():
        log = log if isinstance(log, Log) else read_log(log)
        is_small = log.observations.shape[1] <= FEW_OBSERVATIONS
        base = presets.preset("use", "fit_small_model" if is_small else "fit_model")
        return FittedModel.fit(log, TaskConfig.parse(presets.compose(given, base)), action_space)


def configure(env: EnvChoice, algo: AlgoChoice, settings: Mapping[str, Any]) -> RunConfig:
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        raise InputError(
            "evaluation needs envs of its own, so pass an id or a function that makes one; for "
            "a system that exists once, pass `lambda: env` and settings={'env.single': True}"
        )
    values = _as_settings({**settings, **({"algo": algo} if algo else {})}) | {"env": "gym"}
    if callable(env):
        values = {"env.name": getattr(env, "__name__", "env").strip("<>"), **values}
        name = name_of(env)
        values["env.id"] = Given.of(f"{name}()", env) if isinstance(name, Given) else f"{name}()"
    elif env in presets.choices("env") and env != "gym":
        values["env"] = env
    else:
        values["env.id"] = env
    return RunConfig.parse(presets.compose(values))


@contextmanager
def as_a_command() -> Iterator[None]:
    """Print as the command line does, unless logging is set up. Leave torch as it was."""
    log, handler = logging.getLogger("mbrl"), logging.StreamHandler(sys.stdout)
    level, threads = log.level, torch.get_num_threads()
    if not log.hasHandlers():
        log.addHandler(handler)
        log.setLevel(level or logging.INFO)
    try:
        with memory_explained():
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        torch.set_num_threads(threads)


def _as_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _as_setting(key, value) for key, value in flatten(settings).items()}


def _as_setting(key: str, value: Any) -> Any:
    if key == "env.baseline" and callable(value) and not hasattr(value, "__qualname__"):
        # The name of its class would give a controller with other gains.
        return Given.of(f"{value.__module__}:<{type(value).__name__}>", value)
    if callable(value) and not key.startswith("env.kwargs."):
        return name_of(value)
    if isinstance(value, Log):
        return Given.of(f"log {value.digest()}", value)
    return str(value) if isinstance(value, Path) else value


@contextmanager
def _in_a_folder_of_its_own(config: RunConfig) -> Iterator[RunConfig]:
    """Two lambdas have one name, so a folder that exists may hold another task."""
    values = (value for _, value, _ in config.described())
    if config.run_dir or not any(isinstance(v, Given) and callable(v.target) for v in values):
        yield config
        return
    had_runs = Path(config.folder().parts[0]).exists()
    folder = _create_unused(config.folder())
    try:
        yield config.model_copy(update={"run_dir": str(folder)})
    finally:
        with suppress(OSError):  # Bad input leaves them empty, and only then are they removed.
            for made in [folder, *folder.parents[: -1 - had_runs]]:
                made.rmdir()


def _create_unused(folder: Path) -> Path:
    """Of the calls that try a name at the same moment, only one creates it."""
    runs, env, *rest = folder.parts
    numbers = itertools.count(2)
    try:
        while True:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir()
                return folder
            folder = Path(runs, f"{env}-{next(numbers)}", *rest)
    except OSError as error:
        raise InputError(f"run_dir={folder} cannot be written: {error}") from error

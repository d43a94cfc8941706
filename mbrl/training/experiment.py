"""Starts or continues a run, from its settings."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

from mbrl.core.dotted import Tree
from mbrl.core.files import storage
from mbrl.core.files.migrations import identity
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.config import OWN_LOOP
from mbrl.training.loop.checkpoints import last_checkpoint
from mbrl.training.loop.collector import Collector
from mbrl.training.loop.evaluation import Evaluator
from mbrl.training.loop.seeds import Purpose, episode_seed
from mbrl.training.loop.trainer import Callback, Trainer
from mbrl.training.setup.carrying import carry_over
from mbrl.training.setup.opening import learning_of, opened
from mbrl.training.setup.origins import origins
from mbrl.training.setup.run_config import RunConfig
from mbrl.training.setup.same_env import refuse_changed_env
from mbrl.training.setup.same_settings import as_begun, described, refuse_other_settings

log = logging.getLogger(__name__)
LIBRARIES = ("dyna-mbrl", "torch", "gymnasium", "mujoco", "numpy")


def train(
    config: RunConfig,
    callback: Callback | None = None,
    new_runtime: Callable[..., Runtime] = Runtime,
) -> Path:
    """Start or continue a run, and return its folder. Bad input leaves no folder behind."""
    if config.env.id == OWN_LOOP:
        raise InputError("this run is an mbrl.Controller's; make one with its run_dir to go on")
    folder = RunFolder(config.folder())
    with prepared(config, folder, partial(Trainer, callback=callback), new_runtime) as trainer:
        trainer.run()
    return folder.path


@contextmanager
def prepared[TrainerT: Trainer](
    config: RunConfig,
    folder: RunFolder,
    new_trainer: Callable[..., TrainerT],
    new_runtime: Callable[..., Runtime] = Runtime,
) -> Iterator[TrainerT]:
    """With the folder claimed, and the run as it was left or as it begins."""
    with ExitStack() as stack:
        # A second process must be turned away before it touches a real system.
        if has_begun := folder.config.exists():
            stack.enter_context(folder.claimed())
        stored, begun = last_checkpoint(folder) if has_begun else None, None
        if stored:
            config, begun = as_begun(config, folder, stored)
        elif has_begun:
            refuse_other_settings(config, folder)
        config, logged, runtime, preflight, collector = stack.enter_context(
            opened(config, begun, new_runtime, to_learn=not stored or stored["step"] < config.steps)
        )
        algorithm = config.build(runtime)
        evaluator = None
        if isinstance(collector, Collector) and not config.env.single:
            evaluator = stack.enter_context(closing(_evaluator(config, runtime)))
        learning = learning_of(config, algorithm, collector, preflight)
        trainer = new_trainer(config, learning, collector, evaluator, folder)
        trainer.checkpoints.read_back(InputError)
        if stored and begun:
            trainer.step = trainer.checkpoints.load(stored)
            del stored  # It is a second copy of the buffers.
            if isinstance(collector, Collector):
                refuse_changed_env(config, collector, begun.logged_steps)
        elif config.init:
            carry_over(config, algorithm)
        if not has_begun:
            stack.enter_context(folder.claimed())
            if folder.config.exists():
                raise InputError(f"another process has just trained in {folder.path}; try again")
        # If nothing will be trained, the record stays that of the finished run.
        if trainer.checkpoints.saved_step < config.steps:
            about_log = storage.read(folder.config)["log"] if begun else described(logged)
            _record_settings(config, folder, runtime, about_log)
        log.info("Run folder: %s\nRuntime: %s", folder.path, runtime)
        if logged:
            log.info("Log: %s.", logged)
        if (logged or config.env.single) and not config.is_offline:
            actor = "the carried policy" if config.init else "random actions"
            actor = "the baseline, with a dither" if config.env.baseline else actor
            log.info("Steps of %s: %d.", actor, config.random_steps)
        if config.steps <= config.random_steps:
            log.info("Nothing is learned until steps exceeds warmup=%d.", config.random_steps)
        yield trainer


def _evaluator(config: RunConfig, runtime: Runtime) -> Evaluator:
    seeds = [
        episode_seed(config.seed, Purpose.EVALUATION, episode)
        for episode in range(config.eval_episodes)
    ]
    try:
        return Evaluator(config.env, seeds, runtime.device)
    except InputError as error:
        raise InputError(f"{error}; if there can be only one, set env.single=true") from error


def _record_settings(
    config: RunConfig, folder: RunFolder, runtime: Runtime, about_log: Tree
) -> None:
    record = {
        "settings": (settings := config.model_dump(mode="json")),
        "resolved_runtime": runtime.resolved().model_dump(),
        "versions": {library: version(library) for library in LIBRARIES},
        "origins": origins(folder, runtime),
        "learning_settings": identity(settings),
        "log": about_log,
        "head_start": config.head_start,
    }
    try:
        storage.write(folder.config, record)
    except OSError as error:
        raise InputError(f"run_dir={folder.path} cannot be written: {error}") from error

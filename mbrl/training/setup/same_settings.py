"""Holds a run that goes on to the settings and the log that it began with."""

import logging
from dataclasses import replace

import numpy as np

from mbrl.core.dotted import Tree
from mbrl.core.files import storage
from mbrl.core.files.run_folder import RunFolder
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Spaces
from mbrl.experience.logs.log import Log
from mbrl.training.setup.opening import Begun, given_log
from mbrl.training.setup.run_config import RunConfig

log = logging.getLogger(__name__)


def as_begun(config: RunConfig, folder: RunFolder, checkpoint: Tree) -> tuple[RunConfig, Begun]:
    """The log may have moved or grown. It keeps its first name, by which reports group runs."""
    record, given = storage.read(folder.config), config
    if config.env.log and (first_name := record["settings"]["env"]["log"]):
        config = config.model_copy(
            update={"env": config.env.model_copy(update={"log": first_name})}
        )
    refuse_other_settings(config, folder)
    try:
        logged = given_log(given)
    except InputError as error:
        if given.env.log != config.env.log:
            raise
        log.info("The run goes on with its own copy of env.log, as %s.", error)
    else:
        if logged and described(logged) != record["log"]:
            if not _begins_with(logged, record["log"]):
                raise InputError(
                    f"env.log={given.env.log} has changed since the run in {folder.path} began; "
                    "choose another run_dir, or move the log away to go on with the run's own copy"
                )
            log.info("env.log has grown. The run goes on without the new transitions.")
    spaces = Spaces.from_export(checkpoint["spaces"]) if checkpoint["spaces"] else None
    return config, Begun(spaces, record["log"].get("transitions", 0), record.get("head_start"))


def refuse_other_settings(config: RunConfig, folder: RunFolder) -> None:
    if differences := config.differences(storage.read(folder.config)["settings"]):
        raise InputError(
            f"{folder.path} holds a run with other settings; choose another run_dir\n  "
            + "\n  ".join(differences)
        )


def described(logged: Log | None) -> Tree:
    return {"transitions": len(logged), "digest": logged.digest()} if logged else {}


def _begins_with(logged: Log, earlier: Tree) -> bool:
    count = earlier["transitions"]
    arrays = {key: value for key, value in vars(logged).items() if isinstance(value, np.ndarray)}
    first: Tree = {key: value[:count].copy() for key, value in arrays.items()}
    start = replace(logged, **first)
    if described(start) == earlier:
        return True
    start.truncated[-1] = True  # The earlier log ended in mid-episode.
    return described(start) == earlier

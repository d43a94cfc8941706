"""`init`: what a new run takes over from another. The transitions stay behind."""

import logging
import re

from mbrl.core.algorithm import Algorithm
from mbrl.core.dotted import Tree
from mbrl.core.files import archives
from mbrl.core.files.run_folder import RunFolder
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Spaces
from mbrl.training.setup.run_config import RunConfig

log = logging.getLogger(__name__)
# What counts, checks or imitates the earlier run's own transitions.
LEFT_BEHIND = re.compile(r"(^|\.)(bookmark|audit|anchor|mistakes|endings)(\.|$)")


def carried_spaces(config: RunConfig, own: Spaces) -> Spaces:
    """The weights hold only for observations that are measured as they were."""
    if (saved := Spaces.stored_in(_source(config).policy)) is None:
        raise InputError(f"init={config.init} is no run that has a policy")
    spaces = config.env.shaped(own.as_in(saved, config.env.id))
    moves = {(each.max_action_change, each.has_integral_action) for each in (spaces, saved)}
    if len(moves) > 1:
        raise InputError(
            f"init={config.init} has another env.max_action_change or env.integral_action"
        )
    return spaces


def carry_over(config: RunConfig, algorithm: Algorithm) -> None:
    """Each part that both algorithms have."""
    stored = archives.read(_source(config).checkpoint, lazily=True)["algorithm"]
    state, carried = algorithm.state_dict(buffers=False), []
    for name, part in state.items():
        theirs = {_bare(key): value for key, value in stored.get(name, {}).items()}
        if wanted := [key for key in part if theirs and not LEFT_BEHIND.search(f"{name}.{key}")]:
            if all(_fits(theirs, key, part[key]) for key in wanted):
                part.update({key: theirs[_bare(key)] for key in wanted})
                carried.append(name)
            elif name in ("learner", "model"):
                raise InputError(
                    f"the {name} of init={config.init} is of another kind or size than this "
                    "run's; give both the same algo and model settings"
                )
    if not carried or ("learner" in state and "learner" not in carried):
        raise InputError(f"init={config.init} has no policy that algo={config.algo.name} can use")
    algorithm.load_state_dict(state)
    log.info("Carried over from %s: %s.", config.init, ", ".join(carried))


def _source(config: RunConfig) -> RunFolder:
    assert config.init is not None
    return RunFolder(config.init)


def _bare(key: str) -> str:
    """Whether or not `env.reward` wraps the model."""
    return key.removeprefix("dynamics.")


def _fits(theirs: Tree, key: str, ours: object) -> bool:
    found = theirs.get(_bare(key))
    return found is not None and getattr(found, "shape", ()) == getattr(ours, "shape", ())

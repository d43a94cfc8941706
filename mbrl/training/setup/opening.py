"""What a run opens and checks before its first step: the log, the env and the user's functions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from mbrl.core.algorithm import Algorithm
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.core.user_code import Given
from mbrl.errors import InputError
from mbrl.experience.envs.adapter import Env
from mbrl.experience.envs.config import OWN_LOOP
from mbrl.experience.envs.interface import Interface
from mbrl.experience.envs.making import make_copies
from mbrl.experience.envs.spaces import Spaces
from mbrl.experience.envs.vector import FirstCopy
from mbrl.experience.logs.agreement import checked_origin
from mbrl.experience.logs.log import Log
from mbrl.experience.logs.sources import read_log
from mbrl.experience.screen import Screened
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.collector import Collector, Source
from mbrl.training.loop.copies import CopiesCollector
from mbrl.training.loop.handover import Handover
from mbrl.training.loop.learning import Learning
from mbrl.training.loop.seeds import Purpose, episode_seed
from mbrl.training.setup.carrying import carried_spaces
from mbrl.training.setup.precompile import compiling_ahead
from mbrl.training.setup.preflight import Preflight
from mbrl.training.setup.run_config import RunConfig


class Opening(NamedTuple):
    config: RunConfig
    """With the env's spaces, and the length of the log."""
    logged: Log | None
    """None in a run that has begun."""
    runtime: Runtime
    preflight: Preflight
    collector: Source
    """Its replay buffer holds the log."""


class Begun(NamedTuple):
    """What a run settled as it began. Its checkpoint holds the log, which is not needed again."""

    spaces: Spaces | None
    logged_steps: int
    head_start: int | None = None


@contextmanager
def opened(
    config: RunConfig,
    begun: Begun | None = None,
    new_runtime: Callable[..., Runtime] = Runtime,
    *,
    to_learn: bool = False,
) -> Iterator[Opening]:
    logged = None if begun else given_log(config)
    _, logged_steps, head_start = begun or Begun(None, len(logged or ()))
    with ExitStack() as stack:
        env = _interface(config, begun, logged, stack)
        if config.env.baseline and isinstance(env, Env):
            _ = env.baseline  # A wrong name should not wait for the first step.
        config = config.begun(env.spaces, logged_steps, head_start)
        runtime = new_runtime(
            config.runtime, config.seed, is_short=config.is_short, has_user_code=config.has_code
        )
        if to_learn and config.steps > config.random_steps:
            stack.enter_context(compiling_ahead(config, runtime))
        preflight = Preflight(
            config, compiled=runtime.compile, gradients="gradients" in config.algo.uses
        )
        capacity = min(
            config.steps * (not config.is_offline) + logged_steps, config.replay_capacity
        )
        purpose = "real transitions (lower replay_capacity)"
        replay = Replay(env.spaces.sizes, capacity, runtime, purpose)
        if logged:
            replay.add(logged.to_rows(env.spaces, preflight.reward))
        acting = Acting(replay, on_policy=config.algo.is_on_policy)
        yield Opening(config, logged, runtime, preflight, _source(config, env, acting, stack))


def _source(config: RunConfig, env: Interface, acting: Acting, stack: ExitStack) -> Source:
    given, own = config.env, env.gym_env if isinstance(env, Env) else None
    if given.copies == 1 and not isinstance(own, FirstCopy):
        return Collector(env, acting, config.seed) if isinstance(env, Env) else Source(env, acting)
    if not isinstance(env, Env) or given.single or given.baseline:
        raise InputError(
            "copies of an env go with neither a log alone, env.single nor env.baseline"
        )
    if not isinstance(own, FirstCopy):
        return CopiesCollector(
            env, acting, config.seed, stack.enter_context(closing(make_copies(given)))
        )
    if given.copies not in (1, own.copies.count):
        raise InputError(f"env.copies={given.copies}, and the vector env has {own.copies.count}")
    return CopiesCollector(env, acting, config.seed, own.copies)


def _interface(
    config: RunConfig, begun: Begun | None, logged: Log | None, stack: ExitStack
) -> Interface:
    """It measures observations as the run began to, or from `init`, a log or its own readings."""
    given, seed = config.env, episode_seed(config.seed, Purpose.TRAINING, 0)
    saved = begun.spaces if begun else None
    env: Interface
    if given.id == OWN_LOOP:
        assert given.spaces is not None
        env = Interface(given, given.shaped(given.spaces))
        if logged and not begun:
            order = logged.ordered_for(env.spaces)
            usual, extremes = logged.usual_observation()[order], logged.observations[:, order]
            env.spaces = env.spaces.centred_on(usual, extremes)
    elif config.is_offline:
        # The caller's spaces, if any, hold the bounds of the actions.
        spaces = saved or given.spaces or (logged and logged.spaces())
        assert spaces
        env = Interface(given, given.shaped(spaces))
    else:
        env = stack.enter_context(closing(Env(given.with_spaces(saved))))
        config.refuse_unfit(env.spaces.sizes)
        if not begun:
            env.centre(seed, checked_origin(logged, env, seed) if logged else None)
    if saved and given.id == OWN_LOOP:
        env.spaces = env.spaces.as_in(saved, "the controller")
    elif config.init and not begun:
        env.spaces = carried_spaces(config, env.spaces)
    return env


def learning_of(
    config: RunConfig, algorithm: Algorithm, source: Source, preflight: Preflight | None = None
) -> Learning:
    env, replay, handover = source.env, source.replay, None
    if config.env.baseline:
        parts = config.env.dither, env.spaces.window, replay.runtime
        handover = Handover(algorithm, env.advice, *parts)
    return Learning(
        algorithm,
        Screened(replay, env.spaces),
        config.random_steps,
        preflight.check_parts if preflight else lambda _: None,
        config.may_roam,
        head_start=config.head_start,
        is_carried=config.init is not None,
        handover=handover,
    )


def given_log(config: RunConfig) -> Log | None:
    if (name := config.env.log) is None:
        return None
    logged: Log = name.target if isinstance(name, Given) else read_log(name)
    if len(logged) > config.replay_capacity:
        raise InputError(f"env.log has {len(logged):,} transitions; raise replay_capacity to that")
    return logged

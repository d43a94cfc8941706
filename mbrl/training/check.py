"""Does what a run does before it learns, on fewer steps and without a folder."""

import logging

from mbrl.errors import InputError
from mbrl.experience.envs.adapter import Env
from mbrl.training.loop.collector import Collector
from mbrl.training.setup.carrying import carry_over
from mbrl.training.setup.opening import learning_of, opened
from mbrl.training.setup.run_config import RunConfig

log = logging.getLogger(__name__)
CHECKED_STEPS = 500
CHECKED_EPISODES = 3  # A time limit shows only once several have reached it.


def check_setup(config: RunConfig, *, play: bool = False) -> None:
    """A real system gets no action without `play`."""
    if config.is_offline:
        raise InputError("a run on a log has no env to check")
    single = config.env.single
    if single and not play and not config.env.log:
        raise InputError(
            f"with env.single, a check sends up to {CHECKED_STEPS} random actions to the real "
            "system; pass --play (play=True in Python) to allow that, or check an env.log"
        )
    most = min(config.warmup, CHECKED_STEPS) * play if single else config.warmup
    on_cpu = config.runtime.model_copy(update={"device": "cpu"})
    update = {"runtime": on_cpu, "steps": max(config.steps, most)}
    with opened(config.model_copy(update=update)) as opening:
        algorithm = opening.config.build(opening.runtime)
        if not single:
            _try_a_second_instance(opening.config)
        collector = opening.collector
        assert isinstance(collector, Collector)
        learning = learning_of(opening.config, algorithm, collector, opening.preflight)
        if config.init:
            carry_over(opening.config, algorithm)
        replay = learning.replay
        for step in range(most):
            if step >= CHECKED_STEPS and collector.acting.episode >= CHECKED_EPISODES:
                break
            opening.runtime.begin_step(step)
            collector.step(learning.explorer)
    opening.preflight.check_parts(replay)
    opening.preflight.check_against(replay)
    endings = int(replay.sizes.unpack(replay.newest(len(replay))).terminated.sum())
    verdict = f"{count} warning(s)" if (count := len(opening.preflight.traps)) else "No fault"
    log.info("%s in %d real steps, of which %d terminated.", verdict, len(replay), endings)


def _try_a_second_instance(config: RunConfig) -> None:
    """As evaluation will need."""
    try:
        Env(config.env).close()
    except InputError as error:
        raise InputError(f"{error}; if there can be only one, set env.single=true") from error

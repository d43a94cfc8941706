"""Signs, in real steps, that an env poses another task than its author meant.

Each is right for some task, so it is named and not refused.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from mbrl.core.batch import Transitions
from mbrl.core.replay import Replay
from mbrl.errors import InputError
from mbrl.training.setup.run_config import RunConfig

MOST_ROWS, FEWEST_ROWS, MOST_FRAMES = 20_000, 20, 200
FEWEST_JUMPS, RARE = 3, 0.05
COINCIDENCE = 0.01  # the chance below which equal lengths are put down to a time limit


def traps(config: RunConfig, real: Replay) -> Iterator[str]:
    if len(real) < FEWEST_ROWS:
        return
    order, first, length = real.episodes(MOST_ROWS)
    steps, last = real.sizes.unpack(real[order]), first + length - 1
    terminated = steps.terminated > 0
    can_end_early = terminated.any() or config.env.termination not in ("learned", "never")
    if limit := _terminating_limit(length, terminated[last]):
        is_timeout = torch.zeros_like(terminated).index_fill(0, last[length == limit], True)
        can_end_early = (terminated[last] & (length < limit)).any()
        if not _is_told_apart(steps.next_state, is_timeout):
            message = (
                f"Episodes that reach step {limit} all end there as `terminated`, and no "
                "observation tells the time. Report a time limit as `truncated`, or cut episodes "
                f"short of it: TimeLimit(env, {limit - 1}), or env.kwargs.max_episode_steps="
                f"{limit - 1} for an id. If the task truly ends there, add TimeAwareObservation."
            )
            if config.model and config.env.termination == "never":
                raise InputError(f"env.termination=never cannot hold. {message}")
            yield message
    if can_end_early and _ending_pays(steps, config.algo.discount):
        yield (
            "No reward is positive and episodes can terminate, so the policy will learn to end "
            "them. That is right if an ending is the goal. If it is a failure, add a constant to "
            f"every reward, such as {-steps.reward[~terminated].quantile(0.01):.2g}."
        )
    if len(length) > FEWEST_ROWS and (length[1:] == 1).all():
        yield "Episodes end at their first step. Check that `reset` clears the clock and any flag."
    if steps.reward.min() == steps.reward.max() and not terminated.any():
        yield (
            f"Every reward is {steps.reward[0]:g} and no episode terminated, so there is nothing "
            "to learn from yet. A reward that shows progress, or a longer warmup, would help."
        )
    assert config.env.spaces is not None
    newest = config.env.spaces.window.newest
    seen = real.whole(real.newest(MOST_FRAMES)) if real.frames else steps
    if newest(seen.state).equal(newest(seen.next_state)):
        yield "No step changed the observation. Check that `step` returns the new one."
    if config.model and (name := _likely_set_point(config, steps)):
        yield (
            f"Observation {name} seldom changes, and then jumps. If no action moves it, as with a "
            "set-point, name it in env.exogenous, or the policy may learn to try."
        )


def _likely_set_point(config: RunConfig, steps: Transitions) -> str | None:
    spaces = config.env.spaces
    assert spaces is not None
    known = config.env.exogenous_among(spaces.observation_names, spaces.labels)
    known += [place for place, *_ in spaces.categories]
    seen, change = map(spaces.window.newest, (steps.state, steps.next_state - steps.state))
    jumps = change.count_nonzero(0)
    is_rare = (jumps >= FEWEST_JUMPS) & (jumps <= RARE * len(seen))
    is_large = change.abs().sum(0) >= jumps * seen.std(0) / 2
    found = [at for at in (is_rare & is_large).nonzero()[:, 0].tolist() if at not in known]
    return (spaces.labels or spaces.observation_names)[found[0]] if found else None


def _terminating_limit(length: Tensor, terminated: Tensor) -> int | None:
    """The step at which more episodes [E] terminate than the steps before it would explain."""
    limit = int(length.max())
    is_longest, is_late = length == limit, length > limit // 2
    rate = (1 + (terminated & is_late & ~is_longest).sum()) / (length - limit // 2)[is_late].sum()
    is_sudden = rate ** (is_longest.sum() - 1) < COINCIDENCE
    return limit if limit > 1 and is_sudden and terminated[is_longest].all() else None


def _is_told_apart(states: Tensor, chosen: Tensor) -> bool:
    """Whether one element, such as a clock, separates the `chosen` states from the others."""
    (low, high), (others_low, others_high) = (
        states[rows].aminmax(dim=0) for rows in (chosen, ~chosen)
    )
    return bool(((low > others_high) | (high < others_low)).any())


def _ending_pays(steps: Transitions, discount: float) -> bool:
    going_on, ending = steps.reward[steps.terminated == 0], steps.reward[steps.terminated > 0]
    if steps.reward.max() > 0 or not going_on.mean() < 0:
        return False
    return len(ending) == 0 or bool((1 - discount) * ending.max() > going_on.mean())

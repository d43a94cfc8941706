"""The real steps that a run is judged on."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mbrl.analysis.diagnostics.bound import SHIFTS
from mbrl.api.snapshot import RECENT_ROWS, Snapshot
from mbrl.core.batch import Carry, Transitions
from mbrl.core.protocols import Actor, Policy
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.adapter import Env
from mbrl.experience.logs.log import Log
from mbrl.experience.screen import Screened
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.collector import Collector
from mbrl.training.loop.seeds import Purpose, episode_seed

STEPS_IN_ONE_DIRECTION = 25  # on average
SHIFTED_SHARE = 0.25  # of the steps, for each shifted policy


class Evidence(NamedTuple):
    source: str
    held_out: Transitions
    """Consecutive rows that the model was not fitted to."""
    on_policy: Transitions | None
    shifted: Sequence[Transitions] = ()
    """Rows under each of `SHIFTS`, or none."""
    has_reward: bool = True

    @classmethod
    def played(cls, snapshot: Snapshot, env: Env, steps: int, seed: int) -> Self:
        """A real system is spared the shifted policies, and a planner has no noise to shift."""
        real = _play(snapshot, env, steps, seed)
        can_shift = snapshot.algorithm.world and isinstance(snapshot.algorithm.policy, Actor)
        shifts = SHIFTS if can_shift and not env.config.single else ()
        shifted = [_play(snapshot, env, int(SHIFTED_SHARE * steps), seed, size) for size in shifts]
        return cls(f"{steps:,} new real steps of its exploring policy", real, real, shifted)

    @classmethod
    def stored(cls, snapshot: Snapshot) -> Self:
        # Earlier rows are the warm-up's or a log's, and say nothing of this policy's value.
        own_steps = snapshot.step - snapshot.config.random_steps
        unseen, recent = map(snapshot.newest, (snapshot.unseen_steps, min(own_steps, RECENT_ROWS)))
        source = f"its last {len(recent.state):,} real steps"
        if snapshot.algorithm.world:
            source += f", and its model only on the {len(unseen.state):,} since the last fit"
        elif snapshot.algorithm.latent_world:
            source += ", which its model was trained on"
        return cls(source, unseen, recent)

    @classmethod
    def logged(cls, snapshot: Snapshot, log: Log, steps: int, *, has_reward: bool) -> Self:
        """Another controller wrote it, so it says nothing of a critic."""
        if not (snapshot.algorithm.world or snapshot.algorithm.latent_world):
            raise InputError(f"algo={snapshot.config.algo.name} has no model to judge on a log")
        if (spaces := snapshot.spaces).images:
            raise InputError("the run observes images, which a log cannot hold")
        replay = Replay(spaces.sizes, min(len(log), steps), snapshot.runtime, "logged transitions")
        replay.add(log.to_rows(spaces, lambda state, *_: 0 * state[:, 0], within=False)[-steps:])
        real = spaces.sizes.unpack(Screened(replay, spaces).newest(len(replay)))
        source = f"the last {len(replay):,} steps of a log"
        return cls(source, real, None, has_reward=has_reward and log.rewards is not None)


class ShiftedPolicy:
    """Samples from `actor` with its noise off centre by `shift`, in a random direction.

    In every state, its KL divergence from the actor is shift² / 2, or less if actions are clipped.
    """

    def __init__(self, actor: Actor, shift: float, runtime: Runtime) -> None:
        self.actor = actor
        self.shift = shift
        self.runtime = runtime

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        if carry is None or self.runtime.uniform(1) < 1 / STEPS_IN_ONE_DIRECTION:
            carry = self.shift * normalize(self.actor.draw_noise(len(state)))
        return self.actor.action(state, carry + explore * self.actor.draw_noise(len(state))), carry


def _play(snapshot: Snapshot, env: Env, steps: int, seed: int, shift: float = 0.0) -> Transitions:
    sizes, runtime = env.spaces.sizes, snapshot.runtime
    replay = Replay(sizes, steps, runtime, "new real steps (lower --steps)")
    collector = Collector(env, Acting(replay), episode_seed(seed, Purpose.DIAGNOSIS, 0))
    policy: Policy = snapshot.algorithm.policy
    if isinstance(policy, Actor):
        policy = ShiftedPolicy(policy, shift, runtime)
    for _ in range(steps):
        collector.step(policy)
    screened = Screened(replay, env.spaces)
    screened.bounds = snapshot.recent.bounds.copy()
    return screened.whole(screened.newest(len(replay)))

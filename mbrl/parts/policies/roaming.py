"""Exploration for a sparse reward: extreme actions that persist, until it has been found.

White noise averages out, and a policy with nothing to learn from stands still. Held actions go far
(Dabney et al. 2021, arXiv 2006.01782), and a relay on one observation finds a system's resonance.
Unlike a bonus, neither leaves a trace in the critic.
"""

import numpy as np
import torch
from torch import Tensor

from mbrl.core.batch import Carry, Transitions
from mbrl.core.replay import Replay
from mbrl.parts.policies.uniform import UniformPolicy

HOLDS = (32, 8, 64, 16, 4)  # mean steps, which take turns since the system's pace is unknown
TURN_STEPS, RELAY_TURNS = 150, 2  # for each turn of held actions
RECENT_STEPS, ENOUGH_FINDS = 1000, 10
RARE = 0.02  # of the steps


class RoamingPolicy:
    """It reads its last action from the replay buffer, so it has nothing to store."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.uniform = replay, UniformPolicy(replay.sizes, replay.runtime)

    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        replay = self.replay
        new = self.uniform.act(state, None, explore=True)[0]
        sizes = (
            new.abs() ** 0.2
        )  # They vary a little, so that the model sees more than the corners.
        turn = replay.added // TURN_STEPS
        cycle, place = divmod(turn, 1 + RELAY_TURNS)
        if place:
            action, count = self._relay(state, turn), replay.sizes.actions.continuous
            action[:, :count] = (action.sign() * sizes)[:, :count]
            return action, None
        last = replay.sizes.unpack(replay.newest(len(state))).action
        is_new = replay.runtime.uniform(len(state), 1) < 1 / HOLDS[cycle % len(HOLDS)]
        return torch.where(is_new, new.sign() * sizes, last), None

    def _relay(self, state: Tensor, turn: int) -> Tensor:
        """It switches between two actions, as one observation passes its recent mean."""
        replay = self.replay
        random = np.random.default_rng([replay.runtime.first_seed, turn])
        watched = random.integers(state.shape[1])
        mean = replay.sizes.unpack(replay.newest(RECENT_STEPS)).state[:, watched].mean()
        above = state.new_tensor(random.uniform(-1, 1, replay.sizes.action))
        return torch.where(state[:, watched, None] > mean, above, -above)


def is_still_sparse(steps: Transitions) -> bool:
    """Whether consecutive steps [T] hold few finds: endings, or rewards that no effort explains."""
    action, reward = steps.action.double().cpu(), steps.reward.double().cpu()[:, None]
    efforts = torch.cat([torch.ones_like(reward), action, action.abs(), action.square()], 1)
    if len(efforts) < 4 * efforts.shape[1]:
        return False  # So few steps would fit any reward.
    is_plain = steps.terminated.cpu() == 0
    # The finds bend the first fits, so each leaves out the worst errors of the one before.
    for _ in range(3):
        weights = torch.linalg.lstsq(efforts[is_plain], reward[is_plain], driver="gelsd").solution
        error = (reward - efforts @ weights).abs()[:, 0]
        is_plain = error <= error.quantile(1 - RARE)
    is_find = (error > 1e-4 * reward[is_plain].abs().max()) | (steps.terminated.cpu() > 0)
    visits = int((is_find[1:] & ~is_find[:-1]).sum())
    return visits < ENOUGH_FINDS and bool(is_find.double().mean() <= RARE)

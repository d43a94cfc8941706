"""Exploration for a sparse reward: extreme actions, held for a while, until it has been found.

White noise averages out, and a policy with nothing to learn from stands still. Held actions go far
(Dabney et al. 2021, arXiv 2006.01782), and unlike a bonus they leave no trace in the critic.
"""

import torch
from torch import Tensor

from mbrl.core.batch import Carry, Transitions
from mbrl.core.replay import Replay
from mbrl.parts.policies.uniform import UniformPolicy

HOLDS = (32, 8, 64, 16, 4)  # mean steps, which take turns since the system's pace is unknown
TURN_STEPS = 300
ENOUGH_FINDS = 10
RARE = 0.02  # of the steps


class RoamingPolicy:
    """It reads its last action from the replay buffer, so it has nothing to store."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.uniform = replay, UniformPolicy(replay.sizes, replay.runtime)

    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        replay = self.replay
        last = replay.sizes.unpack(replay.newest(len(state))).action
        new = self.uniform.act(state, None, explore=True)[0]
        hold = HOLDS[replay.added // TURN_STEPS % len(HOLDS)]
        # The sizes vary a little, so that the model sees more than the corners.
        extreme = new.sign() * new.abs() ** 0.2
        return torch.where(replay.runtime.uniform(len(state), 1) < 1 / hold, extreme, last), None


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

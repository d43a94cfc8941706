"""What real steps would have earned under another policy (Buesing et al. 2019, arXiv 1811.06272).

What the model missed in each real step is added to the imagined one. So noise, disturbances and
set-point changes come as they did, and the policy that really acted gets its real return, however
poor the model is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from mbrl.core.batch import Carry, Transitions
from mbrl.core.protocols import Noise, Policy, World
from mbrl.core.window import Window


class Replayed(NamedTuple):
    """One step. A reward [B] is 0 once its episode has ended."""

    state: Tensor
    action: Tensor
    is_running: Tensor
    reward: Tensor
    real_reward: Tensor


@torch.no_grad()
def replayed(
    world: World, policy: Policy, window: Window, real: Transitions, dealt: Noise
) -> Iterator[Replayed]:
    """Along consecutive steps [T, B], each with the member that the model's noise has `dealt` it.

    Past a real termination, the steps that follow in `real` lend their noise.
    """
    state, moves = real.state[0], window.moves
    noise = tree_map(lambda part: 0 * part if part.is_floating_point() else part, dealt)
    is_running = really_runs = state.new_ones(len(state), dtype=torch.bool)
    carry: Carry = None
    for t, real_state in enumerate(real.state):
        action, carry = policy.act(state, carry, explore=False)
        action = moves.within_reach(state, action) if moves else window.sizes.actions.chosen(action)
        expected = world.model.step(real_state, real.action[t], noise)
        imagined = world.model.step(state, action, noise)
        observation = window.newest(imagined.next_state + real.next_state[t] - expected.next_state)
        next_state = window.shifted(state, action, observation)
        ended = world.termination(next_state)
        missed = real.reward[t] - world.whole_reward(expected.reward, real.terminated[t])
        reward = world.whole_reward(imagined.reward, ended) + missed
        rewards = reward.where(is_running, 0.0), real.reward[t].where(really_runs, 0.0)
        yield Replayed(state, action, is_running, *rewards)
        is_running = is_running & ~ended & ~(really_runs & (real.truncated[t] > 0))
        really_runs = really_runs & ~real.ended[t]
        state = next_state.where(is_running[:, None], real.next_state[t])
        if not (is_running | really_runs).any():
            return

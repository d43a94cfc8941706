"""Acts on a latent state, which it keeps up as observations come."""

import torch
from torch import Tensor, nn

from mbrl.core.batch import Carry
from mbrl.parts.latent.rssm import latent_of, sampled
from mbrl.parts.latent.world_model import WorldModel
from mbrl.parts.policies.gaussian import GaussianPolicy


class RecurrentPolicy(nn.Module):
    """Its carry is the latent state and then the action.

    Unless it explores, the categoricals' chances stand in for a sample, so it is deterministic.
    """

    remembers_actions = True

    def __init__(self, model: WorldModel, actor: GaussianPolicy) -> None:
        super().__init__()
        self.encoder, self.rssm, self.actor = model.encoder, model.rssm, actor
        self.sizes, self.draw_noise = model.sizes, model.draw_noise
        self.carry_size = model.config.size + model.sizes.action

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        rows = state.shape[0]
        carry = state.new_zeros(rows, self.carry_size) if carry is None else carry
        memory = self.rssm.remember(*carry.split([self.rssm.config.size, self.sizes.action], 1))
        chances = self.rssm.inferred(memory, self.encoder.embed(*self.sizes.split(state)))
        if explore:
            latent = latent_of(memory, sampled(chances, self.draw_noise(rows)))
            action = self.actor.scored_action(latent, self.actor.draw_noise(rows))
        else:
            action = self.actor.best_action(latent := latent_of(memory, chances))
        return action, torch.cat([latent, self.sizes.actions.chosen(action)], 1)

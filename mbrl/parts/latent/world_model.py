"""The encoder, the recurrent model and its heads, and how they learn."""

import math
from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from mbrl.core.batch import Metrics, Prediction, Sizes, Transitions
from mbrl.core.runtime import Runtime
from mbrl.core.scales import Standardiser
from mbrl.parts.latent.layers import Dense, head
from mbrl.parts.latent.rssm import RSSM, RSSMConfig, divergence, latent_of, sampled
from mbrl.parts.latent.sequences import Sequences
from mbrl.parts.latent.vision import CONTRAST, Picture, image_decoder, image_encoder

FREE_NATS, POSTERIOR_WEIGHT = 1.0, 0.1
NUMBER_WEIGHT, REWARD_WEIGHT, IMAGE_WEIGHT = 10.0, 10.0, 1.0
TRACE_DISCOUNT = 0.98
ROWS_AT_ONCE = 512


class Encoder(nn.Module):
    """From an observation's numbers and pixels to one embedding [B, width]."""

    def __init__(self, config: RSSMConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__()
        count, width, dtype = sizes.state - sizes.pixels, config.width, runtime.matmul_dtype
        self.scale = Standardiser(count, runtime.device)
        self.of_numbers = None
        if count:
            first = Dense(count, width, torch.float32)
            self.of_numbers = nn.Sequential(first, nn.SiLU(), Dense(width, width, dtype))
        pictures = [Picture(shape) for _, shape in sizes.images]
        self.pictures = cast(list[Picture], nn.ModuleList(pictures))
        self.of_images = nn.ModuleList(
            image_encoder(picture, config.channels, width, dtype) for picture in self.pictures
        )

    def forward(self, numbers: Tensor, patches: Sequence[Tensor]) -> Tensor:
        images = zip(self.pictures, self.of_images, patches, strict=True)
        parts = [encoder(picture.measured(image)) for picture, encoder, image in images]
        parts += [self.of_numbers(self.standardised(numbers))] if self.of_numbers else []
        return torch.stack(parts).sum(0)

    def standardised(self, numbers: Tensor) -> Tensor:
        """A symmetric logarithm keeps a far outlier from swamping the rest."""
        return self.scale.forward(numbers).asinh()

    def patches(self, pixels: Tensor) -> list[Tensor]:
        """Of each image in pixels [B, P]."""
        lengths = [math.prod(picture.shape) for picture in self.pictures]
        images = torch.split(pixels, lengths, -1) if lengths else ()
        return [picture.cut(image) for picture, image in zip(self.pictures, images, strict=True)]

    def embed(self, numbers: Tensor, pixels: Tensor) -> Tensor:
        return self.forward(numbers, self.patches(pixels))


class WorldModel(nn.Module):
    """Its rewards are in a `reward_unit`, which is the root mean square of the real ones."""

    reward_unit: Tensor

    def __init__(self, config: RSSMConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__()
        self.config, self.sizes, self.runtime = config, sizes, runtime
        size, width, dtype = config.size, config.width, runtime.matmul_dtype
        self.encoder, self.rssm = Encoder(config, sizes, runtime), RSSM(config, sizes.action, dtype)
        count = sizes.state - sizes.pixels
        self.to_numbers = head(size, width, count, dtype) if count else None
        self.to_images = nn.ModuleList(
            image_decoder(picture, config.channels, size, dtype)
            for picture in self.encoder.pictures
        )
        self.to_traces = Dense(config.memory, count, torch.float32, gain=0.1) if count else None
        self.to_outcome = head(size, width, 2, dtype)
        self.reward_scale = Standardiser(1, runtime.device)
        self.register_buffer("reward_unit", torch.ones(()))
        self.encode, self.losses = runtime.piece(self.encoder.forward), runtime.piece(self._losses)
        self.observe = runtime.piece(self._observe)

    def watch(self, real: Transitions) -> None:
        """New steps, without their images."""
        self.encoder.scale.update(torch.cat([real.state, real.next_state]))
        (scale := self.reward_scale).update(real.reward[:, None])
        size = scale.mean.hypot(scale.std)[0]
        self.reward_unit.copy_(size.where(size > 0, 1.0))

    def set_background(self, batch: Sequences) -> None:
        images = self.encoder.patches(batch.pixels.float().mean((0, 1))[None])
        for picture, image in zip(self.encoder.pictures, images, strict=True):
            picture.background.copy_(image)

    def draw_noise(self, *rows: int) -> Tensor:
        return self.runtime.uniform(*rows, self.config.variables)

    def loss(self, batch: Sequences, noise: Tensor) -> tuple[Tensor, Tensor, Metrics]:
        """With the latent states [T * B, L]."""
        flat = Sequences(*(field.flatten(0, 1) for field in batch))
        patches = self.encoder.patches(flat.pixels)
        embedding = self.encode(flat.numbers, patches).unflatten(0, batch.reward.shape)
        latent, chances = self._filter(self.observe, batch, embedding, noise)
        past = traces(self.encoder.standardised(batch.numbers), batch.is_first).flatten(0, 1)
        losses = self.losses(latent, chances, flat, patches, past)
        names = ("observation_loss", "reward_loss", "termination_loss", "kl")
        metrics: Metrics = {
            f"model/{n}": x for n, x in zip(names, losses[1:].detach(), strict=True)
        }
        return losses[0], latent.detach(), metrics

    def outcome(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """The reward on arriving, and the logit of a termination there."""
        reward, logit = self.to_outcome(latent).unbind(-1)
        return reward, logit - 3  # Few steps terminate.

    @torch.no_grad()
    def recall(self, real: Transitions) -> tuple[Tensor, Tensor]:
        batch = Sequences.along(real, self.sizes)
        chunks = (part[:, 0].split(ROWS_AT_ONCE) for part in (batch.numbers, batch.pixels))
        embedding = torch.cat([*map(self.encoder.embed, *chunks, strict=True)])[:, None]
        noise = self.draw_noise(*batch.reward.shape)
        latent, _ = self._filter(self._observe, batch, embedding, noise)
        arrivals = (~batch.is_first[:, 0]).nonzero()[:, 0]
        return latent[arrivals - 1], latent[arrivals]

    def foresee(self, latent: Tensor, action: Tensor) -> Tensor:
        return self.rssm.imagine(latent, action, self.draw_noise(len(latent)))

    def decode(self, latent: Tensor) -> Prediction:
        numbers = self.to_numbers(latent).sinh() if self.to_numbers else latent[:, :0]
        decoders = zip(self.encoder.pictures, self.to_images, strict=True)
        pixels = [picture.pixels(decoder(latent)) for picture, decoder in decoders]
        parts = self.encoder.scale.restore(numbers), torch.cat([latent[:, :0], *pixels], 1)
        return Prediction(self.sizes.joined(*parts), self.reward_unit * self.outcome(latent)[0])

    def _filter(
        self,
        observe: Callable[..., tuple[Tensor, Tensor]],
        batch: Sequences,
        embedding: Tensor,
        noise: Tensor,
    ) -> tuple[Tensor, Tensor]:
        # As the later ones do, it needs a gradient, so that one compiled graph serves all steps.
        latent = noise.new_zeros(noise.shape[1], self.config.size, requires_grad=True)
        latents, chances = [], []
        for step in zip(batch.is_first, batch.action, embedding, noise, strict=True):
            latent, inferred = observe(latent, *step)
            latents.append(latent)
            chances.append(inferred)
        return torch.cat(latents), torch.cat(chances)

    def _observe(
        self, latent: Tensor, is_first: Tensor, action: Tensor, embedding: Tensor, uniform: Tensor
    ) -> tuple[Tensor, Tensor]:
        memory = self.rssm.remember(latent * ~is_first[:, None], action)
        chances = self.rssm.inferred(memory, embedding)
        return latent_of(memory, sampled(chances, uniform)), chances

    def _losses(
        self,
        latent: Tensor,
        inferred: Tensor,
        batch: Sequences,
        patches: Sequence[Tensor],
        past: Tensor,
    ) -> Tensor:
        """Their weighted sum, and then the four that are logged."""
        encoder, observation = self.encoder, torch.zeros_like(batch.reward)
        if self.to_numbers:
            error = self.to_numbers(latent) - encoder.standardised(batch.numbers)
            observation = NUMBER_WEIGHT * error.square().sum(1)
        for picture, decoder, image in zip(encoder.pictures, self.to_images, patches, strict=True):
            error = decoder(latent) - picture.measured(image)
            observation = observation + IMAGE_WEIGHT / CONTRAST**2 * error.square().sum((1, 2, 3))

        predicted, logit = self.outcome(latent)
        reward = ~batch.is_first * (predicted - batch.reward / self.reward_unit).square()
        ending = binary_cross_entropy_with_logits(logit, batch.terminated, reduction="none")

        expected = self.rssm.expected(latent[:, : self.config.memory])
        # Nothing foretells a first observation.
        prior = ~batch.is_first * divergence(inferred.detach(), expected)
        posterior = divergence(inferred, expected.detach())
        total = observation + REWARD_WEIGHT * (reward + ending) + prior.clamp(min=FREE_NATS)
        total = total + POSTERIOR_WEIGHT * posterior.clamp(min=FREE_NATS)
        if self.to_traces:
            recalled = self.to_traces(latent[:, : self.config.memory])
            total = total + (recalled - past / (past.square().mean(0).sqrt() + 0.1)).square().sum(1)
        return torch.stack([total, observation, reward, ending, prior]).mean(1)


def traces(numbers: Tensor, is_first: Tensor) -> Tensor:
    """The discounted sums of each episode's earlier numbers [T, B, N].

    The memory learns to hold them. A rare reward alone would seldom teach it to keep a cue.
    """
    time, episode = torch.arange(len(numbers), device=numbers.device), is_first.cumsum(0).T
    age = time[:, None] - time
    weights = (age > 0) * TRACE_DISCOUNT ** age.abs() * (episode[:, :, None] == episode[:, None])
    return (weights @ numbers.transpose(0, 1)).transpose(0, 1)

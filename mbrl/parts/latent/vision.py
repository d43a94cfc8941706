"""One image's encoder and decoder."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mbrl.parts.latent.layers import Activation, Convolution, Dense

PATCH, SHRINK = 4, 16  # from an image's sides to those of its first and last feature maps
CONTRAST = 4.0  # Most of a picture is background, so what differs from that is magnified.


class Picture(nn.Module):
    """Between flat pixels [B, P], and patches [B, H, W, D] measured from the background."""

    background: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        self.height, self.width, channels = upright(torch.empty(1, *shape)).shape[1:]
        self.grid = math.ceil(self.height / SHRINK), math.ceil(self.width / SHRINK)
        self.depth = channels * PATCH**2
        self.register_buffer("background", self.cut(torch.zeros(1, math.prod(shape))))

    def cut(self, pixels: Tensor) -> Tensor:
        """Into patches, with zeros beyond the edges."""
        margins = 0, 0, 0, -self.width % SHRINK, 0, -self.height % SHRINK
        planes = pad(upright(pixels.reshape(-1, *self.shape)), margins)
        tiles: Tensor = planes.unflatten(2, (-1, PATCH)).unflatten(1, (-1, PATCH))
        return tiles.transpose(2, 3).flatten(3)

    def measured(self, patches: Tensor) -> Tensor:
        return (patches - self.background) * (CONTRAST / 255)

    def pixels(self, measured: Tensor) -> Tensor:
        tiles = (measured * (255 / CONTRAST) + self.background).unflatten(3, (PATCH, PATCH, -1))
        planes = tiles.transpose(2, 3).flatten(3, 4).flatten(1, 2)[:, : self.height, : self.width]
        stored: Tensor = planes.permute(0, 3, 1, 2) if has_channels_first(self.shape) else planes
        return stored.flatten(1).clamp(0, 255)


def has_channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[0] < min(shape[1:])


def upright(images: Tensor) -> Tensor:
    """A batch in an env's own shape, as [B, H, W, C]."""
    if has_channels_first(images.shape[1:]):
        return images.permute(0, 2, 3, 1)
    return images[..., None] if images.ndim == 3 else images


def image_encoder(picture: Picture, channels: int, outputs: int, dtype: torch.dtype) -> nn.Module:
    return nn.Sequential(
        *(Dense(picture.depth, channels, dtype), nn.SiLU()),
        *(Convolution(channels, 2 * channels, dtype), Activation()),
        *(Convolution(2 * channels, 4 * channels, dtype), Activation()),
        *(nn.Flatten(), Dense(math.prod(picture.grid) * 4 * channels, outputs, dtype)),
    )


def image_decoder(picture: Picture, channels: int, inputs: int, dtype: torch.dtype) -> nn.Module:
    return nn.Sequential(
        Dense(inputs, math.prod(picture.grid) * 4 * channels, dtype),
        *(nn.Unflatten(1, (*picture.grid, 4 * channels)), Activation()),
        *(Convolution(4 * channels, 2 * channels, dtype, upward=True), Activation()),
        *(Convolution(2 * channels, channels, dtype, upward=True), nn.SiLU()),
        Dense(channels, picture.depth, dtype, gain=0.3),
    )

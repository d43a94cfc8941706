"""One image's encoder and decoder."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mbrl.parts.latent.layers import Activation, Convolution, Dense

SHRINK = 16  # from an image's sides to those of its last feature map
CONTRAST = 4.0  # Most of a picture is background, so what differs from that is magnified.


class Picture(nn.Module):
    """Between flat pixels [B, P], and planes [B, H, W, C] that are measured from the background."""

    background: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape
        self.height, self.width, self.channels = upright(torch.empty(1, *shape)).shape[1:]
        self.grid = math.ceil(self.height / SHRINK), math.ceil(self.width / SHRINK)
        self.register_buffer("background", torch.zeros(math.prod(shape)))

    def planes(self, pixels: Tensor) -> Tensor:
        return upright(((pixels - self.background) / 255).view(-1, *self.shape))

    def pixels(self, planes: Tensor) -> Tensor:
        stored = planes.permute(0, 3, 1, 2) if has_channels_first(self.shape) else planes
        return (255 * stored.flatten(1) + self.background).clamp(0, 255)


def has_channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[0] < min(shape[1:])


def upright(images: Tensor) -> Tensor:
    """A batch in an env's own shape, as [B, H, W, C]."""
    if has_channels_first(images.shape[1:]):
        return images.permute(0, 2, 3, 1)
    return images[..., None] if images.ndim == 3 else images


class ImageEncoder(nn.Module):
    def __init__(self, picture: Picture, channels: int, outputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.picture = picture
        self.layers = nn.Sequential(
            *(Convolution(picture.channels, channels, 4, dtype), nn.SiLU()),
            *(Convolution(channels, 2 * channels, 2, dtype), Activation()),
            *(Convolution(2 * channels, 4 * channels, 2, dtype), Activation()),
            *(nn.Flatten(), Dense(math.prod(picture.grid) * 4 * channels, outputs, dtype)),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        margins = 0, 0, 0, -self.picture.width % SHRINK, 0, -self.picture.height % SHRINK
        return self.layers.forward(pad(CONTRAST * self.picture.planes(pixels), margins))


class ImageDecoder(nn.Module):
    def __init__(self, picture: Picture, channels: int, inputs: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.height, self.width = picture.height, picture.width
        self.layers = nn.Sequential(
            Dense(inputs, math.prod(picture.grid) * 4 * channels, dtype),
            *(nn.Unflatten(1, (*picture.grid, 4 * channels)), Activation()),
            *(Convolution(4 * channels, 2 * channels, 2, dtype, upward=True), Activation()),
            *(Convolution(2 * channels, channels, 2, dtype, upward=True), nn.SiLU()),
            Convolution(channels, picture.channels, 4, dtype, upward=True),
        )

    def forward(self, latent: Tensor) -> Tensor:
        return self.layers.forward(latent)[:, : self.height, : self.width] / CONTRAST

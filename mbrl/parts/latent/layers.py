"""Layers that multiply in the run's precision, and otherwise work in fp32."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAST_BF16_ROWS = 64  # With fewer, converting the weights takes longer than the product.


class Dense(nn.Linear):
    def __init__(self, inputs: int, outputs: int, dtype: torch.dtype, gain: float = 1.0) -> None:
        super().__init__(inputs, outputs)
        self.matmul_dtype = dtype
        nn.init.normal_(self.weight, std=gain * inputs**-0.5)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        dtype = self.matmul_dtype
        if dtype != torch.float32 and features[..., 0].numel() < LEAST_BF16_ROWS:
            dtype = torch.float32
        return functional.linear(features.to(dtype), self.weight.to(dtype)).float() + self.bias


class Convolution(nn.Module):
    """It halves the sides of [B, H, W, C], or doubles them if it is `upward`."""

    def __init__(
        self, inputs: int, outputs: int, dtype: torch.dtype, *, upward: bool = False
    ) -> None:
        super().__init__()
        self.matmul_dtype, self.upward = dtype, upward
        shape, taps = ((inputs, outputs), 4) if upward else ((outputs, inputs), 16)
        self.weight = nn.Parameter(torch.randn(*shape, 4, 4) * (taps * inputs) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, image: Tensor) -> Tensor:
        convolve = functional.conv_transpose2d if self.upward else functional.conv2d
        weight = self.weight.to(self.matmul_dtype, memory_format=torch.channels_last)
        planes = image.to(self.matmul_dtype).permute(0, 3, 1, 2)
        planes = convolve(planes, weight, stride=2, padding=1)
        return planes.permute(0, 2, 3, 1).float() + self.bias


def normalised(features: Tensor) -> Tensor:
    return features * (features.square().mean(-1, keepdim=True) + 1e-4).rsqrt()


class Activation(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return functional.silu(normalised(features))


def head(inputs: int, width: int, outputs: int, dtype: torch.dtype) -> nn.Sequential:
    """Two hidden layers, and an fp32 output that starts near zero."""
    hidden = Dense(inputs, width, dtype), Activation(), Dense(width, width, dtype), Activation()
    return nn.Sequential(*hidden, Dense(width, outputs, torch.float32, gain=0.1))

"""Networks and input scaling."""

import copy
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from mbrl.settings import Settings

ModuleT = TypeVar("ModuleT", bound=nn.Module)
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "relu": functional.relu,
    "tanh": torch.tanh,
}


class MLPConfig(Settings):
    width: Annotated[int, Field(ge=1, le=4096)] = 128
    depth: Annotated[int, Field(ge=1, le=16)] = 2
    activation: Literal["silu", "relu", "tanh"] = "silu"
    layer_norm: bool = True
    skip: bool = False
    output_gain: Annotated[float, Field(ge=0)] = 0.1


class BatchedMLP(nn.Module):
    """M independent MLPs, evaluated with one batched matrix multiply a layer."""

    def __init__(
        self,
        config: MLPConfig,
        members: int,
        inputs: int,
        outputs: int,
        generator: torch.Generator,
        matmul_dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        self.config = config
        self.matmul_dtype = matmul_dtype
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        layers = pairwise([inputs, *[config.width] * config.depth, outputs])
        for layer, (fan_in, fan_out) in enumerate(layers):
            bound = fan_in**-0.5 * (config.output_gain if layer == config.depth else 1)
            weight = torch.empty(members, fan_in, fan_out, device=generator.device)
            self.weights.append(weight.uniform_(-bound, bound, generator=generator))
            self.biases.append(weight.new_zeros(members, 1, fan_out))

    def forward(self, features: Tensor) -> Tensor:
        """[M, B, inputs] to [M, B, outputs]."""
        config, dtype = self.config, self.matmul_dtype
        activation = ACTIVATIONS[config.activation]
        # Indexing a ParameterList takes longer than a layer does on one row.
        weights: list[Any] = [*self.weights._parameters.values()]
        biases: list[Any] = [*self.biases._parameters.values()]
        for layer in range(config.depth):
            product = torch.bmm(features.to(dtype), weights[layer].to(dtype))
            hidden = activation(product.float() + biases[layer])
            if config.skip and layer > 0:
                hidden = hidden + features
            features = (
                functional.layer_norm(hidden, [config.width]) if config.layer_norm else hidden
            )
        # The output stays in fp32: bf16 would round a value of 600 to the nearest 4.
        return torch.baddbmm(biases[-1], features, weights[-1])


class Standardiser(nn.Module):
    """Scales each column by the mean and spread of all the rows that it has been shown.

    It is the identity until then. A constant column maps to zero, and back to its constant.
    """

    moments: Tensor
    mean: Tensor
    std: Tensor
    inverse_std: Tensor

    def __init__(self, size: int, device: torch.device) -> None:
        super().__init__()
        # Count, mean and sum of squared deviations.
        self.register_buffer("moments", torch.zeros(3, size, dtype=torch.float64, device=device))
        self.register_buffer("mean", torch.zeros(size, device=device))
        self.register_buffer("std", torch.ones(size, device=device))
        self.register_buffer("inverse_std", torch.ones(size, device=device))

    def update(self, rows: Tensor) -> None:
        """Merge in new rows [B, size], at a cost that does not grow with the old ones."""
        if not len(rows):
            return
        count, mean, squares = self.moments
        new_variance, new_mean = torch.var_mean(rows.double(), 0, correction=0)
        shift, share = new_mean - mean, len(rows) / (count + len(rows))
        squares += new_variance * len(rows) + shift.square() * count * share
        mean += shift * share
        count += len(rows)
        std = (squares / count).sqrt()
        # A spread below float32's resolution is rounding, which must not be magnified.
        varies = std > (1e-7 * mean.abs()).clamp_min(1e-12)
        self.mean.copy_(mean)
        self.std.copy_(torch.where(varies, std, 0.0))
        self.inverse_std.copy_(torch.where(varies, 1 / std, 0.0))

    def forward(self, raw: Tensor) -> Tensor:
        return (raw - self.mean) * self.inverse_std

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.std + self.mean


def frozen_copy(module: ModuleT) -> ModuleT:
    return copy.deepcopy(module).requires_grad_(False)


@torch.no_grad()
def move_towards(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    """One step of a running average of the weights."""
    for following, leading in zip(follower.parameters(), leader.parameters(), strict=True):
        following.lerp_(leading, rate)

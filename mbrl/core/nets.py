"""Networks."""

import copy
from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from mbrl.core.settings import Settings, setting

# Multiplications in a layer. Fewer take less time in fp32 than a CPU needs to start on bf16.
LEAST_BF16_WORK = 600_000
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "relu": functional.relu,
    "tanh": torch.tanh,
}


class MLPConfig(Settings):
    width: int = setting(128, "units in each hidden layer", ge=1, le=4096)
    depth: int = setting(2, "hidden layers", ge=1, le=16)
    activation: Literal["silu", "relu", "tanh"] = setting("silu", "silu, relu or tanh")
    layer_norm: bool = setting(True, "normalise each hidden layer")
    skip: bool = setting(False, "residual connections between hidden layers")
    output_gain: float = setting(0.1, "scales the last layer's initial weights", ge=0)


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
        if dtype != torch.float32 and features[..., 0].numel() * config.width**2 < LEAST_BF16_WORK:
            dtype = torch.float32
        activation = ACTIVATIONS[config.activation]
        # Indexing a ParameterList takes longer than a layer does on one row.
        weights: list[Any] = [*self.weights._parameters.values()]
        biases: list[Any] = [*self.biases._parameters.values()]
        for layer in range(config.depth):
            product = torch.bmm(features.to(dtype), weights[layer].to(dtype))
            hidden = activation(product + biases[layer].to(dtype))
            if config.skip and layer > 0:
                hidden = hidden + features
            features = (
                functional.layer_norm(hidden, [config.width]) if config.layer_norm else hidden
            )
        weight: Tensor = weights[-1]
        bias: Tensor = biases[-1]
        if bias.shape[-1] == 1 and dtype != torch.float32:
            # A value stays in fp32, since bf16 would round 600 to the nearest 4.
            return (features.float() * weight.mT).sum(-1, keepdim=True) + bias
        return torch.bmm(features, weight.to(dtype)) + bias


def frozen_copy[ModuleT: nn.Module](module: ModuleT) -> ModuleT:
    return copy.deepcopy(module).requires_grad_(False)


@torch.no_grad()
def move_towards(follower: nn.Module, leader: nn.Module, rate: float) -> None:
    """One step of a running average of the weights."""
    for following, leading in zip(follower.parameters(), leader.parameters(), strict=True):
        following.lerp_(leading, rate)


@torch.no_grad()
def copy_members(
    source: BatchedMLP, members: Tensor | slice, destination: BatchedMLP, places: Tensor | slice
) -> None:
    for given, held in zip(source.parameters(), destination.parameters(), strict=True):
        held[places] = given[members]

"""The network of TreeQN and ATreeC (Farquhar et al. 2018, arXiv 1710.11417).

It expands each of the J joint actions to a fixed depth, and backs the values up. Level d of the
tree has J^d nodes, in the order of their paths.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mbrl.core.scales import Standardiser

CHANNELS, REWARD_WIDTH = 24, 64
GAIN = 0.2  # A node's elements are about 1, where the paper's whole node is. A tanh would saturate.


def backed_up(
    rewards: Sequence[Tensor], values: Sequence[Tensor], discount: float, trace: float
) -> Tensor:
    """Q [B, J], from the rewards on reaching each level's nodes [B, J^d], and their values."""
    worth = values[-1]
    for reward, value in zip(rewards[:0:-1], values[-2::-1], strict=True):
        children = (reward + discount * worth).unflatten(1, (value.shape[1], -1))
        worth = value.lerp((children.softmax(-1) * children).sum(-1), trace)
    return rewards[0] + discount * worth


class Encoder(nn.Module):
    """Convolutions for a board [H, W, C], and otherwise two layers."""

    def __init__(self, shape: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.shape, self.scale = shape, Standardiser(shape[-1], torch.device("cpu"))
        self.layers = (
            _BoardLayers(*shape, width)
            if len(shape) == 3
            else nn.Sequential(nn.Linear(shape[0], width), nn.ReLU(), nn.Linear(width, width))
        )

    def forward(self, state: Tensor) -> Tensor:
        seen = self.scale.forward(state.unflatten(1, self.shape))
        return _on_the_sphere(self.layers(seen.movedim(-1, 1)))


class _BoardLayers(nn.Module):
    """Beside the paper's layers, each feature's highest value anywhere on the board.

    So what is learned of a pattern in one place holds in all.
    """

    def __init__(self, height: int, width: int, planes: int, outputs: int) -> None:
        super().__init__()
        self.local = nn.Sequential(
            *(nn.Conv2d(planes, CHANNELS, 3, padding=1), nn.ReLU()),
            *(nn.Conv2d(CHANNELS, 2 * CHANNELS, 3, padding=1), nn.ReLU()),
        )
        self.placed = nn.Sequential(
            nn.Conv2d(2 * CHANNELS, CHANNELS, 2, stride=2), nn.ReLU(), nn.Flatten()
        )
        self.output = nn.Linear(CHANNELS * (2 + (height // 2) * (width // 2)), outputs)

    def forward(self, board: Tensor) -> Tensor:
        local = self.local(board)
        return self.output.forward(torch.cat([local.amax((2, 3)), self.placed(local)], 1))


class Tree(nn.Module):
    """At depth 0, Q is a linear function of the encoding."""

    def __init__(self, width: int, actions: int, depth: int, discount: float, trace: float) -> None:
        super().__init__()
        self.depth, self.discount, self.trace = depth, discount, trace
        self.value = nn.Linear(width, 1 if depth else actions)
        if depth:
            self.shared = nn.Linear(width, width)
            self.by_action = nn.Linear(width, actions * width, bias=False)
            hidden = nn.Linear(width, REWARD_WIDTH), nn.ReLU()
            self.reward = nn.Sequential(*hidden, nn.Linear(REWARD_WIDTH, actions))

    def forward(self, encoding: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Q [B, J], and each level's rewards."""
        if not self.depth:
            return self.value(encoding), []
        nodes, rewards, values = encoding[:, None], [], []
        for _ in range(self.depth):
            rewards.append(self.reward(nodes).flatten(1))
            moves = self.by_action(GAIN * nodes).tanh().unflatten(2, (-1, nodes.shape[2]))
            children = (nodes + self.shared(GAIN * nodes).tanh())[:, :, None] + moves
            nodes = _on_the_sphere(children.flatten(1, 2))
            values.append(self.value(nodes)[..., 0])
        return backed_up(rewards, values, self.discount, self.trace), rewards


def _on_the_sphere(nodes: Tensor) -> Tensor:
    return nn.functional.layer_norm(nodes, nodes.shape[-1:])

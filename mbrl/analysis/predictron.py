"""The Predictron's study: which cells on a random maze's diagonal are joined to its far corner?"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from mbrl.classic.studies.study import Measure, Study, Trial
from mbrl.parts.implicit.predictron import PlainNetwork, Predictron

SIDE, WALL_SHARE = 20, 0.3
CHANNELS, DEPTH = 16, 6
BATCH_SIZE, TEST_MAZES, LR, POINTS = 32, 1000, 1e-3, 8
METHODS = ("plain network", "Predictron", "with the consistency loss")


def joined_to_the_corner(walls: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of each diagonal cell [B, side] of mazes [B, side, side], by steps to the four neighbours."""
    within_a_maze = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])
    regions = ndimage.label(~walls, within_a_maze)[0].diagonal(0, 1, 2)
    return np.asarray(regions == regions[:, -1:])


def mazes(random: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
    walls = random.random((count, SIDE, SIDE)) < WALL_SHARE
    walls[:, 0, 0] = walls[:, -1, -1] = False
    return torch.tensor(walls).float(), torch.tensor(joined_to_the_corner(walls)).float()


def errors(method: str, seed: int, updates: int) -> list[float]:
    """The root mean square error on unseen mazes, at evenly spaced points of the training."""
    labelled, unlabelled, testing = np.random.default_rng(seed).spawn(3)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        net = (PlainNetwork if method == METHODS[0] else Predictron)(SIDE, SIDE, CHANNELS, DEPTH)
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(net.parameters(), LR, fused=True)
    (grids, truth), curve = mazes(testing, TEST_MAZES), []
    for _ in range(POINTS):
        for _ in range(updates // POINTS):
            loss = net.loss(*mazes(labelled, BATCH_SIZE))
            if isinstance(net, Predictron) and method == METHODS[2]:
                loss = loss + net.consistency_loss(mazes(unlabelled, BATCH_SIZE)[0])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            curve.append(float((net(grids) - truth).square().mean().sqrt()))
    return curve


def study(updates: int) -> Study:
    points = tuple(updates // POINTS * point for point in range(1, POINTS + 1))
    measure = Measure("root mean square error", "updates", points)

    def trial(seed: int) -> Trial:
        return {measure: {method: errors(method, seed, updates) for method in METHODS}}

    return Study("The Predictron beside a plain network, on maze connectivity", trial, seeds=3)

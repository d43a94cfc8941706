"""AdamW in a form that compiles into one graph with the loss and its gradient."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
LEAST_LR_SHARE = 0.1
USUAL_NORM_RATE = 0.01


class Adam(nn.Module):
    """`torch.optim.AdamW` without `.grad` fields or host-side counters, which split a graph.

    The learning rate is divided by 1 + steps / `decay_steps`, down to a tenth. A gradient is
    clipped to `max_norm`, and to `spike_limit` times the running mean of the earlier norms.
    """

    steps: Tensor
    step_size: Tensor
    usual_norm: Tensor

    def __init__(
        self,
        trained: Iterable[Tensor],
        lr: float,
        weight_decay: float = 0.0,
        max_norm: float | None = None,
        decay_steps: int | None = None,
        spike_limit: float | None = None,
    ) -> None:
        super().__init__()
        self.trained = list(trained)
        self.lr = lr
        self.weight_decay = weight_decay
        self.max_norm = max_norm
        self.decay_steps = decay_steps
        self.spike_limit = spike_limit
        self.register_buffer("steps", self.trained[0].new_zeros(()))
        self.register_buffer("step_size", self._next_step_size())
        self.register_buffer("usual_norm", self.steps.clone())
        self.means, self.squares = (
            nn.ParameterList(map(torch.zeros_like, self.trained)).requires_grad_(False)
            for _ in range(2)
        )

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one step down the gradient of `loss`, and return its norm before any clipping."""
        return self.descend(*torch.autograd.grad(loss, self.trained))

    @torch.no_grad()
    def descend(self, *gradients: Tensor) -> Tensor:
        norm = torch.stack([gradient.square().sum() for gradient in gradients]).sum().sqrt()
        if self.max_norm or self.spike_limit:
            factor = torch.where(norm > 0, self._clip(norm) / norm, 1.0)
            gradients = tuple(factor * gradient for gradient in gradients)
        # A plain loop: torch 2.11 fails to compile the `_foreach` operations here for CUDA.
        for weight, gradient, mean, square in zip(
            self.trained, gradients, self.means, self.squares, strict=True
        ):
            mean.lerp_(gradient, 1 - BETA1)
            square.lerp_(gradient.square(), 1 - BETA2)
            if self.weight_decay:
                weight.mul_(1 - self.lr * self.weight_decay)
            weight.sub_(self.step_size * mean / (square.sqrt() + EPSILON))
        self.steps.add_(1)
        # Worked out a step ahead, or the compiler would repeat the powers for every weight.
        self.step_size.copy_(self._next_step_size())
        return norm

    def _clip(self, norm: Tensor) -> Tensor:
        if self.max_norm:
            norm = norm.clamp(max=self.max_norm)
        if self.spike_limit:
            limit = torch.where(self.usual_norm > 0, self.spike_limit * self.usual_norm, math.inf)
            norm = torch.minimum(norm, limit)
            self.usual_norm.lerp_(norm, (1 / (self.steps + 1)).clamp(min=USUAL_NORM_RATE))
        return norm

    def _next_step_size(self) -> Tensor:
        """The learning rate with both bias corrections, as in section 2 of Kingma and Ba."""
        step = self.steps + 1
        size = self.lr * torch.sqrt(1 - BETA2**step) / (1 - BETA1**step)
        if self.decay_steps:
            size = size * (1 / (1 + self.steps / self.decay_steps)).clamp(min=LEAST_LR_SHARE)
        return size

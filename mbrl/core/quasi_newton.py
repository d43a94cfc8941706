"""L-BFGS, for small and deterministic losses."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

MOST_RESTARTS = 3


class _NotFinite(Exception):
    pass


def minimise(loss: Callable[[], Tensor], weights: Iterable[Tensor], evaluations: int) -> float:
    """Leave the weights at the least loss that was seen, and return it.

    A line search may step to where the loss is not finite. It then starts again, more cautiously.
    """
    weights = list(weights)
    least, best = math.inf, [weight.detach().clone() for weight in weights]

    def closure() -> Tensor:
        nonlocal least, best, evaluations
        evaluations -= 1
        gradients = torch.autograd.grad(value := loss(), weights)
        if not all(part.isfinite().all() for part in (value, *gradients)):
            raise _NotFinite
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
        if (value := value.detach()) < least:
            least, best = float(value), [weight.detach().clone() for weight in weights]
        return value

    for restart in range(1 + MOST_RESTARTS):
        limits: dict[str, Any] = {
            "max_iter": evaluations,
            "max_eval": evaluations,
            "tolerance_change": 1e-6,
        }
        search = torch.optim.LBFGS(weights, 0.3**restart, line_search_fn="strong_wolfe", **limits)
        with suppress(_NotFinite, torch.linalg.LinAlgError):  # type: ignore[attr-defined]
            search.step(closure)
            evaluations = 0
        for weight, kept in zip(weights, best, strict=True):
            weight.detach().copy_(kept)
        if evaluations <= 0:
            break
    return least

"""How far a fitted model can be trusted: its error by horizon, beside a linear model's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mbrl.core.batch import Transitions
from mbrl.core.window import Window
from mbrl.experience.envs.spaces import Array, Spaces
from mbrl.experience.logs.log import Labels
from mbrl.parts.models.ensemble import Ensemble
from mbrl.parts.models.free_run import Folds, free_run_errors

HORIZONS = (1, 2, 5, 10, 20, 60)
RUNS, LEAST_RUNS, MOST_ROWS = 500, 10, 200_000
LEAST_EXCITATION = 0.03  # of an action's variation, which a linear controller would not explain


@dataclass(frozen=True, eq=False, repr=False)
class ModelReport:
    """Root mean square errors [horizons, observations] of free runs, in the log's units.

    Each run is on a stretch of the log that its member, and its linear model, was not fitted to.
    """

    names: list[str]
    horizons: list[int]
    errors: Array
    linear_errors: Array
    warnings: list[str]

    @classmethod
    @torch.no_grad()
    def of(cls, model: Ensemble, folds: Folds, spaces: Spaces, labels: Labels) -> Self:
        runs, everything = folds.runs(max(HORIZONS), RUNS, held_out=True), folds.rows
        errors, age = free_run_errors(model, model.predictor, runs)
        linear = torch.stack(
            [
                _linear_errors(model, everything[folds.fold != member], runs[:, member])
                for member in range(folds.members)
            ],
            1,
        )
        horizons = [steps for steps in HORIZONS if (age[steps - 1] == steps).sum() >= LEAST_RUNS]
        shown = [at for at in range(errors.shape[-1]) if at not in model.exogenous]

        def by_horizon(errors: Tensor) -> Array:
            squares = [errors[h - 1][age[h - 1] == h].double().square().mean(0) for h in horizons]
            return np.asarray(torch.stack(squares).sqrt().cpu().numpy() * spaces.unit)[:, shown]

        steps = model.sizes.unpack(everything[-MOST_ROWS:].cpu())
        steps = replace(
            steps,
            action=torch.from_numpy(spaces.actions.to_flat(steps.action.numpy()))
            if model.sizes.discrete
            else steps.action,
        )
        warnings = [
            f"The log cannot show what {name} does: it is constant, or follows from the "
            "observations and the other actions. Log with a dither, or with steps made by hand."
            for name, share in zip(labels.actions, excitation(steps, model.window), strict=True)
            if share < LEAST_EXCITATION
        ]
        names = [labels.observations[at] for at in shown]
        return cls(names, horizons, by_horizon(errors), by_horizon(linear), warnings)

    def __repr__(self) -> str:
        width = max(map(len, ["steps ahead", *self.names]))
        lines = ["Error on held-out stretches (a linear model's in brackets)"]
        lines.append("steps ahead".ljust(width) + "".join(f"{h:>20}" for h in self.horizons))
        for name, ours, linear in zip(self.names, self.errors.T, self.linear_errors.T, strict=True):
            cells = (f"{a:.3g} ({b:.3g})".rjust(20) for a, b in zip(ours, linear, strict=True))
            lines.append(name.ljust(width) + "".join(cells))
        return "\n".join([*lines, *self.warnings])


def excitation(steps: Transitions, window: Window) -> list[float]:
    """For each action, the share of its variation that no P or PI controller explains."""
    seen, action = window.newest(steps.state).double(), steps.action.double()
    follows, shares = ~steps.ended[:-1], []
    for column in range(action.shape[1]):
        own, others = action[:, column], action[:, torch.arange(action.shape[1]) != column]
        # A saturated controller is no longer linear, and an on/off action is always saturated.
        is_free = (own > own.min()) & (own < own.max())
        is_free |= is_free.double().mean() < 0.2
        pairs = follows & is_free[1:] & is_free[:-1]
        changes = torch.cat([seen[1:], seen[:-1], others.diff(dim=0)], 1)
        proportional = _unexplained(torch.cat([seen, others], 1)[is_free], own[is_free])
        integral = _unexplained(changes[pairs], own.diff()[pairs])
        shares.append(min(proportional, integral) if own.min() < own.max() else 0.0)
    return shares


def _unexplained(inputs: Tensor, target: Tensor) -> float:
    if target.diff().count_nonzero() <= 2 * (inputs.shape[1] + 1):
        return 1.0  # So few moves are no controller's.
    inputs = (inputs - inputs.mean(0)) / inputs.std(0).clamp(min=1e-30)
    left = target - _with_constant(inputs) @ _least_squares(inputs, target[:, None])[:, 0]
    return float(left.std() / target.std())


def _linear_errors(model: Ensemble, fitted_rows: Tensor, runs: Tensor) -> Tensor:
    """[H, B, O] along runs [H, B, W], of least squares on the same inputs."""
    window, fitted, steps = model.window, *map(model.sizes.unpack, (fitted_rows[-MOST_ROWS:], runs))
    change = window.newest(fitted.next_state - fitted.state)
    weights = _least_squares(model.inputs(fitted.state, fitted.action), change).float()
    state, errors = steps.state[0], []
    for action, real in zip(steps.action, window.newest(steps.next_state), strict=True):
        seen = window.newest(state) + _with_constant(model.inputs(state, action)) @ weights
        seen[:, model.exogenous] = real[:, model.exogenous]
        state = window.shifted(state, action, seen)
        errors.append(seen - real)
    return torch.stack(errors)


def _least_squares(inputs: Tensor, targets: Tensor) -> Tensor:
    """Directions in which the inputs vary only by rounding get no weight."""
    system = _with_constant(inputs).double().cpu(), targets.double().cpu()
    weights: Tensor = torch.linalg.lstsq(*system, rcond=1e-5, driver="gelsd").solution
    return weights.to(inputs.device)


def _with_constant(inputs: Tensor) -> Tensor:
    return torch.nn.functional.pad(inputs, (0, 1), value=1)

"""The ways to fit an ensemble. Each is its own settings."""

import math
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

from mbrl.core.batch import Metrics
from mbrl.core.nets import copy_members, frozen_copy
from mbrl.core.replay import Replay
from mbrl.core.settings import Count, Fraction, Frequency, Rate, Settings, setting

if TYPE_CHECKING:
    from mbrl.parts.models.ensemble import Ensemble

IDLE_STEPS = 100  # what a fit with no new data is worth, as on a log
MOST_STEPS = 10_000  # A fit that has fallen behind a fast system must not fall further with each.


class Fit(Settings):
    kind: str = setting(..., "continual, early_stopping, multi_step or free_run")

    def run(self, model: Ensemble, replay: Replay) -> Metrics:
        raise NotImplementedError

    def loss(self, model: Ensemble, rows: Tensor) -> Tensor:
        """On a batch for each member [M, B, W]."""
        batch = model.sizes.unpack(rows)
        raw = model.net(model.inputs(batch.state, batch.action))
        return model.head.loss(raw, model.scaled_targets(batch))


class AveragedFit(Fit):
    """The model predicts with a running average of its weights, which smooths out Adam's noise."""

    first_batches: Count = setting(1000, "gradient steps in the first fit")
    average_rate: Rate = setting(0.02, "of the running average of the weights, which predicts")
    recent_share: Fraction = setting(0.35, "of a batch, drawn from the recent steps")
    recent_steps: Count = setting(5000, "real steps that count as recent")

    def run(self, model: Ensemble, replay: Replay) -> Metrics:
        is_first = model.bookmark.count == 0
        new_rows = model.bookmark.unread(replay)
        metrics: Metrics = {}
        if len(new_rows) and not is_first:
            # Rows that have not been trained on yet are held out at no cost.
            metrics["model/held_out_error"] = model.errors(model.predictor, new_rows).mean()
        model.update_scales(new_rows)
        members, size = model.config.members, model.config.batch_size
        recent = int(self.recent_share * size)
        for _ in range(self.first_batches if is_first else self._batches(len(new_rows))):
            newer = self._draw(replay, members, recent, within=self.recent_steps)
            rows = torch.cat([newer, self._draw(replay, members, size - recent)], -2)
            metrics["model/loss"] = model.train_on(rows)
        return metrics

    def _batches(self, new_rows: int) -> int:
        raise NotImplementedError

    def _draw(self, replay: Replay, *shape: int, within: int | None = None) -> Tensor:
        return replay.sample(*shape, within=within)


class ContinualFit(AveragedFit):
    """The cheap fit: a few batches for each new real step, whatever the size of the data."""

    kind: Literal["continual"] = "continual"
    batches_per_step: Frequency = setting(1.0, "gradient steps for each new real step")

    def _batches(self, new_rows: int) -> int:
        return math.ceil(self.batches_per_step * min(new_rows or IDLE_STEPS, MOST_STEPS))


class MultiStepFit(AveragedFit):
    """The fit of SLBO (Luo et al. 2019): chained predictions, compared by their differences.

    Departure: where a window meets a reset, the chain starts again from the real state, so that no
    prediction crosses the reset and no draw is wasted.
    """

    defaults: ClassVar = {"first_batches": 500, "average_rate": 0.05}

    kind: Literal["multi_step"] = "multi_step"
    horizon: int = setting(2, "predictions in a chain", ge=1, le=32)
    batches: Count = setting(40, "gradient steps in each later fit")

    def loss(self, model: Ensemble, rows: Tensor) -> Tensor:
        """On consecutive rows [H, M, B, W]. Gradients pass along the chain."""
        steps = [model.sizes.unpack(step) for step in rows]
        state, outputs = steps[0].state, []
        for step, following in zip(steps, [*steps[1:], steps[-1]], strict=True):
            outputs.append(model.net(model.inputs(state, step.action)))
            real = model.window.newest(step.next_state)
            predicted = model.expected_state(state, step.action, outputs[-1], real)
            state = torch.where(step.ended[..., None], following.state, predicted)
        targets = [model.scaled_targets(step) for step in steps]
        return model.head.loss(torch.cat(outputs, 1), torch.cat(targets, 1))

    def _batches(self, new_rows: int) -> int:
        return self.batches

    def _draw(self, replay: Replay, *shape: int, within: int | None = None) -> Tensor:
        return replay.windows(self.horizon, *shape, within=within)


class EarlyStoppingFit(Fit):
    """The fit of the MBPO paper (Janner et al. 2019): bootstraps, early stopping and elites.

    Departure: an epoch's last batch is filled up from its start, so that all batches have one
    shape.
    """

    kind: Literal["early_stopping"] = "early_stopping"
    elites: Count = setting(5, "the members that predict: the best on held-out data")
    held_out_fraction: float = setting(0.2, "of the real transitions", gt=0, lt=1)
    held_out_limit: Count = setting(5000, "the most transitions to hold out")
    patience: Count = setting(6, "epochs without improvement before the fit stops")
    improvement: Rate = setting(0.01, "the relative fall in error that counts as one")

    def run(self, model: Ensemble, replay: Replay) -> Metrics:
        model.update_scales(model.bookmark.unread(replay))
        held_out, bootstraps = self._split(replay, model.config.members)
        best = frozen_copy(model.net)
        best_errors = held_out.new_full((model.config.members,), math.inf)
        epochs = stale_epochs = 0
        while stale_epochs < self.patience:
            loss = _epoch(model, replay, bootstraps)
            errors = model.errors(model.net, held_out)
            improved = (errors < (1 - self.improvement) * best_errors).nonzero()[:, 0]
            best_errors[improved] = errors[improved]
            copy_members(model.net, improved, best, improved)
            epochs += 1
            stale_epochs = 0 if len(improved) else stale_epochs + 1
        elites = best_errors.argsort()[: self.elites]
        copy_members(best, slice(None), model.net, slice(None))
        copy_members(best, elites, model.predictor, slice(None))
        error = best_errors[elites].mean()
        return {"model/loss": loss, "model/held_out_error": error, "model/epochs": epochs}

    def _split(self, replay: Replay, members: int) -> tuple[Tensor, Tensor]:
        """Held-out rows [B, W], and each member's draw [M, N] from the indices of the others."""
        count = min(max(int(self.held_out_fraction * len(replay)), 1), self.held_out_limit)
        held_out, training = replay.runtime.permutation(len(replay)).tensor_split([count])
        draws = replay.runtime.integers(len(training), members, len(training))
        return replay[held_out], training[draws]


def _epoch(model: Ensemble, replay: Replay, bootstraps: Tensor) -> Tensor:
    count, batch_size = bootstraps.shape[1], model.config.batch_size
    batches = math.ceil(count / batch_size)
    order = replay.runtime.permutation(batches * batch_size) % count
    for columns in order.view(batches, batch_size):
        loss = model.train_on(replay[bootstraps[:, columns]])
    return loss

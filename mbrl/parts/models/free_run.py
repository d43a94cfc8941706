"""The fit for a log that will not grow: on the error of free runs, until held-out ones stall.

Each member holds out other stretches of the log, so the ensemble has seen all of it, and every
step can still be scored by a member that has not.
"""

import math
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

from mbrl.core.batch import Metrics
from mbrl.core.nets import BatchedMLP, copy_members, frozen_copy, move_towards
from mbrl.core.replay import Replay
from mbrl.core.settings import Count, setting
from mbrl.core.window import Window
from mbrl.parts.models.fits import AveragedFit

if TYPE_CHECKING:
    from mbrl.parts.models.ensemble import Ensemble

LEAST_FOLDS, MOST_STRETCHES = 4, 3  # in a fold
SHORT_STRETCH = 80  # rows
LENGTHEN = 4  # from one stage's runs to the next's
CHECK_EVERY, PATIENCE = 25, 8  # batches, and checks without a gain
GAIN = 0.003
SCORED_RUNS = 128
MOSTLY = 0.95


class Folds:
    """Stretches of consecutive rows, dealt among the members. No run leaves its stretch."""

    def __init__(self, replay: Replay, members: int, window: Window) -> None:
        self.replay, self.members = replay, members
        self.rows = replay.consecutive(len(replay))
        # A log seldom starts at rest, as a history of zeros says.
        if window.history:
            has_past = replay.sizes.unpack(self.rows).state[:, -window.step_size :].any(1)
            self.rows = self.rows[has_past] if has_past.float().mean() > MOSTLY else self.rows
        places = torch.arange(len(self.rows), device=self.rows.device)
        folds = max(LEAST_FOLDS, members)
        stretches = min(MOST_STRETCHES, max(1, len(places) // (folds * SHORT_STRETCH)))
        self.fold = places * (folds * stretches) // len(places) % folds

    def runs(self, length: int, count: int, *, held_out: bool) -> Tensor:
        """Rows [length, M, count, W]. Where a run meets the other kind of row, it is truncated."""
        drawn = []
        for member in range(self.members):
            is_own = (self.fold == member) == held_out
            (places,) = (is_own if is_own.any() else ~is_own).nonzero(as_tuple=True)
            first = self.replay.runtime.integers(len(places), count)
            index = places[
                (first + torch.arange(length + 1, device=first.device)[:, None]) % len(places)
            ]
            rows = self.rows[index[:-1]]
            self.replay.sizes.unpack(rows).truncated.masked_fill_(index.diff(dim=0) != 1, 1)
            drawn.append(rows)
        return torch.stack(drawn, 1)


class FreeRunFit(AveragedFit):
    """Stages train on runs of 1, 4, 16 steps and so on. A member keeps its best weights."""

    defaults: ClassVar = {"first_batches": 3000, "average_rate": 0.05}

    kind: Literal["free_run"] = "free_run"
    horizon: int = setting(64, "the most steps in a free run", ge=1, le=1024)
    stage_batches: Count = setting(800, "the most gradient steps on runs of each length above 1")

    def run(self, model: Ensemble, replay: Replay) -> Metrics:
        model.update_scales(model.bookmark.unread(replay))
        config, folds = model.config, Folds(replay, model.config.members, model.window)
        # A mixture's mean lies between its outcomes, so it is no state to go on from.
        longest = 1 if config.variance == "mixture" else self.horizon
        longest = min(longest, int(replay.episodes().length.max()))
        scored = folds.runs(longest, SCORED_RUNS, held_out=True)
        best, least = frozen_copy(model.predictor), scored.new_full((config.members,), math.inf)
        for stage in range(1 + math.ceil(math.log(longest, LENGTHEN))):
            length, stale = min(LENGTHEN**stage, longest), 0
            count = max(8, config.batch_size // 2**stage)
            # A compiler would unroll every step of a run.
            train = model.train_eagerly if stage else model.train_on
            most = min(self.stage_batches, self.first_batches) if stage else self.first_batches
            for done in range(0, most, CHECK_EVERY):
                batches = min(CHECK_EVERY, most - done)
                for rows in folds.runs(length, batches * count, held_out=False).split(count, 2):
                    train(rows.contiguous())
                score = _score(model, scored)
                stale = 0 if (score < least - GAIN).any() else stale + 1
                (improved,) = (score < least).nonzero(as_tuple=True)
                least[improved] = score[improved]
                copy_members(model.predictor, improved, best, improved)
                if stale >= PATIENCE + done // (4 * CHECK_EVERY):
                    break
            move_towards(model.net, best, 1.0)
            move_towards(model.predictor, best, 1.0)
        return {"model/held_out_error": model.errors(best, scored[0].flatten(0, 1)).mean()}

    def loss(self, model: Ensemble, rows: Tensor) -> Tensor:
        """On runs [H, M, B, W]: the first step's own loss, and how far the later steps drift."""
        first = super().loss(model, rows[0])
        if len(rows) == 1:
            return first
        drift = free_run_errors(model, model.net, rows)[0][1:] * _weights(model)
        size = (drift.square().mean((-1, -2), keepdim=True) + 1e-8).sqrt().detach()
        # Every horizon counts alike, however much larger the errors of a later one are.
        relative = ((drift / size).square().mean(-1) + 0.1).sqrt().mean()
        return first + first.detach().abs() * relative


def free_run_errors(model: Ensemble, net: BatchedMLP, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Observations' errors [H, M, B, O] along runs [H, M, B, W], and each one's horizon [H, M, B].

    After an episode's end a run starts again from the real state. Exogenous inputs are real.
    """
    steps, window = model.sizes.unpack(rows), model.window
    real, ended = window.newest(steps.next_state), steps.ended
    state, age = steps.state[0], torch.ones_like(steps.reward[0])
    errors, ages = [], []
    for t, action in enumerate(steps.action):
        if t:
            state = torch.where(ended[t - 1, ..., None], steps.state[t], state)
            age = torch.where(ended[t - 1], 1, age + 1)
        state = model.expected_state(state, action, net(model.inputs(state, action)), real[t])
        errors.append(window.newest(state) - real[t])
        ages.append(age)
    return torch.stack(errors), torch.stack(ages)


def _weights(model: Ensemble) -> Tensor:
    return model.window.newest(model.state_scale.inverse_std)


@torch.no_grad()
def _score(model: Ensemble, runs: Tensor) -> Tensor:
    """[M]: the mean logarithm of the one-step error and of the drift at 1, 2, 4 steps and on."""
    first = model.sizes.unpack(runs[0])
    outputs = model.head.mean(model.predictor(model.inputs(first.state, first.action)))
    one_step = (outputs - model.scaled_targets(first)).square().mean((1, 2))
    drift = free_run_errors(model, model.predictor, runs)[0] * _weights(model)
    horizons = [2**power - 1 for power in range(len(runs).bit_length())]
    squares = torch.cat([one_step[None], drift[horizons].square().mean((2, 3))])
    return 0.5 * (squares + 1e-12).log().nan_to_num(math.inf).mean(0)

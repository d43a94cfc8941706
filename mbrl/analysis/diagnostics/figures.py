"""The figures of a diagnosis, as PNG."""

import math
import re
import textwrap
from collections.abc import Sequence

import matplotlib.style
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, PercentFormatter
from torch import Tensor

from mbrl.analysis.diagnostics.bound import Bound
from mbrl.analysis.diagnostics.diagnosis import ModelDiagnosis
from mbrl.analysis.diagnostics.latent import LatentDiagnosis
from mbrl.analysis.diagnostics.values import Values
from mbrl.analysis.reports.figures import STYLE, to_png
from mbrl.experience.envs.spaces import Array, Spaces
from mbrl.parts.latent.vision import upright

WIDTH, HEIGHT = 11, 3.4  # inches
TRACE_COLUMNS, FRAMES = 6, 10
LEVELS = np.arange(1, 20) / 20
MOST_POINTS = 2000
BINS = 10
MODEL, TRUTH, BASELINE = "C0", "0.1", "0.55"


@matplotlib.style.context(STYLE)
def drift(model: ModelDiagnosis | LatentDiagnosis) -> bytes:
    figure, (axes,) = _panels(1)
    errors = model.drift
    steps = np.arange(1, len(errors.model) + 1)
    axes.plot(steps, errors.model, ".-", color=MODEL, label="model")
    axes.plot(steps, errors.no_change, ".-", color=BASELINE, label="predicting no change")
    axes.plot(steps, errors.limit, ":", color=BASELINE, label="half the highest of that so far")
    if errors.trusted_steps:
        axes.axvspan(0, errors.trusted_steps, color="C2", alpha=0.1, linewidth=0, label="trusted")
    if model.imagined_steps <= steps[-1]:
        axes.axvline(model.imagined_steps, color="C1", linestyle="--", label="the run's rollouts")
    axes.set(xlabel="steps ahead", ylabel="error, in standard deviations", xlim=0)
    # A model that blows up must not flatten the rest.
    axes.set_ylim(0, min(axes.get_ylim()[1], 3 * float(errors.no_change.max())))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    figure.legend(loc="outside lower center", ncols=5)
    return to_png(figure)


@matplotlib.style.context(STYLE)
def traces(model: ModelDiagnosis, spaces: Spaces, dimensions: Sequence[int]) -> bytes:
    columns = min(len(dimensions), TRACE_COLUMNS if len(dimensions) > 12 else 4)
    rows = -(-len(dimensions) // columns)
    height = 0.5 + rows * min(7.5 / columns, 2.5)
    # Automatic layout would take most of the time of a diagnosis with hundreds of panels.
    figure = Figure(figsize=(WIDTH, height))
    margins = {"left": 0.06, "right": 0.99, "bottom": 0.5 / height, "top": 1 - 0.3 / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.4, hspace=0.55, **margins)
    truth, mean, low, high = (spaces.to_observation(path.numpy()) for path in model.trace)
    for place, index in enumerate(dimensions):
        axes = figure.add_subplot(grid[place])
        axes.fill_between(
            range(len(low)), low[:, index], high[:, index], color=MODEL, alpha=0.2, linewidth=0
        )
        axes.plot(truth[:, index], color=TRUTH, linewidth=1.2)
        axes.plot(mean[:, index], color=MODEL, linewidth=1.2)
        name = re.sub(r"^(?=\d)", "element ", spaces.observation_names[index])
        axes.set_title(
            textwrap.fill(name, 16, max_lines=2), loc="right", y=1, fontsize=8, fontweight="bold"
        )
        axes.locator_params(nbins=2)
        axes.tick_params(labelsize=7)
        axes.yaxis.get_offset_text().set_fontsize(7)
    figure.supxlabel("steps ahead", fontsize="medium")
    return to_png(figure)


@matplotlib.style.context(STYLE)
def uncertainty(model: ModelDiagnosis) -> bytes:
    figure, (calibration, disagreement) = _panels(2)
    by_dimension = np.stack([model.held_out.coverage(p)[model.ruler.dimensions] for p in LEVELS])
    low, high = by_dimension.min(1), by_dimension.max(1)
    calibration.fill_between(
        LEVELS, low, high, alpha=0.15, linewidth=0, label="range of dimensions"
    )
    calibration.plot(LEVELS, by_dimension.mean(1), ".-", color=MODEL, label="mean")
    calibration.axline((0, 0), slope=1, color=BASELINE, linestyle="--", label="calibrated")
    calibration.set(
        xlabel="the interval should hold", ylabel="it held", xlim=(0, 1), ylim=(0, 1.02)
    )
    calibration.xaxis.set_major_formatter(PercentFormatter(1))
    calibration.yaxis.set_major_formatter(PercentFormatter(1))
    calibration.legend()
    if model.disagreement is None or model.disagreement_correlation is None:
        disagreement.set_axis_off()
        disagreement.text(0.5, 0.5, "The model shows no members that disagree.", ha="center")
        return to_png(figure)
    spread, error = model.disagreement, model.ruler.size(model.held_out.error)
    _scatter(disagreement, spread, error)
    bins = spread.argsort().chunk(BINS)
    medians = [[values[rows].median() for rows in bins] for values in (spread, error)]
    disagreement.plot(*medians, "o-", color="C1", markersize=4, label="median of each tenth")
    disagreement.set(xlabel="the members' disagreement", ylabel="error", xscale="log", yscale="log")
    _label_plainly(disagreement)
    disagreement.legend()
    return to_png(figure)


@matplotlib.style.context(STYLE)
def films(latent: LatentDiagnosis, start: int, shape: tuple[int, ...]) -> bytes:
    """Of one image in the state: each real row of frames, over the imagined one."""
    steps = np.unique(np.linspace(0, len(latent.real_films) - 1, FRAMES).round().astype(int))
    rows = torch.stack([latent.real_films, latent.imagined_films], 2).flatten(1, 2)[steps.tolist()]
    figure = Figure(figsize=(WIDTH, 0.3 + rows.shape[1] * WIDTH / FRAMES), layout="constrained")
    grid = figure.subplots(rows.shape[1], len(steps), squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        frame = upright(rows[column, row, start : start + math.prod(shape)].view(1, *shape))[0]
        shown = frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0]
        axes.imshow(shown.byte().numpy(), cmap="gray", vmin=0, vmax=255)
        axes.set(xticks=[], yticks=[], title="" if row else f"+{steps[column] + 1}")
        axes.set_ylabel("" if column else ("real", "imagined")[row % 2])
    return to_png(figure)


@matplotlib.style.context(STYLE)
def reward(predicted: Tensor, real: Tensor) -> bytes:
    return _against_truth(predicted, real, "reward", 200)


@matplotlib.style.context(STYLE)
def values(measured: Values) -> bytes:
    return _against_truth(measured.predicted, measured.real, "return", MOST_POINTS)


@matplotlib.style.context(STYLE)
def shift(bound: Bound) -> bytes:
    figure, (errors, gaps) = _panels(2)
    shifts = bound.policy_shifts
    errors.plot(shifts, bound.model_errors, "o", color=MODEL, label="measured")
    errors.axline(
        (np.mean(shifts), np.mean(bound.model_errors)),
        slope=bound.slope,
        color=MODEL,
        linewidth=1,
        label=f"slope {bound.slope:.3f} ± {bound.slope_error:.3f}",
    )
    errors.set(xlabel="policy shift (total variation)", ylabel="model error (estimate)")
    errors.set(xlim=(-0.03, 1), ylim=(0, 1.5 * max(*bound.model_errors, 1e-6)))
    errors.legend()
    for policy_shift, colour in zip(shifts[1:], ["C0", "C2", "C1", "C3", "C4"], strict=True):
        curve = bound.gaps(policy_shift)
        best = [int(curve.argmin())]
        gaps.plot(curve, "o-", color=colour, markevery=best, label=f"shift {policy_shift:.2f}")
    gaps.axhline(bound.trivial_gap, color=BASELINE, linestyle="--", label="trivial")
    gaps.set_xscale("symlog", linthresh=1, linscale=0.3)
    gaps.set(xlabel="rollout length k", ylabel="the bound's gap in return (estimate)")
    gaps.set(yscale="log" if bound.trivial_gap else "linear", xlim=-0.2)
    _label_plainly(gaps)
    gaps.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return to_png(figure)


def _against_truth(predicted: Tensor, real: Tensor, name: str, shown_steps: int) -> bytes:
    figure, (scatter, series) = _panels(2)
    _scatter(scatter, real, predicted)
    scatter.axline((float(real[0]),) * 2, slope=1, color=BASELINE, linestyle="--")
    scatter.set(xlabel=f"real {name}", ylabel=f"predicted {name}")
    series.plot(real[:shown_steps], color=TRUTH, linewidth=1, label="real")
    series.plot(predicted[:shown_steps], color=MODEL, linewidth=1, label="predicted")
    series.set(xlabel="real step", ylabel=name)
    series.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    return to_png(figure)


def _scatter(axes: Axes, x: Tensor, y: Tensor) -> None:
    every = -(-len(x) // MOST_POINTS)
    axes.plot(x[::every], y[::every], ".", color=MODEL, markersize=3, alpha=0.3)


def _label_plainly(axes: Axes) -> None:
    """A log scale's own labels are mathtext, which the style turns off."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 0.4)))


def _panels(count: int) -> tuple[Figure, Array]:
    figure = Figure(figsize=(WIDTH, HEIGHT), layout="constrained")
    return figure, figure.subplots(1, count, squeeze=False)[0]

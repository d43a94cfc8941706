"""Where observations are measured from. From a fault code, float32 would lose their changes."""

import logging
from collections.abc import Sequence

import numpy as np

from mbrl.experience.envs.actions import LARGEST_BOUND
from mbrl.experience.envs.spaces import Array, Spaces

log = logging.getLogger(__name__)
FAULT_CODES = [
    *(10.0**digits - last for digits in range(3, 13) for last in (1, 0.1, 0.01)),
    *(2.0**bits - last for bits in (15, 16, 31, 32) for last in (0, 1)),
]
# A simulator may well start at one of these, so only a lone reading is doubted for it.
ROUND_NUMBERS = 10.0 ** np.arange(6, 30)
OUTLYING = 1000  # times the readings' median deviation
WATCHED_STEPS = 10
COARSEST_SHARE = 0.1  # of a usual change, that float32 may round away


def sound_origin(readings: Array, bounds: Array) -> Array:
    """The first of `readings` [N, S], less any element that looks like a fault.

    A doubted reading counts as the value nearest to zero within `bounds` [2, S], which is never
    worse than having no origin.
    """
    codes = np.append(FAULT_CODES, ROUND_NUMBERS if len(readings) == 1 else [])
    size = np.abs(readings)
    is_code = np.isin(size, [codes, codes.astype(np.float32)]) | ~(size < LARGEST_BOUND)
    # Readings that vary are real, whatever the bounds say.
    is_stuck_outside = (readings == readings[0]).all(0) & (readings != readings.clip(*bounds))
    readings = np.where(is_code | is_stuck_outside, np.clip(0, *bounds), readings)
    middle = np.quantile(readings, 0.5, axis=0, method="lower")
    deviations = np.abs(readings - middle)
    return np.where(deviations[0] > OUTLYING * np.median(deviations, 0), middle, readings[0])


def report_lost_changes(spaces: Spaces, readings: Sequence[Array]) -> None:
    """Name each element whose consecutive `readings` lie too far from the origin for float32."""
    usual, change = np.median(readings, 0), np.median(np.abs(np.diff(readings, axis=0)), 0)
    rounding = np.finfo(np.float32).eps / 2 * np.abs(usual - spaces.origin)
    for index in np.flatnonzero((change > 0) & (rounding > COARSEST_SHARE * change)):
        log.warning(
            "Observation %s is measured from %g, but reads about %g, so its changes of %.1g are "
            "lost to rounding. Start a new run, with bounds for it that exclude the former.",
            spaces.observation_names[index],
            *(values[index] for values in (spaces.origin, usual, change)),
        )

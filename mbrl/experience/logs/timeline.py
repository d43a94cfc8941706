"""Puts rows that have times in order, and ends an episode wherever a step is missing."""

import numpy as np

from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Array
from mbrl.experience.logs.episodes import Rows

JITTER = 0.25  # of the period
MOST_IRREGULAR, MOST_CONFLICTING, MOST_BAD = 0.1, 0.25, 0.5  # shares of the rows
BRIDGED = 5  # periods, or usual intervals if those are longer
MOST_RESAMPLED = 10**8  # numbers
IGNORE = "to ignore times, give the column 'time': None, or --column time="


def in_time(rows: Rows, period: float | None) -> Rows:
    """The same rows with an episode for each unbroken stretch, resampled if there is a `period`."""
    line = _Timeline(rows)
    line.sort()
    line.drop_repeats()
    if period:
        line.resample(period)
    else:
        period = line.split_at_gaps()
    line.drop_bad_cells()
    timed = Rows(rows.source, rows.word, line.numbers, line.values, rows.names)
    timed.notes, timed.period = line.notes, period
    return timed


class _Timeline:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.numbers, self.notes = rows, rows.labels.numbers, list[str]()
        self.name = " and ".join(rows.names["time"])
        self.values = {"episode": np.zeros((len(self.numbers), 1)), **rows.values}
        rows.check_version()
        self.values.pop("format_version", None)
        is_timed = np.isfinite(self.time) & np.isfinite(self.episode)
        if is_timed.sum() < max(2, MOST_BAD * len(is_timed)):
            raise self._problem(f"most rows have no time in {self.name}, or no episode; {IGNORE}")
        self._drop(~is_timed, "without a time or an episode")

    @property
    def time(self) -> Array:
        return self.values["time"][:, 0]

    @property
    def episode(self) -> Array:
        return self.values["episode"][:, 0]

    @property
    def intervals(self) -> Array:
        """From each row to the next, or NaN at an episode's end."""
        return np.append(np.where(np.diff(self.episode), np.nan, np.diff(self.time)), np.nan)

    def sort(self) -> None:
        falls, rises = self.intervals < 0, self.intervals > 0
        turns = min(falls, rises, key=np.sum)
        _, first, episode = np.unique(self.episode, return_index=True, return_inverse=True)
        episode = first[episode]  # They keep the source's order.
        if turns.any() and turns.mean() < 1 / 3 and self._is_clock_restarted(turns):
            episode = _counted(turns | np.isnan(self.intervals))
            self.notes.append(f"episodes begun where {self.name} starts again: {turns.sum():,}")
        self.values["episode"] = episode[:, None].astype(np.float64)
        order = np.lexsort((self.time, episode))
        if (np.diff(order) < 0).any():
            self._take(order)
            self.notes.append(f"the rows were put in order of {self.name}")

    def drop_repeats(self) -> None:
        is_again = np.roll(self.intervals == 0, 1)
        if not is_again.any():
            return
        cells = np.hstack(list(self.values.values()))
        before = np.roll(cells, 1, 0)
        is_same = ((cells == before) | np.isnan(cells) & np.isnan(before)).all(1)
        self._drop(is_again & is_same, "that repeat another")
        conflicts = (self.intervals == 0) | np.roll(self.intervals == 0, 1)
        if conflicts.mean() > MOST_CONFLICTING and conflicts.sum() > 2:
            raise self.rows.labels._replace(numbers=self.numbers).problem(
                int(conflicts.argmax()),
                f"{self.name} has the same value in rows that differ, as it has in "
                f"{conflicts.mean():.0%} of them; give finer times, or an episode column",
            )
        self._drop(conflicts, "that share a time and differ")

    def split_at_gaps(self) -> float:
        """Return the period."""
        intervals = self.intervals
        if not (known := np.isfinite(intervals)).any():
            raise self._problem("no episode has two rows")
        steps = intervals / np.quantile(intervals[known], 0.5, method="lower")
        is_regular = abs(steps - 1) <= JITTER
        is_off_beat = ~is_regular & (steps < 2 - JITTER)
        if is_off_beat.sum() > max(1, MOST_IRREGULAR * known.sum()) or (
            is_regular.sum() < known.sum() / 2
        ):
            low, high = np.quantile(intervals[known], [0.1, 0.9])
            raise self._problem(
                f"the rows are irregular in {self.name}, mostly {low:.3g} to {high:.3g} apart; "
                f"resample them with period= or --period, or {IGNORE}"
            )
        if gaps := (known & ~is_regular).sum():
            self.notes.append(f"episodes ended at a gap in {self.name}: {gaps:,}")
        self.values["episode"] = _counted(~is_regular)[:, None]
        return float(f"{intervals[is_regular].mean():.9g}")

    def resample(self, period: float) -> None:
        """Observations are interpolated, held actions averaged, and rewards summed."""
        if any(np.nansum(self.values.get(flag, 0)) for flag in ("terminated", "truncated")):
            raise self._problem("a flag cannot be resampled; use an episode column in its place")
        longest = BRIDGED * max(period, np.nanmedian(np.append(self.intervals, period)))
        ends = np.flatnonzero(~(self.intervals <= longest)) + 1
        spans = self.time[ends - 1] - self.time[starts := np.append(0, ends[:-1])]
        if spans.sum() / period * sum(v.shape[1] for v in self.values.values()) > MOST_RESAMPLED:
            raise self._problem(f"a period of {period:g} would give too many rows")
        pieces, numbers = [], []
        for episode, (start, end, span) in enumerate(zip(starts, ends, spans, strict=True)):
            time = self.time[start:end] - self.time[start]
            grid = period * np.arange(int(span / period + 1e-6) + 1)
            piece = {"episode": np.full((len(grid), 1), float(episode))}
            for role in self.values.keys() & {"observation", "action", "reward"}:
                columns = self.values[role][start:end].T
                piece[role] = np.column_stack(
                    [_resampled(role, time, column, grid, longest) for column in columns]
                )
            pieces.append(piece)
            numbers.append(self.numbers[start + np.searchsorted(time, grid, "right") - 1])
        self.notes.append(f"{len(self.numbers):,} rows were resampled to a period of {period:g}")
        self.values = {role: np.vstack([piece[role] for piece in pieces]) for role in pieces[0]}
        self.numbers = np.concatenate(numbers)

    def drop_bad_cells(self) -> None:
        """A row with a bad observation goes. With another bad cell, it only ends its episode."""
        is_bad = {role: ~np.isfinite(cells) for role, cells in self.values.items()}
        is_last = np.append(np.diff(self.episode) != 0, True)
        is_lost = is_bad["observation"].any(1)
        # An episode's final observation has no action.
        is_cut = np.hstack(list(is_bad.values())).any(1) & ~is_last
        for role, cells in is_bad.items():
            for column in np.flatnonzero(cells[~is_last].sum(0) > MOST_BAD * len(cells))[:1]:
                raise self._problem(
                    f"{self.rows.names[role][column]} is empty or bad in most rows; if only "
                    "changes are logged, resample with period= or --period"
                )
        if count := (is_cut & ~is_lost).sum():
            self.notes.append(f"episodes ended at an empty action, reward or flag: {count:,}")
        self.values["episode"] = _counted(is_last | is_cut)[:, None]
        self._drop(is_lost, "with a bad observation")

    def _is_clock_restarted(self, turns: Array) -> bool:
        """Whether the stretches between `turns` all start at one time."""
        earliest = np.minimum.reduceat(self.time, np.append(0, np.flatnonzero(turns) + 1))
        return bool(np.ptp(earliest) < np.nanmedian(abs(self.intervals)))

    def _drop(self, is_dropped: Array, which: str) -> None:
        if is_dropped.any():
            place = f"{self.rows.word} {self.numbers[is_dropped].min()}"
            self.notes.append(f"dropped rows {which}: {is_dropped.sum():,}, from {place}")
            self._take(~is_dropped)

    def _take(self, index: Array) -> None:
        self.numbers = self.numbers[index]
        self.values = {role: cells[index] for role, cells in self.values.items()}

    def _problem(self, message: str) -> InputError:
        return InputError(f"{self.rows.source}: {message}")


def _counted(is_last: Array) -> Array:
    """Episode numbers, from the rows that end one."""
    return np.asarray(is_last.cumsum() - is_last, np.float64)


def _resampled(role: str, time: Array, values: Array, grid: Array, longest: float) -> Array:
    """One column on the grid. It is NaN where the source says nothing."""
    if not (is_known := np.isfinite(values)).any():
        return np.full(len(grid), np.nan)
    if role == "observation":
        time, values = time[is_known], values[is_known]
        before = np.searchsorted(time, grid + 1e-9 * longest, "right") - 1
        after = np.searchsorted(time, grid - 1e-9 * longest).clip(max=len(time) - 1)
        is_covered = (before >= 0) & (time[after] - time[before] <= longest)
        is_covered &= grid <= time[-1] + 1e-9 * longest
        return np.where(is_covered, np.interp(grid, time, values), np.nan)
    # An empty action is the last one still held, and an empty reward is none.
    latest = np.maximum.accumulate(np.where(is_known, np.arange(len(time)), 0))
    amounts = values[latest][:-1] * np.diff(time) if role == "action" else values[:-1]
    totals = np.interp(grid, time, np.append(0, np.nan_to_num(amounts).cumsum()))
    resampled = np.diff(totals, append=np.nan)
    if role == "action":
        resampled = resampled / np.diff(grid, append=np.nan)
        resampled = resampled.clip(np.nanmin(values), np.nanmax(values))
        resampled[grid < time[is_known][0]] = np.nan
    return np.asarray(resampled)

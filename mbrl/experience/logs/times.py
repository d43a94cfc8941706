"""From a source's dates and clock times to seconds."""

import numpy as np
import polars as pl

from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Array

DAY = 86_400
SAMPLED = 200
DATED = r"^(\d{1,4}[-/. ](\d{1,2}|\p{L}{3,9})[-/. ]\d{2,4}([ T,]|$)|\d{1,2}:\d\d)"
# Marks between a date's parts have been made hyphens. `%Y` would also take a short year.
DATES = ("%d-%m-%y", "%m-%d-%y", "%d-%b-%y", "%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y")
CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f%#z", "%H:%M%#z")


def is_dated(cells: pl.Series) -> bool:
    """Whether most of a column's first cells are dates or clock times."""
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    filled = cells.head(SAMPLED).replace("", None).drop_nulls()
    return 2 * filled.str.contains(DATED).sum() > len(filled)


def read_times(source: object, columns: list[pl.Series]) -> Array:
    """From one column, or from a date and a clock time. A cell that holds no time gives NaN."""
    if len(columns) == 1:
        return _seconds(source, columns[0])
    if len(columns) == 2 and all(map(is_dated, columns)):
        date, clock = sorted((cells.cast(pl.String) for cells in columns), key=_is_clock)
        if _is_clock(clock) and not _is_clock(date):
            return _seconds(source, date.str.replace(r" 00:00:00(\.0+)?$", "") + " " + clock)
    names = ", ".join(cells.name for cells in columns)
    raise InputError(f"{source} has several time columns, {names}; name one as the time column")


def _is_clock(cells: pl.Series) -> bool:
    return cells.head(SAMPLED).str.contains(r"^\d{1,2}:").any()


def _seconds(source: object, cells: pl.Series) -> Array:
    if cells.dtype.is_temporal():
        return _from_first(cells)
    if not is_dated(cells):
        return cells.cast(pl.Float64, strict=False).to_numpy()
    given = cells.set(~cells.str.contains(r"^\d"), None)
    if is_clock := _is_clock(given):
        texts = "2000-01-01 " + given
    else:
        texts = given.str.replace(r"^(\w+)[-/. ](\w+)[-/. ](\d+)(?:T|,? +)?", "$1-$2-$3 ")
    # A spreadsheet writes midnight as the date alone.
    texts = texts.str.replace(r" $", " 00:00:00").str.replace(r"(:\d\d),(\d)", "$1.$2")
    texts = texts.str.replace(r" (UTC|GMT)$", "Z")
    sample = texts.drop_nulls().gather_every(1 + len(texts) // SAMPLED)
    readings = []
    for date in DATES:
        forms = [f"{date} {clock}" for clock in CLOCKS]
        if forms := [form for form in forms if _parsed(sample, form).count()]:
            parsed = pl.select(pl.coalesce(_parsed(texts, form) for form in forms)).to_series()
            if parsed.dt.year().min() >= 1900:  # type: ignore[operator]
                readings.append(parsed)
    # If both day-month and month-day fit, the wrong one would put a month between two days.
    best = min(
        readings, key=lambda r: (r.null_count(), np.nanmax(abs(_from_first(r)))), default=None
    )
    unread = given.is_not_null() if best is None else given.is_not_null() & best.is_null()
    if best is None or unread.any():
        raise InputError(
            f"{source}: {cells.name} has {given.filter(unread)[0]!r}; write every time in one "
            "form, such as 2026-03-01 08:00:15"
        )
    seconds = _from_first(best).copy()
    if is_clock:  # It starts again at midnight.
        known = np.isfinite(seconds)
        seconds[known] = np.unwrap(seconds[known], period=DAY)
    return seconds


def _parsed(texts: pl.Series, form: str) -> pl.Series:
    return texts.str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False, cache=False)


def _from_first(moments: pl.Series) -> Array:
    """Seconds since 1970 would round a fast period in float64."""
    if moments.dtype != pl.Duration:
        moments = moments - moments.min()
    return np.asarray(moments.dt.total_microseconds().to_numpy() / 1e6)

"""CSV files as people and spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mbrl.core.files import storage
from mbrl.core.files.names import column_names
from mbrl.errors import InputError

MOST_BYTES = 50_000_000
MOST_TITLE_ROWS = 50
SEPARATORS = ",;\t|"
SPARE_COLUMNS = 3  # read beyond the header, to notice a row that is too long
MINUS = "\N{MINUS SIGN}"
# 1,234 and 1.234 are each a thousand in one country, and a fraction in another.
MAYBE_THOUSANDS = rf"[-+{MINUS}]?[1-9]\d{{0,2}}[.,]\d{{3}}"
DECIMAL = rf"[-+{MINUS}]?\d*([.,])\d+([eE]\D?\d+)?"
STARTS_AS_NUMBER = rf"^[-+{MINUS}(]?[.,]?\d"
PLAIN_NUMBER = "write a finite number, without units or thousands separators"
# A spreadsheet runs such a cell as a formula, unless an apostrophe comes first.
FORMULA = r"'*[=+\-@\t\r]"
OTHER_FORMATS = {
    "an HDF5 file": (".h5", ".hdf5", ".hdf"),
    "an Excel workbook": (".xlsx", ".xlsm", ".xlsb", ".xls"),
    "an OpenDocument spreadsheet": (".ods",),
    "a Parquet file": (".parquet", ".pq"),
    "an Arrow file": (".arrow", ".feather"),
    "a MATLAB file": (".mat",),
    "one NumPy array, without column names": (".npy",),
    "a pickle": (".pkl", ".pickle", ".pt"),
    "compressed": (".gz", ".zip", ".bz2", ".xz", ".zst"),
}


@dataclass(frozen=True)
class Table:
    path: object
    lines: NDArray[np.int64]
    """Each row's line in the file."""
    cells: pl.DataFrame
    header: dict[str, str]
    """Each column's name as the file spells it."""
    separator: str

    def column(self, name: str) -> pl.Series:
        """One that the file lacks is empty text."""
        return (
            self.cells[name] if name in self.cells else pl.repeat("", len(self.lines), eager=True)
        )

    def texts(self, column: str) -> list[str]:
        return self.column(column).str.replace(f"^'({FORMULA})", "$1").to_list()

    def floats(
        self, column: str, mark: str, words: Mapping[str, str] | None = None, *, lax: bool = False
    ) -> NDArray[np.float64]:
        """With the file's `decimal_mark`. `words` stand for numbers.

        An empty cell is NaN, and if `lax` so is other text, such as a historian's "Bad Input".
        """
        cells = given = self.column(column)
        if words:
            cells = cells.str.to_lowercase().replace(words)
        if mark == ",":
            cells = cells.str.replace_many({".": "?", ",": "."})
        if (numbers := cells.cast(pl.Float64, strict=False)).has_nulls():
            numbers = cells.str.replace_all(MINUS, "-").cast(pl.Float64, strict=False)
            is_meant = given.str.contains(STARTS_AS_NUMBER) if lax else given != ""
            for row in (numbers.is_null() & is_meant).arg_true()[:1]:
                advice = PLAIN_NUMBER
                if re.fullmatch(DECIMAL, given[row]):
                    advice = f"other numbers have the decimal mark {mark!r}, so {advice}, with it"
                raise self.problem(row, f"{column} is {given[row]!r}; {advice}")
        return numbers.to_numpy()

    def numbers(self, column: str, mark: str, blank: float | None = None) -> list[float]:
        """Finite ones. `blank` fills empty cells."""
        cells, numbers = self.column(column), self.floats(column, mark)
        is_filled = (cells == "").to_numpy() & (blank is not None)
        for row in np.flatnonzero(~np.isfinite(numbers) & ~is_filled)[:1].tolist():
            raise self.problem(row, f"{column} is {cells[row]!r}; {PLAIN_NUMBER}")
        return list(np.where(is_filled, blank or 0, numbers).tolist())

    def counts(self, column: str, blank: int | None = None) -> list[int]:
        counts, cells = [], self.texts(column)
        numbers = self.numbers(column, "," if "," in "".join(cells) else ".", blank)
        for row, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
            if number < 0 or number % 1 or re.fullmatch(MAYBE_THOUSANDS, cell):
                raise self.problem(row, f"{column} is {cell!r}; write a count such as 10000")
            counts.append(int(cell if cell.isdecimal() else number))
        return counts

    def problem(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {message}")


def decimal_mark(pieces: Iterable[Table], columns: Sequence[str]) -> str:
    """One serves all the columns of a file. The first number that can have no other tells it."""
    doubt = None
    for piece in pieces:
        for column in columns:
            cells = piece.column(column)
            is_decimal = cells.str.contains(f"^{DECIMAL}$")
            is_doubtful = cells.str.contains(f"^{MAYBE_THOUSANDS}$")
            # Where points group thousands, commas are decimal and do not separate cells.
            if piece.separator == ",":
                is_doubtful &= cells.str.contains(",")
            for cell in cells.filter(is_decimal & ~is_doubtful)[:1]:
                return "," if "," in cell else "."
            for row in is_doubtful.arg_true()[: 0 if doubt else 1]:
                mark = "," if "," in (cell := cells[row]) else "."
                doubt = piece.problem(
                    row,
                    f"{column} is {cell!r}, and no other number tells whether {mark!r} groups "
                    f"thousands or marks decimals; write {cell.replace(mark, '')} and the like "
                    f"throughout, or one number with four decimals, such as {cell}0",
                )
    if doubt:
        raise doubt
    return "."


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The rows under the first line that names every required column.

    Column names come back in lower case, with underscores for spaces and hyphens.
    """
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES // 10**6} MB")
    pieces = list(read_pieces(path, required, MOST_BYTES))
    lines = np.concatenate([piece.lines for piece in pieces])
    return replace(pieces[0], lines=lines, cells=pl.concat(piece.cells for piece in pieces))


def read_pieces(
    path: Path, required: Sequence[str], most_rows: int, source: object = None
) -> Iterator[Table]:
    """`read_table`, some rows at a time. A required `name*` stands for any name that begins so.

    Messages name `source`, if the file is a copy of that.
    """
    source, top = source or path, _first_lines(path)
    above, separator, has_header = find_header(source, top, required)
    header = _trimmed(next(csv.reader(top[above:], delimiter=separator, skipinitialspace=True)))
    header = header if has_header else _by_place(top[above:], separator)
    names = [name or f"column {place}" for place, name in enumerate(column_names(header), 1)]
    spelt = {name: text or name for name, text in zip(names, header, strict=True)}
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has two columns named {repeated[0]}")
    places = [str(place) for place in range(len(names) + SPARE_COLUMNS)]
    texts = pl.scan_csv(
        path.absolute(),
        glob=False,
        skip_lines=above,
        separator=separator,
        eol_char="\r" if top[above].endswith("\r") else "\n",
        has_header=False,
        schema=dict.fromkeys(places, pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    )
    cell, line = pl.all(), above + 1
    is_header = pl.all_horizontal(pl.nth(at) == text for at, text in enumerate(header))
    # A quote that follows a space is still there.
    bare = cell.fill_null("").str.strip_chars()
    bare = pl.when(cell.str.starts_with(' "')).then(bare.str.strip_chars('"')).otherwise(bare)
    try:
        for piece in texts.collect_batches(chunk_size=most_rows):
            height = 1 + piece.select(pl.sum_horizontal(cell.str.count_matches("\n", literal=True)))
            ends = line + height.to_series().cast(pl.Int64).cum_sum().to_numpy()
            lines, line, piece = (
                np.append(line, ends[:-1]),
                ends[-1],
                piece.select(bare.name.keep()),
            )
            kept = piece.select(pl.any_horizontal(cell != "") & ~is_header).to_series()
            kept &= pl.Series(lines > above + has_header)
            piece = piece.filter(kept)
            cells = piece.select(pl.nth(at).alias(name) for at, name in enumerate(names))
            table = Table(source, lines[kept.to_numpy()], cells, spelt, separator)
            is_long = piece.select(pl.any_horizontal(pl.col(places[len(names) :]) != ""))
            for row in is_long.to_series().arg_true()[:1]:
                count = len(_trimmed(piece.row(row)))
                raise table.problem(row, f"{count} cells stand under {len(names)} column names")
            yield table
    except pl.exceptions.PolarsError as error:
        raise _unreadable(path, above, error) from error


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.DictWriter(text := io.StringIO(), columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _inert(cell) for key, cell in row.items()} for row in rows)
    with storage.replacing(path) as file:
        file.write(text.getvalue().encode())


def _inert(cell: object) -> object:
    is_text = isinstance(cell, str) and not re.fullmatch(rf"-\d+|{DECIMAL}", cell)
    return f"'{cell}" if is_text and re.match(FORMULA, str(cell)) else cell


def _first_lines(path: Path) -> list[str]:
    return list(islice(_lines(path), MOST_TITLE_ROWS + 1))


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        kinds = (kind for kind, ends in OTHER_FORMATS.items() if path.suffix.lower() in ends)
        kind = next(kinds, "not UTF-8 text")
        raise InputError(f"{path} is {kind}; save it as CSV UTF-8") from error


def _unreadable(path: Path, above: int, error: Exception) -> InputError:
    """Polars does not say on which line."""
    for number, line in enumerate(_lines(path), 1):
        if number > above and line.count('"') % 2:
            return InputError(f"{path}, line {number}: a quote is not closed; check the quotes")
    return InputError(f"{path} is no valid CSV: {str(error).splitlines()[0]}")


def find_header(path: object, lines: list[str], required: Sequence[str]) -> tuple[int, str, bool]:
    """How many lines stand above the table, its separator, and whether it has a header.

    Columns that are asked for by place, as in `column 1`, need none.
    """
    missing = list(required)
    for (above, line), separator in product(enumerate(lines), SEPARATORS):
        names = column_names(line.split(separator))
        absent = [name for name in required if not _has_column(names, name)]
        if not absent:
            return above, separator, True
        missing = min(missing, absent, key=len)
    advice = "between commas, semicolons, tabs or bars"
    # Commas come last, as they may be decimal.
    for (above, line), separator in product(enumerate(lines), SEPARATORS[::-1]):
        cells = [cell.strip('" ') for cell in _trimmed(line.split(separator))]
        numbers = sum(bool(re.match(STARTS_AS_NUMBER, cell)) for cell in cells)
        if len(cells) > 1 and numbers > len(cells) / 2:
            if set(required) <= set(column_names(places := _by_place(lines[above:], separator))):
                return above, separator, False
            advice += f"; with no header, ask for 'column 1' to {places[-1]!r}"
            break
    raise InputError(
        f"{path} has no column {', '.join(missing)}; its header must name {', '.join(required)}, "
        f"{advice}"
    )


def _by_place(lines: list[str], separator: str) -> list[str]:
    count = max(len(_trimmed(line.split(separator))) for line in lines)
    return [f"column {place}" for place in range(1, count + 1)]


def _has_column(names: list[str], wanted: str) -> bool:
    return wanted in names or (
        wanted.endswith("*") and any(name.startswith(wanted[:-1]) for name in names)
    )


def _trimmed(given: Iterable[str]) -> list[str]:
    cells = list(map(str.strip, given))
    while cells and not cells[-1]:
        cells.pop()
    return cells

"""Opens a file of logged transitions, by its suffix."""

import csv
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook

from mbrl.core.files.tables import MOST_TITLE_ROWS, find_header
from mbrl.errors import InputError
from mbrl.experience.logs.columns import Columns
from mbrl.experience.logs.episodes import Rows
from mbrl.experience.logs.from_arrays import read_arrays
from mbrl.experience.logs.from_csv import read_csv, required_names

MOST_BYTES = 4 * 10**9


def read_file(path: Path, columns: Columns) -> Rows:
    _refuse_large(path, path.stat().st_size)
    match path.suffix.lower():
        case ".npz":
            with _reading(path, "NPZ"), _npz(path) as archive:
                return read_arrays(path, archive, columns)
        case ".parquet" | ".pq":
            with _reading(path, "Parquet"):
                frame = pl.scan_parquet(path.absolute(), glob=False)
                cells = frame.select(pl.len()).collect().item() * len(frame.collect_schema())
                _refuse_large(path, 8 * cells)
                return read_arrays(path, arrays_of(frame.collect()), columns)
        case ".h5" | ".hdf5" | ".hdf":
            with _reading(path, "HDF5"), _hdf5(path) as datasets:
                return read_arrays(path, datasets, columns)
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            with _reading(path, "spreadsheet"), _sheet_as_csv(path, columns) as copy:
                return read_csv(copy, columns, path)
    return read_csv(path, columns)


def arrays_of(frame: pl.DataFrame) -> dict[str, Any]:
    return {
        column.name: column.to_list() if column.dtype == pl.List else column.to_numpy()
        for column in frame
    }


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is damaged, or is no {kind} file: {error}") from error


def _npz(path: Path) -> Any:
    _refuse_large_archive(path)
    return np.load(path, allow_pickle=False)


@contextmanager
def _hdf5(path: Path) -> Iterator[dict[str, Any]]:
    """The datasets at the top, as in D4RL, less any that lie in other files."""
    try:
        import h5py
    except ImportError as error:
        raise InputError(f"reading {path} needs pip install '.[hdf5]'") from error
    with h5py.File(path) as file:
        own = (name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink))
        datasets = {
            name: part
            for name in own
            if isinstance(part := file[name], h5py.Dataset)
            and not (part.is_virtual or part.external)
        }
        _refuse_large(path, sum(dataset.nbytes for dataset in datasets.values()))
        yield datasets


@contextmanager
def _sheet_as_csv(path: Path, columns: Columns) -> Iterator[Path]:
    """The one sheet that has the columns. As text, it gets all that a CSV file does."""
    if zipfile.is_zipfile(path):
        _refuse_large_archive(path)
    with CalamineWorkbook.from_path(path) as workbook, TemporaryDirectory() as folder:
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        ]
        fitting = []
        for sheet in sheets:
            with suppress(InputError):
                top = sheet.to_python(skip_empty_area=False, nrows=MOST_TITLE_ROWS + 1)
                find_header(path, [",".join(map(str, row)) for row in top], required_names(columns))
                fitting.append(sheet)
        if len(fitting) > 1:
            names = " and ".join(sheet.name for sheet in fitting[:2])
            raise InputError(f"{path} has the columns in the sheets {names}; keep one")
        with (copy := Path(folder, "sheet.csv")).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows((fitting or sheets)[0].to_python(skip_empty_area=False))
        yield copy


def _refuse_large_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _refuse_large(path, sum(entry.file_size for entry in archive.infolist()))


def _refuse_large(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path} is, or unpacks to, more than {MOST_BYTES // 10**9} GB")

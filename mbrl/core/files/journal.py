"""The steps that a real system has taken since the last checkpoint, which no crash may lose.

After a header, each step has two records of one size: one before its action is sent, and one
with its outcome. A record holds numbers alone, and a checksum that tells if it was torn.

If another process writes the checkpoints, the journal is never emptied in place. Its file is
renamed once a checkpoint covers the one that was renamed before.
"""

import os
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from mbrl.core.files import storage
from mbrl.core.files.migrations import VERSIONS, check_version
from mbrl.errors import InputError

MAGIC = b"dyna-mbrl steps\n"
HEADER = struct.Struct("<16sII")  # the magic, the version, and the width W of a transition
RECORD = struct.Struct("<I?")  # the step, from 1, and whether it finished; then W float32
CHECKSUM_BYTES = 4
SECONDS_BETWEEN_SYNCS = 0.1

Steps = dict[int, Tensor | None]
"""By step, its packed row [1, W], or None if its action was sent and no outcome came."""


class Journal:
    """The system has each record at once, so it outlives the process.

    Only a power cut needs a sync. That takes milliseconds, so it is left to a thread.
    """

    def __init__(self, path: Path, width: int, step: int) -> None:
        """It replaces the file, so a checkpoint must hold everything up to `step`."""
        self.path, self.width = path, width
        self.step = self.saved_step = self._renamed_at = step
        self._file, self._closed = self._new_file(), threading.Event()
        _earlier(path).unlink(missing_ok=True)
        self._thread = ThreadPoolExecutor(1)
        self._syncing = self._thread.submit(self._keep_synced)

    def begin(self, row: Tensor) -> None:
        if self._syncing.done():
            self._syncing.result()  # The disk has failed.
        self._append(self.step + 1, False, row)
        self.step += 1

    def finish(self, row: Tensor) -> None:
        self._append(self.step, True, row)

    def clear(self) -> None:
        """Once a checkpoint holds its steps."""
        self._file.truncate(HEADER.size)

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown()
        self._file.close()

    def _append(self, step: int, is_finished: bool, row: Tensor) -> None:
        record = RECORD.pack(step, is_finished) + row.numpy().astype("<f4").tobytes()
        (file := self._file).write(record + _checksum(record))
        file.flush()

    def _new_file(self) -> BinaryIO:
        with storage.replacing(self.path) as file:
            file.write(HEADER.pack(MAGIC, VERSIONS["journal"], self.width))
        return self.path.open("ab")

    def _keep_synced(self) -> None:
        while not self._closed.wait(SECONDS_BETWEEN_SYNCS):
            os.fsync(self._file.fileno())
            if self.saved_step > self._renamed_at:
                self.path.replace(_earlier(self.path))
                earlier, self._file = self._file, self._new_file()
                self._renamed_at = self.step + 1
                self._closed.wait(SECONDS_BETWEEN_SYNCS)  # A record may be on its way there.
                with earlier:
                    os.fsync(earlier.fileno())
        os.fsync(self._file.fileno())


def read(path: Path) -> Steps:
    """Read it before the checkpoint, into which a live run moves its steps."""
    latest = _read_file(path)
    return _read_file(_earlier(path)) | latest


def _earlier(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-earlier")


def _read_file(path: Path) -> Steps:
    try:
        contents = path.read_bytes()
    except FileNotFoundError, NotADirectoryError:
        return {}
    if len(contents) < HEADER.size or not contents.startswith(MAGIC):
        raise InputError(f"{path} is damaged; delete it to go on without the steps that it held")
    _, version, width = HEADER.unpack_from(contents)
    check_version(path, "journal", version)
    steps: Steps = {}
    size = RECORD.size + 4 * width
    for start in range(HEADER.size, len(contents), size + CHECKSUM_BYTES):
        record, end = contents[start : start + size], start + size
        if contents[end : end + CHECKSUM_BYTES] == _checksum(record):
            step, is_finished = RECORD.unpack_from(record)
            row = np.frombuffer(record, "<f4", offset=RECORD.size).astype(np.float32)
            steps[step] = torch.from_numpy(row[None]) if is_finished else None
    return steps


def after(step: int, steps: Steps) -> list[Tensor | None]:
    """Each step since a checkpoint's. One without a row ends its episode."""
    return [steps.get(later) for later in range(step + 1, max(steps, default=0) + 1)]


def _checksum(record: bytes) -> bytes:
    return zlib.crc32(record).to_bytes(CHECKSUM_BYTES, "little")

"""A ring buffer of transitions on the device."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mbrl.core.batch import Sizes, Transitions
from mbrl.core.frames import Frames
from mbrl.core.runtime import Runtime


class Episodes(NamedTuple):
    """From the earliest to begin. Step t of episode e is the row at `order[first[e] + t]`."""

    order: Tensor  # [N]
    first: Tensor  # [E]
    length: Tensor  # [E]


class Replay:
    """Packed rows [W], addressed from the oldest (0) to the newest.

    Streams may interleave, so only `windows`, `consecutive` and `episodes` know which step follows
    which. Nothing depends on where in the ring a row lies, so a resumed run may have a larger one.
    It takes rows of `whole_sizes`, and gives them without their images, which `whole` puts back.
    """

    def __init__(self, sizes: Sizes, capacity: int, runtime: Runtime, purpose: str) -> None:
        self.frames = Frames(sizes, capacity) if sizes.images else None
        self.whole_sizes, self.sizes = sizes, self.frames.sizes if self.frames else sizes
        # Saving or loading a checkpoint holds a second copy of the float32 rows and the frames.
        size = 2 * capacity * (4 * self.sizes.row + sizes.pixels)
        runtime.reserve(size, f"{capacity:,} {purpose}")
        self.runtime = runtime
        self.rows = torch.empty(capacity, self.sizes.row, device=runtime.device)
        self.added = self.size = self._head = 0
        self._sorted: dict[int, tuple[Tensor, Tensor]] = {}

    def __len__(self) -> int:
        return self.size

    def add(self, rows: Tensor) -> None:
        """Append rows [B, W], overwriting the oldest when full."""
        self._append(self.frames.taken_from(rows, self.added) if self.frames else rows)

    def whole(self, rows: Tensor) -> Transitions:
        """Rows that it gave, unpacked and with their images."""
        return self.whole_sizes.unpack(self.frames.whole(rows) if self.frames else rows)

    def _append(self, rows: Tensor) -> None:
        count, capacity, head = rows.shape[0], self.rows.shape[0], self._head
        if head + count <= capacity:
            self.rows[head : head + count] = rows
        else:
            places = torch.arange(head, head + count, device=self.rows.device)[-capacity:]
            self.rows[places % capacity] = rows[-capacity:].to(self.rows.device)
        self.added, self._head = self.added + count, (head + count) % capacity
        self.size, self._sorted = min(self.size + count, capacity), {}

    def keep_newest(self, count: int) -> None:
        self.size, self._sorted = min(self.size, count), {}

    def __getitem__(self, index: Tensor) -> Tensor:
        """The rows [..., W] at `index` [...]."""
        # Several times faster than `self.rows[places]`, which copies element by element.
        rows = self.rows.index_select(0, self._places(index).flatten())
        return rows.view(*index.shape, self.sizes.row)

    def sample(self, *shape: int, within: int | None = None) -> Tensor:
        """Rows [*shape, W], drawn uniformly with replacement from all or the newest `within`."""
        count = min(within or self.size, self.size)
        return self[self.runtime.integers(count, *shape) + (self.size - count)]

    def newest(self, count: int) -> Tensor:
        """The last `count` rows as they were added, or all if there are fewer."""
        return self[self._newest_indices(count)]

    def consecutive(self, count: int) -> Tensor:
        """The last `count` rows, stream after stream, each of which ends as if truncated."""
        return self._cut(*self._by_stream(count))

    def windows(self, length: int, *shape: int, within: int | None = None) -> Tensor:
        """Runs [length, *shape, W] of `consecutive` rows, from uniformly drawn first rows."""
        index, is_last = self._by_stream(within or self.size)
        first = self.runtime.integers(len(index), *shape)
        places = torch.stack([first + offset for offset in range(length)]) % len(index)
        return self._cut(index[places], is_last[places])

    def episodes(self, within: int | None = None) -> Episodes:
        """Those that begin among all rows, or the newest `within`.

        If none does, each stream's oldest row there stands in.
        """
        index, is_last = self._by_stream(within or self.size)
        everything, places = self.sizes.unpack(self.rows), self._places(index)
        ended = everything.terminated[places] + everything.truncated[places] > 0
        first = (ended | is_last).roll(1).nonzero()[:, 0]
        length = first.diff(append=first.new_tensor([len(index)]))
        # A stream's oldest row may be in mid-episode, unless no row came before it.
        follows_an_end = ~is_last[first - 1]
        if len(index) < self.added and follows_an_end.any():
            first, length = first[follows_an_end], length[follows_an_end]
        by_age = index[first].argsort()
        return Episodes(index, first[by_age], length[by_age])

    def truncate(self, stream: int) -> None:
        """End the episode that is under way in a stream."""
        index, is_last = self._by_stream(self.size)
        everything, places = self.sizes.unpack(self.rows), self._places(index[is_last])
        everything.truncated[places[everything.stream[places] == stream]] = 1

    def state_dict(self) -> dict[str, Any]:
        frames = {"frames": self.frames.state_dict()} if self.frames else {}
        return {"rows": self.newest(self.size), "added": self.added, **frames}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.size = 0
        self._append(state["rows"])
        self.added = state["added"]
        if self.frames:
            self.frames.load_state_dict(state["frames"])

    def _by_stream(self, count: int) -> tuple[Tensor, Tensor]:
        """The last `count` indices, stream after stream, and which is the last of its stream."""
        if count not in self._sorted:
            index = self._newest_indices(count)
            streams = self.sizes.unpack(self.rows).stream[self._places(index)]
            stream, order = streams.sort(stable=True)
            self._sorted[count] = index[order], stream != pad(stream, (0, 1), value=-1)[1:]
        return self._sorted[count]

    def _cut(self, index: Tensor, is_last: Tensor) -> Tensor:
        steps = self.sizes.unpack(rows := self[index])
        steps.truncated.masked_fill_(is_last & ~steps.ended, 1)
        return rows

    def _newest_indices(self, count: int) -> Tensor:
        return torch.arange(max(self.size - count, 0), self.size, device=self.rows.device)

    def _places(self, index: Tensor) -> Tensor:
        return (index + (self._head - self.size)) % len(self.rows)


class Counter(nn.Module):
    """A number that is stored with its owner's weights, and that no device has to report."""

    count = 0

    def get_extra_state(self) -> int:
        return self.count

    def set_extra_state(self, state: int) -> None:
        self.count = state


class Bookmark(Counter):
    """Remembers how far one reader has read a replay buffer."""

    def unread(self, replay: Replay) -> Tensor:
        """The `consecutive` rows [B, W] that were added since the last call."""
        new, self.count = replay.added - self.count, replay.added
        return replay.consecutive(new)

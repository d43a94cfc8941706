"""A ring buffer of transitions on the device."""

from typing import Any

import torch
from torch import Tensor, nn

from mbrl.data import Sizes
from mbrl.runtime import Runtime


class Replay(nn.Module):
    """Packed rows [W], addressed from the oldest (0) to the newest.

    Nothing depends on where in the ring a row lies, so a resumed run may have a larger one.
    """

    def __init__(self, sizes: Sizes, capacity: int, runtime: Runtime, purpose: str) -> None:
        super().__init__()
        # Saving or loading a checkpoint holds a second copy of the float32 rows.
        runtime.reserve(2 * 4 * capacity * sizes.row, f"{capacity:,} {purpose}")
        self.sizes = sizes
        self.runtime = runtime
        self.rows = torch.empty(capacity, sizes.row, device=runtime.device)
        self.added = 0
        self.size = 0
        self._head = 0

    def __len__(self) -> int:
        return self.size

    def add(self, rows: Tensor) -> None:
        """Append rows [B, W], overwriting the oldest when full."""
        count, capacity, head = rows.shape[0], self.rows.shape[0], self._head
        if head + count <= capacity:
            self.rows[head : head + count] = rows
        else:
            places = torch.arange(head, head + count, device=self.rows.device)[-capacity:]
            self.rows[places % capacity] = rows[-capacity:].to(self.rows.device)
        # Past `Module.__setattr__`, which would double the cost of adding one real step.
        size, head = min(self.size + count, capacity), (head + count) % capacity
        vars(self).update(added=self.added + count, size=size, _head=head)

    def keep_newest(self, count: int) -> None:
        self.size = min(self.size, count)

    def __getitem__(self, index: Tensor) -> Tensor:
        """The rows [..., W] at `index` [...]."""
        # Several times faster than `self.rows[places]`, which copies element by element.
        rows = self.rows.index_select(0, self._places(index).flatten())
        return rows.view(*index.shape, self.sizes.row)

    def sample(self, *shape: int, within: int | None = None) -> Tensor:
        """Rows [*shape, W], drawn uniformly with replacement from all or the newest `within`."""
        count = min(within or self.size, self.size)
        return self[self.runtime.integers(count, *shape) + (self.size - count)]

    def windows(self, length: int, *shape: int) -> Tensor:
        """Consecutive rows [length, *shape, W], from uniformly drawn first rows.

        A window that passes the newest row marks it as truncated, and goes on from the oldest.
        """
        first = self.runtime.integers(self.size, *shape)
        index = torch.stack([first + offset for offset in range(length)]) % self.size
        rows = self[index]
        self.sizes.unpack(rows).truncated.masked_fill_(index == self.size - 1, 1)
        return rows

    def newest(self, count: int) -> Tensor:
        """The last `count` rows in order, or all if there are fewer."""
        return self[torch.arange(max(self.size - count, 0), self.size, device=self.rows.device)]

    def episode_starts(self, within: int | None = None) -> Tensor:
        """The indices of the rows that begin an episode, among all or the newest `within`.

        If none does, the oldest of those rows stands in.
        """
        oldest = max(self.size - (within or self.size), 0)
        earlier = torch.arange(oldest, self.size - 1, device=self.rows.device)
        everything, places = self.sizes.unpack(self.rows), self._places(earlier)
        firsts = earlier[everything.terminated[places] + everything.truncated[places] > 0] + 1
        is_first_ever = oldest == 0 and self.added == self.size
        if is_first_ever or not len(firsts):
            return torch.cat([firsts.new_full((1,), oldest), firsts])
        return firsts

    def mark_newest_truncated(self) -> None:
        self.sizes.unpack(self.rows[self._head - 1]).truncated.fill_(1)

    def get_extra_state(self) -> dict[str, Any]:
        return {"rows": self.newest(self.size), "added": self.added}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.size = 0
        self.add(state["rows"])
        self.added = state["added"]

    def _places(self, index: Tensor) -> Tensor:
        return (index + (self._head - self.size)) % len(self.rows)


class Bookmark(nn.Module):
    """Remembers how far one reader has read a replay buffer."""

    def __init__(self) -> None:
        super().__init__()
        self.position = 0

    def unread(self, replay: Replay) -> Tensor:
        """The rows [B, W] added since the last call."""
        count, self.position = replay.added - self.position, replay.added
        return replay.newest(count)

    def get_extra_state(self) -> int:
        return self.position

    def set_extra_state(self, state: int) -> None:
        self.position = state

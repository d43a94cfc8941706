"""The images in a replay buffer's transitions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from mbrl.core.batch import Sizes
from mbrl.errors import InputError

KEYS = 2**24  # float32 holds every whole number below it.


class Frames:
    """Each is held once, as bytes on the CPU. A stored row has a key to its two in their place."""

    def __init__(self, whole: Sizes, capacity: int) -> None:
        if capacity > KEYS:
            raise InputError(f"with images, replay_capacity may be at most {KEYS:,}")
        self.whole_sizes, self.capacity = whole, capacity
        extras = (*whole.extras, "frames")
        self.sizes = replace(whole, state=whole.state - whole.pixels, extras=extras, images=())
        self.pairs: dict[int, tuple[Tensor, Tensor]] = {}
        self.latest: dict[int, Tensor] = {}  # by stream

    def taken_from(self, rows: Tensor, added: int) -> Tensor:
        """Keep the images of whole rows, which follow `added` others, and return the rest."""
        steps, keys = self.whole_sizes.unpack(rows.cpu()), (added + torch.arange(len(rows))) % KEYS
        state, befores = self.whole_sizes.split(steps.state)
        next_state, afters = self.whole_sizes.split(steps.next_state)
        for key, stream, before, after in zip(
            keys.tolist(), steps.stream.int().tolist(), befores, afters, strict=True
        ):
            self.pairs.pop((key - self.capacity) % KEYS, None)
            before, latest = before.byte(), self.latest.get(stream)
            self.latest[stream] = after = after.byte()
            self.pairs[key] = (
                latest if latest is not None and latest.equal(before) else before,
                after,
            )
        extras = steps.extras | {"frames": keys.float()}
        return replace(steps, state=state, next_state=next_state, extras=extras).pack()

    def pixels(self, keys: Tensor, is_after: Tensor) -> Tensor:
        """Bytes [..., P], from before or after the steps [...]."""
        wanted = zip(keys.int().flatten().tolist(), is_after.flatten().tolist(), strict=True)
        frames = torch.stack([self.pairs[key][side] for key, side in wanted])
        return frames.view(*keys.shape, -1).to(keys.device)

    def whole(self, rows: Tensor) -> Tensor:
        steps = self.sizes.unpack(rows)
        if not rows.numel():
            return rows.new_zeros(*rows.shape[:-1], self.whole_sizes.row)
        keys, joined = steps.extras.pop("frames"), self.whole_sizes.joined
        steps.state = joined(steps.state, self.pixels(keys, keys < 0))
        steps.next_state = joined(steps.next_state, self.pixels(keys, keys >= 0))
        return steps.pack()

    def state_dict(self) -> dict[str, Any]:
        frames = {id(frame): frame for pair in self.pairs.values() for frame in pair}
        places = {name: place for place, name in enumerate(frames)}
        table = [[key, *(places[id(frame)] for frame in pair)] for key, pair in self.pairs.items()]
        pixels = torch.stack([*frames.values()]) if frames else torch.zeros(0, dtype=torch.uint8)
        latest = {n: places[id(frame)] for n, frame in self.latest.items() if id(frame) in places}
        return {"pixels": pixels, "table": torch.tensor(table, dtype=torch.int64), "latest": latest}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        frames, table = state["pixels"].unbind(), state["table"][-self.capacity :].tolist()
        self.pairs = {key: (frames[before], frames[after]) for key, before, after in table}
        self.latest = {stream: frames[place] for stream, place in state["latest"].items()}

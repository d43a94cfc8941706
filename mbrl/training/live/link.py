"""What passes between a controller and its learner, which is its own child process."""

import pickle
import select
import socket
import struct
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from mbrl.core.dotted import flatten
from mbrl.experience.envs.spaces import Array
from mbrl.training.loop.learning import Learning

LENGTH = struct.Struct("<Q")
MOST_BYTES_AT_ONCE = 2**18


class Step(NamedTuple):
    row: bytes | None
    """None if the step has no outcome to learn from."""


class Closing(NamedTuple):
    pass


class Ready(NamedTuple):
    spaces: dict[str, Any]
    logged_steps: int
    head_start: int
    step: int


class Published(NamedTuple):
    learned_at: int
    saved_step: int
    ranges: Array | None
    weights: bytes


class Said(NamedTuple):
    level: int
    text: str


class Link:
    """Messages over a socket. Neither end waits for the other, unless it asks to."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.connection, self.is_open = connection, True
        self.unsent, self._received = bytearray(), bytearray()

    def send(self, message: object) -> None:
        body = pickle.dumps(message)
        self.unsent += LENGTH.pack(len(body)) + body
        self.flush()

    def flush(self, *, wait: bool = False) -> None:
        while self.unsent:
            try:
                del self.unsent[: self.connection.send(self.unsent)]
            except BlockingIOError:
                if not wait:
                    return
                select.select([], [self.connection], [])
            except OSError:  # What the other end last said may still be unread.
                self.unsent.clear()

    def receive(self, wait: float | None = 0) -> list[Any]:
        """Those that have come whole, within `wait` seconds of the first byte."""
        self.flush()
        writers = [self.connection] if self.unsent else []
        if self.is_open and select.select([self.connection], writers, [], wait)[0]:
            try:
                piece = self.connection.recv(MOST_BYTES_AT_ONCE)
            except OSError:
                piece = b""
            self._received += piece
            self.is_open = bool(piece)
        messages, received = [], self._received
        while len(received) >= LENGTH.size:
            if len(received) < (end := LENGTH.size + LENGTH.unpack_from(received)[0]):
                break
            messages.append(pickle.loads(received[LENGTH.size : end]))
            del received[:end]
        return messages


class Weights:
    """All that acting reads, as one string of bytes. Loading a file would take too long."""

    def __init__(self, learning: Learning) -> None:
        algorithm, handover = learning.algorithm, learning.handover
        if isinstance(algorithm.policy, nn.Module):
            state = algorithm.policy.state_dict()
        else:
            state = flatten(algorithm.state_dict(buffers=False))
        needed = [value for key, value in state.items() if "optimiser" not in key]
        needed += [handover.share, handover.dither] if handover else []
        self.tensors = list(filter(torch.is_tensor, needed))

    def are_finite(self) -> bool:
        return all(tensor.sum().isfinite() for tensor in self.tensors)

    def to_bytes(self) -> bytes:
        return b"".join(tensor.cpu().numpy().tobytes() for tensor in self.tensors)

    def load(self, weights: bytes) -> None:
        start = 0
        for tensor in self.tensors:
            array = tensor.numpy()
            array[...] = np.ndarray(array.shape, array.dtype, weights, start)
            start += array.nbytes

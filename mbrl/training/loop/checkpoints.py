"""Saves a run's whole state and its policy, and brings them back."""

import io
import logging
import re
import time
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_leaves

from mbrl.core.dotted import Tree
from mbrl.core.files import archives, journal
from mbrl.core.files.run_folder import RunFolder
from mbrl.errors import InputError, RunError
from mbrl.parts.policies.stored import export_policy
from mbrl.training.loop.collector import Source
from mbrl.training.loop.learning import Learning
from mbrl.training.loop.metrics import Averages

log = logging.getLogger(__name__)
QUICK_SAVE_SECONDS = 1.5


def last_checkpoint(folder: RunFolder) -> Tree | None:
    """None if the run has no step to keep, so that its env may still be changed at will."""
    stored = archives.read(folder.checkpoint) if folder.checkpoint.exists() else None
    return stored if stored and (stored["step"] or journal.read(folder.journal)) else None


@dataclass
class Checkpoints:
    folder: RunFolder
    source: Source
    learning: Learning
    averages: Averages
    seconds_between: float
    saved_step: int = 0

    def __post_init__(self) -> None:
        self.spaces, self.acting = self.source.env.spaces, self.source.acting
        self.due_at = time.monotonic() + self.seconds_between

    @property
    def kept_step(self) -> int:
        """Where the run would go on, if it ended now."""
        return self.acting.journal.step if self.acting.journal else self.saved_step

    def save(self, step: int) -> None:
        began, algorithm = time.monotonic(), self.learning.algorithm.state_dict()
        self.read_back(RunError)
        state = {
            "step": step,
            "learned_at": self.learning.learned_at,
            "is_roaming": self.learning.is_roaming,
            "handover": self.learning.handover.state_dict() if self.learning.handover else {},
            "spaces": self.spaces.export(),
            "algorithm": _finite(algorithm),
            "replay": self.acting.replay.state_dict(),
            "screen": self.learning.replay.state_dict(),
            "acting": self.source.state_dict(),
            "averages": self.averages.state_dict(),
        }
        archives.write(self.folder.checkpoint, state)
        self.saved_step = step
        if self.acting.journal:
            self.acting.journal.clear()
        # Gigabytes of imagined data are saved less often, so that saving stays a small share.
        stretch = max(1.0, (time.monotonic() - began) / QUICK_SAVE_SECONDS)
        self.due_at = time.monotonic() + stretch * self.seconds_between

    def save_policy(self, step: int) -> None:
        policy = _finite(export_policy(self.learning.algorithm))
        contents = {"step": step, "spaces": self.spaces.export(), "policy": policy}
        archives.write(self.folder.policy, contents | {"ranges": self.learning.replay.ranges})

    def read_back(self, failure: type[InputError | RunError]) -> None:
        """torch saves any object, but reads few without running code. Buffers are always plain."""
        parts = self.learning.algorithm.state_dict(buffers=False).items()
        states = {f"the algorithm's part {name!r}": state for name, state in parts}
        states["the env's spaces"] = self.spaces.export()
        states["the policy's memory"] = self.source.state_dict()
        states["the metrics"] = self.averages.state_dict()
        for owner, state in states.items():
            try:
                torch.save(state, file := io.BytesIO())
                torch.load(io.BytesIO(file.getbuffer()), map_location="cpu", weights_only=True)
            except Exception as error:
                named = re.search(r"GLOBAL (\S+)", str(error))
                raise failure(
                    f"{owner} could not be read back from a checkpoint, because of "
                    f"{named[1] if named else error}; use tensors and Python's own numbers, "
                    "text, lists and dicts"
                ) from error

    def load(self, state: Tree) -> int:
        """With the steps that were journalled since. It returns the last step."""
        self.saved_step, self.learning.learned_at = state["step"], state["learned_at"]
        self.learning.is_roaming = state["is_roaming"]
        try:
            # The warm-up learns nothing, so a part that failed its check can still be mended.
            if self.learning.has_begun or self.learning.is_carried:
                self.learning.algorithm.load_state_dict(state["algorithm"])
        except RuntimeError as error:
            raise InputError(
                f"{self.folder.checkpoint} does not fit; have the spaces or the model changed?"
            ) from error
        if self.learning.handover:
            self.learning.handover.load_state_dict(state["handover"])
        self.acting.replay.load_state_dict(state["replay"])
        self.learning.replay.load_state_dict(state["screen"])
        self.source.load_state_dict(state["acting"])
        self.averages.load_state_dict(state["averages"])
        if later := journal.after(self.saved_step, journal.read(self.folder.journal)):
            self.acting.recover(later)
            lost = sum(row is None for row in later)
            log.info("The journal held %d more steps, %d with no outcome.", len(later), lost)
        return int(self.saved_step) + len(later)


def _finite(state: Tree) -> Tree:
    # A gradient can overflow while the loss that it came from is finite.
    if not all(tensor.sum().isfinite() for tensor in filter(torch.is_tensor, tree_leaves(state))):
        raise RunError("the weights are not finite")
    return state

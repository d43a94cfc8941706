"""The learner's process, as its controller sees it."""

import logging
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import cloudpickle

from mbrl.core.user_code import Given, blamed
from mbrl.errors import InputError, RunError
from mbrl.training.live.link import Closing, Link, Published, Ready, Said
from mbrl.training.setup.run_config import RunConfig

log = logging.getLogger(__name__)
# Not multiprocessing's spawn, which would run the user's script, and its loop, a second time.
START = (
    "import gc, sys; gc.set_threshold(20_000); sys.path[:] = sys.argv[2:]; "
    "from mbrl.training.live.learner import main; main(int(sys.argv[1]))"
)
SECONDS_TO_SAVE = 120.0


class RemoteLearner:
    ready: Ready | None = None
    published: Published | None = None
    """The latest that has not been taken."""
    error: InputError | RunError | None = None

    def __init__(self, config: RunConfig, *, is_in_step: bool) -> None:
        if name := config.env.baseline:  # It may hold a connection to the hardware.
            env = config.env.model_copy(update={"baseline": Given.of(name, None)})
            config = config.model_copy(update={"env": env})
        with blamed("copying the settings' functions to the learner's process", InputError):
            orders = cloudpickle.dumps((config, is_in_step))
        ours, theirs = socket.socketpair()
        with theirs:
            # In a group of its own, Ctrl-C reaches only the user's loop.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", START, str(theirs.fileno()), *sys.path],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self.link = Link(ours)
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(orders)
            self.process.stdin.flush()

    def listen(self, wait: float | None = 0) -> None:
        for message in self.link.receive(wait):
            self._hear(message)
        if not (self.link.is_open or self.error):
            self.error = RunError("the learner's process has ended")

    def close(self) -> bool:
        """Whether it has saved the run."""
        deadline = time.monotonic() + SECONDS_TO_SAVE
        try:
            if not self.error:
                self.link.send(Closing())
                while self.link.is_open and time.monotonic() < deadline:
                    for message in self.link.receive(1.0):
                        self._hear(message)
                with suppress(subprocess.TimeoutExpired):
                    return self.process.wait(5) == 0 and not self.error
            return False
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.link.connection.close()

    def _hear(self, message: Any) -> None:
        if isinstance(message, Said):
            log.log(message.level, "%s", message.text)
        elif isinstance(message, Published):
            self.published = message
        elif isinstance(message, Ready):
            self.ready = message
        else:
            self.error = message

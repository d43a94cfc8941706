"""Runs jobs through one of Hydra's launchers, and shares out this machine's cores among them."""

import io
import os
import signal
import sys
import threading
import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import hydra
import torch
from omegaconf import DictConfig

from mbrl.cli import overrides, process
from mbrl.core.runtime import gpu_sharing, hardware
from mbrl.errors import InputError, RunError, Stopped
from mbrl.training import experiment
from mbrl.training.setup.run_config import RunConfig

EXTRAS = {
    "joblib": "joblib",
    "submitit_local": "submitit",
    "submitit_slurm": "submitit",
    "ray": "ray",
}
CHOICE = "hydra/launcher"
MINUTES_IN_A_MONTH = 30 * 24 * 60


class Launcher:
    """Made where the command runs. It travels with each job, to call `train` in the worker."""

    def __init__(self, arguments: list[str]) -> None:
        self.given = dict(argument.lstrip("+").partition("=")[::2] for argument in arguments)
        self.name = self.given.get(CHOICE, "basic")
        self.directory, self.pid = Path.cwd(), os.getpid()
        extra = EXTRAS.get(self.name)
        if extra and not find_spec(f"hydra_plugins.hydra_{extra}_launcher"):
            raise InputError(f"{CHOICE}={self.name} needs `pip install '.[{extra}]'` in the clone")

        # Small matrices gain little from a second thread, so a job gets one unless cores are spare.
        cores, workers = hardware.usable_cores(), self._count("hydra.launcher.n_jobs")
        spare = min(cores // (workers or cores), hardware.MOST_AUTO_THREADS)
        self.threads = self._count("runtime.threads") or max(1, spare)
        self.at_once = workers or max(1, cores // self.threads)
        self.gpu = self._shared_gpu()
        if self.gpu and not workers:
            self.at_once = min(self.at_once, gpu_sharing.runs_that_fit(self.gpu))

    @property
    def is_on_this_machine(self) -> bool:
        """Whether it runs jobs side by side here, as opposed to in turn or on a cluster."""
        has_cluster = "hydra.launcher.ray.init.address" in self.given or "RAY_ADDRESS" in os.environ
        return self.name in ("joblib", "submitit_local") or (self.name == "ray" and not has_cluster)

    def launch(self, job: Callable[[DictConfig], None], arguments: list[str]) -> None:
        """Hand `arguments` to Hydra's command line, which calls `job` for each combination."""
        sys.argv[1:] = []
        for argument in arguments:
            sys.argv.append(overrides.for_hydra(argument))
            if argument == f"{CHOICE}={self.name}":
                defaults = self._defaults().items()
                sys.argv += [f"++{key}={value}" for key, value in defaults if key not in self.given]
        # Without this, Hydra prints failures itself and exits.
        os.environ["HYDRA_FULL_ERROR"] = "1"
        config_path = f"pkg://{overrides.CONFIG_MODULE}"
        sharing = gpu_sharing.shared(self.gpu) if self.gpu and self.at_once > 1 else nullcontext()
        # Hydra 1.3 gives argparse a help that is no string, which Python 3.14 refuses.
        lenient = patch.object(ArgumentParser, "_check_help")
        with overrides.short_errors(), sharing, lenient:
            hydra.main(config_path, overrides.CONFIG_NAME, version_base="1.3")(job)()

    def train(self, config: RunConfig) -> None:
        if self.name == "basic":
            experiment.train(config)
            return
        if config.runtime.threads == "auto" and (self.is_on_this_machine or self.name == "ray"):
            runtime = config.runtime.model_copy(update={"threads": self.threads})
            config = config.model_copy(update={"runtime": runtime})
        os.chdir(self.directory)
        if self.name == "joblib" and os.getppid() == self.pid:
            threading.Thread(target=self._end_with_the_command, daemon=True).start()
        try:
            with redirect_stdout(output := _Labelled(label(config))), redirect_stderr(output):
                process.prepare()
                self._train_and_answer_signals(config)
        finally:
            process.prepare()

    def _train_and_answer_signals(self, config: RunConfig) -> None:
        while True:
            try:
                experiment.train(config)
                return
            except Stopped as stopped:
                # Slurm's SIGTERM may come before the signal on which submitit requeues the job.
                if self.name.startswith("submitit") and stopped.signal_number == signal.SIGTERM:
                    continue
                if os.getpid() == self.pid:
                    raise
                print(stopped)
                if self.name == "joblib":
                    os._exit(128 + stopped.signal_number)  # or the worker would take the next job
                raise RunError(str(stopped)) from None

    def _defaults(self) -> dict[str, object]:
        match self.name:
            case "joblib":
                return {"hydra.launcher.n_jobs": self.at_once, "hydra.launcher.batch_size": 1}
            case "submitit_local":  # It starts a whole batch at once, and ends it after an hour.
                return {
                    "hydra.sweeper.max_batch_size": self.at_once,
                    "hydra.launcher.timeout_min": MINUTES_IN_A_MONTH,
                }
            case "submitit_slurm":  # At the time limit a run saves, so it is worth requeueing.
                return {"hydra.launcher.max_num_timeout": 1000}
            case "ray":
                instance = {
                    "hydra.launcher.ray.init.address": "local",
                    "hydra.launcher.ray.init.num_cpus": self.at_once * self.threads,
                    "hydra.launcher.ray.init.include_dashboard": False,
                }
                share = {"hydra.launcher.ray.remote.num_cpus": self.threads}
                return {**share, **(instance if self.is_on_this_machine else {})}
        return {}

    def _shared_gpu(self) -> torch.device | None:
        """The other launchers hand out GPUs themselves."""
        choice = self.given.get("runtime.device", "auto")
        if self.name != "joblib" or not hardware.DEVICES.fullmatch(choice):
            return None
        return device if (device := hardware.choose_device(choice)).type == "cuda" else None

    def _count(self, key: str) -> int:
        """The largest of the values given for the key, or 0."""
        values = self.given.get(key, "").split(",")
        return max((int(value) for value in values if value.isdecimal()), default=0)

    def _end_with_the_command(self) -> None:
        """joblib's workers would outlive a killed command, and keep its run folders locked."""
        while os.getppid() == self.pid:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)


def label(config: RunConfig) -> str:
    return f"{config.algo.name} on {config.env.name or config.env.id}, seed {config.seed}"


class _Labelled(io.TextIOBase):
    """Lines that name their job. It is no terminal, so jobs do not fight over a progress bar."""

    def __init__(self, label: str) -> None:
        self.label, self.stream = label, sys.stdout

    def write(self, text: str) -> int:
        lines = (f"[{self.label}] {line}\n" for line in text.splitlines() if line)
        print("".join(lines), end="", file=self.stream, flush=True)
        return len(text)

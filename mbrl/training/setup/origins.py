"""The code and the hardware that a run was trained with."""

import os
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

from mbrl.core.files import storage
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.runtime import Runtime, hardware

CHECKOUT = Path(__file__).parents[3]


def origins(folder: RunFolder, runtime: Runtime) -> list[dict[str, str]]:
    """Those of the folder's earlier starts, and this one's if it differs."""
    earlier = storage.read(folder.config)["origins"] if folder.config.exists() else []
    threads = f"{runtime.threads} thread{'s' * (runtime.threads > 1)}"
    # A virtual machine may give slow and fast processors one name. The precision tells them apart.
    precision = runtime.resolved().precision
    now = {
        "commit": os.environ.get("MBRL_COMMIT") or _commit(),
        "hardware": f"{hardware.device_name(runtime.device)} ({threads}, {precision})",
    }
    return earlier if now in earlier else [*earlier, now]


@cache  # A process keeps running the code that it imported, whatever is committed meanwhile.
def _commit() -> str:
    """The checkout's commit, or the release where there is no checkout."""
    git = ["git", "--no-optional-locks", "--git-dir=.git"]
    try:
        commit, changes = (
            subprocess.check_output(
                [*git, *command], cwd=CHECKOUT, text=True, stderr=subprocess.DEVNULL
            ).strip()
            for command in (
                ["rev-parse", "--short", "HEAD"],
                ["status", "--porcelain", "mbrl", "conf"],
            )
        )
    except OSError, subprocess.CalledProcessError:
        return f"v{version('dyna-mbrl')}"
    return f"{commit}-dirty" if changes else commit

"""Turns each `auto` into what this machine does best."""

import os
import platform
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import psutil
import torch
from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)

from mbrl.core.runtime import compiler, limits
from mbrl.core.settings import Settings, setting
from mbrl.errors import InputError

# The matrices are small, so further threads would only crowd out other runs.
MOST_AUTO_THREADS = 4
DEVICES = re.compile(r"auto|cpu|cuda(:\d+)?")


def _auto_or(alternatives: str) -> WrapValidator:
    """One message for a union, in place of one for each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be auto, {alternatives}") from None

    return WrapValidator(validate)


class RuntimeConfig(Settings):
    device: str = setting("auto", "cpu, cuda or cuda:<index>; auto takes CUDA if it works")
    precision: Literal["auto", "fp32", "bf16"] = setting("auto", "fp32 or bf16, in hidden layers")
    compile: Annotated[Literal["auto"] | bool, _auto_or("true or false")] = setting(
        "auto", "compile the updates; auto does unless the run is short"
    )
    threads: Annotated[
        Literal["auto"] | Annotated[int, Field(ge=1, le=1024)], _auto_or("or from 1 to 1024")
    ] = setting("auto", "CPU threads; auto takes the usable cores, up to 4")

    @field_validator("device")
    @classmethod
    def _is_supported(cls, device: str) -> str:
        if not DEVICES.fullmatch(device):
            raise ValueError("should be auto, cpu, cuda or cuda:<index>")
        return device


def choose_device(choice: str) -> torch.device:
    if choice == "cpu" or (choice == "auto" and (not torch.cuda.is_available() or gpu_problem(0))):
        return torch.device("cpu")
    index, present = int(choice.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= present:
        valid = ", ".join(["auto", "cpu", *(f"cuda:{gpu}" for gpu in range(present))])
        raise InputError(
            f"runtime.device={choice}: torch {torch.__version__} sees no such GPU; "
            f"valid choices: {valid}"
        )
    if problem := gpu_problem(index):
        raise InputError(f"runtime.device={choice}: {problem}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def gpu_problem(index: int) -> str | None:
    """Torch also lists a GPU that its build has no kernels for, so one is launched."""
    try:
        torch.ones(1, device=f"cuda:{index}").item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot use cuda:{index}: {_first_line(error)}"
    return None


def choose_threads(choice: Literal["auto"] | int, device: torch.device) -> int:
    if choice != "auto":
        return choice
    if device.type == "cuda":
        return 1
    # Torch's own count follows the physical cores, the affinity mask and OMP_NUM_THREADS.
    return limits.within_quota(min(torch.get_num_threads(), MOST_AUTO_THREADS))


def usable_cores() -> int:
    """The physical cores, or fewer if the affinity mask or a container's quota says so."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return limits.within_quota(min(allowed, psutil.cpu_count(logical=False) or allowed))


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return model[1] if model else platform.machine()


def has_bf16_hardware(device: torch.device) -> bool:
    """Emulated bf16, which oneDNN also offers, is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    # On ARM it takes the Arm Compute Library, which torch for macOS is built without.
    on_arm = features.get("bf16") and torch.backends.mkldnn.is_acl_available()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16") or on_arm)


def compiler_problem(device: torch.device) -> str | None:
    """Why `torch.compile` fails here, if it does.

    A real compilation is the only check that covers headers and OpenMP as well as the compiler.
    """
    try:
        compiler.prepare()
        with warnings.catch_warnings(action="ignore"):
            backend = compiler.for_cpu if device.type == "cpu" else "inductor"
            compiler.compiled(lambda values: values + 1, backend)(torch.zeros(8, device=device))
    except Exception as error:
        return _first_line(error)
    return None


def free_memory(device: torch.device) -> int:
    """Bytes that can still be allocated on the device."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else limits.free_memory()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160] or type(error).__name__

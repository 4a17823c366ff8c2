"""Where the arithmetic runs, and in which precision."""

import ctypes
import os
import platform

import torch

from cfi.base.errors import CfiError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def pick_device(name: str = "auto") -> torch.device:
    """Under torchrun, each process takes the GPU of its local rank."""
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if best.type == "cuda" and name != "cpu" and processes > 1:
        if name not in ("auto", "cuda") or processes > torch.accelerator.device_count():
            raise CfiError(
                "Each process needs a GPU of its own. Leave --device out, and start no more "
                "processes than there are GPUs."
            )
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    if name == "auto":
        return best
    try:
        device = torch.device(name)
    except RuntimeError:
        raise CfiError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:1 or mps.") from None
    if device.type != "cpu" and (
        device.type != best.type or (device.index or 0) >= torch.accelerator.device_count()
    ):
        raise CfiError(f"This machine has no device {name!r}. Use --device {best.type}.")
    return device


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cpu":  # every model that is about to run passes here
        keep_freed_memory()
    if precision == "auto":
        precision = "bfloat16" if _native_bfloat16(device) else "float32"
    return {"bfloat16": torch.bfloat16, "float32": torch.float32}[precision]


def _native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, for the rest of the process.

    By default it hands each layer's activations back to the system, and a tenth of a CPU's time
    then goes into faulting them in again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # its highest
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)

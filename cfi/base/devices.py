"""Where the arithmetic runs, and in which precision."""

import torch

from cfi.base.errors import CfiError


def pick_device(name: str = "auto") -> torch.device:
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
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
    if precision == "auto":
        precision = "bfloat16" if _native_bfloat16(device) else "float32"
    return {"bfloat16": torch.bfloat16, "float32": torch.float32}[precision]


def _native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

"""What this machine's processor is good at."""

import torch


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without native instructions, bfloat16 is emulated and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")

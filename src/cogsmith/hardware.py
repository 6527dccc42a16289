"""What this machine's processor is good at, and how much memory it offers."""

import ctypes
import platform
from contextlib import suppress
from pathlib import Path

import psutil
import torch

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_and_total_memory() -> tuple[int, int]:
    """In bytes, within the limit of a container or a batch job."""
    host = psutil.virtual_memory()
    limit = min([host.total, *_memory_limits()])
    unused = max(0, limit - psutil.Process().memory_info().rss)
    return min(host.available, unused), limit


def _memory_limits() -> list[int]:
    """Of this process's control groups and those above them, in either version."""
    limits = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.is_file() else ():
        _, controller, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # it has no limit, or that is "max"
                limits.append(int((_CGROUPS / controller / group / name).read_text()))
    return limits


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without native instructions, bfloat16 is emulated and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def has_slow_matrix_library() -> bool:
    """MKL, which multiplies torch's float32 matrices, uses AVX-512 only on Intel's processors."""
    found = torch.cpu.get_capabilities()
    is_amd = bool(found.get("sse4a"))  # no other maker has these instructions
    return is_amd and bool(found.get("avx512_f")) and torch.backends.mkl.is_available()


def keep_freed_memory() -> None:
    """By default, glibc hands a training step's memory back to the system after each step, and
    fetching it again takes up to a third of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # their numbers in malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)  # the most that it allows


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")

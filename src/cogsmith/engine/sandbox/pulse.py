"""Numbers in memory that a child shares with its server, which show progress or an endless loop.

A model's every trial is a beat. While a model is being watched, the server ends a child that
computes for too long between two beats. That limit is the same for data of any length.
"""

import ctypes
import mmap

TRIAL_SECONDS = 3  # of CPU time; a slow model's trial takes a thousandth of this
BEATS = 0
PATIENCE = 1  # the CPU seconds allowed between beats, or 0 while no model is running
PROGRESS = 2  # a count of the job's own, which the server passes on

_memory = mmap.mmap(-1, 24)
shared = memoryview(_memory).cast("q")
# Compiled code finds the beats by this name, as their address differs between processes.
SYMBOL = "cogsmith_beats"
ADDRESS = ctypes.addressof(ctypes.c_char.from_buffer(_memory))
# `beat`, for compiled code. A volatile store is never put off until the end of a loop.
BEAT_IR = f"""
@{SYMBOL} = external global i64

define void @beat() {{
  %old = load i64, ptr @{SYMBOL}
  %new = add i64 %old, 1
  store volatile i64 %new, ptr @{SYMBOL}
  ret void
}}
"""


def beat() -> None:
    shared[BEATS] += 1


class Watched:
    """A context in which a model runs. It is a class because a generator would be far slower."""

    def __init__(self, seconds: int = TRIAL_SECONDS) -> None:
        self.seconds = seconds

    def __enter__(self) -> None:
        beat()
        self.before = shared[PATIENCE]
        shared[PATIENCE] = self.seconds

    def __exit__(self, *error: object) -> None:
        shared[PATIENCE] = self.before

"""Says when a child has run too long. It counts CPU time, so a busy machine fails no model."""

from contextlib import suppress

import psutil

from cogsmith.engine.sandbox import pulse

TICK_SECONDS = 0.1  # at most, between two looks at a child
# Looks in a row that find no work done. Counting them, a laptop's night asleep is only one.
BLOCKED_TICKS = 3000


class Watchdog:
    def __init__(self, child: int, seconds: float) -> None:
        self._process = psutil.Process(child)
        self._seconds = seconds
        self._used = 0.0
        self._idle_ticks = 0
        self._beats = pulse.shared[pulse.BEATS]
        self._used_at_beat = 0.0

    def overrun(self) -> str | None:
        """The limit that the child has passed, in words."""
        before = self._used
        with suppress(psutil.Error):  # it has just ended
            times = self._process.cpu_times()
            self._used = times.user + times.system
        self._idle_ticks = self._idle_ticks + 1 if self._used == before else 0
        patience = pulse.shared[pulse.PATIENCE]
        beats = pulse.shared[pulse.BEATS]
        if beats != self._beats or not patience:
            self._beats = beats
            self._used_at_beat = self._used
        if self._used > self._seconds:
            return f"it did not finish within {self._seconds:g} seconds of CPU time"
        if self._used - self._used_at_beat > patience:
            return f"it made no progress in {patience} seconds of CPU time: is a loop endless?"
        if self._idle_ticks > BLOCKED_TICKS:
            return f"it did nothing for {BLOCKED_TICKS * TICK_SECONDS:g} seconds"
        return None

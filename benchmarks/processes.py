"""Times whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping


def seconds_of(*command: object) -> float:
    """Of Python with these arguments."""
    # Offline, so that a peer is not charged for asking the hub about updates.
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, command)], check=True, capture_output=True, env=environment
    )
    return time.perf_counter() - started


def median_seconds(runs: Mapping[str, Callable[[], float]], repeats: int) -> list[float]:
    """Prints them too. The runs take turns, so that a busy spell falls on all alike."""
    rounds = [[run() for run in runs.values()] for _ in range(repeats)]
    medians = []
    for name, times in zip(runs, zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(times))
        print(f"{name}: {medians[-1]:.2f} s ({min(times):.2f} to {max(times):.2f})", flush=True)
    return medians

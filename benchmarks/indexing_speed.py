"""Wall-clock time to index videos, as whole processes, beside the baseline."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shotsift.media.files import stated_duration


def seconds_of(*command: object) -> float:
    # Offline, so that the baseline is not charged for asking the hub about updates.
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, command)], check=True, capture_output=True, env=environment
    )
    return time.perf_counter() - started


def main(videos: list[Path], runs: int) -> None:
    length = sum(map(stated_duration, videos))
    times: dict[str, list[float]] = {"shotsift": [], "baseline": []}
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            peer = Path(__file__).with_name("baseline.py")
            times["shotsift"].append(
                seconds_of("-m", "shotsift", "index", "--data", scratch, *videos)
            )
            times["baseline"].append(seconds_of(peer, Path(scratch, "frames.npy"), *videos))
    medians = {name: statistics.median(values) for name, values in times.items()}
    print(f"{length:.0f} s of video, median of {runs}")
    for name, median in medians.items():
        spread = f"{min(times[name]):.1f} to {max(times[name]):.1f}"
        print(f"{name}: {median:.1f} s ({spread}), {length / median:.1f} x real time")
    print(f"shotsift is {medians['baseline'] / medians['shotsift']:.2f} x as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    main(arguments.videos, arguments.runs)

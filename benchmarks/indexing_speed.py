"""Wall-clock time to index videos, as whole processes, beside the baseline."""

import argparse
import tempfile
from pathlib import Path

from processes import median_seconds, seconds_of

from shotsift.media.files import stated_duration


def main(videos: list[Path], runs: int) -> None:
    def index() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return seconds_of("-m", "shotsift", "index", "--data", scratch, *videos)

    def embed() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            peer = Path(__file__).with_name("baseline.py")
            return seconds_of(peer, Path(scratch, "frames.npy"), *videos)

    length = sum(map(stated_duration, videos))
    print(f"{length:.0f} s of video, median of {runs}")
    ours, theirs = median_seconds({"shotsift": index, "baseline": embed}, runs)
    print(f"shotsift is {theirs / ours:.2f} x as fast, and {length / ours:.1f} x real time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    main(arguments.videos, arguments.runs)

"""Wall-clock time to index videos, as whole processes, beside the baseline."""

import argparse
import tempfile
from pathlib import Path

import av
from detection_speed import FORMATS, enlarged
from processes import median_seconds, seconds_of

from shotsift.media.files import stated_duration

PICTURES_ONLY = "--speech=off", "--screen-text=off"


def looped(video: Path, loops: int, folder: Path) -> Path:
    """An MP4's packets again and again. Nothing in indexing gains from a repeated shot."""
    with av.open(path := folder / video.name, "w") as output:
        for loop in range(loops):
            with av.open(video) as source:
                stream = source.streams.video[0]
                copy = output.streams[0] if loop else output.add_stream_from_template(stream)
                for packet in (packet for packet in source.demux(stream) if packet.size):
                    packet.pts += loop * stream.duration
                    packet.dts += loop * stream.duration
                    packet.stream = copy
                    output.mux(packet)
    return path


def main(videos: list[Path], runs: int) -> None:
    def index() -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return seconds_of("-m", "shotsift", "index", "--data", scratch, *PICTURES_ONLY, *videos)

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
    parser.add_argument("--loops", type=int, default=1, help="play each MP4 so many times")
    parser.add_argument("--hd", type=Path, help="enlarge them to 1080p, in this folder")
    arguments = parser.parse_args()
    videos = arguments.videos
    if arguments.hd:
        videos = [enlarged(videos, FORMATS["1080p H.264"], arguments.hd)]
    with tempfile.TemporaryDirectory() as folder:
        if arguments.loops > 1:
            videos = [looped(video, arguments.loops, Path(folder)) for video in videos]
        main(videos, arguments.runs)

"""Wall-clock time to find the shots of HD video, as whole processes, beside PySceneDetect.

The videos are joined and enlarged into one file for each format. The peer is its adaptive
detector, which sees every frame, through whichever of its two decoders is quicker.
"""

import argparse
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.codec.context import Flags
from processes import median_seconds, seconds_of

WIDTH, HEIGHT, RATE = 1920, 1080, 30
PEER_BACKENDS = ("opencv", "pyav")


@dataclass(frozen=True)
class Format:
    suffix: str
    codec: str
    bit_rate: int
    options: dict[str, str]
    flags: int = 0


FORMATS = {
    "1080p H.264": Format(
        ".mp4", "libx264", 5_000_000, {"profile": "high", "preset": "fast", "bf": "3", "g": "60"}
    ),
    # Coded as fields, though both come from one moment.
    "1080i MPEG-2": Format(
        ".ts",
        "mpeg2video",
        15_000_000,
        {"bf": "2", "g": "15"},
        Flags.interlaced_dct | Flags.interlaced_me,
    ),
}


def enlarged(videos: Sequence[Path], kind: Format, work: Path) -> Path:
    """Made once for these videos in this format."""
    recipe = repr([kind, *((str(video.resolve()), video.stat().st_size) for video in videos)])
    path = work / f"hd-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}{kind.suffix}"
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_stem("unfinished")
        encode(videos, kind, unfinished)
        unfinished.rename(path)
    return path


def encode(videos: Sequence[Path], kind: Format, path: Path) -> None:
    with av.open(path, "w") as output:
        stream = output.add_stream(kind.codec, RATE, dict(kind.options))
        stream.width, stream.height, stream.bit_rate = WIDTH, HEIGHT, kind.bit_rate
        stream.codec_context.flags |= kind.flags
        # As slices, x264 would cut each picture in a way that broadcast encoders do not.
        stream.thread_type = "AUTO"
        count = 0
        for video in videos:
            with av.open(video) as source:
                for small in source.decode(video=0):
                    frame = small.reformat(WIDTH, HEIGHT, "yuv420p", interpolation="BICUBIC")
                    frame.pts, frame.time_base = count, Fraction(1, RATE)
                    # Or the encoder would copy the source's choice of frame types.
                    frame.pict_type = av.video.frame.PictureType.NONE
                    output.mux(stream.encode(frame))
                    count += 1
        output.mux(stream.encode())


def compare(path: Path, repeats: int) -> None:
    commands = {"shotsift": ("shotsift", "shots", path, "--json")} | {
        f"peer with {name}": ("scenedetect", "-q", "-b", name, "-i", path, "detect-adaptive")
        for name in PEER_BACKENDS
    }
    ours, *peers = median_seconds(
        {name: lambda run=run: seconds_of("-m", *run) for name, run in commands.items()}, repeats
    )
    print(f"shotsift is {min(peers) / ours:.2f} x as fast")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps the enlarged videos")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--format", choices=FORMATS, help="time only this one")
    arguments = parser.parse_args()
    for name in [arguments.format] if arguments.format else FORMATS:
        path = enlarged(arguments.videos, FORMATS[name], arguments.work)
        print(f"{name}: {path}, {path.stat().st_size / 1e6:.0f} MB, median of {arguments.repeats}")
        compare(path, arguments.repeats)

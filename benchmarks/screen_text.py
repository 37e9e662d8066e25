"""Measures how well on-screen text is read, and its CPU time beside RapidOCR's defaults."""

import argparse
import csv
import math
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from fractions import Fraction
from pathlib import Path

import av

from shotsift.extractor.screen_text import ScreenReader
from shotsift.index.words import words_of
from shotsift.media.decoding import Decoding, Purpose
from shotsift.media.files import open_file
from shotsift.models.onnx import import_onnxruntime
from shotsift.segmenter.screens import ScreenSampler
from shotsift.segmenter.shots import detect_shots
from shotsift.v1.pipeline_pb2 import Excerpt, ShotScores
from shotsift.v1.records_pb2 import Caption, Shot, Source

PROGRAMMES = {"multiplex.ts": 3401}
STAGES = ("decoding", "sampler", "reader")


@contextmanager
def timed(seconds: Counter, stage: str) -> Iterator[None]:
    started = time.process_time()
    yield
    seconds[stage] += time.process_time() - started


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def shots_of(path: Path) -> list[tuple[float, float]]:
    programme = PROGRAMMES.get(path.name, 0)
    with open_file(path, programme, decoding=Decoding(Purpose.DETECTING)) as video:
        return [(s.span.start_seconds, s.span.end_seconds) for s in detect_shots(video.frames())]


def read(path: Path, spans: list, reader: ScreenReader, seconds: Counter) -> list[Caption]:
    """Reads a file as when text is added to indexed shots, with one shot in each excerpt."""
    sampler, waiting, lines = ScreenSampler(), list(spans), []
    sampler.expect([start for start, _ in spans])

    def finish(until: float) -> None:
        while waiting and waiting[0][1] <= until:
            start, end = waiting.pop(0)
            shot = ShotScores(shot=Shot(start_seconds=start, end_seconds=end))
            with timed(seconds, "sampler"):
                screens = sampler.take(start, end)
            with timed(seconds, "reader"):
                source = Source(source_id=str(path))
                lines.extend(reader(Excerpt(source=source, shots=[shot], screens=screens))[0])

    programme = PROGRAMMES.get(path.name, 0)
    with open_file(path, programme, decoding=Decoding(Purpose.READING)) as video:
        pictures = video.pictures()
        while True:
            with timed(seconds, "decoding"):
                picture = next(pictures, None)
            if picture is None:
                break
            with timed(seconds, "sampler"):
                sampler.add(picture)
            video.wanted_seconds = sampler.wanted_seconds
            finish(picture.seconds)
    finish(math.inf)
    return lines


def during(lines: list[Caption], row: dict[str, str]) -> list[str]:
    start, end = float(row["start"]), float(row["end"])
    return [c.text for c in lines if c.start_seconds < end - 0.01 and c.end_seconds > start + 0.01]


def measure_pictures(data: Path, reader: ScreenReader) -> None:
    truth = rows(data / "text" / "pictures.tsv")
    spans = [(float(row["start"]), float(row["end"])) for row in truth]
    lines = read(data / "text" / "pictures.mp4", spans, reader, Counter())
    right = labelled = found = 0
    for row in truth:
        wanted = Counter(words_of(row["words"]))
        got = Counter(words_of(" ".join(during(lines, row))))
        right += (wanted & got).total()
        labelled, found = labelled + wanted.total(), found + got.total()
    print(f"pictures: word recall {right / labelled:.3f}, precision {right / found:.3f}")


def likeness(label: str, texts: list[str]) -> float:
    """The largest share of the label's characters that one line has, in order."""
    wanted = "".join(words_of(label))
    matchers = (SequenceMatcher(None, wanted, "".join(words_of(text))) for text in texts)
    shared = (sum(block.size for block in m.get_matching_blocks()) for m in matchers)
    return max(shared, default=0) / len(wanted)


def enlarge(path: Path, target: Path) -> None:
    """Writes 1080p H.264 at 5 Mbit/s, with B-frames and a key frame every two seconds."""
    with open_file(path, PROGRAMMES.get(path.name, 0)) as video, av.open(target, "w") as out:
        rate = round(video.frame_rate)
        options = {"preset": "superfast", "g": str(2 * rate)}
        stream = out.add_stream("libx264", rate, options, width=1920, height=1080)
        stream.bit_rate = 5_000_000
        for picture in video.pictures():
            frame = picture.decoded.reformat(1920, 1080, "yuv420p", interpolation="BICUBIC")
            frame.pts, frame.time_base = round(picture.seconds * 90_000), Fraction(1, 90_000)
            frame.pict_type = av.video.frame.PictureType.NONE
            out.mux(stream.encode(frame))
        out.mux(stream.encode())


def measure_television(name: str, paths: dict, truth: list, reader: ScreenReader) -> float:
    """Returns the CPU seconds for a second of video."""
    seconds, lines, length = Counter(), {}, 0.0
    for file, path in paths.items():
        spans = shots_of(path)
        lines[file], length = read(path, spans, reader, seconds), length + spans[-1][1]
    shares = [likeness(row["text"], during(lines[row["file"]], row)) for row in truth]
    exact, near = (sum(share >= least for share in shares) for least in (1, 0.8))
    stages = ", ".join(f"{stage} {1000 * seconds[stage] / length:.0f}" for stage in STAGES)
    print(f"television {name}: of {len(truth)} lines, {exact} whole and {near} at least 80% right")
    print(
        f"  CPU ms a second over {length:.0f} s: {1000 * seconds.total() / length:.0f} ({stages})"
    )
    return seconds.total() / length


def measure_peer(paths: list[Path], every_seconds: int) -> float:
    """Returns the CPU seconds for a frame, without decoding. One thread is its cheapest."""
    import_onnxruntime()
    from rapidocr import RapidOCR

    threads = "EngineConfig.onnxruntime.intra_op_num_threads"
    peer = RapidOCR(params={"Global.log_level": "error", threads: 1})
    seconds, frames, second = Counter(), 0, 0
    for path in paths:
        with open_file(path) as video:
            due = 0
            for picture in video.pictures():
                if picture.seconds < due:
                    continue
                due, second = due + 1, second + 1
                if second % every_seconds == 0:
                    pixels, frames = picture.decoded.to_ndarray(format="bgr24"), frames + 1
                    with timed(seconds, "peer"):
                        peer(pixels)
    print(f"RapidOCR's defaults: {1000 * seconds['peer'] / frames:.0f} CPU ms a frame, on {frames}")
    return seconds["peer"] / frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds text/")
    parser.add_argument("--work", type=Path, help="keep the enlarged files here between runs")
    parser.add_argument(
        "--peer-every", type=int, default=5, help="time the peer on every Nth frame"
    )
    arguments = parser.parse_args()
    reader, truth = ScreenReader(1), rows(arguments.data / "text" / "television.tsv")
    measure_pictures(arguments.data, reader)
    paths = {row["file"]: arguments.data / row["file"] for row in truth}
    measure_television("as it is", paths, truth, reader)
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        large = {file: work / f"{path.stem}-1080p.mp4" for file, path in paths.items()}
        for file, path in large.items():
            if not path.exists():
                enlarge(paths[file], path)
        ours = measure_television("at 1080p", large, truth, reader)
        peer = measure_peer(list(large.values()), arguments.peer_every)
    print(f"shotsift takes {ours / peer:.3f} of the peer's CPU time at one frame a second")


if __name__ == "__main__":
    main()

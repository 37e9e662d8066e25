"""Wall-clock time to index pictures, speech and screen text at 720p, beside three peers' sum.

The peers are baseline.py, faster-whisper small in int8 with its VAD, and RapidOCR's defaults at one
frame a second. Each is a whole process with every core, as shotsift is. The video is the data's
television, enlarged, over its English speech: the television itself has no sound.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
from processes import seconds_of

HERE = Path(__file__).resolve().parent
WIDTH, HEIGHT, RATE = 1280, 720, 30


def write_video(data: Path, path: Path) -> None:
    unfinished = path.with_stem("unfinished")
    sources = [av.open(video) for video in sorted((data / "shots").glob("*.mp4"))]
    with av.open(unfinished, "w") as output, av.open(data / "speech" / "english.mp4") as speech:
        options = {"preset": "veryfast", "profile": "high", "bf": "3", "g": "60"}
        video = output.add_stream("libx264", RATE, options, width=WIDTH, height=HEIGHT)
        video.bit_rate = 3_000_000
        sound = output.add_stream_from_template(speech.streams.audio[0])
        packets, heard = speech.demux(audio=0), 0
        for number, small in enumerate(chain(*(source.decode(video=0) for source in sources))):
            frame = small.reformat(WIDTH, HEIGHT, "yuv420p", interpolation="BICUBIC")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            frame.pict_type = av.video.frame.PictureType.NONE
            output.mux(video.encode(frame))
            while heard < number / RATE:
                packet = next(packets)
                heard, packet.stream = packet.pts * packet.time_base, sound
                output.mux(packet)
        output.mux(video.encode())
    unfinished.rename(path)


def transcribe(video: str, model: str) -> None:
    from shotsift.models.onnx import import_onnxruntime

    import_onnxruntime()
    from faster_whisper import WhisperModel

    peer = WhisperModel(model, "cpu", compute_type="int8", cpu_threads=os.cpu_count())
    list(peer.transcribe(video, vad_filter=True)[0])


def read_screens(video: str, every: int, left_out: str) -> None:
    """Reads every Nth of its frames, and writes the seconds that the rest would take."""
    from shotsift.models.onnx import import_onnxruntime

    import_onnxruntime()
    from rapidocr import RapidOCR

    peer, costs, seconds = RapidOCR(), [], 0
    with av.open(video) as container:
        container.streams.video[0].thread_type = "AUTO"
        for seconds, frame in enumerate(islice(container.decode(video=0), 0, None, RATE), 1):
            if seconds % every == 0:
                started = time.perf_counter()
                peer(frame.to_ndarray(format="bgr24"))
                costs.append(time.perf_counter() - started)
    Path(left_out).write_text(str(sum(costs) / len(costs) * (seconds - len(costs))))


def seconds_of_call(function: Callable, *arguments: object) -> float:
    imports = f"import sys; sys.path.insert(0, {str(HERE)!r}); import together"
    return seconds_of("-c", f"{imports}; together.{function.__name__}(*{arguments!r})")


def index(video: Path, data: Path) -> float:
    taken = seconds_of("-m", "shotsift", "index", "--data", data, video)
    command = [sys.executable, "-m", "shotsift", "transcript", "--data", data, "--json", video]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    kinds = Counter(json.loads(line)["kind"] for line in lines)
    print(f"shotsift stored {kinds['speech']} lines of speech and {kinds['screen']} of screen text")
    assert kinds["speech"] and kinds["screen"], "a model was left out"
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds shots/ and speech/")
    parser.add_argument("--work", type=Path, help="keeps the video and the peer's converted model")
    parser.add_argument("--ocr-every", type=int, default=1, help="time RapidOCR on every Nth frame")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        work = arguments.work or scratch
        work.mkdir(parents=True, exist_ok=True)
        video, model, rest = work / "720p.mp4", work / "faster-whisper-small", scratch / "rest.txt"
        if not video.exists():
            write_video(arguments.data, video)
        if not (model / "tokenizer.json").exists():
            from speech import convert_for_peer, in_new_process

            in_new_process(convert_for_peer, model)
        ours = index(video, scratch / "index")
        peers = {
            "pictures": seconds_of(HERE / "baseline.py", scratch / "frames.npy", video),
            "faster-whisper": seconds_of_call(transcribe, str(video), str(model)),
            "RapidOCR": seconds_of_call(read_screens, str(video), arguments.ocr_every, str(rest)),
        }
        peers["RapidOCR"] += float(rest.read_text())
    theirs = sum(peers.values())
    for name, seconds in (peers | {"the peers": theirs, "shotsift": ours}).items():
        print(f"{name}: {seconds:.1f} s")
    print(f"shotsift is {theirs / ours:.2f} x as fast")


if __name__ == "__main__":
    main()

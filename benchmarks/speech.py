"""Measures word errors, CPU time and memory in transcribing speech, beside faster-whisper small.

shotsift's figures include finding the utterances, and their trip through Opus. Each system runs in
a process of its own, on one thread. Neither is told the language.

With --random it needs a GPU, but no data and no weights: it times both models with random weights
beside transformers, and compares the results with those of fp32 on the CPU.
"""

import argparse
import csv
import os
import re
import tempfile
import threading
import time
import unicodedata
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As in the product. torch reads it on import.

import numpy as np

from shotsift.core.arrays import Floats
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.facts import WHISPER

LANGUAGES = ("english", "german", "french", "spanish")
SYSTEMS = ("shotsift", "shotsift-live", "shotsift-whisper", "faster-whisper")
Transcribe = Callable[[Floats], str]


def read_sound(path: Path) -> Floats:
    import av

    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with av.open(path) as container:
        frames = [*container.decode(audio=0), None]
    return np.concatenate([p.to_ndarray()[0] for f in frames for p in resampler.resample(f)])


def read_truth(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return " ".join(row["text"] for row in rows)


def words_of(text: str) -> list[str]:
    """Drops case and punctuation. A number in digits does not match the same number in words."""
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def edit_distance(truth: list[str], heard: list[str]) -> int:
    row = list(range(len(heard) + 1))
    for wanted in truth:
        above, row = row, [row[0] + 1]
        for place, word in enumerate(heard):
            row.append(min(above[place] + (word != wanted), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def load_shotsift(system: str, arguments: argparse.Namespace) -> Transcribe:
    from shotsift.media import opus
    from shotsift.models.speech.transcriber import Transcriber
    from shotsift.segmenter.utterances import UtteranceCutter

    is_live, language = system.endswith("live"), "any" if system.endswith("whisper") else ""
    transcriber = Transcriber(
        device="cpu", precision=arguments.precision, threads=1, speech_dir=None, whisper_dir=None
    )

    def transcribe(sound: Floats) -> str:
        cutter = UtteranceCutter(is_live=is_live)
        stretches = cutter.push(sound) + cutter.finish()
        sounds = [opus.decode(opus.encode(stretch.samples)) for stretch in stretches]
        # A feed's utterances come one at a time.
        batches = [[each] for each in sounds] if is_live else [sounds]
        heard = [words for batch in batches for words in transcriber(batch, language)]
        return " ".join(word.text for words in heard for word in words or [])

    return transcribe


def convert_for_peer(folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    from shotsift.models.model_files import find_speech_model

    TransformersConverter(WHISPER.name, revision=WHISPER.revision).convert(
        str(folder), quantization="int8", force=True
    )
    tokenizer = find_speech_model(WHISPER) / "tokenizer.json"
    (folder / tokenizer.name).write_bytes(tokenizer.read_bytes())


def load_peer(folder: Path) -> Transcribe:
    from shotsift.models.onnx import import_onnxruntime

    import_onnxruntime()
    from faster_whisper import WhisperModel

    model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1)
    return lambda sound: "".join(part.text for part in model.transcribe(sound, vad_filter=True)[0])


def watch_private_bytes() -> list[int]:
    """Gives a list that grows by a reading of this process's private memory ten times a second."""
    readings = []

    def watch() -> None:
        while True:
            status = Path("/proc/self/status").read_text()
            readings.append(1024 * int(re.findall(r"RssAnon:\s*(\d+)", status)[0]))
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    return readings


def measure(system: str, arguments: argparse.Namespace, peer: Path) -> float:
    """Prints a row of the table, and gives the CPU seconds for each second of the speech files."""
    folder = arguments.data / "speech"
    sounds = {name: read_sound(folder / f"{name}.mp4") for name in LANGUAGES}
    started, readings = time.process_time(), watch_private_bytes()
    transcribe = load_peer(peer) if system == "faster-whisper" else load_shotsift(system, arguments)
    transcribe(sounds["english"][: 3 * SAMPLE_RATE])
    loading, cpu, counts = time.process_time() - started, 0.0, []
    for name, sound in sounds.items():
        started = time.process_time()
        heard = words_of(transcribe(sound))
        cpu += time.process_time() - started
        truth = words_of(read_truth(folder / f"{name}.tsv"))
        counts.append((edit_distance(truth, heard), len(truth)))
    invented = len(words_of(transcribe(read_sound(folder / "no-speech.mp4"))))
    rates = [f"{wrong / total:.1%}" for wrong, total in (*counts, np.sum(counts[1:], axis=0))]
    cost = cpu * SAMPLE_RATE / sum(map(len, sounds.values()))
    memory = max(readings)
    cells = system, *rates, invented, f"{cost:.3f}", f"{memory / 1e9:.2f} GB", f"{loading:.1f} s"
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return cost


def in_new_process(function: Callable, *arguments: object):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--work", type=Path, help="keeps the peer's converted model")
    parser.add_argument("--random", action="store_true", help="use random weights and sound")
    arguments = parser.parse_args()
    if not arguments.random and not arguments.data:
        parser.error("name the data's folder, or give --random")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.random:
            from speech_random import compare_devices

            compare_devices(Path(scratch), arguments.precision)
            return
        os.environ["OMP_NUM_THREADS"] = "1"
        peer = (arguments.work or Path(scratch)) / "faster-whisper-small"
        if "faster-whisper" in arguments.systems and not (peer / "tokenizer.json").exists():
            in_new_process(convert_for_peer, peer)
        titles = "System", *map(str.title, LANGUAGES), "Those three", "Words over music"
        titles += "CPU s a second", "Private memory", "CPU to load"
        print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|", flush=True)
        costs = {s: in_new_process(measure, s, arguments, peer) for s in arguments.systems}
    if peer_cost := costs.pop("faster-whisper", None):
        for system, cost in costs.items():
            print(f"{system} takes {cost / peer_cost:.2f} of the peer's CPU time")


if __name__ == "__main__":
    main()

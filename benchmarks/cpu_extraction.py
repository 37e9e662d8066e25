"""Time per frame on the CPU, from JPEG bytes to all default scores, in each precision.

The peer is the same model's image tower alone, in eager fp32 through transformers.
"""

import argparse
import io
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from extraction import default_scorer, describe_difference, sample_jpegs
from PIL import Image
from transformers import AutoImageProcessor, SiglipVisionModel

from shotsift.core.cores import CoreBudget
from shotsift.core.errors import ShotsiftError
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.model_files import find_model
from shotsift.models.spec import MODEL_NAME

FRAMES = 16
ROUNDS = 3


def milliseconds_a_frame(work: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + ROUNDS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times[1:])) / FRAMES


@torch.inference_mode()
def time_peer(jpegs: list[bytes], cores: int) -> float:
    """At whichever batch size suits it better, and without decoding."""
    images = [Image.open(io.BytesIO(jpeg)) for jpeg in jpegs]
    pixels = AutoImageProcessor.from_pretrained(MODEL_NAME)(images, return_tensors="pt")
    model = SiglipVisionModel.from_pretrained(MODEL_NAME)
    torch.set_num_threads(cores)

    def embed(size: int) -> None:
        for batch in pixels.pixel_values.split(size):
            model(pixel_values=batch)

    return min(milliseconds_a_frame(partial(embed, size)) for size in (1, 8))


def main(cores: int, precisions: list[str]) -> None:
    jpegs, model_files = sample_jpegs(FRAMES), find_model()
    peer = time_peer(jpegs, cores)
    print(f"On {cores} cores. Peer: {peer:.1f} ms a frame")
    default, exact = Arithmetic.choose("cpu"), None
    for precision in ("fp32", *precisions):
        try:
            arithmetic = Arithmetic.choose("cpu", precision)
        except ShotsiftError as error:
            print(error)
            continue
        score = partial(default_scorer(model_files, arithmetic, cores).score, jpegs)
        ours, results = milliseconds_a_frame(score), score()
        exact = exact or results
        name = precision + " (the default)" * (arithmetic == default)
        print(f"{name}: {ours:.1f} ms, {peer / ours:.2f} x; {describe_difference(results, exact)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=0, help="use no more than these")
    parser.add_argument("--precisions", nargs="+", default=["bf16", "int8"], help="beside fp32")
    arguments = parser.parse_args()
    main(CoreBudget(arguments.cores).threads, arguments.precisions)

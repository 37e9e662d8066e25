"""Frames a second on a GPU, from JPEG bytes to scores, beside eager fp16 through transformers.

The weights are random, in the model's own shapes, so that it runs without a network.
"""

import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from transformers import SiglipImageProcessor, SiglipVisionConfig, SiglipVisionModel

from shotsift.app.demo import PHOTOGRAPHS, pan, photograph
from shotsift.app.scoring import registration_for
from shotsift.concepts.vectors import read_vectors, space
from shotsift.core.cores import CoreBudget
from shotsift.core.records import ConceptVectors
from shotsift.models.checkpoint import Checkpoint
from shotsift.models.layers import Arithmetic
from shotsift.models.pooling import ZeroShotHead
from shotsift.models.scorer import FrameScorer
from shotsift.segmenter.messages import frame_jpeg


def frames_per_second(work: Callable[[list[bytes]], object], jpegs: list[bytes]) -> float:
    times = []
    for _ in range(6):
        started = time.perf_counter()
        work(jpegs)
        times.append(time.perf_counter() - started)
    return len(jpegs) / float(np.median(times[1:]))


def main(weights: Path) -> None:
    torch.manual_seed(0)
    model = SiglipVisionModel(SiglipVisionConfig()).eval()
    names = {
        f"vision_model.{k.removeprefix('vision_model.')}": v for k, v in model.state_dict().items()
    }
    save_file(names, weights)
    jpegs = [frame_jpeg(p) for name in PHOTOGRAPHS for p in pan(photograph(name), 128, (224, 224))]
    banks = ConceptVectors.joined([*map(read_vectors, registration_for((), ()).banks)])

    model, processor = model.cuda().half(), SiglipImageProcessor()

    @torch.inference_mode()
    def peer(batch: list[bytes]) -> None:
        for start in range(0, len(batch), 256):
            images = [Image.open(io.BytesIO(jpeg)) for jpeg in batch[start : start + 256]]
            pixels = processor(images, return_tensors="pt").pixel_values.cuda().half()
            model(pixel_values=pixels).pooler_output.cpu()

    sizes = (8, 64, 1024)
    peer_rates = [frames_per_second(peer, jpegs[:size]) for size in sizes]
    gpu, cpu = (
        FrameScorer(
            [ZeroShotHead(Checkpoint(weights, weights), banks, space()["rivals"], arithmetic)],
            arithmetic,
            CoreBudget(),
        )
        for arithmetic in (Arithmetic.choose("cuda"), Arithmetic("cpu", "fp32"))
    )
    print(torch.cuda.get_device_name())
    for size, theirs in zip(sizes, peer_rates, strict=True):
        ours = frames_per_second(gpu.score, jpegs[:size])
        print(f"{size:5} frames: {ours:,.0f} a second, peer {theirs:,.0f}, {ours / theirs:.1f} x")

    (scores, embeddings), (exact_scores, exact) = gpu.score(jpegs), cpu.score(jpegs[::8])
    scores, embeddings = scores[::8], embeddings[::8]
    print(f"least cosine to the CPU's embeddings: {(embeddings * exact).sum(axis=1).min():.5f}")
    error = np.abs(scores - exact_scores).mean() / np.ptp(exact_scores, axis=0).mean()
    print(f"mean difference from the CPU's scores: {error:.2%} of a concept's range")

    roomy = gpu.score(jpegs)[0]
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    difference = np.abs(gpu.score(jpegs)[0] - roomy).max()
    print(f"with 200 MB to spare, scores differ by at most {difference:.5f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "model.safetensors"))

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
from extraction import default_scorer, describe_difference, sample_jpegs
from PIL import Image
from safetensors.torch import save_file
from torchvision.models import resnet50
from transformers import SiglipImageProcessor, SiglipVisionConfig, SiglipVisionModel

from shotsift.core import patch_codes as codes
from shotsift.core.cores import CoreBudget
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.classifier import Classifier
from shotsift.models.model_files import ModelFiles
from shotsift.models.scorer import TorchScorer
from shotsift.v1.records_pb2 import Network

SIZES = (1, 8, 64, 256, 1024)
EXACT = Arithmetic("cpu", "fp32")


def frames_per_second(work: Callable[[list[bytes]], object], jpegs: list[bytes]) -> float:
    """The median over at least two seconds, in which a GPU reaches its power limit."""
    work(jpegs)
    times: list[float] = []
    while len(times) < 3 or sum(times) < 2:
        started = time.perf_counter()
        work(jpegs)
        times.append(time.perf_counter() - started)
    return len(jpegs) / float(np.median(times))


def time_peer(model: SiglipVisionModel, jpegs: list[bytes]) -> list[float]:
    model, processor = model.cuda().half(), SiglipImageProcessor()

    @torch.inference_mode()
    def embed(batch: list[bytes]) -> None:
        for start in range(0, len(batch), 256):
            images = [Image.open(io.BytesIO(jpeg)) for jpeg in batch[start : start + 256]]
            pixels = processor(images, return_tensors="pt").pixel_values.cuda().half()
            model(pixel_values=pixels).pooler_output.cpu()

    return [frames_per_second(embed, jpegs[:size]) for size in SIZES]


def compare(gpu: TorchScorer, cpu: TorchScorer, jpegs: list[bytes]) -> str:
    """On frames from all over a large batch."""
    found, exact = [part[::17] for part in gpu.score(jpegs)], cpu.score(jpegs[::17])
    text = describe_difference(found, exact)
    return f"{text}; {compare_codes(found[2], exact[2])}" if exact[2].size else text


def compare_codes(found: np.ndarray, exact: np.ndarray) -> str:
    """Each is the frames' fine records of patch codes."""
    bits = np.zeros(codes.FINE_BYTES, bool)
    for plane in (codes.FIRST_PLANE_AT, codes.COARSE_BYTES):
        bits[plane + codes.PATCHES : plane + codes.PLANE_BYTES] = True
    levels = ~bits & (np.arange(codes.FINE_BYTES) >= codes.MEAN_AT)
    flipped = np.unpackbits((found ^ exact)[:, bits]).mean()
    moved = np.abs((found - exact)[:, levels].view(np.int8)).mean()
    steps = [each[:, : codes.MEAN_AT].copy().view(np.float32) for each in (found, exact)]
    return (
        f"in patch codes, {flipped:.2%} of the bits differ, a byte by {moved:.2f} on average, "
        f"and a step by at most {np.abs(steps[0] / steps[1] - 1).max():.2%}"
    )


def classifier_scorer(arithmetic: Arithmetic) -> TorchScorer:
    torch.manual_seed(0)
    network = Network(side=256, mean=[0.5] * 3, deviation=[0.25] * 3)
    return TorchScorer([Classifier(network, resnet50(), arithmetic)], arithmetic, CoreBudget())


def main(weights: Path) -> None:
    torch.manual_seed(0)
    model = SiglipVisionModel(SiglipVisionConfig()).eval()
    names = {
        f"vision_model.{k.removeprefix('vision_model.')}": v for k, v in model.state_dict().items()
    }
    save_file(names, weights)
    model_files, jpegs = ModelFiles(weights, weights), sample_jpegs(max(SIZES))
    peer_rates = time_peer(model, jpegs)

    print(torch.cuda.get_device_name())
    arithmetic = Arithmetic.choose("cuda")
    gpu, cpu = default_scorer(model_files, arithmetic), default_scorer(model_files, EXACT)
    for size, theirs in zip(SIZES, peer_rates, strict=True):
        ours = frames_per_second(gpu.score, jpegs[:size])
        print(f"{size:5} frames: {ours:,.0f} a second, peer {theirs:,.0f}, {ours / theirs:.1f} x")
    print("Beside fp32 on the CPU:", compare(gpu, cpu, jpegs))
    print("A ResNet-50:", compare(classifier_scorer(arithmetic), classifier_scorer(EXACT), jpegs))

    gpu = default_scorer(model_files, arithmetic)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    print("With 200 MB to spare:", compare(gpu, cpu, jpegs))
    print(f"  and {frames_per_second(gpu.score, jpegs):,.0f} frames a second")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "model.safetensors"))

"""Models with random weights of the real shapes, which take as long as the real ones."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file


def random_weights(kind: type, config: object) -> dict[str, torch.Tensor]:
    """Takes a class of transformers. Each layer keeps the scale of its input."""
    torch.manual_seed(0)
    with torch.device("meta"):
        shapes = {name: each.shape for name, each in kind(config).state_dict().items()}
    return {
        name: torch.ones(shape)
        if "norm" in name and name.endswith(("weight", "var", "tracked"))
        else torch.randn(shape).mul_(shape[1:].numel() ** -0.5 if shape[1:] else 0.02)
        for name, shape in shapes.items()
    }


def save(folder: Path, config: object, weights: dict[str, torch.Tensor]) -> Path:
    config.save_pretrained(folder)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def median_seconds(work: Callable[[], object], runs: int = 3) -> float:
    """The work must wait for its results. A first run only warms it up."""
    times = []
    for _ in range(1 + runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:]))


def relative_error(found: torch.Tensor, wanted: torch.Tensor) -> str:
    return f"{(found.cpu().float() - wanted).norm() / wanted.norm():.2%}"

"""Finds the model's files, downloading them once, and says which model they are."""

import os
from dataclasses import dataclass
from pathlib import Path

import xxhash

from shotsift.core.errors import RetryError, ShotsiftError

MODEL_NAME = "google/siglip2-base-patch16-224"
_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
IMAGENET_NAME = "timm/resnet50.a1_in1k"
_IMAGENET_REVISION = "767268603ca0cb0bfe326fa87277f19c419566ef"
_FILES = ("model.safetensors", "tokenizer.model")
_SAMPLES = 256
_SAMPLE_BYTES = 4096


@dataclass(frozen=True)
class Checkpoint:
    weights: Path
    tokenizer: Path

    def identity(self) -> str:
        """The model's name with a hash of samples from all over its weights."""
        size = self.weights.stat().st_size
        digest = xxhash.xxh3_64(str(size).encode())
        with self.weights.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
        return f"{MODEL_NAME}@{digest.hexdigest()}"


def find_checkpoint(folder: Path | None = None, *, identity: str | None = None) -> Checkpoint:
    """The model in `folder`, or else the hub's. Blocks while a first download runs."""
    paths = [folder / name if folder else _model_file(name) for name in _FILES]
    for path in paths:
        if not path.is_file():
            raise ShotsiftError(f"{path}: no such file; the model needs {' and '.join(_FILES)}")
    checkpoint = Checkpoint(*paths)
    if identity is not None and checkpoint.identity() != identity:
        raise ShotsiftError(
            f"{checkpoint.weights} is not {identity}; scores from two models cannot be mixed"
        )
    return checkpoint


def imagenet_weights() -> Path:
    return _from_hub(IMAGENET_NAME, "model.safetensors", _IMAGENET_REVISION, "0.1 GB", "")


def _model_file(name: str) -> Path:
    advice = " Without a network, give a copy of it with --model-dir."
    return _from_hub(MODEL_NAME, name, _REVISION, "1.5 GB", advice)


def _from_hub(repository: str, name: str, revision: str, size: str, advice: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's documented layout. The hub's client takes a tenth of a second to import.
    cached = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision)
    if (cached / name).is_file():
        return cached / name
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The hub client raises its own, its transport's and the system's.
        cause = str(error).partition("\n")[0]
        raise RetryError(
            f"cannot download {name} of {repository} ({size} in all, once): {cause}{advice}"
        ) from error

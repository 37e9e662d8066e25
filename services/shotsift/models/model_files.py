"""Finds the model's files, downloading them once, and says which model they are."""

import os
from dataclasses import dataclass
from pathlib import Path

import xxhash

from shotsift.core.errors import RetryError, ShotsiftError
from shotsift.models import spec
from shotsift.models.speech.facts import HubModel

_SAMPLES = 256
_SAMPLE_BYTES = 4096


@dataclass(frozen=True)
class ModelFiles:
    weights: Path
    tokenizer: Path

    def identity(self) -> str:
        """Returns the model's name with a hash of samples from all over its weights."""
        size = self.weights.stat().st_size
        digest = xxhash.xxh3_64(str(size).encode())
        with self.weights.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
        return f"{spec.MODEL_NAME}@{digest.hexdigest()}"


def find_model(folder: Path | None = None, *, identity: str | None = None) -> ModelFiles:
    """Finds the model in `folder`, or else in the hub's cache. Blocks during a first download."""
    paths = [folder / name if folder else _model_file(name) for name in spec.FILES]
    for path in paths:
        if not path.is_file():
            raise ShotsiftError(f"{path}: no such file; the model needs {' and '.join(spec.FILES)}")
    model_files = ModelFiles(*paths)
    if identity is not None and model_files.identity() != identity:
        raise ShotsiftError(
            f"{model_files.weights} is not {identity}; scores from two models cannot be mixed"
        )
    return model_files


def imagenet_weights() -> Path:
    revision, size = spec.IMAGENET_REVISION, spec.IMAGENET_DOWNLOAD_SIZE
    return _from_hub(spec.IMAGENET_NAME, "model.safetensors", revision, size, "")


def find_look_model(folder: Path | None = None) -> Path:
    """Gives the folder of the second look's model. Blocks during a first download."""
    model = HubModel(
        name=spec.LOOK_NAME,
        revision=spec.LOOK_REVISION,
        files=spec.LOOK_FILES,
        download_size=spec.LOOK_DOWNLOAD_SIZE,
        option="--look-model-dir",
    )
    return _folder_of(model, folder, f"the second look's model needs {' and '.join(model.files)}")


def find_speech_model(model: HubModel, folder: Path | None = None) -> Path:
    """Gives the folder of a model's files. Blocks during a first download."""
    return _folder_of(model, folder, f"{model.option} needs {', '.join(model.files)}")


def _folder_of(model: HubModel, folder: Path | None, needs: str) -> Path:
    advice = f" Without a network, give a copy of it with {model.option}."
    about = model.revision, model.download_size, advice
    for name in model.files:
        path = folder / name if folder else _from_hub(model.name, name, *about)
        if not path.is_file():
            raise ShotsiftError(f"{path}: no such file; {needs}")
    return path.parent


def _model_file(name: str) -> Path:
    advice = " Without a network, give a copy of it with --model-dir."
    return _from_hub(spec.MODEL_NAME, name, spec.REVISION, spec.DOWNLOAD_SIZE, advice)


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

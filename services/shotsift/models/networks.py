"""Gets a classifier from a hub or from a file of weights, as its authors published it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from numpy.typing import NDArray
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset
from torch import nn
from torchvision import models

from shotsift.core.errors import BadInputError, RetryError
from shotsift.models.classifier import build_network
from shotsift.models.spec import PICTURE_SIDE
from shotsift.models.weight_files import read_weights
from shotsift.v1.records_pb2 import Calibration, Network


@dataclass(frozen=True)
class PretrainedNetwork:
    network: Network
    weights: dict[str, NDArray[Any]]
    # WordNet ids or names. Empty if the network does not say.
    labels: list[str]
    classes: int
    calibration: Calibration


def from_file(name: str, path: Path, classes: int) -> PretrainedNetwork:
    """Loads a classifier's weights. `name` is timm/ARCHITECTURE or torchvision/ARCHITECTURE."""
    library, _, architecture = name.partition("/")
    if library == "timm" and timm.is_model(architecture):
        try:
            config = timm.get_pretrained_cfg(architecture)
        except RuntimeError as error:
            raise BadInputError(f"{name}: {error}") from error
        network = _timm_network(architecture, config.to_dict() if config else {})
    else:
        network = _torchvision_network(name)
    return _pretrained(network, build_network(network, classes, read_weights(path)), [])


def from_hub(name: str) -> PretrainedNetwork:
    """Downloads torchvision/ARCHITECTURE, or a timm model by its repository at Hugging Face."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    known = _torchvision_network(name) if name.startswith("torchvision/") else None
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        raise BadInputError(f"{name!r} is not a name like timm/resnet50.a1_in1k")
    try:
        module: Any = (
            models.get_model(known.architecture, weights="DEFAULT")
            if known
            else timm.create_model(f"hf-hub:{name}", pretrained=True)
        )
    except Exception as error:  # The hub client raises its own, its transport's and the system's.
        cause = str(error).partition("\n")[0]
        raise RetryError(f"cannot download {name}: {cause}") from error
    if known:
        return _pretrained(known, module, imagenet_ids())
    config = module.pretrained_cfg
    labels = config.get("label_names") or []
    if not labels and (subset := infer_imagenet_subset(module)):
        labels = imagenet_ids(subset)
    return _pretrained(_timm_network(config["architecture"], config), module, list(labels))


def imagenet_ids(subset: str = "imagenet-1k") -> list[str]:
    return list(ImageNetInfo(subset).label_names())


def _timm_network(architecture: str, config: dict[str, Any]) -> Network:
    return Network(
        library="timm",
        architecture=architecture,
        side=config.get("input_size", [PICTURE_SIDE])[-1],
        mean=config.get("mean", IMAGENET_DEFAULT_MEAN),
        deviation=config.get("std", IMAGENET_DEFAULT_STD),
    )


def _torchvision_network(name: str) -> Network:
    library, _, architecture = name.partition("/")
    if library != "torchvision" or architecture not in models.list_models(models):
        raise BadInputError(
            f"there is no classifier {name!r}; give one like torchvision/resnet50 or timm/resnet50"
        )
    preparation = models.get_model_weights(architecture).DEFAULT.transforms()
    return Network(
        library=library,
        architecture=architecture,
        # Some weights were tuned on larger pictures than the architecture is built for.
        side=PICTURE_SIDE if architecture.startswith("vit") else preparation.crop_size[0],
        mean=preparation.mean,
        deviation=preparation.std,
    )


@torch.inference_mode()
def _pretrained(network: Network, module: nn.Module, labels: list[str]) -> PretrainedNetwork:
    # Random blotches of colour show how the network scores things that are absent.
    coarse = torch.randn(4, 3, 7, 7, generator=torch.Generator().manual_seed(0))
    outputs = module.eval()(nn.functional.interpolate(coarse, network.side, mode="bicubic"))
    if not outputs.isfinite().all():
        raise BadInputError("the network's outputs are not finite, so its weights are damaged")
    weights = {name: value.contiguous().numpy() for name, value in module.state_dict().items()}
    spread = max(outputs.std().item(), 1e-6)
    calibration = Calibration(midpoint=outputs.mean().item() + 3 * spread, spread=spread)
    return PretrainedNetwork(network, weights, labels, outputs.shape[1], calibration)

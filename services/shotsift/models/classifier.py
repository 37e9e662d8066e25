"""A torchvision or timm classifier, whose scores are its outputs before softmax."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from shotsift.core.errors import BadInputError
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.spec import PICTURE_SIDE
from shotsift.v1.records_pb2 import Network

# The only array in a bank's file that is not one of the network's weights.
_NAME_VECTORS = "names"


class Classifier:
    def __init__(self, network: Network, module: nn.Module, arithmetic: Arithmetic) -> None:
        # Third-party networks have not been checked at a lower precision.
        self._module = module.eval().to(arithmetic.device, torch.float32)
        self._side = network.side
        self._mean, self._deviation = (
            255 * torch.tensor(list(values), device=arithmetic.device).view(3, 1, 1)
            for values in (network.mean, network.deviation)
        )

    @classmethod
    def load(
        cls, network: Network, classes: int, path: Path, arithmetic: Arithmetic
    ) -> "Classifier":
        weights = load_file(path)
        weights.pop(_NAME_VECTORS, None)
        return cls(network, build_network(network, classes, weights), arithmetic)

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pixels = (pictures - self._mean) / self._deviation
        if self._side != PICTURE_SIDE:
            pixels = functional.interpolate(pixels, self._side, mode="bicubic", antialias=True)
        outputs = self._module(pixels)
        return outputs, outputs[:, :0], outputs[:, :0].to(torch.uint8)


def build_network(network: Network, classes: int, weights: Mapping[str, Tensor]) -> nn.Module:
    """Builds the network and loads the weights. Raises BadInputError unless they fit exactly."""
    module: nn.Module
    if network.library == "timm":
        import timm

        module = timm.create_model(network.architecture, num_classes=classes)
    else:
        from torchvision.models import get_model

        options = {}
        if network.architecture in ("googlenet", "inception_v3"):
            has_side_heads = any(name.lower().startswith("aux") for name in weights)
            options = {"aux_logits": has_side_heads, "transform_input": True, "init_weights": False}
        module = get_model(network.architecture, num_classes=classes, **options)
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        first_misfit = str(error).splitlines()[1].strip()[:300]
        raise BadInputError(
            f"the weights do not fit {network.architecture} with {classes:,} labels: {first_misfit}"
        ) from error
    return module

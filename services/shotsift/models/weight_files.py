"""Reads a network's weights from a file, and runs none of the code that a pickle may hold."""

import pickle
import re
import zipfile
from argparse import Namespace
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from shotsift.core.errors import BadInputError, ShotsiftError

_WRAPPERS = ("state_dict", "model_state_dict", "model")
# DenseNets from before torch 0.4, such as that of Places365, have dots in their layers' names.
_DOTTED_LAYER = re.compile(r"(denselayer\d+\.(?:norm|conv))\.(\d)")
_OLD_NAMES: dict[str, Any] = {
    "OrderedDict": OrderedDict,
    "Namespace": Namespace,
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "LongStorage": torch.int64,
    **dict.fromkeys(("Parameter", "_rebuild_parameter"), lambda tensor, *_: tensor),
    **dict.fromkeys(
        ("_rebuild_tensor", "_rebuild_tensor_v2"),
        lambda flat, offset, size, stride, *_: flat.as_strided(size, stride, offset),
    ),
}


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        if zipfile.is_zipfile(path):
            # Training scripts save their options beside the weights.
            with torch.serialization.safe_globals([Namespace]):
                saved = torch.load(path, "cpu", weights_only=True)
        else:
            with path.open("rb") as file:
                saved = _read_old_format(file, path.stat().st_size)
        weights = next((saved[key] for key in _WRAPPERS if key in saved), saved)
        return {
            _DOTTED_LAYER.sub(r"\1\2", key.removeprefix("module.")): value
            for key, value in weights.items()
        }
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror or error}") from error
    except Exception as error:  # Unpickling raises nearly anything.
        raise BadInputError(f"{path}: not a safetensors file or a PyTorch state dict") from error


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing narrower.
        raise ShotsiftError(f"{path}: not a tokenizer: {error}") from None


def _read_old_format(file: BinaryIO, size: int) -> Any:
    """Safely reads the format of torch before 1.6, in which Places is published.

    The file has three pickles of headers, the object, the storages' keys, and each storage's bytes.
    """
    storages: dict[str, Tensor] = {}

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return _OLD_NAMES[name]

        def persistent_load(self, identity: Any) -> Tensor:
            _, dtype, key, _, count, *view = identity
            if any(view) or count > size:
                raise pickle.UnpicklingError
            return storages.setdefault(key, torch.empty(count, dtype=dtype))

    *_, saved, keys = (Reader(file, encoding="latin1").load() for _ in range(5))
    if set(keys) != storages.keys():
        raise pickle.UnpicklingError
    for key in keys:
        flat = storages[key]
        content = bytearray(file.read(8 + flat.nbytes)[8:])
        flat.copy_(torch.frombuffer(content, dtype=flat.dtype, count=len(flat)))
    return saved

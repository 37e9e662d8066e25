"""Turns concepts' names into vectors, and reads them back from a bank's file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from shotsift.concepts.defaults import FOLDER
from shotsift.concepts.methods import METHODS, ZERO_SHOT, Method, is_on_patches, kind_of, method_of
from shotsift.concepts.words import plural
from shotsift.core.arrays import Floats
from shotsift.core.records import ConceptVectors
from shotsift.v1.records_pb2 import Bank

# Maps texts to unit vectors (texts, width).
Embed = Callable[[Sequence[str]], Floats]
# Maps the name of a file in the index to its path on this machine.
Locate = Callable[[str], Path]

SPACE_FILE = FOLDER / "space.safetensors"
AXES_FILE = FOLDER / "axes.safetensors"
CROPS_FILE = FOLDER / "crops.safetensors"
_BATCH_NAMES = 16


@cache
def space() -> Mapping[str, Floats]:
    """Returns what was fitted to a broad vocabulary: each method's centre, and the rivals."""
    return load_file(SPACE_FILE)


@cache
def patch_axes() -> Mapping[str, Floats]:
    """Returns the axes of the patch codes, (axes, width), for `patches` and for `queries`.

    A patch's and a query's coordinates along them have about the same product as their vectors.
    """
    return {name: axes.astype(np.float32) for name, axes in load_file(AXES_FILE).items()}


@cache
def crop_matrix() -> Floats:
    """Returns what turns a crop's coordinates along the patches' axes into a query for them."""
    return load_file(CROPS_FILE)["matrix"].astype(np.float32)


def unit(vectors: NDArray[Any]) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    scaled: Floats = (vectors / lengths).astype(np.float32)
    return scaled


def prompted(embed: Embed, names: Sequence[str], methods: Sequence[Method]) -> Floats:
    """Embeds each name in its method's prompts, and returns their mean as a unit vector."""
    texts = [
        prompt.format(name=name, names=plural(name))
        for name, method in zip(names, methods, strict=True)
        for prompt in method.prompts
    ]
    starts = np.cumsum([0, *(len(method.prompts) for method in methods[:-1])])
    return unit(np.add.reduceat(embed(texts), starts))


def word_vectors(embeddings: Floats) -> Floats:
    """Subtracts the centre of all words, so that a cosine says how alike two words are."""
    return unit(embeddings - space()["words"])


def bank_arrays(
    bank: Bank, embed: Embed, track: Callable[[range], Iterable[int]] = iter
) -> dict[str, NDArray[Any]]:
    """Returns a bank's arrays: `names` for finding near concepts, and `vectors` if zero-shot."""
    words, vectors = [], []
    for start in track(range(0, len(bank.concepts), _BATCH_NAMES)):
        concepts = bank.concepts[start : start + _BATCH_NAMES]
        names = [concept.name for concept in concepts]
        words.append(word_vectors(embed(names)))
        if kind_of(bank) == ZERO_SHOT:
            methods = [METHODS[method_of(bank, concept)] for concept in concepts]
            vectors.append(prompted(embed, names, methods) - [space()[m.name] for m in methods])
    every = np.concatenate(words)
    codes = np.rint(every * (127 / np.abs(every).max(axis=1, keepdims=True))).astype(np.int8)
    return {"names": codes} | ({"vectors": np.vstack(vectors).astype("<f2")} if vectors else {})


def built_in_path(bank: Bank) -> Path:
    return FOLDER / f"{bank.name}-{bank.version}.safetensors"


def read_vectors(bank: Bank, locate: Locate = Path) -> ConceptVectors:
    arrays = load_file(locate(bank.file) if bank.file else built_in_path(bank))
    return ConceptVectors(
        arrays["vectors"].astype(np.float32),
        arrays.get("biases", np.zeros(len(bank.concepts), np.float32)),
        np.array([is_on_patches(bank, concept) for concept in bank.concepts]),
    )


def read_name_vectors(bank: Bank, locate: Locate) -> Floats | None:
    """Reads the names' unit vectors. A trained bank, or another release's built-in, gives None."""
    path = locate(bank.file) if bank.file else built_in_path(bank)
    if not path.exists():
        return None
    file = safe_open(path, framework="numpy")
    held = file.keys()
    return unit(file.get_tensor("names")) if "names" in held else None

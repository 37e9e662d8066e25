"""The banks that come with shotsift."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash
from safetensors import safe_open

from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import ConceptVectors
from shotsift.v1.records_pb2 import Bank, Concept

FOLDER = Path(__file__).with_name("banks")
# What Checkpoint.identity gives for the weights that made the vectors.
MODEL = "google/siglip2-base-patch16-224@43114cae857d1a5f"
EMBEDDING_WIDTH = 768


@dataclass(frozen=True)
class Method:
    """Give it a new name whenever its scores change: a new pooling, prompt or reference list."""

    name: str
    on_patches: bool
    frame_share: float


_PATCHES = Method("patches-1", on_patches=True, frame_share=0.3)
_FRAME = Method("frame-1", on_patches=False, frame_share=1.0)
METHODS = {
    "objects": _PATCHES,
    "people": _PATCHES,
    "actions": _PATCHES,
    "scenes": _FRAME,
    "attributes": _FRAME,
    "broadcast": _FRAME,
}


def read_concepts(path: Path) -> list[Concept]:
    """One concept a line: its name, then any synonyms, with commas between them."""
    lines = (line.partition("#")[0] for line in path.read_text(encoding="utf-8").splitlines())
    rows = ([word.strip() for word in line.split(",")] for line in lines if line.strip())
    return [Concept(name=name, synonyms=synonyms) for name, *synonyms in rows]


def make_bank(name: str, model: str, method: str, concepts: list[Concept]) -> Bank:
    """Synonyms are left out of the version, because they change no score."""
    recipe = "\n".join([model, method, *(concept.name for concept in concepts)])
    version = xxhash.xxh32_hexdigest(recipe.encode())
    return Bank(name=name, version=version, model=model, method=method, concepts=concepts)


def default_banks(names: Sequence[str] = ()) -> list[Bank]:
    """Those that are named, or all."""
    if unknown := set(names) - METHODS.keys():
        raise BadInputError(f"there is no bank {min(unknown)!r}; there are {', '.join(METHODS)}")
    return [
        make_bank(name, MODEL, method.name, read_concepts(FOLDER / f"{name}.txt"))
        for name, method in METHODS.items()
        if name in names or not names
    ]


def vectors_path(bank: Bank) -> Path:
    return FOLDER / f"{bank.name}.safetensors"


def load_vectors(bank: Bank) -> ConceptVectors:
    file = safe_open(vectors_path(bank), framework="numpy")
    if file.metadata()["version"] != bank.version:
        raise ShotsiftError(f"the vectors of the bank {bank.name} are out of date; run make banks")
    method = METHODS[bank.name]
    vectors = file.get_tensor("vectors").astype(np.float32)
    return ConceptVectors(vectors, method.on_patches, method.frame_share)

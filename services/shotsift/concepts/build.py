"""Regenerates the vectors of the default banks: python -m shotsift.concepts.build [BANK...]"""

import sys
from collections.abc import Sequence

import numpy as np
from rich.progress import track
from safetensors.numpy import save

from shotsift.concepts.defaults import FOLDER, MODEL, default_banks, read_concepts, vectors_path
from shotsift.core.arrays import Floats
from shotsift.models.checkpoint import find_checkpoint
from shotsift.models.layers import Arithmetic
from shotsift.models.text_tower import TextTower
from shotsift.v1.records_pb2 import Concept

_PROMPTS = ("a photo of a {}", "{}", "there is a {} in the scene")


def embed_concepts(tower: TextTower, concepts: Sequence[Concept], label: str) -> Floats:
    """The unit-length mean of each concept's prompts: (concepts, width)."""
    sums = np.stack(
        [
            tower.embed([prompt.format(concept.name) for prompt in _PROMPTS]).sum(axis=0)
            for concept in track(concepts, label)
        ]
    )
    vectors: Floats = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return vectors


def main(names: Sequence[str]) -> None:
    tower = TextTower(find_checkpoint(identity=MODEL), Arithmetic.choose())
    # The centre has a list of its own, so that editing a bank moves no other concept's vector.
    centre = embed_concepts(tower, read_concepts(FOLDER / "centre.txt"), "centre").mean(axis=0)
    for bank in default_banks():
        if bank.name in names or not names:
            vectors = (embed_concepts(tower, bank.concepts, bank.name) - centre).astype(np.float16)
            vectors_path(bank).write_bytes(save({"vectors": vectors}, {"version": bank.version}))


if __name__ == "__main__":
    main(sys.argv[1:])

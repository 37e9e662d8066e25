"""Regenerates the vectors of the default banks: python -m shotsift.concepts.build"""

from collections.abc import Iterable

import numpy as np
from rich.progress import track
from safetensors.numpy import save

from shotsift.concepts import defaults
from shotsift.core.arrays import Floats
from shotsift.models.checkpoint import find_checkpoint
from shotsift.models.layers import Arithmetic
from shotsift.models.text_tower import TextTower

_PROMPTS = ("a photo of a {}", "{}", "there is a {} in the scene")
# Only directions with more than about this many times the mean variance are damped.
_DAMPING_ONSET = 5


def embed_name(tower: TextTower, name: str) -> Floats:
    """The unit-length mean of the name's prompts."""
    total = tower.embed([prompt.format(name) for prompt in _PROMPTS]).sum(axis=0)
    vector: Floats = total / np.linalg.norm(total)
    return vector


def damping(centred: Floats) -> Floats:
    """A partial whitening, (width, width), from vectors of shape (words, width).

    It shrinks the directions that whole families of words share, such as all food or all
    furniture, and so leaves more of what tells a cup from a bowl.
    """
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    matrix: Floats = axes * (1 + variances / (_DAMPING_ONSET * variances.mean())) ** -0.5 @ axes.T
    return matrix


def main() -> None:
    tower = TextTower(find_checkpoint(identity=defaults.MODEL), Arithmetic.choose())
    banks = defaults.default_banks()
    # A list of its own, so that editing a bank moves no other concept's vector.
    reference = [c.name for c in defaults.read_concepts(defaults.FOLDER / "reference.txt")]
    names = {*reference, *(concept.name for bank in banks for concept in bank.concepts)}
    embedded = {name: embed_name(tower, name) for name in track(sorted(names), "Embedding")}
    centre = np.mean([embedded[name] for name in reference], axis=0)

    def centred(names: Iterable[str]) -> Floats:
        return np.stack([embedded[name] - centre for name in names])

    damp = damping(centred(reference))
    for bank in banks:
        vectors = centred(concept.name for concept in bank.concepts)
        if defaults.METHODS[bank.name].on_patches:
            vectors = vectors @ damp
        content = save({"vectors": vectors.astype(np.float16)}, {"version": bank.version})
        defaults.vectors_path(bank).write_bytes(content)


if __name__ == "__main__":
    main()

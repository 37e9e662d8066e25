"""Regenerates the files of the built-in banks: python -m shotsift.concepts.build"""

from functools import partial

import numpy as np
from rich.progress import track
from safetensors.numpy import save_file
from sklearn.cluster import KMeans

from shotsift.concepts import defaults
from shotsift.concepts.methods import METHODS, OBJECTS, Method
from shotsift.concepts.vectors import SPACE_FILE, Embed, bank_arrays, built_in_path, prompted, unit
from shotsift.core.arrays import Floats
from shotsift.models.layers import Arithmetic
from shotsift.models.model_files import find_model
from shotsift.models.spec import MODEL, RIVALS
from shotsift.models.text_tower import TextTower
from shotsift.v1.records_pb2 import Calibration

_WORDS = Method("words", ("{name}",), False, Calibration())


def make_space(embed: Embed) -> dict[str, Floats]:
    # A list of its own, so that editing a bank moves no other concept's vector.
    names = [concept.name for concept in defaults.read_concepts("reference")]
    space = {}
    for method in track([_WORDS, *METHODS.values()], "reference"):
        vectors = prompted(embed, names, [method] * len(names))
        space[method.name] = vectors.mean(axis=0)
        if method == OBJECTS:
            centred = vectors - space[method.name]
            families = KMeans(RIVALS, n_init=1, random_state=0).fit(centred).cluster_centers_
            space["rivals"] = unit(families) * np.linalg.norm(centred, axis=1).mean()
    return space


def main(embed: Embed) -> None:
    for old in defaults.FOLDER.glob("*-*.safetensors"):
        old.unlink()
    save_file(make_space(embed), SPACE_FILE)
    for bank in defaults.built_in_banks():
        arrays = bank_arrays(bank, embed, partial(track, description=bank.name))
        save_file(arrays, built_in_path(bank))


if __name__ == "__main__":
    main(TextTower(find_model(identity=MODEL), Arithmetic.choose(precision="fp32")).embed)

"""Regenerates the files of the built-in banks: python -m shotsift.concepts.build"""

import random
import string
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product

import numpy as np
from rich.progress import track
from safetensors.numpy import save_file
from sklearn.cluster import KMeans

from shotsift.concepts import defaults
from shotsift.concepts.methods import ACTIONS, METHODS, OBJECTS, Method
from shotsift.concepts.phrases import is_short, prompt_for
from shotsift.concepts.vectors import SPACE_FILE, Embed, bank_arrays, built_in_path, prompted, unit
from shotsift.core.arrays import Floats
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.model_files import find_model
from shotsift.models.spec import MODEL, RIVALS
from shotsift.models.text_tower import TextTower

_WORDS = Method("words", ("{name}",), False)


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
    return space | {"nonsense": nonsense_directions(embed, space)}


def nonsense_directions(embed: Embed, space: Mapping[str, Floats]) -> Floats:
    """Gives the direction of each kind of text that means nothing, as a short and as a long one."""
    draw = random.Random(0)

    def letters(alphabet: str) -> Callable[[], str]:
        return lambda: "".join(draw.choices(alphabet, k=draw.randint(3, 9)))

    kinds: list[Callable[[], str]] = [
        letters(string.ascii_lowercase),
        letters(string.digits),
        letters("?!.#%&*@-_"),
        lambda: draw.choice(["qwertyuiop", "asdfghjkl", "zxcvbnm"])[draw.randint(0, 3) :],
        lambda: draw.choice(string.ascii_lowercase) * draw.randint(3, 6),
        lambda: "".join(draw.choice("bdfglmnprst") + draw.choice("aeiou") for _ in range(3)),
        lambda: draw.choice("the of and to it is that some thing whatever blah um".split()),
    ]
    directions = []
    for word, (least, most) in product(kinds, [(1, 3), (4, 7)]):
        texts = [" ".join(word() for _ in range(draw.randint(least, most))) for _ in range(12)]
        centre = space[ACTIONS.name if is_short(texts[0]) else _WORDS.name]
        directions.append(unit(embed([*map(prompt_for, texts)]) - centre).mean(axis=0))
    return unit(np.array(directions))


def main(embed: Embed) -> None:
    for old in defaults.FOLDER.glob("*-*.safetensors"):
        old.unlink()
    save_file(make_space(embed), SPACE_FILE)
    for bank in defaults.built_in_banks():
        arrays = bank_arrays(bank, embed, partial(track, description=bank.name))
        save_file(arrays, built_in_path(bank))


if __name__ == "__main__":
    main(TextTower(find_model(identity=MODEL), Arithmetic.choose(precision="fp32")).embed)

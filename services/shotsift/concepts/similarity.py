"""Finds the concepts that are nearest to a word, by word vectors and through gensim."""

import threading
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np

from shotsift.concepts.vectors import Locate, read_name_vectors, unit
from shotsift.concepts.vocabulary import ConceptRef
from shotsift.core.arrays import Floats
from shotsift.models.spec import MIN_SIMILARITY, MODEL
from shotsift.v1.records_pb2 import Bank

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


class WordSpace(Protocol):
    # From this cosine a concept serves a word as well as a phrase does.
    min_similarity: float

    def vector(self, text: str) -> Floats | None:
        """Returns the text's unit vector, or None if a word is unknown."""

    def concept_vectors(self, bank: Bank) -> Mapping[int, Floats]:
        """Returns the vectors of the concepts that it knows, by their position in the bank."""


class ModelWords:
    """The default word vectors, from the model's text tower. Banks store those of their names."""

    min_similarity = MIN_SIMILARITY

    def __init__(self, encode: Callable[[str, str], tuple[Floats, bool]], locate: Locate) -> None:
        self._encode = encode
        self._locate = locate

    def vector(self, text: str) -> Floats:
        return unit(self._encode(MODEL, text)[0])

    def concept_vectors(self, bank: Bank) -> Mapping[int, Floats]:
        vectors = read_name_vectors(bank, self._locate)
        return {} if vectors is None else dict(enumerate(vectors))


class NearestConcepts:
    """Searches the banks' names by cosine. It is safe to share between threads."""

    def __init__(self, words: WordSpace) -> None:
        self.words = words
        self._lock = threading.Lock()
        self._banks: dict[str, KeyedVectors | None] = {}

    def nearest(
        self, text: str, banks: Mapping[str, Bank], keys: Collection[str], count: int
    ) -> list[tuple[float, ConceptRef]]:
        """Returns the `count` nearest concepts in the banks with these keys, and their cosines."""
        known = {key: found for key in keys if (found := self._keyed(key, banks)) is not None}
        if not known or (vector := self.words.vector(text)) is None:
            return []
        near = [
            (float(cosine), (key, int(position)))
            for key, vectors in known.items()
            for position, cosine in vectors.similar_by_vector(vector, count)
        ]
        return sorted(near, key=lambda pair: -pair[0])[:count]

    def _keyed(self, key: str, banks: Mapping[str, Bank]) -> "KeyedVectors | None":
        with self._lock:
            if key not in self._banks:
                self._banks = {held: v for held, v in self._banks.items() if held in banks}
                self._banks[key] = _keyed_vectors(self.words.concept_vectors(banks[key]))
            return self._banks[key]


def _keyed_vectors(vectors: Mapping[int, Floats]) -> "KeyedVectors | None":
    if not vectors:
        return None
    from gensim.models import KeyedVectors  # Half a second to import.

    matrix = np.stack([*vectors.values()])
    keyed = KeyedVectors(matrix.shape[1])
    keyed.add_vectors([*map(str, vectors)], matrix)
    keyed.fill_norms()
    return keyed

"""Writes a phrase as a sum of concepts, which generalizes the paper's concept selection."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from shotsift.concepts.defaults import default_banks
from shotsift.concepts.vectors import read_vectors
from shotsift.core.arrays import Floats, Rows
from shotsift.core.records import ConceptVectors

_CONCEPTS = 12
# Concepts that are less like the phrase would only patch up the rounding of the others.
_NEAREST = 256


@dataclass(frozen=True)
class ConceptSum:
    # By a bank's key, the positions of some of its concepts and their weights.
    by_bank: Mapping[str, tuple[Rows, Floats]]
    # The sum of the weights of the concepts that are on patches.
    patch_weight: float


def concept_sum(vector: Floats, keys: tuple[str, ...]) -> ConceptSum:
    """Fits a few concepts of those default banks to a centred embedding.

    It is greedy non-negative least squares: each step adds the concept that best fits the rest.
    """
    if not keys:
        return ConceptSum({}, 0)
    concepts, lengths, starts = _concepts_of(keys)
    vectors = concepts.vectors
    near = np.argsort(vectors @ vector / -lengths)[:_NEAREST]
    pool, chosen, weights = vectors[near], np.zeros(0, np.int64), np.zeros(0, np.float32)
    for _ in range(_CONCEPTS):
        gains = pool @ (vector - weights @ pool[chosen]) / lengths[near]
        gains[chosen] = -np.inf
        chosen = np.append(chosen, gains.argmax())
        while (weights := _least_squares(pool[chosen], vector)).min(initial=1) <= 0:
            chosen = np.delete(chosen, weights.argmin())
    banks = starts.searchsorted(near[chosen], "right") - 1
    by_bank = {
        keys[bank]: (near[chosen][banks == bank] - starts[bank], weights[banks == bank])
        for bank in sorted({*banks.tolist()})
    }
    return ConceptSum(by_bank, float(weights @ concepts.on_patches[near[chosen]]))


def _least_squares(vectors: Floats, target: Floats) -> Floats:
    # Two banks may have the same concept, which the small diagonal keeps solvable.
    products = vectors @ vectors.T + np.float32(1e-5) * np.eye(len(vectors), dtype=np.float32)
    return np.linalg.solve(products, vectors @ target).astype(np.float32)


@lru_cache(2)
def _concepts_of(keys: tuple[str, ...]) -> tuple[ConceptVectors, Floats, Rows]:
    """Gives the banks' concepts end to end, their vectors' lengths, and where each bank's start."""
    parts = [read_vectors(default_banks()[key]) for key in keys]
    concepts, sizes = ConceptVectors.joined(parts), [len(part.vectors) for part in parts]
    return concepts, np.linalg.norm(concepts.vectors, axis=1), np.cumsum([0, *sizes[:-1]])

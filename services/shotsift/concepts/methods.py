"""The ways in which a concept becomes a score."""

from collections.abc import Iterable
from dataclasses import dataclass

import xxhash

from shotsift.models import spec
from shotsift.v1.records_pb2 import Bank, Concept

# The kinds of bank. If several banks have a concept of one name, the earliest kind here wins.
TRAINED, ZERO_SHOT, CLASSIFIER = KINDS = ("trained", "zero-shot", "classifier")


@dataclass(frozen=True)
class Method:
    """A way to score a name. Rename it if a new pooling, prompt or reference list moves scores."""

    name: str
    prompts: tuple[str, ...]
    on_patches: bool
    # The constant and the slope of its calibration's midpoint, by a vector's length.
    midpoint: tuple[float, float] = (0, 0)


OBJECTS = Method("objects-1", spec.OBJECT_PROMPTS, True, spec.OBJECT_MIDPOINT)
ACTIONS = Method("actions-1", spec.PLAIN_PROMPTS, True, spec.ACTION_MIDPOINT)
SCENES = Method("frame-1", spec.PLAIN_PROMPTS, False, spec.FRAME_MIDPOINT)
METHODS = {method.name: method for method in (OBJECTS, ACTIONS, SCENES)}


def method_of(bank: Bank, concept: Concept) -> str:
    return concept.method or bank.method


def is_on_patches(bank: Bank, concept: Concept) -> bool:
    method = METHODS.get(method_of(bank, concept))
    return method is not None and method.on_patches


def kind_of(bank: Bank) -> str:
    if bank.HasField("network"):
        return CLASSIFIER
    return TRAINED if bank.method == TRAINED else ZERO_SHOT


def is_derived(bank: Bank) -> bool:
    """Returns whether the indexer scores the bank from embeddings, with no need of an extractor."""
    needs_pictures = kind_of(bank) == CLASSIFIER or any(
        is_on_patches(bank, concept) for concept in bank.concepts
    )
    return bool(bank.file) and not needs_pictures


def make_bank(name: str, model: str, method: str, concepts: Iterable[Concept]) -> Bank:
    """Makes a bank and its version. The version ignores synonyms, which change no score."""
    bank = Bank(name=name, model=model, method=method, concepts=concepts)
    recipe = [model, method, *(f"{c.name}\t{c.method}".strip() for c in bank.concepts)]
    bank.version = xxhash.xxh32_hexdigest("\n".join(recipe).encode())
    return bank

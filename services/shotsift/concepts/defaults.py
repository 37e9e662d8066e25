"""The banks that come with shotsift, and which banks a setting names."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from shotsift.concepts.methods import (
    ACTIONS,
    CLASSIFIER,
    OBJECTS,
    SCENES,
    TRAINED,
    kind_of,
    make_bank,
)
from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key
from shotsift.models import spec
from shotsift.v1.records_pb2 import Bank, Calibration, Concept

FOLDER = Path(__file__).with_name("banks")
METHODS = {
    "objects": OBJECTS,
    "people": OBJECTS,
    "actions": ACTIONS,
    "scenes": SCENES,
    "attributes": SCENES,
    "broadcast": SCENES,
}
IMAGENET = "imagenet1000"
# Names that stand for several banks.
DEFAULT, CLASSIFIERS = "default", "classifiers"
RESERVED_NAMES = frozenset({*METHODS, IMAGENET, DEFAULT, CLASSIFIERS, TRAINED})


def read_concepts(name: str) -> list[Concept]:
    """Reads a built-in list, in which each line has a concept's name and then its synonyms."""
    text = (FOLDER / f"{name}.txt").read_text(encoding="utf-8")
    lines = (line.partition("#")[0] for line in text.splitlines())
    rows = ([word.strip() for word in line.split(",")] for line in lines if line.strip())
    return [Concept(name=name, synonyms=synonyms) for name, *synonyms in rows]


@cache
def built_in_banks() -> Sequence[Bank]:
    classifier = make_bank(IMAGENET, spec.IMAGENET_NAME, CLASSIFIER, read_concepts(IMAGENET))
    classifier.network.CopyFrom(spec.IMAGENET_NETWORK)
    classifier.separate = True
    classifier.calibration.CopyFrom(spec.IMAGENET_CALIBRATION)
    lists = [make_bank(n, spec.MODEL, m.name, read_concepts(n)) for n, m in METHODS.items()]
    for concept in (concept for bank in lists for concept in bank.concepts):
        if midpoint := spec.BROAD_MIDPOINTS.get(concept.name):
            concept.calibration.CopyFrom(Calibration(midpoint=midpoint, spread=spec.BROAD_SPREAD))
    return (*lists, classifier)


@cache
def default_banks() -> Mapping[str, Bank]:
    """Gives the built-in banks whose vectors come with shotsift, by key."""
    return {bank_key(bank): bank for bank in built_in_banks() if not bank.separate}


@cache
def senses() -> dict[str, list[str]]:
    """Maps each word that has several meanings to the concepts that it may mean."""
    return {word.name: list(word.synonyms) for word in read_concepts("senses")}


def named_banks(names: Collection[str], banks: Iterable[Bank]) -> list[Bank]:
    """Returns the banks that the names select. Raises BadInputError for an unknown name."""

    def is_named(bank: Bank) -> bool:
        group = {CLASSIFIER: CLASSIFIERS, TRAINED: TRAINED}.get(kind_of(bank))
        is_default = not bank.separate
        return bank.name in names or group in names or (DEFAULT in names and is_default)

    banks = list(banks)
    known = {bank.name for bank in banks}
    if unknown := set(names) - known - RESERVED_NAMES:
        there = ", ".join(sorted(known)) or "none"
        raise BadInputError(f"there is no bank {min(unknown)!r}; there are {there}")
    return list(filter(is_named, banks))

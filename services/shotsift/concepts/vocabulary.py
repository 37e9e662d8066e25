"""Finds the concept that a keyword names, among the banks of an index."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from shotsift.concepts.words import fold, singulars
from shotsift.v1.records_pb2 import Bank


@dataclass(frozen=True)
class Match:
    """One concept under one method. Several bank versions may hold it, each at its own position."""

    name: str
    bank_name: str
    positions: Mapping[str, int]


class Vocabulary:
    def __init__(self, banks: Mapping[str, Bank]) -> None:
        self.banks = banks
        self._places: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for key, bank in sorted(banks.items()):
            for position, concept in enumerate(bank.concepts):
                for name in (concept.name, *concept.synonyms):
                    self._places[fold(name)].append((key, position))

    def find(self, keyword: str, shots_by_bank: Mapping[str, int]) -> Match | None:
        """By name or synonym, then as a plural. Of several, the one that most shots have."""
        folded = fold(keyword)
        for form in (folded, *singulars(folded)):
            matches = [
                self._match(key, position, shots_by_bank)
                for key, position in self._places.get(form, ())
                if key in shots_by_bank
            ]
            if matches:
                return max(matches, key=lambda m: sum(shots_by_bank[key] for key in m.positions))
        return None

    def _match(self, key: str, position: int, shots_by_bank: Mapping[str, int]) -> Match:
        bank = self.banks[key]
        concept = bank.concepts[position]
        positions = {
            other: place
            for other, place in self._places[fold(concept.name)]
            if other in shots_by_bank
            and (self.banks[other].model, self.banks[other].method) == (bank.model, bank.method)
            and self.banks[other].concepts[place].name == concept.name
        }
        return Match(concept.name, bank.name, positions)

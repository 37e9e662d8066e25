"""Finds the concepts that a keyword names, among the banks of an index."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from shotsift.concepts.methods import ACTIONS, KINDS, kind_of, method_of
from shotsift.concepts.words import bare, gerunds, plural, singulars
from shotsift.v1.query_pb2 import ROUTE_INFLECTION, ROUTE_NAME, ROUTE_SYNONYM, Route
from shotsift.v1.records_pb2 import Bank, Concept

# A bank's "name@version", and a position in it.
ConceptRef = tuple[str, int]
# A bank with this share of the fullest bank's shots counts as just as full. One extractor is
# always a little ahead of another, and a keyword must not swing between their banks.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class ConceptMatch:
    """One concept under one method. Several bank versions may hold it, each at its own position."""

    concept: Concept
    bank: Bank
    positions: Mapping[str, int]
    shots: int
    route: Route.ValueType

    @property
    def method(self) -> str:
        return method_of(self.bank, self.concept)

    def precedence(self) -> tuple[int, bool, bool, int]:
        """Returns a sort key for matches that cover nearly as many shots. The least wins."""
        kind = KINDS.index(kind_of(self.bank))
        return kind, self.route != ROUTE_NAME, bool(self.bank.file), -self.shots


class NameTable:
    """Maps each name and synonym to its concepts. It is slow to build, so callers keep it."""

    def __init__(self, banks: Mapping[str, Bank]) -> None:
        self.banks = banks
        places = defaultdict(list)
        for key, bank in sorted(banks.items()):
            for position, concept in enumerate(bank.concepts):
                for name in {bare(name) for name in (concept.name, *concept.synonyms)}:
                    places[name].append((key, position))
        self.places: Mapping[str, list[ConceptRef]] = dict(places)


class Vocabulary:
    """Looks names up in the banks of `shots_by_bank`. `shots` is the size of the index.

    It remembers each keyword that it is asked for, so keep it for only one request.
    """

    def __init__(self, table: NameTable, shots_by_bank: Mapping[str, int], shots: int) -> None:
        self.table = table
        self._shots = shots
        self.shots_by_bank = shots_by_bank
        self._found: dict[str, ConceptMatch | None] = {}

    def find(self, keyword: str) -> ConceptMatch | None:
        if keyword not in self._found:
            self._found[keyword] = next(iter(self.matches(keyword)), None)
        return self._found[keyword]

    def matches(self, keyword: str) -> list[ConceptMatch]:
        """Returns the concepts with this name or synonym, or else an inflection, best first."""
        folded = bare(keyword)
        for form in (folded, *singulars(folded), plural(folded)):
            if found := self._named(form, form != folded):
                return found
        for form in gerunds(folded):
            # Only actions match, since "build" is no form of "building".
            if found := [m for m in self._named(form, True) if m.method == ACTIONS.name]:
                return found
        return []

    def starting_with(self, text: str) -> Iterator[ConceptRef]:
        """Yields the concepts in whose name a word starts with `text`, shortest name first."""
        start = bare(text)
        names = (name for name in self.table.places if f" {start}" in f" {name}")
        for name in sorted(names, key=lambda name: (not name.startswith(start), len(name), name)):
            yield from (at for at in self.table.places[name] if at[0] in self.shots_by_bank)

    def match_at(self, place: ConceptRef, route: Route.ValueType) -> ConceptMatch:
        banks = self.table.banks
        bank = banks[place[0]]
        concept = bank.concepts[place[1]]

        def column(bank: Bank, concept: Concept) -> tuple[str, str, str]:
            return bank.model, method_of(bank, concept), concept.name

        positions = {
            key: position
            for key, position in self.table.places[bare(concept.name)]
            if key in self.shots_by_bank
            and column(banks[key], banks[key].concepts[position]) == column(bank, concept)
        }
        shots = [self.shots_by_bank[key] for key in positions]
        # Banks may hold the same shots.
        return ConceptMatch(concept, bank, positions, min(sum(shots), self._shots), route)

    def _named(self, name: str, is_inflected: bool) -> list[ConceptMatch]:
        matches = []
        for key, position in self.table.places.get(name, ()):
            if key in self.shots_by_bank:
                is_name = bare(self.table.banks[key].concepts[position].name) == name
                route = ROUTE_NAME if is_name else ROUTE_SYNONYM
                matches.append(self.match_at((key, position), route))
        enough = _NEARLY_ALL * max((match.shots for match in matches), default=0)
        matches.sort(key=lambda match: (-min(match.shots, enough), match.precedence()))
        return [replace(m, route=ROUTE_INFLECTION) for m in matches] if is_inflected else matches

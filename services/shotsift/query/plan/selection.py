"""Chooses a concept for each keyword: by its name, or else the nearest by word vectors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from shotsift.concepts.defaults import named_banks, senses
from shotsift.concepts.methods import is_on_patches
from shotsift.concepts.similarity import NearestConcepts
from shotsift.concepts.vocabulary import ConceptMatch, NameTable, Vocabulary
from shotsift.concepts.words import bare, singulars
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.records import bank_key
from shotsift.models.spec import FALLBACK_SIMILARITY, SENSE_MARGIN
from shotsift.v1.query_pb2 import ROUTE_SIMILAR, ROUTE_UNSPECIFIED, FoundConcept, Selection
from shotsift.v1.shards_pb2 import Overview

_NEAREST = 10
_SHOWN = 20
# The nearest concept to "non-smoking" or "cloudless" is its opposite.
_NEGATIVE = re.compile(r"\b(?:no|not|never|without)\b|\bnon|\w{3}less\b|\w free\b")


@dataclass(frozen=True)
class Choice:
    match: ConceptMatch
    similarity: float | None = None


class Selector:
    """Chooses concepts under one request's options."""

    def __init__(
        self, options: Selection, overview: Overview, names: NameTable, near: NearestConcepts
    ) -> None:
        banks = names.banks
        # A shard may still have scores of a bank that was just removed.
        scored = {
            key: overview.shots_by_bank[key] for key in banks if key in overview.shots_by_bank
        }
        if options.banks:
            wanted = [name.lower() for name in options.banks]
            allowed = set(map(bank_key, named_banks(wanted, banks.values())))
            if scored and not allowed & scored.keys():
                there = ", ".join(sorted({banks[key].name for key in scored}))
                raise BadInputError(f"no shot has the banks {', '.join(wanted)}; there are {there}")
            scored = {key: scored[key] for key in allowed & scored.keys()}
        if not -1 <= options.min_similarity <= 1:
            raise BadInputError("the least similarity must be from -1 to 1")
        self.vocabulary = Vocabulary(names, scored, overview.shots)
        self.scores_phrases = bool(overview.model) and not options.drop_unmatched
        self.has_text = overview.has_text and not overview.is_unmigrated
        self.is_index_empty = not overview.shots
        self.drops_unmatched = options.drop_unmatched
        self._near = near
        usual = near.words.min_similarity if self.scores_phrases else FALLBACK_SIMILARITY
        self._min_similarity = (
            options.min_similarity if options.HasField("min_similarity") else usual
        )

    def choose(self, keyword: str) -> Choice | None:
        if match := self.vocabulary.find(keyword):
            return Choice(match)
        folded = fold(keyword)
        if _NEGATIVE.search(folded) or (" " in folded and self.scores_phrases):
            return None
        nearest = next(self._nearest(keyword), None)
        if nearest is None or (nearest.similarity or 0) < self._min_similarity:
            return None
        # A concept on frame embeddings sees no more than the keyword's own vector would.
        match = nearest.match
        sees_more = match.bank.HasField("network") or is_on_patches(match.bank, match.concept)
        return nearest if sees_more or not self.scores_phrases else None

    def fitting_sense(self, word: str, context: str) -> str:
        """Returns the word, or the name of another concept that it means in this context."""
        folded, usual = bare(word), self.vocabulary.find(word)
        listed = next((senses()[f] for f in (folded, *singulars(folded)) if f in senses()), [])
        options = [name for name in listed if self.vocabulary.find(name)]
        if not (options and usual and context) or usual.bank.file:
            return word
        words = self._near.words
        if (around := words.vector(context)) is None:
            return word

        def fit(name: str) -> float:
            vector = words.vector(name)
            return -1.0 if vector is None else float(vector @ around)

        best = max(options, key=fit)
        return best if fit(best) > fit(usual.concept.name) + SENSE_MARGIN else word

    def describe(self, word: str, *, complete: bool) -> list[FoundConcept]:
        vocabulary = self.vocabulary
        named = vocabulary.matches(word)
        chosen = Choice(named[0]) if named else None if complete else self.choose(word)
        partly = islice(vocabulary.starting_with(word), _SHOWN)
        found: dict[tuple[str, str], FoundConcept] = {}
        for choice in chain(
            map(Choice, named),
            () if complete or named else self._nearest(word),
            (Choice(vocabulary.match_at(place, ROUTE_UNSPECIFIED)) for place in partly),
        ):
            match = choice.match
            entry = FoundConcept(
                name=match.concept.name,
                synonyms=match.concept.synonyms,
                bank=match.bank.name,
                route=match.route,
                similarity=choice.similarity,
                shots=match.shots,
                chosen=choice == chosen,
            )
            found.setdefault((entry.name, entry.bank), entry)
        return list(found.values())

    def _nearest(self, keyword: str) -> Iterator[Choice]:
        vocabulary = self.vocabulary
        near = self._near.nearest(
            keyword, vocabulary.table.banks, vocabulary.shots_by_bank, _NEAREST
        )
        choices = [Choice(vocabulary.match_at(at, ROUTE_SIMILAR), cosine) for cosine, at in near]
        # One name in several banks is as near in each.
        choices.sort(key=lambda c: (-round(c.similarity or 0, 2), c.match.precedence()))
        return iter(choices)

"""Looks concepts up, and trains and removes them."""

from collections.abc import Sequence
from dataclasses import dataclass

from shotsift.client.calls.base import Calls
from shotsift.client.requests import Sample, search_request, utf8_required
from shotsift.client.results import route_name
from shotsift.v1 import query_pb2 as pb


@dataclass(frozen=True)
class Concept:
    """A concept of a bank. It is `chosen` if a search for the word takes it."""

    concept: str
    bank: str
    # name, synonym, inflection or similar. None if its name only contains the word.
    route: str | None
    similarity: float | None
    shots: int
    synonyms: list[str]
    chosen: bool
    # From `trained_concepts`: the concept that this name would find without it.
    replaces: "Concept | None"

    @classmethod
    def of(cls, found: pb.FoundConcept) -> "Concept":
        return cls(
            found.name,
            found.bank,
            route_name(found.route) or None,
            found.similarity if found.HasField("similarity") else None,
            found.shots,
            list(found.synonyms),
            found.chosen,
            cls.of(found.replaces) if found.HasField("replaces") else None,
        )


@dataclass(frozen=True)
class Training:
    """How well a new concept tells its examples apart, by cross-validation."""

    accuracy: float
    average_precision: float


class ConceptCalls(Calls):
    def concepts(
        self,
        word: str,
        *,
        complete: bool = False,
        banks: str | Sequence[str] = (),
        drop_unmatched: bool = False,
        min_similarity: float | None = None,
    ) -> list[Concept]:
        """Gives what the banks have for a word. With `complete`, only names that start so."""
        search = search_request(
            word, banks=banks, drop_unmatched=drop_unmatched, min_similarity=min_similarity
        )
        request = pb.FindConceptsRequest(word=word, selection=search.selection, complete=complete)
        return [*map(Concept.of, self.api.FindConcepts(request).concepts)]

    def trained_concepts(self) -> list[Concept]:
        found = self.api.FindConcepts(pb.FindConceptsRequest(trained=True))
        return [*map(Concept.of, found.concepts)]

    def train_concept(
        self,
        name: str,
        like: Sequence[Sample],
        unlike: Sequence[Sample] = (),
        *,
        replace: bool = False,
    ) -> Training:
        """Takes hits, shots' ids or pictures. A taken name raises ExistsError, unless `replace`."""
        examples = search_request(name, like=like, unlike=unlike).examples
        request = pb.TrainConceptRequest(name=name, examples=examples, replace=replace)
        trained = self.api.TrainConcept(request)
        return Training(trained.accuracy, trained.average_precision)

    def delete_concept(self, name: str) -> Concept | None:
        """Removes a trained concept, and gives the concept that its name finds from now on."""
        with utf8_required("the name"):
            request = pb.DeleteConceptRequest(name=name)
        answer = self.api.DeleteConcept(request)
        return Concept.of(answer.restored) if answer.HasField("restored") else None

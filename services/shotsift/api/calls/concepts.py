"""Looks concepts up, and trains and removes them."""

from shotsift.api.calls.base import Calls
from shotsift.concepts.methods import TRAINED, kind_of
from shotsift.concepts.namesakes import namesakes, untrained
from shotsift.concepts.vocabulary import ConceptMatch
from shotsift.v1 import query_pb2 as pb


class ConceptCalls(Calls):
    def FindConcepts(self, request: pb.FindConceptsRequest) -> pb.FindConceptsResponse:
        if request.trained:
            return pb.FindConceptsResponse(concepts=self._trained_concepts())
        return self.engine.find_concepts(request)

    def TrainConcept(self, request: pb.TrainConceptRequest) -> pb.TrainConceptResponse:
        with self._writer() as index:
            return self.wiring.train(request, index, self.whole.snapshot())

    def DeleteConcept(self, request: pb.DeleteConceptRequest) -> pb.DeleteConceptResponse:
        with self._writer() as index:
            self.wiring.forget(request.name, index)
            restored = namesakes([request.name], index.snapshot().banks)
        return pb.DeleteConceptResponse(restored=_named(restored.get(request.name)))

    def _trained_concepts(self) -> list[pb.FoundConcept]:
        snapshot = self.whole.snapshot()
        banks = [bank for bank in snapshot.banks.values() if kind_of(bank) == TRAINED]
        names = sorted({concept.name for bank in banks for concept in bank.concepts})
        replaced = namesakes(names, untrained(snapshot.banks))
        vocabulary = self.engine.planner.selector(pb.Selection(), snapshot).vocabulary

        def describe(name: str) -> pb.FoundConcept:
            matches = vocabulary.matches(name)
            own = next((match for match in matches if kind_of(match.bank) == TRAINED), None)
            return pb.FoundConcept(
                name=name,
                bank=TRAINED,
                route=pb.ROUTE_NAME,
                shots=own.shots if own else 0,
                chosen=own is not None and own is matches[0],
                replaces=_named(replaced.get(name)),
            )

        return [*map(describe, names)]


def _named(match: ConceptMatch | None) -> pb.FoundConcept | None:
    if match is None:
        return None
    concept = match.concept
    return pb.FoundConcept(
        name=concept.name, synonyms=concept.synonyms, bank=match.bank.name, route=match.route
    )

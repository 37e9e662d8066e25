"""Looks concepts up, and trains them."""

from shotsift.api.calls.base import Calls
from shotsift.v1 import query_pb2 as pb


class ConceptCalls(Calls):
    def FindConcepts(self, request: pb.FindConceptsRequest) -> pb.FindConceptsResponse:
        return self.engine.find_concepts(request)

    def TrainConcept(self, request: pb.TrainConceptRequest) -> pb.TrainConceptResponse:
        with self._writer() as index:
            return self._wiring.train(request, index)

"""Searches and airtime."""

from shotsift.api.calls.base import Calls
from shotsift.query.locating import locate_terms
from shotsift.v1 import query_pb2 as pb


class SearchCalls(Calls):
    def Search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        return self.engine.search(request)

    def GetAirtime(self, request: pb.GetAirtimeRequest) -> pb.GetAirtimeResponse:
        return self.engine.airtime(request)

    def LocateTerms(self, request: pb.LocateTermsRequest) -> pb.LocateTermsResponse:
        planner, locate = self.engine.planner, self.index.checked_path
        return self.index.read(lambda snapshot: locate_terms(request, snapshot, planner, locate))

"""Searches, airtime and the programme guide."""

from shotsift.api.calls.base import Calls
from shotsift.api.guide.listing import list_guide, remove_guide
from shotsift.core.memory import memory_scope
from shotsift.query.locating import locate_terms
from shotsift.v1 import query_pb2 as pb


class SearchCalls(Calls):
    def Search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        return self.engine.search(request)

    def GetAirtime(self, request: pb.GetAirtimeRequest) -> pb.GetAirtimeResponse:
        return self.engine.airtime(request)

    def LocateTerms(self, request: pb.LocateTermsRequest) -> pb.LocateTermsResponse:
        planner, locate = self.engine.planner, self.index.checked_path
        return self.whole.read(lambda snapshot: locate_terms(request, snapshot, planner, locate))

    @memory_scope()
    def ImportGuide(self, request: pb.ImportGuideRequest) -> pb.ImportGuideResponse:
        from shotsift.api.guide.importing import GuideImport

        guide = GuideImport(request)
        with self._writer() as index:
            return index.read(lambda _: guide.store(index, self.whole.snapshot()))

    def ListGuide(self, request: pb.ListGuideRequest) -> pb.ListGuideResponse:
        return self.whole.read(list_guide)

    def RemoveGuide(self, request: pb.RemoveGuideRequest) -> pb.RemoveGuideResponse:
        with self._writer() as index:
            return index.read(lambda _: remove_guide(index, request))

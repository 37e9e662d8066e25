"""Searches and airtime."""

from typing import Unpack

from shotsift.client.calls.base import Calls
from shotsift.client.requests import (
    SearchOptions,
    search_request,
    shot_ref,
)
from shotsift.client.results import Hit, Location, Results
from shotsift.v1 import query_pb2 as pb


class SearchCalls(Calls):
    def search(self, query: str = "", **options: Unpack[SearchOptions]) -> Results:
        return Results.from_response(self.api.Search(search_request(query, **options)))

    def airtime(
        self,
        query: str,
        *,
        by_day: bool = False,
        time_zone: str = "",
        **options: Unpack[SearchOptions],
    ) -> pb.GetAirtimeResponse:
        search = search_request(query, **options)
        return self.api.GetAirtime(
            pb.GetAirtimeRequest(search=search, by_day=by_day, time_zone=time_zone)
        )

    def locate(self, hit: Hit, query: str = "", **options: Unpack[SearchOptions]) -> list[Location]:
        """Says where in the hit's frames each of that search's terms matched best."""
        request = pb.LocateTermsRequest(search=search_request(query, **options), shot=shot_ref(hit))
        return [*map(Location.of, self.api.LocateTerms(request).terms)]

"""Searches, airtime and the programme guide."""

from collections.abc import Sequence
from typing import Unpack

from shotsift.client.calls.base import Calls
from shotsift.client.guide import GuideFile, Mappings, import_request, remove_request, sendable
from shotsift.client.requests import (
    SearchOptions,
    search_request,
    shot_ref,
)
from shotsift.client.results import Hit, Location, Results
from shotsift.core.times import Time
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

    def import_guide(
        self,
        file: GuideFile | None = None,
        *,
        mappings: Mappings = (),
        channels: str | Sequence[str] = (),
        language: str = "",
        time_zone: str = "",
    ) -> pb.ImportGuideResponse:
        """Sends an XMLTV file. `mappings` go from the guide's ids or names to our channels."""
        request = import_request(file, mappings, channels, language, time_zone)
        return self.api.ImportGuide(sendable(request))

    def guide(self) -> pb.ListGuideResponse:
        """Lists the stored guide's channels."""
        return self.api.ListGuide(pb.ListGuideRequest())

    def remove_guide(
        self,
        channels: str | Sequence[str] = (),
        *,
        all_channels: bool = False,
        since: Time | None = None,
        until: Time | None = None,
    ) -> int:
        """Removes those channels' titles, and gives the number of programmes."""
        request = remove_request(channels, all_channels, since, until)
        return self.api.RemoveGuide(request).programmes

"""Has the model check a search's first hits, and cuts the page from their new order.

Each page is cut from the whole list, from its first hit on. The looks are remembered, so a later
page costs none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shotsift.core.limits import DEFAULT_RESULTS, GOOD_MATCH, MAX_RESULTS
from shotsift.query.look.model import NoLookError
from shotsift.query.look.questions import UNASKABLE, Case
from shotsift.query.look.shots import Look, settle
from shotsift.v1 import query_pb2 as pb


def widened(request: pb.SearchRequest, start: int) -> pb.SearchRequest:
    """Asks for every hit to the page's end, and for enough more to replace any that are refused."""
    wide = pb.SearchRequest()
    wide.CopyFrom(request)
    stop = start + (request.limit or DEFAULT_RESULTS)
    wide.offset, wide.limit = 0, min(stop + request.second_look, MAX_RESULTS)
    return wide


@dataclass(frozen=True)
class Reranking:
    """What is left to do once a widened search has its hits."""

    request: pb.SearchRequest
    # One for each of the first hits.
    cases: Sequence[Case]
    least_confidence: float
    start: int
    # Where the next page starts.
    stop: int
    next_cursor: str

    def finish(self, response: pb.SearchResponse, look: Look) -> None:
        first, rest = response.hits[: len(self.cases)], response.hits[len(self.cases) :]
        if self._look(first, look, response) and self.request.order == pb.ORDER_UNSPECIFIED:
            first.sort(key=lambda hit: -hit.confidence)
        hits = [hit for hit in first if hit.confidence >= self.least_confidence] + rest
        page = pb.SearchResponse(hits=hits[self.start : (stop := self.stop)])
        response.good_match = any(hit.confidence >= GOOD_MATCH for hit in hits[:stop])
        response.offset = self.start
        response.more = stop < MAX_RESULTS and (response.more or stop < len(hits))
        response.next_cursor = self.next_cursor if response.more else ""
        del response.hits[:]
        response.MergeFrom(page)

    def _look(self, hits: Sequence[pb.Hit], look: Look, response: pb.SearchResponse) -> bool:
        """Updates the hits, and says whether the model saw any."""
        least, cause = self.least_confidence or GOOD_MATCH, ""
        for hit, case in zip(hits, self.cases, strict=True):
            hit.second_look.CopyFrom(case.without_look())
            try:
                if case.views and (settled := settle(case, look, "search", least)):
                    hit.confidence = settled[0]
                    hit.second_look.CopyFrom(settled[1])
                elif case.views:
                    cause = cause or "their pictures are gone"
            except NoLookError as error:
                cause = str(error)
        if unchecked := sum(hit.second_look.outcome == pb.LOOK_UNCHECKED for hit in hits):
            response.notes.append(
                f"{unchecked:,} of the first {len(hits):,} hits are unchecked: {cause or UNASKABLE}"
            )
        return any(hit.second_look.answers for hit in hits)

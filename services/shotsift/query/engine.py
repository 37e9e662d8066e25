"""Answers searches from an index. The gRPC service and the command line both call it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from shotsift.concepts.words import fold
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_RESULTS, MAX_NAME_CHARACTERS, MAX_RESULTS
from shotsift.core.records import shown_place
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query.columns import Column
from shotsift.query.filters import ShotFilter
from shotsift.query.fusion import fuse
from shotsift.query.planning import Planner
from shotsift.query.ranking import TopShots
from shotsift.v1.query_pb2 import (
    FindConceptsRequest,
    FindConceptsResponse,
    Fusion,
    Hit,
    SearchRequest,
    SearchResponse,
    Weights,
)


class SearchEngine:
    """Safe to share between threads."""

    def __init__(self, index: Index, planner: Planner) -> None:
        self._index = index
        self._planner = planner

    def search(
        self, request: SearchRequest, check_time: Callable[[], None] = lambda: None
    ) -> SearchResponse:
        """`check_time` is called between pieces of work, and may raise to end the search."""
        if request.limit > MAX_RESULTS:
            raise BadInputError(f"{request.limit:,} results is past the limit of {MAX_RESULTS:,}")
        if request.fusion not in Fusion.values():
            raise BadInputError(f"there is no fusion numbered {request.fusion}")
        if request.weights not in Weights.values():
            raise BadInputError(f"there are no weights numbered {request.weights}")
        return self._index.read(lambda snapshot: self._search(request, snapshot, check_time))

    send = search

    def find_concepts(self, request: FindConceptsRequest) -> FindConceptsResponse:
        if not fold(request.word) or len(request.word) > MAX_NAME_CHARACTERS:
            raise BadInputError(f"give a word of up to {MAX_NAME_CHARACTERS} characters")
        selector = self._planner.selector(request.selection, self._index.snapshot())
        found = selector.describe(request.word, complete=request.complete)
        return FindConceptsResponse(concepts=found)

    def _search(
        self, request: SearchRequest, snapshot: Snapshot, check_time: Callable[[], None]
    ) -> SearchResponse:
        shot_filter = ShotFilter(request, snapshot)
        plan = self._planner.plan(request, snapshot, check_time)
        response, columns = plan.response, plan.columns
        if plan.root is None:
            return response

        top = TopShots(request.limit or DEFAULT_RESULTS)
        for number, segment in enumerate(snapshot.segments):
            check_time()
            allowed = shot_filter.allowed(segment.table)
            if allowed.any():
                scores = {keyword: column.read(segment) for keyword, column in columns.items()}
                fused = fuse(plan.root, scores, plan.weights, request.fusion)
                top.offer(number, fused, allowed)
                response.shots_searched += int(np.count_nonzero(allowed))
                response.shots_covered += int(np.count_nonzero(allowed & ~np.isnan(fused)))

        response.hits.extend(_hits(top.best(), list(columns.values()), snapshot, request.folders))
        response.notes.extend(shot_filter.notes())
        if unknown := response.shots_searched - response.shots_covered:
            response.notes.append(
                f"{unknown:,} of {response.shots_searched:,} shots were left out, as they have no "
                "score for some keyword; index their files again to add it"
            )
        return response


def _hits(
    best: Sequence[tuple[float, int, int]],
    columns: Sequence[Column],
    snapshot: Snapshot,
    folders: Sequence[bytes],
) -> list[Hit]:
    hits = [Hit(score=score) for score, _, _ in best]
    by_segment = defaultdict(list)
    for hit, (_, number, row) in zip(hits, best, strict=True):
        by_segment[number].append((hit, row))
    path_of = cache(lambda source_id: shown_place(snapshot.sources[source_id], folders))
    for number, places in by_segment.items():
        segment = snapshot.segments[number]
        term_scores = np.stack([column.read(segment) for column in columns], axis=1)
        for hit, row in places:
            shot = segment.table.shot(row)
            source = snapshot.sources[shot.source_id]
            hit.shot_id, hit.source_id, hit.shot_number = shot.shot_id, shot.source_id, shot.number
            hit.source, hit.channel = path_of(shot.source_id), source.channel
            hit.start_seconds, hit.end_seconds = shot.start_seconds, shot.end_seconds
            hit.captions.extend(shot.captions)
            hit.term_scores.extend(term_scores[row].tolist())
            if source.HasField("aired_at"):
                start = round(shot.start_seconds * 1e6)
                hit.aired_at.FromMicroseconds(source.aired_at.ToMicroseconds() + start)
    return hits

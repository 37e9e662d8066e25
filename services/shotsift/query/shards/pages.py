"""Cuts one page of hits from the ranked shots, with their repeats."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.limits import DEFAULT_RESULTS, MAX_RESULTS
from shotsift.core.memory import reserve
from shotsift.query.collect.repeats import REACH, group_repeats
from shotsift.query.parse.language import Then, steps_of
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.ranking import Ranking
from shotsift.query.terms.coverage import SHOWN
from shotsift.v1.query_pb2 import ORDER_UNSPECIFIED, PageCursor, SearchRequest, SearchResponse
from shotsift.v1.shards_pb2 import Overview

# How many shots to rank at first for each group. More are ranked only if a group may go on.
_SHOTS_A_GROUP = 2
_DEEPENING = 4
# For each shot of an answer, and for each of a hit's scores, in all the forms that they take.
_HIT_BYTES, _SCORE_BYTES = 2048, 96


@dataclass(frozen=True)
class Page:
    ranking: Ranking
    # The positions of the hits, from the first page's to this one's last.
    leaders: Rows
    # For each of those, the positions of its repeats, or nothing if they are not grouped.
    repeats: Sequence[Sequence[int]]
    start: int
    has_more: bool

    def response(self) -> SearchResponse:
        repeats = self.repeats[self.start :]
        positions = np.array([position for some in repeats for position in some], np.int64)
        response, airings = self.ranking.hits(self.leaders, self.start, positions)
        for hit, some in zip(response.hits, repeats, strict=False):
            hit.repeats.extend(islice(airings, len(some)))
        response.offset, response.more = self.start, self.has_more
        return response


def find_page(
    rank: Callable[[int], Ranking],
    request: SearchRequest,
    plan: Plan,
    overview: Overview,
    cursor: PageCursor | None,
) -> Page:
    """Finds the request's page. It asks `rank` for more and more shots until they settle it."""
    limit = request.limit or DEFAULT_RESULTS
    is_grouped = request.group_repeats and not isinstance(plan.root, Then)
    reads_screen = any(term.kinds == SHOWN for term in plan.terms.values())
    wanted = min((cursor.hits if cursor else 0) + request.offset + limit, MAX_RESULTS)
    depth, reserved = (
        min(_SHOTS_A_GROUP * wanted + 2 * REACH if is_grouped else wanted, MAX_RESULTS),
        0,
    )
    while True:
        _reserve_hits(min(depth, overview.shots) - reserved, plan)
        reserved = min(depth, overview.shots)
        ranking = rank(depth + 1)
        found, groups = len(ranking.keys), list[list[int]]()
        leaders = np.arange(found)
        if is_grouped:
            width = overview.embedding_width
            groups = group_repeats(found, width, ranking, wanted + 1, reads_screen=reads_screen)
            leaders = np.array([group[0] for group in groups], np.int64)
        start = request.offset + (_hits_until(cursor, ranking, leaders, request) if cursor else 0)
        stop = min(start + limit, MAX_RESULTS)
        is_settled = len(leaders) > stop and all(g[-1] + REACH < found for g in groups[:stop])
        is_all = found <= depth or depth == MAX_RESULTS
        if is_settled or (is_all and (stop <= wanted or not is_grouped)):
            repeats = [group[1:] for group in groups[:stop]]
            has_more = stop < min(len(leaders), MAX_RESULTS)
            return Page(ranking, leaders[:stop], repeats, start, has_more)
        # Shots that got their scores late have pushed the cursor's hit further down.
        wanted = wanted if stop <= wanted else min(2 * stop, MAX_RESULTS)
        depth = min(depth * _DEEPENING, MAX_RESULTS)


def _hits_until(cursor: PageCursor, ranking: Ranking, hits: Rows, request: SearchRequest) -> int:
    """Counts the hits up to the cursor's last one, or up to where it was if it is gone."""
    if (is_last := hits == ranking.last).any():
        return int(is_last.argmax()) + 1
    # A score's last key is a place, which may have moved. Showing one twice is better than never.
    count = 2 if request.order == ORDER_UNSPECIFIED else 3
    keys, last = ranking.keys[hits] * (-1, 1, 1), np.array(cursor.last_keys) * (-1, 1, 1)
    return bisect_left(keys[:, :count].tolist(), last[:count].tolist())


def _reserve_hits(count: int, plan: Plan) -> None:
    assert plan.root is not None
    each = len(steps_of(plan.root)) * _HIT_BYTES + len(plan.terms) * _SCORE_BYTES
    reserve(count * each, f"{count:,} hits", "ask for fewer")

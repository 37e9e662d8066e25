"""Cuts one page of hits from the ranked shots, with their repeats."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.limits import DEFAULT_RESULTS, GOOD_MATCH, MAX_RESULTS
from shotsift.core.memory import memory_scope, reserve
from shotsift.query.collect.cursors import write_cursor
from shotsift.query.collect.hits import add_hits, confidence_of, with_raw
from shotsift.query.collect.repeats import REACH, group_repeats
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.top import Ordering
from shotsift.query.parse.language import Then, steps_of
from shotsift.query.terms.coverage import SHOWN
from shotsift.v1.query_pb2 import PageCursor, SearchResponse, ShotRef

# How many shots to rank at first for each group. More are ranked only if a group may go on.
_SHOTS_A_GROUP = 2
_DEEPENING = 4
# For each shot of an answer, and for each of a hit's scores, in all the forms that they take.
_HIT_BYTES, _SCORE_BYTES = 2048, 96


@dataclass(frozen=True)
class Page:
    # All that were ranked, in order.
    shots: ScoredShots
    # The positions of the hits, from the first page's to this one's last.
    leaders: Rows
    # For each of those, the positions of its repeats, or nothing if they are not grouped.
    repeats: Sequence[Sequence[int]]
    start: int
    has_more: bool


def find_page(
    rank: Callable[[int], ScoredShots], scorer: Scorer, order: Ordering, cursor: PageCursor | None
) -> Page:
    """Finds the request's page. It asks `rank` for more and more shots until they settle it."""
    request, snapshot = scorer.request, scorer.snapshot
    limit = request.limit or DEFAULT_RESULTS
    is_grouped = request.group_repeats and not isinstance(scorer.root, Then)
    reads_screen = any(term.kinds == SHOWN for term in scorer.matcher.plan.terms.values())
    wanted = min((cursor.hits if cursor else 0) + request.offset + limit, MAX_RESULTS)
    depth, reserved = (
        min(_SHOTS_A_GROUP * wanted + 2 * REACH if is_grouped else wanted, MAX_RESULTS),
        0,
    )
    while True:
        _reserve_hits(min(depth, snapshot.shots) - reserved, scorer)
        reserved = min(depth, snapshot.shots)
        with memory_scope():
            shots = rank(depth + 1)
        found, groups = len(shots.scores), list[list[int]]()
        leaders = np.arange(found)
        if is_grouped:
            places = snapshot.places(shots.places[:, 0])
            groups = group_repeats(places, snapshot, wanted + 1, reads_screen=reads_screen)
            leaders = np.array([group[0] for group in groups], np.int64)
        start = request.offset + (_hits_until(cursor, shots.at(leaders), order) if cursor else 0)
        stop = min(start + limit, MAX_RESULTS)
        is_settled = len(leaders) > stop and all(g[-1] + REACH < found for g in groups[:stop])
        is_all = found <= depth or depth == MAX_RESULTS
        if is_settled or (is_all and (stop <= wanted or not is_grouped)):
            repeats = [group[1:] for group in groups[:stop]]
            return Page(
                shots, leaders[:stop], repeats, start, stop < min(len(leaders), MAX_RESULTS)
            )
        # Shots that got their scores late have pushed the cursor's hit further down.
        wanted = wanted if stop <= wanted else min(2 * stop, MAX_RESULTS)
        depth = min(depth * _DEEPENING, MAX_RESULTS)


def add_page(
    response: SearchResponse, page: Page, scorer: Scorer, order: Ordering, newest_micros: int
) -> None:
    """Adds the page's hits, and a cursor that leaves out shots stored after `newest_micros`."""
    response.offset, response.more = page.start, page.has_more
    if not len(page.leaders):
        return
    leaders = with_raw(page.shots.at(page.leaders), scorer)
    confidence, shown = confidence_of(leaders, scorer), slice(page.start, None)
    response.good_match = bool((confidence >= GOOD_MATCH).any())
    add_hits(response, leaders.at(shown), confidence[shown], scorer)
    if repeats := [position for some in page.repeats[page.start :] for position in some]:
        shots, others = page.shots.at(np.array(repeats)), SearchResponse()
        add_hits(others, shots, confidence_of(shots, scorer), scorer)
        airings = iter(others.hits)
        for hit, some in zip(response.hits, page.repeats[page.start :], strict=True):
            hit.repeats.extend(islice(airings, len(some)))
    if page.has_more:
        last = response.hits[-1]
        cursor = PageCursor(
            newest_micros=newest_micros,
            statistics=[PageCursor.Statistics(**vars(s)) for s in scorer.statistics.values()],
            last=ShotRef(source_id=last.source_id, shot_number=last.shot_number),
            last_keys=order.keys(page.shots.at(page.leaders[-1:]))[0],
            hits=len(page.leaders),
        )
        response.next_cursor = write_cursor(cursor, scorer.request, scorer.matcher.plan)


def _hits_until(cursor: PageCursor, hits: ScoredShots, order: Ordering) -> int:
    """Counts the hits up to the cursor's last one, or up to where it was if it is gone."""
    snapshot = order.snapshot
    if place := snapshot.locate((cursor.last.source_id, cursor.last.shot_number)):
        is_last = (hits.places[:, 0] == (snapshot.segment_numbers[place[0]], place[1])).all(axis=1)
        if is_last.any():
            return int(is_last.argmax()) + 1
    # Ties of score break by places, which have moved. Showing one twice is better than never.
    count = 1 if order.is_by_score else 3
    keys, last = order.keys(hits) * (-1, 1, 1), np.array(cursor.last_keys) * (-1, 1, 1)
    return bisect_left(keys[:, :count].tolist(), last[:count].tolist())


def _reserve_hits(count: int, scorer: Scorer) -> None:
    each = len(steps_of(scorer.root)) * _HIT_BYTES + len(scorer.weights) * _SCORE_BYTES
    reserve(count * each, f"{count:,} hits", "ask for fewer")

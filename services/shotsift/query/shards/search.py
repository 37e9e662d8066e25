"""Leads a search through the shards: their statistics, their first shots, and then the page."""

from collections.abc import Mapping

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_RESULTS, MAX_RESULTS
from shotsift.index.shot_refs import key_of, ref_of
from shotsift.query.collect.cursors import read_cursor, write_cursor
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import least_confidence
from shotsift.query.look.cases import cases_of
from shotsift.query.look.questions import Questions
from shotsift.query.look.reranking import Reranking, widened
from shotsift.query.parse.language import Keyword
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.weights import term_weights
from shotsift.query.shards.coverage import coverage_notes
from shotsift.query.shards.opened import OpenShards
from shotsift.query.shards.pages import find_page
from shotsift.query.shards.ranking import Ranking
from shotsift.query.terms.protocol import Statistics
from shotsift.v1.query_pb2 import ORDER_UNSPECIFIED, PageCursor, SearchRequest, SearchResponse
from shotsift.v1.shards_pb2 import ShardAnswer, ShardStep


def search(
    request: SearchRequest, plan: Plan, shards: OpenShards, idf: IdfTable
) -> tuple[SearchResponse, Reranking | None]:
    """The second look is left to the caller, so that no snapshot is held while the model works."""
    cursor = read_cursor(request, plan, shards.count) if plan.root else None
    shot_filter = ShotFilter(request, shards.home)
    if plan.root is None:
        return plan.response, None
    if cursor and cursor.hits + request.offset >= MAX_RESULTS:
        raise BadInputError(f"that offset is past the limit of {MAX_RESULTS:,} results")

    # A later page keeps the first one's shots and statistics, so that new shots move no score.
    shards.leave_out(cursor.missing_shards if cursor else ())
    newest = cursor.newest_micros if cursor else shards.newest_micros()
    state = PageCursor(newest_micros=newest, missing_shards=shards.missing)
    # A shard that takes part in moves may since have got shots from one that was further ahead.
    stored_by = {**dict(enumerate(newest)), **dict.fromkeys(shards.stamps, max(newest))}
    bound = shards.bind(
        request,
        plan,
        lambda shard: ShardStep.Bind(
            stored_by_micros=stored_by[shard] if cursor else None,
            needs_statistics=not cursor,
        ),
    )
    statistics = _statistics(plan, bound, cursor)
    state.statistics.extend(PageCursor.Statistics(**vars(own)) for own in statistics.values())
    searched = [shard for shard, answer in bound.items() if answer.shots]

    def rank(limit: int) -> Ranking:
        last = cursor.last if cursor else None
        step = ShardStep.Rank(statistics=state.statistics, limit=limit, last=last)
        return Ranking(shards.fan_out, searched, step)

    start = (cursor.hits if cursor else 0) + request.offset
    asked, after = (widened(request, start), None) if request.second_look else (request, cursor)
    page = find_page(rank, asked, plan, shards.overview, after)
    response, ranking = page.response(), page.ranking
    response.MergeFrom(plan.response)
    weights = term_weights(plan, statistics, request, idf)
    for term, weight in zip(response.terms, weights.values(), strict=True):
        term.weight = weight
    response.shots_searched = shots = sum(answer.shots for answer in bound.values())
    response.shots_covered = shots - sum(coverage.unknown for coverage in ranking.coverage)
    response.notes.extend(shards.filter_notes(request, shot_filter, bound))
    response.notes.extend(coverage_notes(plan, ranking.coverage, shots, shards.overview))

    if request.second_look:
        state.hits = start + (request.limit or DEFAULT_RESULTS)
        least = least_confidence(request, needs_matches=request.order != ORDER_UNSPECIFIED)
        firsts = page.leaders[: request.second_look]
        chains = ranking.chains(firsts)
        shards.looks.note(chains, ranking.shards[firsts].tolist())
        cases = cases_of(chains, Questions(plan, shards.home), least)
        text = write_cursor(state, request, plan)
        return response, Reranking(request, cases, least, start, state.hits, text)
    if page.has_more:
        state.last.CopyFrom(ref_of(key_of(response.hits[-1])))
        state.last_keys.extend(ranking.keys[page.leaders[-1]])
        state.hits = len(page.leaders)
        response.next_cursor = write_cursor(state, request, plan)
    return response, None


def _statistics(
    plan: Plan, bound: Mapping[int, ShardAnswer], cursor: PageCursor | None
) -> dict[Keyword, Statistics]:
    """Gives each term's, as they would be in one index."""
    if cursor:
        return dict(zip(plan.terms, map(Statistics.of_message, cursor.statistics), strict=True))
    statistics = {}
    each = np.frombuffer(b"".join(answer.statistics for answer in bound.values()))
    lows, highs, totals, shots = each.reshape(len(bound), -1, 4).transpose(2, 0, 1)
    sums = lows.min(0), highs.max(0), totals.sum(0), shots.sum(0).astype(int)
    for keyword, *numbers in zip(plan.terms, *(some.tolist() for some in sums), strict=True):
        whole = Statistics(*numbers)
        statistics[keyword] = whole.halved() if keyword in plan.stand_ins else whole
    return statistics

"""Answers searches from an index."""

from itertools import islice

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import (
    DEFAULT_RESULTS,
    GOOD_MATCH,
    MAX_NAME_CHARACTERS,
    MAX_RESULTS,
    MAX_WITHIN_SECONDS,
)
from shotsift.core.memory import memory_scope, reserve
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query.airings import airings_of
from shotsift.query.airtime import AirtimeTally
from shotsift.query.filters import ShotFilter, count_allowed
from shotsift.query.fusion import keywords
from shotsift.query.hits import describe, encode_hits, encode_scores, raw_at
from shotsift.query.language import Keyword, Then, render, steps_of
from shotsift.query.planning import Plan, Planner
from shotsift.query.ranking import Ranker, Ranking, least_confidence
from shotsift.query.repeats import group_repeats
from shotsift.query.scoring import Scoring
from shotsift.query.screening import in_all, matches
from shotsift.v1.query_pb2 import (
    FindConceptsRequest,
    FindConceptsResponse,
    GetAirtimeRequest,
    GetAirtimeResponse,
    SearchRequest,
    SearchResponse,
)

# Repeats score alike, so a group's airings lie near it among this many shots for each group.
_SHOTS_A_GROUP = 8
# For each shot of an answer, and for each of a hit's scores, in all the forms that they take.
_HIT_BYTES, _SCORE_BYTES = 2048, 96
# For each channel, folder or bank that a request names.
_NAME_BYTES = 256


def check_request(request: SearchRequest) -> None:
    if request.offset + (request.limit or DEFAULT_RESULTS) > MAX_RESULTS:
        wanted = request.offset + request.limit
        raise BadInputError(f"{wanted:,} results is past the limit of {MAX_RESULTS:,}")
    for name in ("fusion", "weights", "order"):
        enum = SearchRequest.DESCRIPTOR.fields_by_name[name].enum_type
        if enum and getattr(request, name) not in enum.values_by_number:
            raise BadInputError(f"there is no {name} numbered {getattr(request, name)}")
    if not 0 <= request.min_confidence <= 1:
        raise BadInputError("the least confidence must be from 0 to 1")
    if not 0 <= request.within_seconds <= MAX_WITHIN_SECONDS:
        raise BadInputError(f"a sequence's wait must be up to {MAX_WITHIN_SECONDS:,} seconds")


class SearchEngine:
    """Safe to share between threads."""

    def __init__(self, index: Index, planner: Planner, idf: IdfTable, sweep_from: int) -> None:
        """`sweep_from` is the size of index from which to load the compiled loop."""
        self._sweep_from = sweep_from
        self.planner = planner
        self._index = index
        self._idf = idf

    def search(self, request: SearchRequest) -> SearchResponse:
        check_request(request)
        return self._index.read(lambda snapshot: self._search(request, snapshot))

    def load(self) -> None:
        """Loads the compiled loop if the index needs it. It opens no segment."""
        if self._index.snapshot().shots >= self._sweep_from:
            from shotsift.query import kernel

            kernel.load()

    def warm_up(self) -> None:
        """Opens a large index's files, so that no caller waits for that."""
        snapshot = self._index.snapshot()
        if snapshot.shots >= self._sweep_from and snapshot.ranges:
            bank = snapshot.banks[max(snapshot.ranges, key=snapshot.shots_by_bank.__getitem__)]
            self.search(SearchRequest(query=render(Keyword(bank.concepts[0].name))))

    def find_concepts(self, request: FindConceptsRequest) -> FindConceptsResponse:
        if not fold(request.word) or len(request.word) > MAX_NAME_CHARACTERS:
            raise BadInputError(f"give a word of up to {MAX_NAME_CHARACTERS} characters")
        selector = self.planner.selector(request.selection, self._index.snapshot())
        found = selector.describe(request.word, complete=request.complete)
        return FindConceptsResponse(concepts=found)

    def airtime(self, request: GetAirtimeRequest) -> GetAirtimeResponse:
        check_request(request.search)
        return self._index.read(lambda snapshot: self._airtime(request, snapshot))

    @memory_scope()
    def _search(self, request: SearchRequest, snapshot: Snapshot) -> SearchResponse:
        _reserve_names(request)
        shot_filter = ShotFilter(request, snapshot)
        plan = self.planner.plan(request, snapshot)
        if plan.root is None:
            return plan.response
        wanted = request.offset + (request.limit or DEFAULT_RESULTS)
        grouped = request.group_repeats and not isinstance(plan.root, Then)
        depth = min(wanted * _SHOTS_A_GROUP, MAX_RESULTS) if grouped else wanted
        _reserve_hits(min(depth, snapshot.shots), plan)
        scoring = Scoring(plan, request, snapshot, self._idf)
        ranker = Ranker(scoring, request, snapshot, shot_filter, self._sweep_from)
        groups: list[list[int]] = []
        while True:
            with memory_scope():
                ranking = ranker.rank(depth + 1)
            found = len(ranking.chains)
            if not grouped:
                break
            groups = group_repeats(snapshot.places(ranking.chains[:, 0]), snapshot, wanted + 1)
            if len(groups) > wanted or found <= depth or depth == MAX_RESULTS:
                break
            depth = min(depth * _SHOTS_A_GROUP, MAX_RESULTS)
            _reserve_hits(depth - found, plan)

        leaders = (
            np.array([group[0] for group in groups], np.int64) if grouped else np.arange(found)
        )
        response = plan.response
        response.good_match = _add_hits(
            response, ranking, leaders[:wanted], scoring, snapshot, request
        )
        if repeats := [at for group in groups[request.offset : wanted] for at in group[1:]]:
            _add_hits(
                others := SearchResponse(), ranking, np.array(repeats), scoring, snapshot, request
            )
            airings = iter(others.hits)
            for hit, group in islice(
                zip(response.hits, groups, strict=False), request.offset, None
            ):
                hit.repeats.extend(islice(airings, len(group) - 1))
        del response.hits[: request.offset]
        response.more = wanted < min(len(leaders), MAX_RESULTS)
        response.shots_searched, response.shots_covered = ranking.searched, ranking.covered
        response.notes.extend(_coverage_notes(shot_filter, ranking.searched, ranking.covered))
        return response

    @memory_scope()
    def _airtime(self, request: GetAirtimeRequest, snapshot: Snapshot) -> GetAirtimeResponse:
        _reserve_names(request.search)
        shot_filter = ShotFilter(request.search, snapshot)
        tally = AirtimeTally(request, shot_filter.since, shot_filter.until)
        plan = self.planner.plan(request.search, snapshot)
        if isinstance(plan.root, Then):
            raise BadInputError("a sequence has no airtime; ask for each of its steps")
        searched = covered = 0
        if plan.root:
            scoring = Scoring(plan, request.search, snapshot, self._idf)
            least = least_confidence(request.search, needs_matches=True)
            masks = shot_filter.masks(snapshot.segments)
            judged: dict[Segment, Bools | None] = {}
            for segment, allowed in masks.items():
                check_time()
                known, matched = matches(scoring, segment, least)
                matched[[row for at, row in plan.marked_wrong if at is segment]] = False
                judged[segment] = in_all([allowed, known])
                airings = airings_of(segment.table, snapshot.sources)
                tally.add(segment.table, airings, judged[segment], matched)
            searched, covered = count_allowed(masks), count_allowed(judged)
        response = GetAirtimeResponse(
            interpretation=plan.response.interpretation,
            notes=[*plan.response.notes, *_coverage_notes(shot_filter, searched, covered)],
        )
        tally.fill(response)
        return response


def _reserve_names(request: SearchRequest) -> None:
    count = len(request.channels) + len(request.folders) + len(request.selection.banks)
    reserve(count * _NAME_BYTES, f"{count:,} channels, folders and banks", "name fewer")


def _reserve_hits(count: int, plan: Plan) -> None:
    assert plan.root is not None
    each = len(steps_of(plan.root)) * _HIT_BYTES + len(plan.evidence) * _SCORE_BYTES
    reserve(max(0, count) * each, f"{count:,} hits", "ask for fewer")


def _add_hits(
    response: SearchResponse,
    ranking: Ranking,
    positions: Rows,
    scoring: Scoring,
    snapshot: Snapshot,
    request: SearchRequest,
) -> bool:
    """Returns whether any is a good match."""
    steps = steps_of(scoring.root)
    firsts, *later = map(snapshot.places, ranking.chains[positions].swapaxes(0, 1))
    raw: dict[Keyword, Doubles] = {}
    if ranking.raw:
        raw = {keyword: scores[positions] for keyword, scores in ranking.raw.items()}
    else:
        for step, places in zip(steps, [firsts, *later], strict=True):
            with memory_scope():
                found = raw_at(places, scoring)
            raw |= {keyword: found[keyword] for keyword, _ in keywords(step)}
    confidence = scoring.plan.confidence(raw)
    scores = encode_scores(raw, confidence, scoring)
    response.MergeFromString(encode_hits(firsts, scores, snapshot, request.folders))
    for places in later:
        for hit, following in zip(
            response.hits, describe(places, snapshot, request.folders), strict=True
        ):
            hit.following.append(following)
    return bool((confidence >= GOOD_MATCH).any())


def _coverage_notes(shot_filter: ShotFilter, searched: int, covered: int) -> list[str]:
    if searched == covered:
        return shot_filter.notes()
    return [
        *shot_filter.notes(),
        f"{searched - covered:,} of {searched:,} shots were left out, as they have no score for "
        "some keyword; shotsift banks apply adds it",
    ]

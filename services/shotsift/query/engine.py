"""Answers searches. Each goes through parse, plan, statistics, score and collect."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from shotsift.concepts.idf import IdfTable
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import (
    DEFAULT_RESULTS,
    GOOD_MATCH,
    MAX_NAME_CHARACTERS,
    MAX_RESULTS,
    MAX_SECOND_LOOKS,
    MAX_WITHIN_SECONDS,
)
from shotsift.core.memory import holding, memory_scope, reserve
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.index.titles import check_titles
from shotsift.query.collect.airtime import AirtimeCollector, Tally
from shotsift.query.collect.airtime_rows import AirtimeRows
from shotsift.query.collect.cursors import read_cursor
from shotsift.query.collect.pages import add_page, find_page
from shotsift.query.collect.protocol import Collector
from shotsift.query.collect.ranked import ORDERS, RankedCollector
from shotsift.query.execute import compiled
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import Matcher
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.look.model import NoLookError
from shotsift.query.look.reranking import Reranking, widened
from shotsift.query.look.sample import check_sample
from shotsift.query.look.shots import ShotLooks
from shotsift.query.parse.language import Keyword, Then, keywords, render
from shotsift.query.plan.planner import Planner
from shotsift.query.terms.protocol import Shard, Statistics
from shotsift.v1.query_pb2 import (
    FindConceptsRequest,
    FindConceptsResponse,
    GetAirtimeRequest,
    GetAirtimeResponse,
    SearchRequest,
    SearchResponse,
)

S = TypeVar("S")
P = TypeVar("P")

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
    check_titles(request.titles)
    if request.second_look > MAX_SECOND_LOOKS:
        raise BadInputError(
            f"a second look takes from 0 to {MAX_SECOND_LOOKS} shots, not {request.second_look}"
        )
    if not 0 <= request.min_confidence <= 1:
        raise BadInputError("the least confidence must be from 0 to 1")
    if not 0 <= request.within_seconds <= MAX_WITHIN_SECONDS:
        raise BadInputError(f"a sequence's wait must be up to {MAX_WITHIN_SECONDS:,} seconds")


def least_confidence(request: SearchRequest, *, needs_matches: bool) -> float:
    if request.HasField("min_confidence"):
        return request.min_confidence
    return GOOD_MATCH if needs_matches else 0.0


def execute(collector: Collector[S, P], source: S, shard: Shard) -> P:
    """Runs any collector. One process has a single shard, so there is one result to merge."""
    return collector.merge([collector.collect(source, [*shard.allowed])])


class SearchEngine:
    """It is safe to share between threads."""

    def __init__(
        self, index: Index, planner: Planner, idf: IdfTable, compile_from: int, looks: ShotLooks
    ) -> None:
        """It loads the compiled loop once the index has `compile_from` shots."""
        self._compile_from = compile_from
        self.planner = planner
        self.looks = looks
        self._index = index
        self._idf = idf

    def search(self, request: SearchRequest) -> SearchResponse:
        check_request(request)
        response, reranking = self._index.read(lambda snapshot: self._search(request, snapshot))
        if reranking:
            with holding(response.ByteSize()):
                reranking.finish(response, self.looks)
        return response

    def load(self) -> None:
        """Loads the compiled loop if the index needs it. It opens no segment."""
        if self._index.snapshot().shots >= self._compile_from:
            compiled.load()

    def warm_up(self) -> None:
        """Opens a large index's files, so that no caller waits for that."""
        snapshot = self._index.snapshot()
        if snapshot.shots >= self._compile_from and snapshot.ranges:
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
    def _search(
        self, request: SearchRequest, snapshot: Snapshot
    ) -> tuple[SearchResponse, Reranking | None]:
        _reserve_names(request)
        plan = self.planner.plan(request, snapshot)
        response, cursor = plan.response, read_cursor(request, plan) if plan.root else None
        shot_filter = ShotFilter(request, snapshot, cursor.newest_micros if cursor else math.inf)
        if plan.root is None:
            return response, None
        if cursor and cursor.hits + request.offset >= MAX_RESULTS:
            raise BadInputError(f"that offset is past the limit of {MAX_RESULTS:,} results")
        shard = Shard(snapshot, shot_filter.masks(snapshot))
        order = ORDERS[request.order](snapshot)
        matcher = Matcher(
            plan, shard, least_confidence(request, needs_matches=not order.is_by_score)
        )
        if cursor:  # So that new shots move no score between pages.
            statistics = [
                Statistics(s.minimum, s.maximum, s.total, s.shots) for s in cursor.statistics
            ]
        else:
            statistics = matcher.statistics()
        may_compile = snapshot.shots >= self._compile_from
        start = (cursor.hits if cursor else 0) + request.offset
        asked = widened(request, start) if request.second_look else request
        scorer = Scorer(matcher, statistics, asked, self._idf, may_compile=may_compile)

        def rank(limit: int) -> ScoredShots:
            return execute(RankedCollector(order, limit), scorer, shard)

        page = find_page(rank, scorer, order, None if request.second_look else cursor)
        add_page(response, page, scorer, order, newest := (cursor or snapshot).newest_micros)
        for term, weight in zip(response.terms, scorer.weights.values(), strict=True):
            term.weight = weight
        response.shots_searched = shard.shots
        response.shots_covered = shard.shots - page.shots.unknown
        response.notes.extend([*shot_filter.notes(), *_coverage_notes(matcher, page.shots.unknown)])
        if not request.second_look:
            return response, None
        return response, Reranking.of(request, response, scorer, start, newest)

    @memory_scope()
    def _airtime(self, request: GetAirtimeRequest, snapshot: Snapshot) -> GetAirtimeResponse:
        _reserve_names(search := request.search)
        shot_filter = ShotFilter(search, snapshot, keeps_parts=True)
        rows = AirtimeRows(request, shot_filter.titles)
        collector = AirtimeCollector(
            shot_filter.since, shot_filter.until, keeps_shots=bool(search.second_look)
        )
        plan = self.planner.plan(search, snapshot)
        if isinstance(plan.root, Then):
            raise BadInputError("a sequence has no airtime; ask for each of its steps")
        shard, tally = Shard(snapshot, shot_filter.masks(snapshot)), Tally()
        notes = [*plan.response.notes, *shot_filter.notes()]
        check = None
        if plan.asked:
            # Examples that only refine a query change its order, and not what matches.
            terms = {keyword: plan.terms[keyword] for keyword, _ in keywords(plan.asked)}
            matcher = Matcher(
                replace(plan, root=plan.asked, terms=terms),
                shard,
                least_confidence(search, needs_matches=True),
            )
            tally = execute(collector, matcher, shard)
            notes += _coverage_notes(matcher, tally.unknown)
            if search.second_look:
                lengths, count = rows.seconds_of_shots(tally), search.second_look
                try:
                    check = check_sample(matcher, tally.matched, lengths, count, self.looks)
                except NoLookError as error:
                    notes.append(f"the figures are unchecked: {error}")
        response = GetAirtimeResponse(
            interpretation=plan.response.interpretation, notes=notes, check=check
        )
        rows.fill(response, tally)
        return response


def _reserve_names(request: SearchRequest) -> None:
    count = len(request.channels) + len(request.folders) + len(request.selection.banks)
    reserve(count * _NAME_BYTES, f"{count:,} channels, folders and banks", "name fewer")


def _coverage_notes(matcher: Matcher, unknown: int) -> Iterator[str]:
    shard, terms = matcher.shard, matcher.plan.terms
    if exact := [keyword for keyword, term in terms.items() if term.is_exact]:
        yield from dict.fromkeys(note for k in exact for note in matcher.readers[k].notes())
        others = terms.keys() - exact
        unknown = matcher.count_unknown(shard.allowed, others) if unknown and others else 0
    if unknown:
        remedy = "shotsift banks apply NAME adds it"
        if shard.snapshot.damaged:
            remedy = "run shotsift verify --repair"
        elif shard.snapshot.salvaged:
            remedy = "index the files again that shotsift status shows as partly indexed"
        yield (
            f"{unknown:,} of {shard.shots:,} shots were left out, as they have no score for "
            f"some keyword; {remedy}"
        )

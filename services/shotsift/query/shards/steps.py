"""One shard's part in a search. `shards.proto` lists the steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.core.limits import GOOD_MATCH, MAX_RESULTS
from shotsift.core.memory import memory_scope
from shotsift.index.likeness import looks_and_lengths
from shotsift.index.moves import leaving, stamp_of, without
from shotsift.index.shards import check_count
from shotsift.index.shot_refs import key_of
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.query.collect.airtime import AirtimeCollector
from shotsift.query.collect.airtime_rows import AirtimeRows
from shotsift.query.collect.hits import add_hits, confidence_of, with_raw
from shotsift.query.collect.protocol import execute
from shotsift.query.collect.ranked import ORDERS, RankedCollector
from shotsift.query.collect.repeats import describe_airing
from shotsift.query.collect.takes import Takes
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import Matcher, least_confidence
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.look.cases import chains_of
from shotsift.query.look.questions import View
from shotsift.query.look.sample import sample_of
from shotsift.query.look.shots import ShotLooks
from shotsift.query.plan.overview import overview_of
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.coverage import measure_coverage
from shotsift.query.terms.protocol import Shard, Statistics
from shotsift.v1.query_pb2 import SearchRequest
from shotsift.v1.shards_pb2 import ShardAnswer, ShardStep


@dataclass(frozen=True)
class ServedShard:
    index: Index
    idf: IdfTable
    # The compiled loop is loaded once the shard has so many shots.
    compile_from: int
    looks: ShotLooks


class ShardSteps:
    """It serves one request, and keeps what each step works out for the later ones."""

    request: SearchRequest
    # None if nothing can match.
    plan: Plan | None

    def __init__(self, served: ServedShard, snapshot: Snapshot | None = None) -> None:
        self.served = served
        if snapshot:
            self.snapshot = snapshot

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.served.index.checked_snapshot()

    def open(self, step: ShardStep.Open, answer: ShardAnswer) -> None:
        if step.shards:
            check_count(self.snapshot, step.shards)
        answer.overview.CopyFrom(overview_of(self.snapshot, step))
        if stamp := stamp_of(self.snapshot):
            answer.moves = stamp
            answer.leaving.update(leaving(self.snapshot))

    def bind(self, step: ShardStep.Bind, answer: ShardAnswer) -> None:
        request, snapshot = self.request, self.snapshot
        stored_by = step.stored_by_micros if step.HasField("stored_by_micros") else math.inf
        self._filter = ShotFilter(request, snapshot, stored_by, keeps_parts=step.is_airtime)
        answer.sources.CopyFrom(self._filter.sources())
        if not self.plan:
            return
        shard = Shard(
            snapshot, without(self._filter.masks(snapshot), snapshot, step.hidden_sources)
        )
        self._order = ORDERS[request.order](snapshot)
        needs_matches = step.is_airtime or not self._order.is_by_score
        least = least_confidence(request, needs_matches=needs_matches)
        self._matcher, answer.shots = Matcher(self.plan, shard, least), shard.shots
        if step.needs_statistics:
            rows = [(s.minimum, s.maximum, s.total, s.shots) for s in self._matcher.statistics()]
            answer.statistics = np.array(rows, np.float64).tobytes()

    def rank(self, step: ShardStep.Rank, answer: ShardAnswer) -> None:
        served, snapshot, matcher = self.served, self.snapshot, self._matcher
        statistics = [*map(Statistics.of_message, step.statistics)]
        may_compile = snapshot.shots >= served.compile_from
        self._scorer = Scorer(
            matcher, statistics, self.request, served.idf, may_compile=may_compile
        )
        collector = RankedCollector(self._order, min(max(step.limit, 1), MAX_RESULTS + 1))
        with memory_scope():
            self._ranked = ranked = execute(collector, self._scorer, matcher.shard)
        answer.keys = ranked.keys.tobytes()
        measure_coverage(matcher, ranked.unknown, answer.coverage)
        if step.last.source_id and (last := snapshot.locate(key_of(step.last))):
            place = snapshot.segment_numbers[last[0]], last[1]
            for position in (ranked.places[:, 0] == place).all(axis=1).nonzero()[0]:
                answer.last = position

    def compare(self, step: ShardStep.Positions, answer: ShardAnswer) -> None:
        looks, lengths = looks_and_lengths(self._firsts(step.positions), self.snapshot)
        answer.looks, answer.lengths = looks.tobytes(), lengths.tobytes()

    def tell_apart(self, step: ShardStep.Positions, answer: ShardAnswer) -> None:
        places = self._firsts(step.positions)
        answer.airings.extend(describe_airing(at, self._takes, self.snapshot) for at in places)

    def page(self, step: ShardStep.Page, answer: ShardAnswer) -> None:
        scorer = self._scorer
        if step.leaders:
            leaders, shown = with_raw(self._at(step.leaders), scorer), slice(step.skipped, None)
            confidence = confidence_of(leaders, scorer)
            answer.leaders.good_match = bool((confidence >= GOOD_MATCH).any())
            add_hits(answer.leaders, leaders.at(shown), confidence[shown], scorer)
        if step.repeats:
            repeats = self._at(step.repeats)
            add_hits(answer.repeats, repeats, confidence_of(repeats, scorer), scorer)

    def chains(self, step: ShardStep.Positions, answer: ShardAnswer) -> None:
        chains = [*map(self.snapshot.places, self._at(step.positions).places)]
        answer.chains.extend(chains_of(self._matcher, chains))

    def tally(self, step: ShardStep.Tally, answer: ShardAnswer) -> None:
        matcher, own, is_sampled = self._matcher, self._filter, bool(self.request.second_look)
        rows = AirtimeRows(step, own.titles)
        collector = AirtimeCollector(own.since, own.until, keeps_shots=is_sampled)
        tally = execute(collector, matcher, matcher.shard)
        answer.cells.CopyFrom(rows.cells(tally))
        measure_coverage(matcher, tally.unknown, answer.coverage)
        self._matched, self._lengths = tally.matched, rows.seconds_of_shots(tally)
        answer.cells.matched_shots = int(np.count_nonzero(self._lengths))
        answer.cells.matched_seconds = self._lengths.sum()

    def sample(self, step: ShardStep.Sample, answer: ShardAnswer) -> None:
        answer.chains.extend(sample_of(self._matcher, self._matched, self._lengths, step.moments))

    def look(self, step: ShardStep.Look, answer: ShardAnswer) -> None:
        view = View(key_of(step.shot), tuple(step.texts), tuple(step.sought))
        answer.look.CopyFrom(self.served.looks.look(view))

    @cached_property
    def _takes(self) -> Takes:
        return Takes(self.snapshot)

    def _at(self, positions: Sequence[int]) -> ScoredShots:
        return self._ranked.at(np.array(positions[:], np.int64))

    def _firsts(self, positions: Sequence[int]) -> list[Place]:
        return self.snapshot.places(self._at(positions).places[:, 0])

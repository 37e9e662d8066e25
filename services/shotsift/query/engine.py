"""Answers searches. Each goes through parse, plan, statistics, score and collect."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from shotsift.concepts.idf import IdfTable
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import (
    DEFAULT_RESULTS,
    MAX_NAME_CHARACTERS,
    MAX_RESULTS,
    MAX_SECOND_LOOKS,
    MAX_WITHIN_SECONDS,
)
from shotsift.core.memory import holding, reserve
from shotsift.index.store import Index
from shotsift.index.titles import check_titles
from shotsift.query.execute import compiled
from shotsift.query.look.reranking import Reranking
from shotsift.query.look.shots import Look, ShotLooks
from shotsift.query.parse.language import Keyword, render
from shotsift.query.plan.examples import check_examples
from shotsift.query.plan.overview import questions_about
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.planner import Planner
from shotsift.query.shards.airtime import airtime
from shotsift.query.shards.attempts import across_shards
from shotsift.query.shards.missing import say_missing, say_scaled_without
from shotsift.query.shards.opened import OpenShards
from shotsift.query.shards.routes import Routes
from shotsift.query.shards.search import search
from shotsift.query.shards.steps import ServedShard
from shotsift.v1.query_pb2 import (
    Example,
    FindConceptsRequest,
    FindConceptsResponse,
    GetAirtimeRequest,
    GetAirtimeResponse,
    SearchRequest,
    SearchResponse,
)
from shotsift.v1.shards_pb2 import Overview

T = TypeVar("T")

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


class SearchEngine:
    """It is safe to share between threads."""

    def __init__(
        self,
        index: Index,
        planner: Planner,
        idf: IdfTable,
        compile_from: int,
        looks: ShotLooks,
        routes: Routes | None = None,
    ) -> None:
        """With `routes`, the index is the home shard, and it searches all shards.

        It loads the compiled loop once a shard has `compile_from` shots.
        """
        self.planner, self.looks = planner, looks
        self.served = ServedShard(index, idf, compile_from, looks)
        self._index, self._routes = index, routes

    def search(self, request: SearchRequest) -> SearchResponse:
        check_request(request)

        def run(shards: OpenShards) -> tuple[SearchResponse, Reranking | None, Look]:
            response, reranking = search(
                request, self._plan(request, shards), shards, self.served.idf
            )
            if lacking := shards.lacking(request):
                say_missing(response, lacking, shards.count)
            else:
                say_scaled_without(response, shards.missing, shards.count)
            return response, reranking, shards.looks

        response, reranking, look = self._across(request.examples, run)
        if reranking:
            with holding(response.ByteSize()):
                reranking.finish(response, look)
        return response

    def airtime(self, request: GetAirtimeRequest) -> GetAirtimeResponse:
        check_request(request.search)

        def run(shards: OpenShards) -> GetAirtimeResponse:
            response = airtime(request, self._plan(request.search, shards), shards)
            say_missing(response, shards.lacking(request.search), shards.count)
            return response

        return self._across(request.search.examples, run)

    def find_concepts(self, request: FindConceptsRequest) -> FindConceptsResponse:
        if not fold(request.word) or len(request.word) > MAX_NAME_CHARACTERS:
            raise BadInputError(f"give a word of up to {MAX_NAME_CHARACTERS} characters")

        def run(shards: OpenShards) -> FindConceptsResponse:
            selector = self.planner.selector(request.selection, shards.home, shards.overview)
            found = selector.describe(request.word, complete=request.complete)
            return FindConceptsResponse(concepts=found, missing_shards=shards.missing)

        return self._across((), run)

    def overview(self) -> Overview | None:
        """Gives None if a shard is missing."""
        return self._across((), lambda shards: None if shards.missing else shards.overview)

    def load(self) -> None:
        """Loads the compiled loop if the index needs it. It opens no segment."""
        if self._index.read(lambda now: now.shots) >= self.served.compile_from:
            compiled.load()

    def warm_up(self) -> None:
        """Opens a large index's files, so that no caller waits for that."""
        snapshot, shots = self._index.read(lambda now: (now, now.shots))
        if shots >= self.served.compile_from and snapshot.ranges:
            bank = snapshot.banks[max(snapshot.ranges, key=snapshot.shots_by_bank.__getitem__)]
            self.search(SearchRequest(query=render(Keyword(bank.concepts[0].name))))

    def _plan(self, request: SearchRequest, shards: OpenShards) -> Plan:
        count = len(request.channels) + len(request.folders) + len(request.selection.banks)
        reserve(count * _NAME_BYTES, f"{count:,} channels, folders and banks", "name fewer")
        return self.planner.plan(
            request, shards.home, shards.overview, lacks_shards=bool(shards.missing)
        )

    def _across(self, examples: Sequence[Example], run: Callable[[OpenShards], T]) -> T:
        check_examples(examples)
        return across_shards(self.served, self._routes, questions_about(examples), run)

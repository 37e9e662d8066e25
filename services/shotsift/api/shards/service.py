"""The API over every shard of an index."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from shotsift.api.service import QueryService
from shotsift.api.shards.asking import ask_each
from shotsift.api.shards.holders import Holders
from shotsift.api.shards.routing import Routing
from shotsift.api.status_merging import merged_status
from shotsift.client.api import Api
from shotsift.core.errors import NotFoundError
from shotsift.core.sharding import HOME_SHARD, shard_of
from shotsift.index.shards import check_count
from shotsift.index.shot_refs import NoSuchShotError
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.query.browse.merging import merged_listing
from shotsift.query.browse.shot import may_air_in_other_shards, other_airings
from shotsift.query.collect.hits import describe
from shotsift.query.engine import SearchEngine
from shotsift.query.shards.missing import say_missing
from shotsift.v1 import query_pb2 as pb

T = TypeVar("T")
# A page shows no more of a search's hits at once.
_SHOWN_HITS = 200


class ShardedService(QueryService):
    """Sends a call about one shot, source or channel to its shard, and merges lists and status.

    The calls that it inherits read `whole`, which opens every shard in this process.
    """

    def __init__(self, routing: Routing, engine: SearchEngine) -> None:
        """`engine` searches all shards."""
        super().__init__(routing.home.index, engine, routing.home.wiring)
        self.routing = routing
        self._holders = Holders(routing)

    def shard_count(self) -> int:
        return self.routing.count()

    def shard_index(self, shard: int) -> Index:
        return self.routing.local(shard).index

    def Search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        response = super().Search(request)
        if (count := self.routing.last_count) > 1:
            self._holders.learn(response.hits[:_SHOWN_HITS], count)
        return response

    def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        # The home shard comes first, so that no lag means that the others are complete too.
        count, home = self.shard_count(), super().GetStatus(request)
        others = range(HOME_SHARD + 1, count)
        answers = ask_each(self.routing, count, others, lambda api: api.GetStatus(request))
        check_count(self.index.snapshot(), count)
        status = merged_status([home, *answers.given.values()]) if others else home
        status.shards = count
        say_missing(status, answers.missing, count)
        return status

    def ListSources(self, request: pb.ListSourcesRequest) -> pb.ListSourcesResponse:
        if (count := self.shard_count()) == 1 or request.channel:
            return self._on_channel(request.channel, count).ListSources(request)
        answers = ask_each(self.routing, count, range(count), lambda api: api.ListSources(request))
        response = merged_listing(request, [*answers.given.values()])
        say_missing(response, answers.missing, count)
        return response

    def GetThumbnail(self, request: pb.ShotRef) -> pb.GetThumbnailResponse:
        return self._ask_holder(request, lambda api: api.GetThumbnail(request))

    def GetFrame(self, request: pb.GetFrameRequest) -> pb.GetFrameResponse:
        def frame(api: Api) -> pb.GetFrameResponse | NotFoundError:
            """A shard that has the shot but not the frame is still the one to answer."""
            try:
                return api.GetFrame(request)
            except NoSuchShotError:
                raise
            except NotFoundError as error:
                return error

        if isinstance(found := self._ask_holder(request.shot, frame), NotFoundError):
            raise found
        return found

    def GetShot(self, request: pb.ShotRef) -> pb.GetShotResponse:
        found = self._ask_holder(request, lambda api: api.GetShot(request))

        def airings(whole: IndexView) -> list[pb.Hit]:
            source = whole.sources.get(found.shot.source_id)
            return describe(other_airings(found.shot, source, whole), whole) if source else []

        if may_air_in_other_shards(found.shot, self.routing.last_count):
            found.airings.extend(self.whole.read(airings))
        return found

    def GetTimeline(self, request: pb.GetTimelineRequest) -> pb.GetTimelineResponse:
        if request.path:  # Its files may be on any channels.
            return super().GetTimeline(request)
        if request.source_id:
            source = pb.ShotRef(source_id=request.source_id)
            return self._ask_holder(source, lambda api: api.GetTimeline(request))
        return self._on_channel(request.channel, self.shard_count()).GetTimeline(request)

    def GetTranscript(self, request: pb.GetTranscriptRequest) -> Iterator[pb.GetTranscriptResponse]:
        def started(api: Api) -> Iterator[pb.GetTranscriptResponse]:
            pieces = api.GetTranscript(request)
            return chain([next(pieces)], pieces)

        if request.path:
            yield from super().GetTranscript(request)
        elif request.source_id:
            yield from self._ask_holder(pb.ShotRef(source_id=request.source_id), started)
        else:
            yield from self._on_channel(request.channel, self.shard_count()).GetTranscript(request)

    def _on_channel(self, channel: str, count: int) -> Api:
        if count == 1:
            return self.routing.home
        return self.routing.service(shard_of(channel, "", count), count)

    def _ask_holder(self, shot: pb.ShotRef, call: Callable[[Api], T]) -> T:
        if (count := self.shard_count()) == 1:
            return call(self.routing.home)
        return self._holders.ask(shot, count, call)

"""Finds the shard that holds a source or a shot. Their ids do not name it, so it asks them all."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from shotsift.api.shards.asking import ask_each
from shotsift.api.shards.routing import Routing
from shotsift.client.api import Api
from shotsift.core.errors import NotFoundError
from shotsift.core.sharding import shard_of
from shotsift.index.shot_refs import the_only
from shotsift.v1.query_pb2 import Hit, ShotRef

T = TypeVar("T")
_REMEMBERED_SOURCES = 50_000


class Holders:
    """Threads may share it. What it remembers is only tried first, so it may be out of date."""

    def __init__(self, routing: Routing) -> None:
        self._routing = routing
        self._shards: dict[str, int] = {}

    def learn(self, hits: Iterable[Hit], count: int) -> None:
        """A page asks next for its hits' thumbnails."""
        for hit in hits:
            if hit.channel:
                self._remember(hit.source_id, shard_of(hit.channel, "", count))

    def ask(self, shot: ShotRef, count: int, call: Callable[[Api], T]) -> T:
        """Gives the answer of the shard that has the shot or its source.

        It raises NotFoundError only if every shard could be asked.
        """
        if (known := self._shards.get(shot.source_id)) is not None:
            with suppress(NotFoundError):
                return call(self._routing.service(known, count))
        answers = ask_each(self._routing, count, range(count), call)
        if not (holders := [*answers.given]):
            raise [*answers.missing.values(), *answers.not_found.values()][0]
        shard = the_only(holders, shot)
        self._remember(shot.source_id, shard)
        return answers.given[shard]

    def _remember(self, source_id: str, shard: int) -> None:
        if len(self._shards) >= _REMEMBERED_SOURCES:
            self._shards = {}
        if source_id:
            self._shards[source_id] = shard

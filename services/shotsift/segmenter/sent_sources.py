"""Remembers what a batch has sent, for the copies that come later in it."""

from copy import copy

from shotsift.core.airings import Airing, shared_id
from shotsift.index.view import PlanningView
from shotsift.v1.records_pb2 import Source


class SentSources:
    """A batch's files as the index will have them, since it may not yet when a copy comes up."""

    def __init__(self) -> None:
        self._by_fingerprint: dict[str, dict[str, Source]] = {}
        # The latest airing of each content, by the id that its airings share.
        self._whole: dict[str, Source] = {}

    def with_content(self, snapshot: PlanningView, news: Source) -> list[Source]:
        sent = self._by_fingerprint.get(news.fingerprint, {})
        sources = {s.source_id: s for s in snapshot.sources.with_fingerprint(news.fingerprint)}
        sources |= {i: source for i, source in sent.items() if not snapshot.was_removed(source)}
        return [source for source in sources.values() if source.programme == news.programme]

    def whole(self, snapshot: PlanningView, source_id: str) -> Source | None:
        """Gives an airing with this source's shots, if the batch has sent all that it lacked."""
        source = self._whole.get(shared_id(source_id))
        return None if source is None or snapshot.was_removed(source) else source

    def without_shots(self) -> "SentSources":
        """Gives the same sources, as if none of their shots had been sent."""
        view = copy(self)
        view._whole = {}
        return view

    def add(self, snapshot: PlanningView, news: Source) -> None:
        sent = self._by_fingerprint.setdefault(news.fingerprint, {})
        paths = {at.path for at in news.locations}
        own = Source()
        for source in self.with_content(snapshot, news):
            if source.source_id == news.source_id or paths & {at.path for at in source.locations}:
                sent[source.source_id] = changed = copy(source)
                del changed.locations[:]
                changed.locations.extend(at for at in source.locations if at.path not in paths)
                own = changed if source.source_id == news.source_id else own
        own.MergeFrom(news)
        Airing.of(news).put_on(own)
        sent[news.source_id] = self._whole[shared_id(news.source_id)] = own

"""Keeps standing queries, and follows their alerts."""

from collections.abc import Iterator, Sequence
from typing import Unpack

from shotsift.client.calls.base import Calls
from shotsift.client.requests import (
    SearchOptions,
    search_request,
)
from shotsift.client.results import Alert
from shotsift.client.streams import follow_alerts
from shotsift.v1 import query_pb2 as pb


class AlertCalls(Calls):
    def save_query(self, name: str, query: str, **options: Unpack[SearchOptions]) -> str:
        """Saves a standing query, and returns how it was read."""
        saved = self.api.SaveQuery(
            pb.SavedQuery(name=name, search=search_request(query, **options))
        )
        return next((query.interpretation for query in saved.queries if query.interpretation), "")

    def watch(self, names: Sequence[str] = (), *, after: int | None = None) -> Iterator[Alert]:
        """Yields the alerts from the first `next` on, or those after `after`, through outages."""
        for response in follow_alerts(self.api, pb.WatchRequest(names=names, after=after)):
            yield from map(Alert.from_message, response.alerts)

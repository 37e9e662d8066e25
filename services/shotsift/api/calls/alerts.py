"""Keeps standing queries, and gives their alerts."""

import threading
from collections.abc import Iterator

from shotsift.alerts.alerter import Alerter, OtherShards, Queries
from shotsift.alerts.directory import Directory, is_worded, wording_of
from shotsift.alerts.listing import list_stories
from shotsift.alerts.log import AlertLog
from shotsift.alerts.marking import mark_alert
from shotsift.alerts.triage import Triage
from shotsift.alerts.watching import watch
from shotsift.api.calls.base import Calls, Wiring
from shotsift.core.errors import NotFoundError
from shotsift.core.records import query_key
from shotsift.core.sharding import HOME_SHARD, shard_of
from shotsift.index.store import Index
from shotsift.query.engine import SearchEngine
from shotsift.query.saving import changes
from shotsift.query.saving.readings import list_queries, list_readings
from shotsift.query.shards.survey import Survey
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.shards_pb2 import Overview


class AlertCalls(Calls):
    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        super().__init__(index, engine, wiring)
        self._lock = threading.Lock()
        self._alerts: AlertLog | None = None
        self._triage: Triage | None = None
        self._directory = Directory({})
        self._survey = Survey(engine.overview)

    @property
    def alerts(self) -> AlertLog:
        with self._lock:
            self._alerts = self._alerts or AlertLog(self.wiring.open_catalog("alerts"))
            return self._alerts

    def alerter(self, queries: Queries, shard: int = HOME_SHARD) -> Alerter:
        """Makes what checks one shard's new shots. Each shard needs `queries` of its own."""

        def elsewhere(channel: str) -> list[Index]:
            count = self.shard_count()
            shards = [shard_of(channel, "", count)] if channel else range(count)
            return [self.shard_index(other) for other in shards if other != shard]

        def overview() -> Overview | None:
            return self._survey.latest() if self.shard_count() > 1 else None

        log = self.alerts
        with self._lock:
            self._triage = self._triage or Triage(log)
        others = OtherShards(self._triage, elsewhere, self.whole, overview)
        return Alerter(self.shard_index(shard), log, queries, shard, others)

    def close(self) -> None:
        if self._alerts:
            self._alerts.close()
        super().close()

    def SaveQuery(self, request: pb.SavedQuery) -> pb.SavedQueries:
        with self._writer() as index:
            return self._with_marks(
                changes.save_query(index, request, self.engine.planner, self.whole.snapshot())
            )

    def EditQuery(self, request: pb.EditQueryRequest) -> pb.SavedQueries:
        with self._writer() as index:
            return self._with_marks(
                changes.edit_query(index, request, self.engine.planner, self.whole.snapshot())
            )

    def DeleteQuery(self, request: pb.DeleteQueryRequest) -> pb.SavedQueries:
        with self._writer() as index:
            changes.delete_query(index, request, self.alerts.keep_deleted)
            return self._with_marks(list_queries(index.snapshot()))

    def RestoreQuery(self, request: pb.RestoreQueryRequest) -> pb.SavedQueries:
        named = (q for q in self.alerts.deleted() if query_key(q.name) == query_key(request.name))
        if not (query := next(named, None)):
            raise NotFoundError(f"no standing query {request.name[:200]!r} was deleted lately")
        with self._writer() as index:
            changes.restore_query(index, query, self.whole.snapshot())
            return self._with_marks(list_queries(index.snapshot()))

    def ListQueries(self, request: pb.ListQueriesRequest) -> pb.SavedQueries:
        return self._with_marks(list_readings(self.whole.snapshot(), self.engine.planner))

    def Watch(self, request: pb.WatchRequest) -> Iterator[pb.WatchResponse]:
        return watch(self.alerts, self._queries, request)

    def ListStories(self, request: pb.ListStoriesRequest) -> pb.ListStoriesResponse:
        if not self.index.snapshot().meta:  # Opening the log would make a data folder.
            return pb.ListStoriesResponse()
        return list_stories(self.alerts, self._queries(), request)

    def MarkAlert(self, request: pb.MarkAlertRequest) -> pb.MarkAlertResponse:
        with self._writer() as index:
            return mark_alert(index, self.alerts, request, self.whole.snapshot())

    def _queries(self) -> Directory:
        directory, queries = self._directory, self.index.snapshot().queries
        if directory.queries is not queries:
            self._directory = directory = Directory(queries)
        return directory

    def _with_marks(self, listed: pb.SavedQueries) -> pb.SavedQueries:
        """Says what each false mark has done. Without marks, the log need not be opened."""
        if marks := [(query, mark) for query in listed.queries for mark in query.false_marks]:
            with self.alerts.stories() as stories:
                for query, mark in marks:
                    mark.embedding = b""
                    mark.held_back = stories.held_back[mark.alert.alert_id]
                    mark.in_use = is_worded(mark.alert, wording_of(query))
        return listed

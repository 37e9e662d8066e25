"""Keeps standing queries, and gives their alerts."""

import threading
from collections.abc import Iterator

from shotsift.alerts.log import AlertLog
from shotsift.api.calls.base import Calls, Wiring
from shotsift.index.store import Index
from shotsift.query import saving
from shotsift.query.engine import SearchEngine
from shotsift.v1 import query_pb2 as pb


class AlertCalls(Calls):
    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        super().__init__(index, engine, wiring)
        self._lock = threading.Lock()
        self._alerts: AlertLog | None = None

    @property
    def alerts(self) -> AlertLog:
        with self._lock:
            self._alerts = self._alerts or AlertLog(self._wiring.open_catalog("alerts"))
            return self._alerts

    def close(self) -> None:
        if self._alerts:
            self._alerts.close()
        super().close()

    def SaveQuery(self, request: pb.SavedQuery) -> pb.SavedQueries:
        with self._writer() as index:
            return saving.save_query(index, request, self.engine.planner)

    def DeleteQuery(self, request: pb.DeleteQueryRequest) -> pb.SavedQueries:
        with self._writer() as index:
            saving.delete_query(index, request.name)
            return saving.list_queries(index.snapshot())

    def ListQueries(self, request: pb.ListQueriesRequest) -> pb.SavedQueries:
        return saving.list_readings(self.index.snapshot(), self.engine.planner)

    def Watch(self, request: pb.WatchRequest) -> Iterator[pb.WatchResponse]:
        return self.alerts.watch(request)

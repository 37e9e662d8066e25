"""Answers Watch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from shotsift.alerts.directory import Directory, query_id_of
from shotsift.alerts.log import AlertLog
from shotsift.core.deadline import check_time
from shotsift.core.records import query_key
from shotsift.v1.query_pb2 import Alert, WatchRequest, WatchResponse

_ALERTS_A_MESSAGE = 200
_WAIT_SECONDS = 0.25


def watch(
    log: AlertLog, queries: Callable[[], Directory], request: WatchRequest
) -> Iterator[WatchResponse]:
    """Hands out the alerts that are sent, from a cursor on, for as long as the caller waits."""
    cursor = request.after if request.HasField("after") else _before_latest(log, request.latest)
    versions = WatchResponse(queries_version=queries().version, stories_version=log.version())
    wait = 0.0
    while True:
        check_time()
        alerts, missed = log.after(cursor, _ALERTS_A_MESSAGE, wait)
        wanted = [alert for alert in alerts if not alert.held]
        if wanted and request.names:
            wanted = _named(wanted, request.names, queries())
        missed = missed and bool(cursor)
        cursor = alerts[-1].alert_id if alerts else cursor
        if wanted or missed or not wait:
            response = WatchResponse(alerts=wanted, cursor=cursor, missed=missed)
            response.MergeFrom(WatchResponse() if wait else versions)
            yield response
        wait = _WAIT_SECONDS


def _before_latest(log: AlertLog, count: int) -> int:
    """Gives the cursor after which so many alerts were sent."""
    logged = log.latest()
    if not count:
        return logged[-1].alert_id if logged else 0
    sent = (alert.alert_id for alert in reversed(logged) if not alert.held)
    return next(islice(sent, count, None), 0)


def _named(alerts: Sequence[Alert], names: Sequence[str], queries: Directory) -> list[Alert]:
    """A name that no query has any more still finds the alerts that were raised under it."""
    ids = {query_key(name): queries.id_named(name) for name in names}
    wanted, gone = set(ids.values()), {key for key, found in ids.items() if found is None}
    return [a for a in alerts if query_id_of(a) in wanted or query_key(a.name) in gone]

"""Hands out alerts from a cursor on."""

from collections.abc import Iterator

from shotsift.alerts.log import AlertLog
from shotsift.core.deadline import check_time
from shotsift.core.records import query_key
from shotsift.v1.query_pb2 import WatchRequest, WatchResponse

_ALERTS_A_MESSAGE = 200
_WAIT_SECONDS = 0.25


def watch(log: AlertLog, request: WatchRequest) -> Iterator[WatchResponse]:
    names = set(map(query_key, request.names))
    cursor, wait = request.after, 0.0
    if not request.HasField("after"):
        skipped = log.latest()[: -request.latest or None]
        cursor = skipped[-1].alert_id if skipped else 0
    while True:
        check_time()
        alerts, missed = log.after(cursor, _ALERTS_A_MESSAGE, wait)
        wanted = [alert for alert in alerts if not names or query_key(alert.name) in names]
        missed = missed and bool(cursor)
        cursor = alerts[-1].alert_id if alerts else cursor
        if wanted or missed or not wait:
            yield WatchResponse(alerts=wanted, cursor=cursor, missed=missed)
        wait = _WAIT_SECONDS

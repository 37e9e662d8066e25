"""Marks an alert as false, or takes that back. Its query keeps the mark, so backups have it."""

from itertools import islice

from shotsift.alerts.directory import Directory, is_worded, query_id_of, wording_of
from shotsift.alerts.false_marks import false_mark, mark_like
from shotsift.alerts.log import AlertLog
from shotsift.alerts.matches import stronger_from
from shotsift.alerts.stories import REMEMBERED_ALERTS
from shotsift.core.errors import NotFoundError
from shotsift.core.records import query_key
from shotsift.index.store import Edit, Index
from shotsift.index.view import IndexView
from shotsift.v1.query_pb2 import Alert, FalseMark, MarkAlertRequest, MarkAlertResponse, SavedQuery

MOST_MARKS = 100


def mark_alert(
    index: Index, log: AlertLog, request: MarkAlertRequest, whole: IndexView
) -> MarkAlertResponse:
    """Writes to the index and then to the log. After a failure between them, it can be repeated.

    `index` is the home shard, and `whole` has the shots of all shards.
    """
    logged = log.find(request.alert_id)
    with index.edit() as edit:
        # A mark can outlast its alert.
        marked = (mark.alert for q in edit.before.queries.values() for mark in q.false_marks)
        alert = logged or next((a for a in marked if a.alert_id == request.alert_id), None)
        if not alert or not alert.story_id:
            raise NotFoundError(f"there is no alert {request.alert_id}; see shotsift stories")
        if not (query := Directory(edit.before.queries).by_id.get(query_id_of(alert))):
            response = MarkAlertResponse(effect=f"no query changed, as {alert.name!r} was deleted")
        elif request.undo:
            _store(
                edit, query, [m for m in query.false_marks if m.alert.alert_id != alert.alert_id]
            )
            effect = f"{query.name!r} no longer holds back matches like this one"
            response = MarkAlertResponse(effect=effect)
        else:
            response = _tighten(edit, log, query, alert, whole)
    log.mark(alert.alert_id, is_false=not request.undo)
    return response


def _tighten(
    edit: Edit, log: AlertLog, query: SavedQuery, alert: Alert, whole: IndexView
) -> MarkAlertResponse:
    marks, unchanged = [*query.false_marks], f"{query.name!r} is as it was"
    if not is_worded(alert, wording_of(query)):
        return MarkAlertResponse(effect=f"{unchanged}, as it had other words at the time")
    mark = next((m for m in marks if m.alert.alert_id == alert.alert_id), None)
    if not (mark := mark or false_mark(alert, whole)):
        return MarkAlertResponse(effect=f"{unchanged}, as the index no longer has the shot")
    if mark not in marks:
        mark.alert.wording = wording_of(query)
        marks.append(mark)
        _store(edit, query, marks[-MOST_MARKS:])
    recent, alike = _tried(mark, log, whole)
    what = "repeats of this footage" if alert.hit.quotes else "shots that look like this one"
    effect = f"{query.name!r} now holds back {what}"
    if (stronger := stronger_from(alert.hit.confidence)) <= 1:
        effect += f", unless their confidence reaches {stronger:.2f}"
    if recent:
        effect += f". Of its latest other alerts, that would have held back {alike} of {recent}"
    if len(marks) > MOST_MARKS:
        effect += f". A query keeps {MOST_MARKS} marks, so its oldest no longer counts"
    return MarkAlertResponse(effect=effect, recent_alerts=recent, alike_alerts=alike)


def _tried(mark: FalseMark, log: AlertLog, snapshot: IndexView) -> tuple[int, int]:
    """Counts the query's latest other alerts, and those that the mark would have held back."""
    with log.stories() as stories:
        latest = stories.newest_first([stories.of_queries([query_id_of(mark.alert)])])
        others = (
            alert
            for story in latest
            for alert in reversed(story.alerts)
            if alert.alert_id != mark.alert.alert_id
        )
        recent = [*islice(others, REMEMBERED_ALERTS)]
    # One from format 2 has no wording to compare.
    alike = (Alert(hit=alert.hit, wording=mark.alert.wording) for alert in recent)
    return len(recent), sum(mark_like(alert, [mark], snapshot) is not None for alert in alike)


def _store(edit: Edit, query: SavedQuery, marks: list[FalseMark]) -> None:
    changed = SavedQuery()
    changed.CopyFrom(query)
    changed.ClearField("false_marks")
    changed.false_marks.extend(marks)
    if changed != query:
        edit.put("query", query_key(query.name), changed.SerializeToString())

"""Says which matches a false mark holds back.

A mark never raises the query's threshold, so it cannot touch a shot that looks different.
"""

from collections.abc import Sequence

import numpy as np

from shotsift.alerts.directory import is_worded
from shotsift.alerts.matches import embedding_of, may_repeat, stronger_from
from shotsift.index.view import IndexView
from shotsift.models.spec import EXAMPLE_MIDPOINT, REPEAT_COSINE
from shotsift.v1.query_pb2 import Alert, FalseMark

_EMBEDDING_TYPE = "<f2"


def false_mark(alert: Alert, snapshot: IndexView) -> FalseMark | None:
    """Gives None if the index no longer has the alert's shot."""
    if (embedding := embedding_of(alert.hit, snapshot)) is None:
        return None
    mark = FalseMark(alert=alert, embedding=embedding.astype(_EMBEDDING_TYPE).tobytes())
    mark.alert.marked_false = True
    for bulky in ("captions", "extracted", "second_look"):
        mark.alert.hit.ClearField(bulky)
    return mark


def mark_like(alert: Alert, marks: Sequence[FalseMark], snapshot: IndexView) -> FalseMark | None:
    """Gives the newest of the marks that holds this match back."""
    hit = alert.hit
    if not marks or (embedding := embedding_of(hit, snapshot)) is None:
        return None
    for mark in reversed(marks):
        marked = mark.alert.hit
        # A studio looks the same whatever is said in it, so for words it must be the same footage.
        has_words = bool(hit.quotes or marked.quotes)
        if (
            is_worded(mark.alert, alert.wording)
            and hit.confidence < stronger_from(marked.confidence)
            and (not has_words or may_repeat(hit, marked))
            and embedding @ np.frombuffer(mark.embedding, _EMBEDDING_TYPE)
            > (REPEAT_COSINE if has_words else EXAMPLE_MIDPOINT)
        ):
            return mark
    return None

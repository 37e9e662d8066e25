"""Writes and reads the text by which a search goes on to its next page."""

import base64

import xxhash
from google.protobuf.message import DecodeError

from shotsift.core.errors import BadInputError
from shotsift.query.plan.plan import Plan
from shotsift.v1.query_pb2 import PageCursor, SearchRequest


def write_cursor(cursor: PageCursor, request: SearchRequest, plan: Plan) -> str:
    cursor.check = _check(cursor, request, plan)
    return base64.urlsafe_b64encode(cursor.SerializeToString()).decode()


def read_cursor(request: SearchRequest, plan: Plan, shards: int) -> PageCursor | None:
    if not request.cursor:
        return None
    try:
        cursor = PageCursor.FromString(base64.urlsafe_b64decode(request.cursor))
    except (ValueError, DecodeError):
        cursor = PageCursor()
    fits = (len(cursor.statistics), len(cursor.newest_micros)) == (len(plan.terms), shards)
    if not fits or cursor.check != _check(cursor, request, plan):
        raise BadInputError(
            "the cursor is of another search, or the banks or shards have changed; "
            "start from the first page"
        )
    return cursor


def _check(cursor: PageCursor, request: SearchRequest, plan: Plan) -> int:
    state, asked = PageCursor(), SearchRequest()
    state.CopyFrom(cursor)
    asked.CopyFrom(request)
    state.check = asked.limit = asked.offset = 0
    asked.cursor = ""
    concepts = repr([(term.concept, term.bank) for term in plan.response.terms]).encode()
    return xxhash.xxh3_64_intdigest(
        state.SerializeToString() + asked.SerializeToString() + concepts
    )

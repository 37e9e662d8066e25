"""Builds the requests that save and edit a standing query."""

from typing import Any

from shotsift.client.alert_results import StandingQuery
from shotsift.client.requests import SearchOptions, search_request
from shotsift.core.errors import NotFoundError
from shotsift.core.records import query_key
from shotsift.v1 import query_pb2 as pb

# The options that a standing query keeps, in its search and in that search's selection.
_SEARCH = {"channels", "folders", "titles", "min_confidence"}
_SELECTION = {"banks", "drop_unmatched", "min_similarity"}


def saved_query(
    name: str, text: str, min_seconds: float, quiet_seconds: float, options: SearchOptions
) -> pb.SavedQuery:
    search = search_request(text, **options)
    return pb.SavedQuery(
        name=name, search=search, min_seconds=min_seconds, quiet_seconds=quiet_seconds
    )


def edit_request(
    current: pb.SavedQueries, old: StandingQuery | str, text: str | None, options: SearchOptions
) -> pb.EditQueryRequest:
    """Lays the text and the options over the current query of that name."""
    if unknown := options.keys() - _SEARCH - _SELECTION:
        raise TypeError(f"a standing query has no option {min(unknown)!r}")
    name = old if isinstance(old, str) else old.name
    if not (found := [q for q in current.queries if query_key(q.name) == query_key(name)]):
        raise NotFoundError(f"there is no standing query {name[:200]!r}")
    request = pb.EditQueryRequest(name=name, query=found[0])
    query = request.query
    query.ClearField("false_marks")
    if isinstance(old, StandingQuery):
        query.query_id, query.revision = old.query_id, old.revision
    for option in options:
        holder: Any = query.search.selection if option in _SELECTION else query.search
        holder.ClearField(option)
    query.search.MergeFrom(search_request("", **options))
    if text is not None:
        query.search.query = text
    return request

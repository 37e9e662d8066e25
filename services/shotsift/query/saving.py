"""Saves and deletes standing queries. They are in the index, so backups have them."""

from shotsift.core.errors import BadInputError, NotFoundError, ShotsiftError
from shotsift.core.limits import MAX_QUERY_CHARACTERS, MAX_SAVED_QUERIES
from shotsift.core.records import query_key
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query.engine import check_request
from shotsift.query.parse.language import Then
from shotsift.query.plan.planner import Planner
from shotsift.query.plan.reading import read
from shotsift.v1.query_pb2 import SavedQueries, SavedQuery, SearchRequest, SearchResponse


def list_queries(snapshot: Snapshot) -> SavedQueries:
    return SavedQueries(queries=[query for _, query in sorted(snapshot.queries.items())])


def list_readings(snapshot: Snapshot, planner: Planner) -> SavedQueries:
    """Lists them with how each is read now. That changes with the banks, so it is not stored."""
    listed = list_queries(snapshot)
    for query in listed.queries:
        response = SearchResponse()
        try:
            read(query.search.query, planner.selector(query.search.selection, snapshot), response)
        except ShotsiftError as error:
            response.notes.append(f"it raises no alerts: {error}")
        _explain(query, response)
    return listed


def save_query(index: Index, query: SavedQuery, planner: Planner) -> SavedQueries:
    """Returns all the standing queries, of which this one says how it was read."""
    given, name = query.search, " ".join((query.name.strip() or query.search.query).split())
    check_request(given)
    if given.examples:
        raise BadInputError("a standing query takes no examples; train a concept from them")
    search = SearchRequest(
        query=given.query,
        channels=given.channels,
        folders=given.folders,
        selection=given.selection,
        min_confidence=given.min_confidence if given.HasField("min_confidence") else None,
    )
    plan = planner.plan(search, snapshot := index.snapshot())
    selector = planner.selector(search.selection, snapshot)
    if isinstance(plan.root or read(search.query, selector, SearchResponse()), Then):
        raise BadInputError("a sequence cannot be a standing query; save each of its steps")
    if snapshot.segments and not plan.root:
        raise BadInputError("all of the query's keywords would be dropped")
    if not name.isprintable() or len(name) > MAX_QUERY_CHARACTERS:
        raise BadInputError(f"a name is up to {MAX_QUERY_CHARACTERS:,} printable characters")
    with index.edit() as edit:
        old = edit.before.queries.get(query_key(name))
        if not old and len(edit.before.queries) >= MAX_SAVED_QUERIES:
            raise BadInputError(f"the limit is {MAX_SAVED_QUERIES:,} standing queries")
        # Replacing a query must not skip the shots that are yet to be checked.
        since = old.since_micros if old else edit.before.newest_micros
        if (saved := SavedQuery(name=name, search=search, since_micros=since)) != old:
            edit.put("query", query_key(name), saved.SerializeToString())
    listed = list_queries(index.snapshot())
    for stored in listed.queries:
        if query_key(stored.name) == query_key(name):
            _explain(stored, plan.response)
    return listed


def delete_query(index: Index, name: str) -> None:
    with index.edit() as edit:
        if (key := query_key(name)) not in edit.before.queries:
            raise NotFoundError(f"there is no standing query {name[:200]!r}")
        edit.put("query", key, None)


def _explain(query: SavedQuery, response: SearchResponse) -> None:
    query.interpretation = response.interpretation
    query.notes.extend(n for n in response.notes if n != f"read as {response.interpretation}")

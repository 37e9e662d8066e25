"""Saves and deletes standing queries. They are in the index, so backups have them."""

from collections.abc import Iterator

from shotsift.core.errors import BadInputError, NotFoundError, ShotsiftError
from shotsift.core.limits import MAX_QUERY_CHARACTERS, MAX_SAVED_QUERIES
from shotsift.core.records import query_key
from shotsift.index.masks import Masks
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query.engine import check_request
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.parse.language import Node, Then, keywords
from shotsift.query.plan.fields import field_term
from shotsift.query.plan.planner import Planner
from shotsift.query.plan.reading import read
from shotsift.query.terms.coverage import coverage_notes
from shotsift.v1.query_pb2 import SavedQueries, SavedQuery, SearchRequest, SearchResponse

_DAY_MICROS = 86_400 * 10**6


def list_queries(snapshot: Snapshot) -> SavedQueries:
    return SavedQueries(queries=[query for _, query in sorted(snapshot.queries.items())])


def list_readings(snapshot: Snapshot, planner: Planner) -> SavedQueries:
    """Lists them with how each is read now. That changes with the banks, so it is not stored."""
    listed, coverage = list_queries(snapshot), _Coverage(snapshot)
    for query in listed.queries:
        response, search = SearchResponse(), query.search
        try:
            root = read(search.query, planner.selector(search.selection, snapshot), response)
            response.notes.extend(coverage.notes(search, root))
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
    if isinstance(root := plan.root or read(search.query, selector, SearchResponse()), Then):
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
    plan.response.notes.extend(_Coverage(snapshot).notes(search, root))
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


class _Coverage:
    """Says how much of the latest video had no text for a query. Many queries share an answer."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._notes: dict[object, list[str]] = {}

    def notes(self, search: SearchRequest, root: Node) -> Iterator[str]:
        terms = (field_term(keyword) for keyword, _ in keywords(root) if keyword.field)
        for kinds in dict.fromkeys(term.kinds for term in terms if term.kinds):
            if (key := (kinds, *search.channels, *search.folders)) not in self._notes:
                self._notes[key] = [*coverage_notes(self._snapshot, self._latest(search), kinds)]
            yield from (f"in the last day of indexing, {note}" for note in self._notes[key])

    def _latest(self, search: SearchRequest) -> Masks:
        snapshot, since = self._snapshot, self._snapshot.newest_micros - _DAY_MICROS
        allowed = ShotFilter(search, snapshot).allowed
        return {
            segment: allowed(segment.table) & (segment.table.stored_micros > since)
            for segment in snapshot.segments
            if segment.table.newest_micros > since
        }


def _explain(query: SavedQuery, response: SearchResponse) -> None:
    query.interpretation = response.interpretation
    query.notes.extend(n for n in response.notes if n != f"read as {response.interpretation}")

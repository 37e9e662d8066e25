"""Checks a standing query, and says how it is read."""

from collections.abc import Iterator

from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.limits import MAX_QUERY_CHARACTERS
from shotsift.index.joined import parts_of
from shotsift.index.masks import Masks, count_chosen
from shotsift.index.view import IndexView
from shotsift.query.engine import check_request
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.parse.language import Node, Then, keywords
from shotsift.query.plan.fields import field_term
from shotsift.query.plan.planner import Planner
from shotsift.query.plan.reading import read
from shotsift.query.terms.coverage import Kinds, lack_in, lack_notes
from shotsift.v1.query_pb2 import SavedQueries, SavedQuery, SearchRequest, SearchResponse

_DAY_MICROS = 86_400 * 10**6
_MOST_MIN_SECONDS, _MOST_QUIET_SECONDS = 3600, 7 * 86_400


def list_queries(snapshot: IndexView) -> SavedQueries:
    return SavedQueries(queries=[query for _, query in sorted(snapshot.queries.items())])


def list_readings(snapshot: IndexView, planner: Planner) -> SavedQueries:
    """Lists them with how each is read now. That changes with the banks, so it is not stored."""
    listed, coverage = list_queries(snapshot), _Coverage(snapshot)
    for query in listed.queries:
        response, search = SearchResponse(), query.search
        try:
            root = read(search.query, planner.selector(search.selection, snapshot), response)
            response.notes.extend(coverage.notes(search, root))
        except ShotsiftError as error:
            response.notes.append(f"it raises no alerts: {error}")
        explain(query, response)
    return listed


def checked(
    query: SavedQuery, snapshot: IndexView, planner: Planner
) -> tuple[SavedQuery, SearchResponse]:
    """Gives the part of it that a user sets, and its reading. Raises BadInputError."""
    given, name = query.search, " ".join((query.name.strip() or query.search.query).split())
    check_request(given)
    if given.examples:
        raise BadInputError("a standing query takes no examples; train a concept from them")
    if not 0 <= query.min_seconds <= _MOST_MIN_SECONDS:
        raise BadInputError(f"the least duration must be from 0 to {_MOST_MIN_SECONDS:,} seconds")
    if not 0 <= query.quiet_seconds <= _MOST_QUIET_SECONDS:
        raise BadInputError("the quiet time must be from 0 seconds to a week")
    search = SearchRequest(
        query=given.query,
        channels=given.channels,
        folders=given.folders,
        titles=given.titles,
        selection=given.selection,
        min_confidence=given.min_confidence if given.HasField("min_confidence") else None,
    )
    plan = planner.plan(search, snapshot)
    selector = planner.selector(search.selection, snapshot)
    if isinstance(root := plan.root or read(search.query, selector, SearchResponse()), Then):
        raise BadInputError("a sequence cannot be a standing query; save each of its steps")
    if snapshot.segments and not plan.root:
        raise BadInputError("all of the query's keywords would be dropped")
    if not name.isprintable() or len(name) > MAX_QUERY_CHARACTERS:
        raise BadInputError(f"a name is up to {MAX_QUERY_CHARACTERS:,} printable characters")
    plan.response.notes.extend(_Coverage(snapshot).notes(search, root))
    own = SavedQuery(name=name, search=search)
    own.min_seconds, own.quiet_seconds = query.min_seconds, query.quiet_seconds
    return own, plan.response


class _Coverage:
    """Says how much of the latest video had no text for a query. Many queries share an answer."""

    def __init__(self, snapshot: IndexView) -> None:
        self._snapshot = snapshot
        self._notes: dict[object, list[str]] = {}

    def notes(self, search: SearchRequest, root: Node) -> Iterator[str]:
        terms = (field_term(keyword) for keyword, _ in keywords(root) if keyword.field)
        for kinds in dict.fromkeys(term.kinds for term in terms if term.kinds):
            if (
                key := (kinds, (*search.channels,), *search.folders, *search.titles)
            ) not in self._notes:
                self._notes[key] = [*self._lack_notes(search, kinds)]
            yield from (f"in the last day of indexing, {note}" for note in self._notes[key])

    def _lack_notes(self, search: SearchRequest, kinds: Kinds) -> Iterator[str]:
        since, lacks, shots = self._snapshot.newest_micros - _DAY_MICROS, [], 0
        for shard in parts_of(self._snapshot):
            allowed = ShotFilter(search, shard).allowed
            latest: Masks = {
                segment: allowed(segment.table) & (segment.table.stored_micros > since)
                for segment in shard.segments
                if segment.table.newest_micros > since
            }
            lacks.append(lack_in(shard, latest, kinds))
            shots += count_chosen(latest)
        return lack_notes([*map(sum, zip(*lacks, strict=True))], shots, kinds)


def explain(query: SavedQuery, response: SearchResponse) -> None:
    query.interpretation = response.interpretation
    query.notes.extend(n for n in response.notes if n != f"read as {response.interpretation}")

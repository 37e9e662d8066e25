"""Saves, edits, deletes and restores standing queries. None overwrites another's work unasked.

They write to `index`, which is the home shard, and read the shots of all shards in `whole`.
"""

import uuid
from collections.abc import Callable

from shotsift.core.errors import BadInputError, ExistsError, NotFoundError
from shotsift.core.limits import MAX_SAVED_QUERIES
from shotsift.core.records import query_key
from shotsift.index.store import Edit, Index
from shotsift.index.view import IndexView
from shotsift.query.plan.planner import Planner
from shotsift.query.saving.readings import checked, explain, list_queries
from shotsift.v1 import query_pb2 as pb

_FORMER_NAMES = 10


def save_query(
    index: Index, given: pb.SavedQuery, planner: Planner, whole: IndexView
) -> pb.SavedQueries:
    """Returns all the standing queries, of which this one says how it was read."""
    query, reading = checked(given, whole, planner)
    with index.edit() as edit:
        if not (old := edit.before.queries.get(query_key(query.name))):
            query.query_id = uuid.uuid4().hex
            _add(edit, query, whole)
        elif given.replace:
            _change(edit, old, query)
        elif not _asks_the_same(old, query):
            raise _taken(old, "choose another name, or replace it")
    return _listed(index, query.name, reading)


def edit_query(
    index: Index, request: pb.EditQueryRequest, planner: Planner, whole: IndexView
) -> pb.SavedQueries:
    given = request.query
    if not given.name.strip():
        raise BadInputError("the query needs a name")
    query, reading = checked(given, whole, planner)
    with index.edit() as edit:
        old = _stored(edit, request.name)
        if (old.query_id, old.revision) != (given.query_id, given.revision):
            raise ExistsError(
                f"someone has changed {old.name!r} since you read it, so nothing was saved; "
                f"it now asks for {old.search.query[:200]!r}"
            )
        if (other := edit.before.queries.get(query_key(query.name), old)) is not old:
            raise _taken(other, "choose another name")
        _change(edit, old, query)
    return _listed(index, query.name, reading)


def delete_query(
    index: Index, request: pb.DeleteQueryRequest, keep: Callable[[pb.SavedQuery], None]
) -> None:
    """Hands the query to `keep` first, so that it can be restored."""
    with index.edit() as edit:
        old = _stored(edit, request.name)
        if request.HasField("query_id") and request.query_id != old.query_id:
            raise ExistsError(f"someone has changed {old.name!r} since you read it, so it was kept")
        keep(old)
        edit.put("query", query_key(old.name), None)


def restore_query(index: Index, query: pb.SavedQuery, whole: IndexView) -> None:
    with index.edit() as edit:
        if other := edit.before.queries.get(query_key(query.name)):
            if other.query_id != query.query_id:
                raise _taken(other, "rename that one first")
            return
        own_id = query.query_id or query_key(query.name)
        for other in edit.before.queries.values():
            if other.query_id == own_id:
                raise ExistsError(f"it has been restored already, and is now {other.name!r}")
        _add(edit, query, whole)


def _add(edit: Edit, query: pb.SavedQuery, whole: IndexView) -> None:
    if len(edit.before.queries) >= MAX_SAVED_QUERIES:
        raise BadInputError(f"the limit is {MAX_SAVED_QUERIES:,} standing queries")
    query.since_micros = max(edit.before.newest_micros, whole.newest_micros)
    edit.put("query", query_key(query.name), query.SerializeToString())


def _change(edit: Edit, old: pb.SavedQuery, new: pb.SavedQuery) -> None:
    """It keeps its id, and so its stories, and its start, so that no unchecked shot is skipped."""
    if old.name == new.name and _asks_the_same(old, new):
        return
    old_key, new_key = query_key(old.name), query_key(new.name)
    # Format 2 stored no ids, and its alerts go by the query's name.
    new.query_id = old.query_id or old_key
    new.revision, new.since_micros = old.revision + 1, old.since_micros
    new.false_marks.extend(old.false_marks)
    former = [name for name in (*old.former_names, old.name) if query_key(name) != new_key]
    new.former_names.extend(former[-_FORMER_NAMES:])
    edit.put("query", old_key, None)
    edit.put("query", new_key, new.SerializeToString())


def _asks_the_same(one: pb.SavedQuery, other: pb.SavedQuery) -> bool:
    parts = "search", "min_seconds", "quiet_seconds"
    return all(getattr(one, part) == getattr(other, part) for part in parts)


def _stored(edit: Edit, name: str) -> pb.SavedQuery:
    if not (query := edit.before.queries.get(query_key(name))):
        raise NotFoundError(f"there is no standing query {name[:200]!r}")
    return query


def _taken(query: pb.SavedQuery, advice: str) -> ExistsError:
    return ExistsError(
        f"there is already a standing query {query.name[:200]!r}, for "
        f"{query.search.query[:200]!r}; {advice}"
    )


def _listed(index: Index, name: str, reading: pb.SearchResponse) -> pb.SavedQueries:
    listed = list_queries(index.snapshot())
    for stored in listed.queries:
        if query_key(stored.name) == query_key(name):
            explain(stored, reading)
    return listed

"""Finds standing queries by id or by name. An id outlasts a rename, and a namesake has another."""

from collections.abc import Mapping
from functools import cached_property

import xxhash

from shotsift.core.records import query_key
from shotsift.v1.query_pb2 import Alert, SavedQuery


def query_id_of(message: SavedQuery | Alert) -> str:
    """Format 2 stored no ids, so its queries and alerts go by their names."""
    return message.query_id or query_key(message.name)


def wording_of(query: SavedQuery) -> int:
    return xxhash.xxh32_intdigest(" ".join(query.search.query.split()).encode()) or 1


def is_worded(alert: Alert, wording: int) -> bool:
    """Says whether the alert was raised by those words. One from format 2 is taken to be."""
    return alert.wording in (0, wording)


class Directory:
    """The standing queries of one snapshot."""

    def __init__(self, queries: Mapping[str, SavedQuery]) -> None:
        self.queries = queries

    @cached_property
    def by_id(self) -> Mapping[str, SavedQuery]:
        return {query_id_of(query): query for query in self.queries.values()}

    @cached_property
    def version(self) -> str:
        stored = (query.SerializeToString() for _, query in sorted(self.queries.items()))
        return xxhash.xxh3_64_hexdigest(b"".join(map(xxhash.xxh3_64_digest, stored)))

    def id_named(self, name: str) -> str | None:
        """Gives the id of the query that has this name, or else of one that had it."""
        query = self.queries.get(key := query_key(name)) or self._by_former_name.get(key)
        return query_id_of(query) if query else None

    @cached_property
    def _by_former_name(self) -> Mapping[str, SavedQuery]:
        return {query_key(n): query for query in self.queries.values() for n in query.former_names}

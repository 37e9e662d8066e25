"""Filters by channel, folder and air time."""

import math

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.core.arrays import Bools, Doubles
from shotsift.core.errors import BadInputError
from shotsift.core.records import locations_under
from shotsift.index.snapshot import Snapshot
from shotsift.index.table import ShotTable
from shotsift.v1.query_pb2 import SearchRequest
from shotsift.v1.records_pb2 import Source


class ShotFilter:
    def __init__(self, request: SearchRequest, snapshot: Snapshot) -> None:
        self._sources = snapshot.sources
        self._channels = {channel.casefold() for channel in request.channels}
        self._folders = list(request.folders)
        self.since = _seconds(request.since) if request.HasField("since") else -math.inf
        self.until = _seconds(request.until) if request.HasField("until") else math.inf
        self._timed = request.HasField("since") or request.HasField("until")
        if self.since >= self.until:
            raise BadInputError("since must be earlier than until")

    @property
    def is_open(self) -> bool:
        return not (self._channels or self._folders or self._timed)

    def allowed(self, table: ShotTable) -> Bools:
        if self.is_open:
            return np.ones(table.size, np.bool_)
        allowed = np.zeros(table.size, np.bool_)
        for source_id, rows in table.rows_by_source.items():
            source, part = self._sources[source_id], slice(rows.start, rows.stop)
            if not self._is_in_place(source):
                continue
            if not self._timed:
                allowed[part] = True
            elif source.HasField("aired_at"):
                aired = _seconds(source.aired_at)
                ends_after = table.ends[part] > round(self.since - aired, 6)
                allowed[part] = ends_after & (table.starts[part] < round(self.until - aired, 6))
        return allowed

    def notes(self) -> list[str]:
        """Says why the filters may leave out more than was meant."""
        if self.is_open:
            return []
        in_place = list(filter(self._is_in_place, self._sources.values()))
        undated = sum(not source.HasField("aired_at") for source in in_place)
        if not in_place:
            return ["no indexed source is on that channel or in that folder"]
        if self._timed and undated:
            return [f"sources left out for having no air time (see index --aired-at): {undated}"]
        return []

    def _is_in_place(self, source: Source) -> bool:
        return (not self._channels or source.channel.casefold() in self._channels) and (
            not self._folders or bool(locations_under(source, self._folders))
        )


def _seconds(moment: Timestamp) -> float:
    return moment.seconds + moment.nanos / 1e9


def air_origins(table: ShotTable, snapshot: Snapshot) -> Doubles:
    """For each shot, when its source's first frame was on air in seconds since 1970, or NaN."""
    sources = [snapshot.sources[source_id] for source_id in table.rows_by_source]
    origins = [_seconds(s.aired_at) if s.HasField("aired_at") else math.nan for s in sources]
    return np.repeat(origins, [len(rows) for rows in table.rows_by_source.values()])

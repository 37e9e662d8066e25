"""Finds where a channel had got to when it was last read."""

from collections.abc import Sequence

import xxhash

from shotsift.core.records import aired_until_micros
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import Progress


def source_id(channel: str, connection: int) -> str:
    """Returns the id of a live source. A channel's later sources have greater ids."""
    return f"{xxhash.xxh32_hexdigest(channel.encode())}{connection:x}"


def resumed(progress: Progress, sources: Sequence[Source]) -> Progress:
    """Brings the stored progress up to the index, in case the lease store has lost some of it.

    It goes by the source that was read last, which after a clock has moved is not the latest.
    """
    last = max(sources, key=_connection, default=None)
    if last is not None and _connection(last) >= progress.connection:
        end = aired_until_micros(last) / 1e6
        if _connection(last) > progress.connection or end > progress.aired_until + 0.001:
            progress.connection, progress.aired_until, progress.read_at = _connection(last), end, 0
    # With no reading of the clock, air time in the future is put down to a clock that was fast.
    progress.read_at = progress.read_at or progress.aired_until
    return progress


def _connection(source: Source) -> int:
    return int(source.source_id[8:], 16)

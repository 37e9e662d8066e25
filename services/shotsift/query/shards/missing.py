"""Tells the user which shards an answer lacks."""

from collections.abc import Collection

from shotsift.runtime import metrics
from shotsift.v1 import query_pb2 as pb

_Answer = pb.SearchResponse | pb.GetAirtimeResponse | pb.GetStatusResponse | pb.ListSourcesResponse


def say_missing(response: _Answer, missing: Collection[int], count: int) -> None:
    if missing:
        metrics.PARTIAL_ANSWERS.inc()
        response.missing_shards.extend(sorted(missing))
        response.notes.insert(
            0,
            f"this answer is not whole: it lacks {_named(missing, count)}, which could not be "
            "reached; try again in a moment",
        )


def _named(shards: Collection[int], count: int) -> str:
    return f"{len(shards)} of the index's {count} shards ({', '.join(map(str, sorted(shards)))})"

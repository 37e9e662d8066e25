"""Tells the user which shards an answer lacks."""

from collections.abc import Collection

from shotsift.core.sharding import shard_of
from shotsift.v1 import query_pb2 as pb

_Answer = pb.SearchResponse | pb.GetAirtimeResponse | pb.GetStatusResponse | pb.ListSourcesResponse


def say_missing(response: _Answer, missing: Collection[int], count: int) -> None:
    if missing:
        from shotsift.runtime import metrics  # It is slow to load, and few commands get here.

        metrics.PARTIAL_ANSWERS.inc()
        response.missing_shards.extend(sorted(missing))
        response.notes.insert(
            0,
            f"this answer is not whole: it lacks {_named(missing, count)}, which could not be "
            "reached; try again in a moment",
        )


def needed(missing: Collection[int], channels: Collection[str], count: int) -> list[int]:
    """Gives those of the shards that may have shots of these channels, or of any if none is named.

    A source with no channel may be in any shard.
    """
    if not (missing and channels and all(channels)):
        return [*missing]
    return sorted({shard_of(channel, "", count) for channel in channels}.intersection(missing))


def say_scaled_without(response: pb.SearchResponse, missing: Collection[int], count: int) -> None:
    """Takes the missing shards of a search that needs none of their shots."""
    if missing and response.hits:
        response.notes.append(
            "every shot of those channels was searched, but scores and their order may change: "
            f"scores are scaled by all shards, and {_named(missing, count)} could not be reached"
        )


def _named(shards: Collection[int], count: int) -> str:
    return f"{len(shards)} of the index's {count} shards ({', '.join(map(str, sorted(shards)))})"

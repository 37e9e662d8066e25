"""Tells the user which shards an answer lacks."""

from collections.abc import Collection


def missing_note(missing: Collection[int], shards: int) -> str:
    numbers = ", ".join(map(str, sorted(missing)))
    return (
        f"this answer is not whole: it lacks {len(missing)} of the index's {shards} shards "
        f"({numbers}), which could not be reached; try again in a moment"
    )

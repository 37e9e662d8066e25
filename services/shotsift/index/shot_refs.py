"""The ways in which requests name a shot."""

from collections.abc import Sequence
from typing import TypeVar

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.index.records import ShotKey
from shotsift.v1.query_pb2 import Hit, ShotRef

T = TypeVar("T")


class NoSuchShotError(NotFoundError):
    """The shot itself is not there, as opposed to some part of it."""


def key_of(shot: ShotRef | Hit) -> ShotKey:
    return shot.source_id, shot.shot_number


def ref_of(key: ShotKey) -> ShotRef:
    return ShotRef(source_id=key[0], shot_number=key[1])


def the_only(found: Sequence[T], shot: ShotRef) -> T:
    """Takes all that the reference fits. Raises NotFoundError, or BadInputError for several."""
    if not found:
        name = f" as {shot.shot_id[:200]!r}" if shot.shot_id else ""
        raise NoSuchShotError(f"the index has no such shot{name}")
    # A source is in two shards for a moment, while it moves to its corrected channel.
    if len(found) > 1 and not shot.source_id:
        raise BadInputError(f"{len(found)} sources have a shot {shot.shot_id!r}")
    return found[0]

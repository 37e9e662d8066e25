"""Which sources have been kept for long enough, and whether removing them looks like a slip."""

import math
import os
from collections.abc import Iterable, Set
from datetime import UTC, datetime

import xxhash

from shotsift.core.records import aired_until_micros, present_locations
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import RetentionPolicy, RetentionState

DAY_SECONDS = 86_400
# A round may catch up on so much time, as after a long weekend's stop.
_CATCH_UP_SECONDS = 3 * DAY_SECONDS
_STATE_SECONDS = 3600


def is_limited(policy: RetentionPolicy) -> bool:
    return bool(policy.days or policy.days_by_channel)


def days_kept(policy: RetentionPolicy, source: Source) -> float:
    return policy.days_by_channel.get(source.channel.casefold(), policy.days)


def expires_at(policy: RetentionPolicy, source: Source) -> float:
    """In seconds since 1970. It counts from the end on air, or else from the indexing."""
    ended = source.seen_micros / 1e6
    if source.HasField("aired_at") and (source.address or source.HasField("total_shots")):
        ended = aired_until_micros(source) / 1e6
    return ended + (days_kept(policy, source) or math.inf) * DAY_SECONDS


def expired(policy: RetentionPolicy, snapshot: Snapshot, now_seconds: float) -> set[str]:
    sources = snapshot.sources.values() if is_limited(policy) else ()
    return {source.source_id for source in sources if expires_at(policy, source) < now_seconds}


def unknown_channels(policy: RetentionPolicy, snapshot: Snapshot, others: Set[str]) -> list[str]:
    """The policy's channels that are not among `others`, and that the index has never had."""
    unknown = set(policy.days_by_channel) - set(snapshot.retention.known_channels)
    if unknown:
        names = {*others, *(source.channel for source in snapshot.sources.values())}
        unknown -= {name.casefold() for name in names}
    return sorted(unknown)


def describe_excess(
    policy: RetentionPolicy, snapshot: Snapshot, doomed: Set[str], now_seconds: float
) -> str:
    """Says why removing these sources takes far more than time has moved, or "" if it does not.

    A file that was too old when it was indexed is no sign of a slip.
    """
    state, sources = snapshot.retention, [snapshot.sources[source_id] for source_id in doomed]
    if state.applied_seconds:
        last = f"the last round was on {_day(state.applied_seconds)}"
        limit = state.applied_seconds + _CATCH_UP_SECONDS
        early = sum(expires_at(state.applied, source) > limit for source in sources)
        last += ", with other settings" if state.applied != policy else ""
    else:
        last = "this is its first round"
        written = (source.seen_micros for source in snapshot.sources.values())
        limit = max([snapshot.newest_micros, *written]) / 1e6 + _CATCH_UP_SECONDS
        ends = [(source.seen_micros / 1e6, expires_at(policy, source)) for source in sources]
        overdue = now_seconds - _CATCH_UP_SECONDS
        early = sum(seen < end and not overdue < end < limit for seen, end in ends)
    if not early:
        return ""
    return (
        f"it would remove {len(doomed):,} of {len(snapshot.sources):,} sources at once; "
        f"{last}, and the clock says {_day(now_seconds)}"
    )


def next_state(
    policy: RetentionPolicy,
    snapshot: Snapshot,
    unknown: Iterable[str],
    applied_seconds: float | None,
) -> RetentionState:
    """After a round at that time, or with None after one that was held back."""
    if not is_limited(policy):
        return RetentionState()
    old = snapshot.retention
    state = RetentionState(
        wanted=policy,
        applied=old.applied,
        applied_seconds=old.applied_seconds,
        known_channels=sorted({*old.known_channels, *policy.days_by_channel} - set(unknown)),
    )
    if applied_seconds is not None and (
        old.applied != policy or abs(applied_seconds - old.applied_seconds) > _STATE_SECONDS
    ):
        state.applied.CopyFrom(policy)
        state.applied_seconds = applied_seconds
    return state


def remember_expired(edit: Edit, source_ids: Iterable[str]) -> None:
    """Notes the sources' files, so that a watched folder does not take them in again."""
    for source_id in source_ids:
        for place in present_locations(edit.before.sources[source_id]):
            edit.put("expired", _path_key(place.path), place.stamp.encode())


def has_expired(snapshot: Snapshot, path: os.PathLike[str], stamp: str) -> bool:
    """Whether retention has removed the file at this absolute path, as it is now."""
    return snapshot.expired.get(_path_key(os.fsencode(path))) == stamp


def _path_key(path: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(path)


def _day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}"

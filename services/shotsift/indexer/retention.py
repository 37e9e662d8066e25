"""Which sources have been kept for long enough, and whether removing them looks like a slip."""

import math
import os
import time
from collections.abc import Iterable, Set
from datetime import UTC, datetime

import xxhash

from shotsift.config.groups import RetentionSettings
from shotsift.core.records import present_locations
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_facts import ended_seconds
from shotsift.index.store import Edit
from shotsift.index.view import PlanningView
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import ExpiredFile, RetentionPolicy, RetentionState

DAY_SECONDS = 86_400
# A round may catch up on a long weekend's stop, or on this share of the retention if that is more.
_CATCH_UP_SECONDS, _CATCH_UP_SHARE = 3 * DAY_SECONDS, 0.1
_REMEMBER_EXPIRED_SECONDS = 365 * DAY_SECONDS
_STATE_SECONDS = 3600


def policy_of(settings: RetentionSettings) -> RetentionPolicy:
    return RetentionPolicy(
        days=settings.keep_days, days_by_channel=dict(settings.keep_channel_days)
    )


def policy_in_force(settings: RetentionSettings, snapshot: PlanningView) -> RetentionPolicy:
    """Gives a command's own policy if it has one, or else that of the index's service."""
    own = policy_of(settings)
    return own if is_limited(own) else snapshot.retention.wanted


def is_limited(policy: RetentionPolicy) -> bool:
    return bool(policy.days or policy.days_by_channel)


def days_kept(policy: RetentionPolicy, source: Source | ExpiredFile) -> float:
    return policy.days_by_channel.get(source.channel.casefold(), policy.days)


def expires_at(policy: RetentionPolicy, source: Source) -> float:
    """Gives when the source expires, in seconds since 1970."""
    return ended_seconds(source) + (days_kept(policy, source) or math.inf) * DAY_SECONDS


def expired(policy: RetentionPolicy, snapshot: Snapshot, now_seconds: float) -> set[str]:
    def limit_of(channel: str) -> float:
        days = policy.days_by_channel.get(channel.casefold(), policy.days)
        return now_seconds - (days or math.inf) * DAY_SECONDS

    return set(snapshot.sources.ended_before(limit_of) if is_limited(policy) else ())


def unknown_channels(policy: RetentionPolicy, snapshot: Snapshot, others: Set[str]) -> list[str]:
    """Gives the policy's channels that are not among `others`, and that the index has never had."""
    unknown = set(policy.days_by_channel) - set(snapshot.retention.known_channels)
    if unknown:
        names = {*others, *snapshot.sources.channels}
        unknown -= {name.casefold() for name in names}
    return sorted(unknown)


def describe_excess(
    policy: RetentionPolicy, snapshot: Snapshot, doomed: Set[str], now_seconds: float
) -> str:
    """Says why removing these sources takes far more than time has moved, or "" if it does not."""
    state, sources = snapshot.retention, [snapshot.sources[source_id] for source_id in doomed]
    since = state.applied_seconds or max(snapshot.newest_micros, snapshot.sources.newest) / 1e6

    def doubt(source: Source) -> str:
        days = days_kept(policy, source)
        share = _CATCH_UP_SHARE * days * DAY_SECONDS
        if now_seconds - since > (catch_up := max(share, _CATCH_UP_SECONDS)):
            return f"the clock has moved from {_day(since)} to {_day(now_seconds)}"
        is_overdue = expires_at(policy, source) < now_seconds - catch_up
        if not state.applied_seconds:
            return f"a retention of {days:g} days is new to this index" if is_overdue else ""
        if expires_at(state.applied, source) > now_seconds + share:
            was = days_kept(state.applied, source)
            whose = f"the retention of {source.channel}" if source.channel else "the retention"
            return f"{whose} went from {f'{was:g} days' if was else 'for ever'} to {days:g} days"
        # A file that aired long ago was indexed with a warning. No other source can be too old.
        is_dated_file = source.HasField("aired_at") and not source.address
        if not is_dated_file and expires_at(state.applied, source) < since - catch_up:
            return f"a clock that said {_day(ended_seconds(source))} has dated a new source"
        return ""

    if cause := next(filter(None, map(doubt, sources)), ""):
        return f"{cause}, so it would remove {len(doomed):,} of {len(snapshot.sources):,} sources"
    return ""


def next_state(
    policy: RetentionPolicy,
    snapshot: Snapshot,
    unknown: Iterable[str],
    applied_seconds: float | None,
) -> RetentionState:
    """Gives the state after a round at that time. The time is None if it was held back."""
    old = snapshot.retention
    if not is_limited(policy):
        return RetentionState(known_channels=old.known_channels)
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
    for source in map(edit.before.sources.__getitem__, source_ids):
        for place in present_locations(source):
            file = ExpiredFile(
                stamp=place.stamp,
                channel=source.channel,
                ended_seconds=ended_seconds(source),
                removed_seconds=time.time(),
            )
            edit.put("expired", _path_key(place.path), file.SerializeToString())


def forget_long_expired(edit: Edit, now_seconds: float) -> None:
    for key, _ in edit.before.expired.before((now_seconds - _REMEMBER_EXPIRED_SECONDS) * 1e6):
        edit.put("expired", key, None)


def has_expired(
    snapshot: PlanningView, path: os.PathLike[str], stamp: str, policy: RetentionPolicy
) -> bool:
    """Says whether retention has removed this very file, and would again. The path is absolute."""
    file = snapshot.expired.get(_path_key(os.fsencode(path)))
    if file is None or file.stamp != stamp:
        return False
    return 0 < days_kept(policy, file) * DAY_SECONDS < time.time() - file.ended_seconds


def _path_key(path: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(path)


def _day(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}"

"""Replaces the stored guide, and applies retention to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from shotsift.index.guide import Guide
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_facts import FAR
from shotsift.index.store import Edit, Index
from shotsift.index.titles import guide_of
from shotsift.v1.storage_pb2 import RetentionPolicy

_DAY_SECONDS = 86_400


def put_guide(edit: Edit, guide: Guide) -> None:
    name = edit.write_file(guide.to_arrays(), is_read_whole=True) if guide.channels else ""
    if name != edit.before.guide_file.name:
        edit.obsolete_files.update(edit.before.guide_file.names)
        edit.put("meta", "guide", name.encode() or None)


def expire_listings(
    index: Index, policy: RetentionPolicy, now_seconds: float, others: Sequence[Snapshot] = ()
) -> None:
    """Drops the programmes that are past retention, and older than their channel's video.

    All shards share the guide, so in a spread index it does nothing without the `others`.
    """

    def expire(snapshot: Snapshot) -> None:
        guide = guide_of(snapshot)
        # Waiting until a day's worth is due saves writing the file again for each programme.
        if not any(
            len(ends := guide.channels[guide_id].listings.ends) and ends[0] < time - _DAY_SECONDS
            for guide_id, time in _kept_from([snapshot, *others], policy, now_seconds).items()
        ):
            return
        with index.edit() as edit:
            guide, channels = guide_of(edit.before), {}
            for guide_id, time in _kept_from([edit.before, *others], policy, now_seconds).items():
                listings = (channel := guide.channels[guide_id]).listings
                channels[guide_id] = replace(channel, listings=listings.at(listings.ends > time))
            if channels:  # Or else it was damaged meanwhile.
                put_guide(edit, Guide(channels, guide.titles))

    now = index.snapshot()
    if (
        (policy.days or policy.days_by_channel)
        and now.guide_file.name
        and now.shards <= 1 + len(others)
    ):
        index.read(expire)


def _kept_from(
    snapshots: Sequence[Snapshot], policy: RetentionPolicy, now_seconds: float
) -> Mapping[str, float]:
    """Gives for each of the guide's channels the earliest time that any taker of it needs."""

    def limit(channel: str) -> float:
        days = policy.days_by_channel.get(channel.casefold(), policy.days)
        return now_seconds - (days or math.inf) * _DAY_SECONDS

    guide = guide_of(snapshots[0])
    mapped = (name for channel in guide.channels.values() for name in channel.mapped)
    needed = {name: limit(name) for name in (*policy.days_by_channel, *mapped)}
    for sources in (snapshot.sources for snapshot in snapshots):
        for name in (
            name for name, each in sources.channels.items() if each.sources > each.undated
        ):
            before = needed.get(name) or limit(name)
            earlier = sources.on_channel(name, until=round(max(before * 1e6, -FAR)))
            needed[name] = earlier[0].aired_at.seconds if earlier else before
    times: dict[str, float] = {}
    for name, time in needed.items():
        for guide_id in guide.ids_for(name):
            times[guide_id] = min(time, times.get(guide_id, math.inf))
    return {guide_id: times.get(guide_id, limit("")) for guide_id in guide.channels}

"""Describes the stored guide's channels, and removes them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.limits import AIR_SECONDS
from shotsift.core.times import check_period
from shotsift.index.guide import Guide, channel_key
from shotsift.index.guide_edits import put_guide
from shotsift.index.joined import parts_of
from shotsift.index.store import Index
from shotsift.index.titles import DAMAGED, first_few, guide_of
from shotsift.index.view import IndexView
from shotsift.v1 import query_pb2 as pb


def list_guide(snapshot: IndexView) -> pb.ListGuideResponse:
    if snapshot.guide_file.name in snapshot.damaged:
        return pb.ListGuideResponse(notes=[DAMAGED])
    return describe(guide := guide_of(snapshot), snapshot, guide.channels)


def describe(guide: Guide, snapshot: IndexView, ids: Collection[str]) -> pb.ListGuideResponse:
    mapped = [name for channel in guide.channels.values() for name in channel.mapped]
    indexed = sorted(
        {name for part in parts_of(snapshot) for name in part.sources.channels if name}
    )
    ours = sorted({name.casefold(): name for name in (*mapped, *indexed)}.values())
    takers, response = defaultdict(list), pb.ListGuideResponse()
    for name in ours:
        for guide_id in guide.ids_for(name):
            takers[guide_id].append(name)
    for guide_id in sorted(ids):
        names, (starts, ends, _) = guide.channels[guide_id].names, guide.channels[guide_id].listings
        channel = response.channels.add(
            id=guide_id, display_names=names, channels=takers[guide_id], programmes=len(starts)
        )
        if len(starts):
            channel.since.seconds, channel.until.seconds = int(starts[0]), int(ends[-1])
    if guide.channels and (others := [name for name in ours if not guide.ids_for(name)]):
        response.notes.append(f"no titles for {first_few(others)}; map a guide's channel to each")
    return response


def ids_named(guide: Guide, name: str) -> list[str]:
    """Finds the guide's channels by an id, or else by a display name."""
    if name in guide.channels:
        return [name]
    return sorted(guide.ids_by_name.get(channel_key(name), ()))


def remove_guide(index: Index, request: pb.RemoveGuideRequest) -> pb.RemoveGuideResponse:
    if bool(request.channels) == request.all_channels:
        raise BadInputError("name the channels whose titles to remove, or else ask for all")
    since = request.since.seconds if request.HasField("since") else AIR_SECONDS.start
    until = request.until.seconds if request.HasField("until") else AIR_SECONDS.stop
    check_period(since, until)
    with index.edit() as edit:
        guide, removed = guide_of(edit.before), 0
        if edit.before.guide_file.name in edit.before.damaged and request.channels:
            raise BadInputError(DAMAGED)
        channels, named = dict(guide.channels), set[str]()
        for name in request.channels:
            found = [name] if name in channels else guide.ids_for(name) or ids_named(guide, name)
            if not found:
                raise NotFoundError(f"the guide has nothing for {name[:80]!r}")
            named.update(found)
        for guide_id in named or guide.channels:
            listings = channels[guide_id].listings
            removed += int(((listings.ends > since) & (listings.starts < until)).sum())
            if request.HasField("since") or request.HasField("until"):
                rest = listings.outside(np.array([since]), np.array([until]))
                channels[guide_id] = replace(channels[guide_id], listings=rest)
            else:
                del channels[guide_id]
        put_guide(edit, Guide(channels, guide.titles))
    return pb.RemoveGuideResponse(programmes=removed)

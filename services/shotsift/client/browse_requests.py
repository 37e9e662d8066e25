"""Builds the requests for timelines and listings, and walks through their pages."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from shotsift.client.api import Api
from shotsift.client.browsing import ListedFile
from shotsift.client.requests import Folder, file_path, listed, timestamp, utf8_required
from shotsift.client.results import Hit
from shotsift.core.errors import BadInputError
from shotsift.core.times import Time
from shotsift.v1 import query_pb2 as pb

PAGE_ROWS = 1000
# A hit for its source, a listed file, or the path of a file or a folder at the server.
Browsed = Hit | ListedFile | Folder | None


class SpanOptions(TypedDict, total=False):
    channel: str
    since: Time | None
    until: Time | None
    titles: str | Sequence[str]
    overlaps: bool


class TimelineOptions(SpanOptions, total=False):
    """The page lies at a `cursor`, `at` a time, a hit or a source's second, or is the `latest`."""

    limit: int
    cursor: str
    at: Time | Hit | float
    latest: bool
    summary: bool


class ListingOptions(TypedDict, total=False):
    containing: str
    since: Time | None
    until: Time | None


def timeline_request(source: Browsed, **options: Unpack[TimelineOptions]) -> pb.GetTimelineRequest:
    if unknown := options.keys() - TimelineOptions.__optional_keys__:
        raise TypeError(f"a timeline has no option {min(unknown)!r}")
    if not 1 <= (limit := options.get("limit", 100)) <= PAGE_ROWS:
        raise BadInputError(f"the limit must be from 1 to {PAGE_ROWS:,}, not {limit}")
    with utf8_required():
        request = pb.GetTimelineRequest(
            channel=options.get("channel", ""),
            since=timestamp(options.get("since")),
            until=timestamp(options.get("until")),
            titles=listed(options.get("titles", ())),
            overlaps=options.get("overlaps", False),
            limit=limit,
            summary=options.get("summary", False),
        )
        at = options.get("at")
        if cursor := options.get("cursor"):
            request.cursor = cursor
        elif isinstance(at, Hit) and source is None and not request.channel:
            if at.channel and at.aired_at:
                request.channel = at.channel
                request.MergeFrom(_at(at.aired_at))
            else:
                request.source_id, request.at_seconds = at.source_id, at.start
        elif isinstance(at, Hit):
            request.MergeFrom(_at(at.aired_at or at.start))
        elif at is not None:
            request.MergeFrom(_at(at))
        elif options.get("latest"):
            request.latest = True
    if isinstance(source, Hit | ListedFile):
        request.source_id = source.source_id
    elif source is not None:
        is_folder = Path(source).is_dir()
        request.path = os.fsencode(os.path.realpath(source)) if is_folder else file_path(source)
    return request


def _at(at: Time | float) -> pb.GetTimelineRequest:
    if isinstance(at, int | float):
        return pb.GetTimelineRequest(at_seconds=at)
    return pb.GetTimelineRequest(at=timestamp(at))


def timeline_pages(api: Api, request: pb.GetTimelineRequest) -> Iterator[pb.GetTimelineResponse]:
    """Yields each page to the end of the span. Only the first has the summary."""
    yield (page := api.GetTimeline(request))
    while page.more:
        request.cursor, request.summary = page.next_cursor, False
        yield (page := api.GetTimeline(request))


def listing_pages(
    api: Api,
    listing: pb.Listing.ValueType,
    channel: str = "",
    time_zone: str = "",
    **options: Unpack[ListingOptions],
) -> Iterator[pb.ListSourcesResponse]:
    if unknown := options.keys() - ListingOptions.__optional_keys__:
        raise TypeError(f"a listing has no option {min(unknown)!r}")
    with utf8_required():
        request = pb.ListSourcesRequest(
            listing=listing,
            channel=channel,
            containing=options.get("containing", ""),
            since=timestamp(options.get("since")),
            until=timestamp(options.get("until")),
            time_zone=time_zone,
            limit=PAGE_ROWS,
        )
    yield (page := api.ListSources(request))
    while page.next_cursor:
        request.cursor = page.next_cursor
        yield (page := api.ListSources(request))

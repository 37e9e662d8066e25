"""Lists the index's files, its channels, or a channel's days."""

import base64
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.folding import without_accents
from shotsift.core.zones import zone_named
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_choice import ALWAYS, by_path
from shotsift.index.source_facts import FAR
from shotsift.query.browse.channels import Channel, channel_named, channels_of, length_of
from shotsift.query.browse.recordings import Recordings, period_of
from shotsift.query.browse.totals import AirTotal, total_of
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Source

MAX_PAGE, _DEFAULT_PAGE = 1000, 100

# Each row comes with the key from which a page that starts with it is found.
Row = tuple[bytes, pb.ListSourcesResponse]
_Rows = Iterator[Row]


def page_size(limit: int) -> int:
    if limit > MAX_PAGE:
        raise BadInputError(f"a page has at most {MAX_PAGE:,} rows, not {limit:,}")
    return limit or _DEFAULT_PAGE


def is_whole(source: Source, snapshot: Snapshot) -> bool:
    return snapshot.is_complete(source) and source.source_id not in snapshot.salvaged


def list_sources(request: pb.ListSourcesRequest, snapshot: Snapshot) -> pb.ListSourcesResponse:
    listers = {pb.LISTING_FILES: _files, pb.LISTING_CHANNELS: _channels, pb.LISTING_DAYS: _days}
    if request.listing not in listers:
        raise BadInputError(f"there is no listing numbered {request.listing}")
    rows = listers[request.listing](request, read_key(request.cursor), snapshot)
    return page_of(rows, request.limit)


def page_of(rows: Iterable[Row], limit: int) -> pb.ListSourcesResponse:
    rows, response = iter(rows), pb.ListSourcesResponse()
    for _, row in islice(rows, page_size(limit)):
        response.MergeFrom(row)
    for key, _ in islice(rows, 1):
        response.next_cursor = _cursor(key)
    return response


def read_key(cursor: str) -> bytes:
    try:
        return base64.b64decode(cursor, b"-_", validate=True)
    except ValueError:
        raise BadInputError("that is not a listing's cursor") from None


def _cursor(key: bytes) -> str:
    return base64.urlsafe_b64encode(key).decode()


def _files(request: pb.ListSourcesRequest, first: bytes, snapshot: Snapshot) -> _Rows:
    since, until = period_of(request)
    channel, wanted = request.channel.casefold(), without_accents(request.containing)
    periods = {
        name: ALWAYS if (since, until) == (-FAR, FAR) else (since, until)
        for name in snapshot.sources.channels
        if channel in ("", name.casefold())
    }
    for key, source_id in by_path(snapshot.sources, periods, first):
        check_time()
        shown = key[: key.index(0)].decode(errors="backslashreplace")
        if wanted and wanted not in without_accents(shown):
            continue
        source = snapshot.sources[source_id]
        seconds, is_dated = length_of(source, snapshot), source.HasField("aired_at")
        start = source.aired_at.ToMicroseconds()
        if (since, until) == (-FAR, FAR) or (is_dated and since - seconds * 1e6 < start < until):
            row = pb.ListedFile(
                source_id=source_id,
                source=shown,
                channel=source.channel,
                aired_at=source.aired_at if is_dated else None,
                seconds=seconds,
                shots=snapshot.shots_by_source[source_id],
                complete=is_whole(source, snapshot),
                programme=source.programme,
                cursor=_cursor(key),
            )
            yield key, pb.ListSourcesResponse(files=[row])


def _channels(request: pb.ListSourcesRequest, first: bytes, snapshot: Snapshot) -> _Rows:
    period, only, wanted = (
        period_of(request),
        request.channel.casefold(),
        without_accents(request.containing),
    )
    for name, spellings in sorted(channels_of(snapshot).items()):
        if name.encode() < first or only not in ("", name) or wanted not in without_accents(name):
            continue
        check_time()
        air = _air_total(channel := Channel(snapshot, spellings), *period)
        row = pb.ListedChannel(
            name=channel.name,
            shots=sum(snapshot.shots_by_channel[spelling] for spelling in spellings),
            seconds=air.micros / 1e6,
            live=bool(channel.summary.live),
            undated_files=channel.summary.undated,
        )
        if air.micros:
            row.aired_from.FromMicroseconds(air.start)
            row.aired_until.FromMicroseconds(air.end)
        if air.micros or period == (-FAR, FAR):
            yield name.encode(), pb.ListSourcesResponse(channels=[row])


def _air_total(channel: Channel, since: int, until: int) -> AirTotal:
    if (since, until) == (-FAR, FAR) and not channel.summary.unmeasured:
        return total_of(channel, AirTotal())
    starts, ends = Recordings(channel, since, until, overlaps=False).covered(since, until)
    micros = int((ends - starts).sum())
    return AirTotal(micros, int(starts[0]), int(ends[-1])) if micros else AirTotal()


def _days(request: pb.ListSourcesRequest, first: bytes, snapshot: Snapshot) -> _Rows:
    if not request.channel:
        raise BadInputError("days are those of one channel; name it")
    zone, (since, until) = zone_named(request.time_zone), period_of(request)

    def midnight(day: date) -> int:
        return round(datetime.combine(day, time(), zone).timestamp()) * 10**6

    try:
        if first:
            until = min(until, midnight(date.fromisoformat(first.decode()) + timedelta(1)))
    except (ValueError, OverflowError):
        raise BadInputError("that is not a listing's cursor") from None
    channel = channel_named(snapshot, request.channel)
    starts, ends = Recordings(channel, since, until, overlaps=False).covered(since, until)
    while count := int(starts.searchsorted(until)):
        until = min(until, int(ends[count - 1]))
        day = datetime.fromtimestamp((until - 1) // 10**6, zone).date()
        # Where clocks go back over midnight, the day's start could lie ahead.
        start = min(midnight(day), until - 1)
        own = slice(ends.searchsorted(start, "right"), count)
        micros = (ends[own].clip(max=until) - starts[own].clip(min=start)).sum()
        row, until = pb.ListedDay(day=day.isoformat(), seconds=micros / 1e6), start
        yield row.day.encode(), pb.ListSourcesResponse(days=[row])

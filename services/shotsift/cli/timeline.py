"""Lists the shots of channels or files in air order, for a search that has no query."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from shotsift.cli.fitting import Row, print_fitted, terminal_width
from shotsift.cli.hits import PLACE_COLUMNS, local_time, place_cells
from shotsift.cli.lists import export_hits
from shotsift.cli.options import named_path
from shotsift.cli.text import clock, say
from shotsift.client.api import Api
from shotsift.client.browse_requests import PAGE_ROWS, timeline_request
from shotsift.client.browsing import Gap, TimelineShot, TimelineSummary
from shotsift.client.calls.browse import BrowseCalls
from shotsift.client.plain import to_json
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_RESULTS
from shotsift.core.records import said_text, screen_text
from shotsift.v1 import query_pb2 as pb

_TERMINAL_SHOTS = 100
_NEED_A_QUERY = ("min_confidence", "second_look", "group_repeats", "within", "unlike")


def list_shots(api: Api, arguments: Namespace, limit: int | None) -> None:
    """With no limit it lists them all, unless it prints a table to a terminal."""
    for name in (*_NEED_A_QUERY, "save_concept"):
        if getattr(arguments, name):
            raise BadInputError(f"--{name.replace('_', '-')} needs a query or an example")
    if arguments.offset < 0:
        raise BadInputError(f"the offset cannot be {arguments.offset}")
    is_table = arguments.format != "json" and not arguments.export
    if not limit and is_table and terminal_width():
        limit = _TERMINAL_SHOTS
    most = arguments.offset + limit if limit else None
    closing: list[str] = []
    entries = _entries(api, arguments, most, is_table, closing)
    entries = islice(entries, arguments.offset, None)
    if arguments.export:
        export_hits(api, [e.shot for e in islice(entries, MAX_RESULTS + 1)], arguments.export)
    else:
        _print_shots(entries, arguments, is_table)
    for note in closing:
        say(note)


def _print_shots(entries: Iterator[pb.TimelineShot], arguments: Namespace, is_table: bool) -> None:
    rows: list[Row] = []
    for rank, entry in enumerate(entries, arguments.offset + 1):
        shown = TimelineShot.of(entry, rank)
        if is_table:
            gap = [[f"-- {gap_text(shown.gap_before)}"]] if shown.gap_before else []
            names = ", ".join(concept.name for concept in shown.concepts)
            texts = names, said_text(entry.shot), screen_text(entry.shot)
            own = [*place_cells(shown.shot), shown.shot.title or "", *texts]
            rows += [own, *gap] if arguments.sort == "newest" else [*gap, own]
        else:
            more = {"concepts": shown.concepts, "gap_before": shown.gap_before}
            print(to_json(vars(shown.shot) | {"score": None, "confidence": None} | more))
    below = "concepts", "said", "on screen"
    optional = "end", "source" if arguments.channel else "channel", "start", "title", "channel"
    print_fitted([*PLACE_COLUMNS, "title", *below], rows, optional=optional, below=below)


def gap_text(gap: Gap) -> str:
    start = f" from {local_time(gap.start)}" if gap.start else ""
    return f"a gap of {clock(gap.seconds)}{start}: {gap.reason}"


def _entries(
    api: Api, arguments: Namespace, most: int | None, summary: bool, closing: list[str]
) -> Iterator[pb.TimelineShot]:
    """Yields up to `most` shots, and says their notes. `closing` gets those that go last."""
    requests, is_backward = _requests(api, arguments, summary), arguments.sort == "newest"
    if arguments.cursor and len(requests) > 1:
        raise BadInputError("--cursor goes with one channel or one path")
    count, cursor = 0, ""
    for request in requests:
        if count == most:
            closing.append("note: the limit was reached before every channel and path was listed")
            return
        is_first = True
        while (is_first or cursor) and count != most:
            request.limit = min(PAGE_ROWS, most - count) if most else PAGE_ROWS
            page = api.GetTimeline(request)
            for note in _notes(page, request.channel) if is_first else ():
                say(note)
            yield from reversed(page.shots) if is_backward else page.shots
            cursor = page.previous_cursor if is_backward else page.next_cursor * page.more
            request.cursor, request.summary, is_first = cursor, False, False
            count += len(page.shots)
    if cursor:
        closing.append(f"there are more; the next page: --cursor {cursor}")
    elif not count:
        closing.append("note: no shot passes the filters")


def _requests(api: Api, arguments: Namespace, summary: bool) -> list[pb.GetTimelineRequest]:
    channels = arguments.channel
    if not (channels or arguments.folder):
        listed = BrowseCalls(api).channels(since=arguments.since, until=arguments.until)
        channels = [channel.name for channel in listed]
    paths: list[Path | None] = [*map(named_path, arguments.folder)]
    scopes = product(paths or [None], channels or [""])
    return [
        timeline_request(
            path,
            channel=channel,
            since=arguments.since,
            until=arguments.until,
            titles=arguments.title,
            overlaps=arguments.overlaps,
            cursor="" if arguments.cursor == "start" else arguments.cursor,
            latest=arguments.sort == "newest",
            summary=summary and arguments.cursor in ("", "start"),
        )
        for path, channel in scopes
        if path or channels
    ]


def _notes(page: pb.GetTimelineResponse, channel: str) -> Iterator[str]:
    if page.summary.shots:
        whole, label = TimelineSummary.of(page.summary), f"{channel}: " if channel else ""
        gaps = f", and {clock(whole.gap_seconds)} in gaps" if whole.gaps else ""
        yield f"{label}{whole.shots:,} shots in {clock(whole.seconds)}{gaps}"
        if whole.concepts:
            yield "most seen: " + ", ".join(f"{c.name} {c.share:.0%}" for c in whole.concepts)
    yield from (f"note: {note}" for note in page.notes)

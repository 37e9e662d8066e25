"""Prints the state of the index, its channels and its queues."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC
from functools import partial
from operator import attrgetter

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.api.status_merging import merged_status
from shotsift.app.status import measuring_lag, read_status
from shotsift.app.storage import index_place, open_shards
from shotsift.cli.connection import connect
from shotsift.cli.fitting import fitted_lines, terminal_width
from shotsift.cli.hits import local_time
from shotsift.cli.options import INDEX, KAFKA, SERVER, add_json, add_settings
from shotsift.cli.text import clock, printable, say
from shotsift.config.settings import Settings
from shotsift.core.errors import RetryError
from shotsift.core.records import KIND_NAMES
from shotsift.v1.query_pb2 import GetStatusResponse, SourceStatus

_WATCH_SECONDS = 1.0
_RATE_SAMPLES = 30
_GAPS_SHOWN, _ROWS_SHOWN = 3, 10
_SOURCE_FIELDS = [*SourceStatus.DESCRIPTOR.fields_by_name]
_source_values = attrgetter(*_SOURCE_FIELDS)

EXAMPLES = """
shotsift status
shotsift status --all
shotsift status --watch
shotsift status --server 127.0.0.1:50051 --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_json(parser, "print one object")
    parser.add_argument("--watch", action="store_true", help="keep it up to date until stopped")
    parser.add_argument("--all", action="store_true", help="list every file and channel")
    parser.add_argument("--brief", action="store_true", help="leave the files out of --json")
    add_settings(parser, *SERVER, *INDEX, *KAFKA)


def run(arguments: Namespace, settings: Settings) -> int:
    place = settings.server or index_place(settings)
    is_brief = arguments.brief if arguments.format == "json" else not arguments.all
    with _reader(settings) as reader:
        read = partial(reader, brief=is_brief)
        if arguments.watch:
            with suppress(KeyboardInterrupt):
                _watch_json(read) if arguments.format == "json" else _watch(read, place)
        elif arguments.format == "json":
            print(json.dumps(status := read(), default=_plain))
        else:
            status = read()
            if is_brief and 0 < status.files <= _ROWS_SHOWN:
                status = reader(brief=False)
            most = _ROWS_SHOWN if is_brief else None
            tables = _channels(status, most), _live(status), _sources(status), bank_lines(status)
            parts = _summary(status, place), *tables
            print("\n".join(line for part in parts for line in part))
    for note in () if arguments.watch else status.notes:
        say(f"note: {note}")
    return 0


@contextmanager
def _reader(settings: Settings) -> Iterator[Callable[..., GetStatusResponse]]:
    if settings.server:
        with connect(settings) as client:
            yield client.status
        return
    # Not by the API, since importing the search engine would slow the command.
    with open_shards(settings) as shards, measuring_lag(settings) as measure:

        def read(brief: bool) -> GetStatusResponse:
            parts = [
                read_status(settings, index, measure if index is shards.home else dict, brief=brief)
                for index in shards
            ]
            status = merged_status(parts)
            status.shards = len(shards.snapshots())  # It raises if a spread is moving sources.
            return status

        yield read


def _watch_json(read: Callable[[], GetStatusResponse]) -> None:
    while True:
        print(json.dumps(read(), default=_plain), flush=True)
        time.sleep(_WATCH_SECONDS)


def _watch(read: Callable[[], GetStatusResponse], place: str) -> None:
    from rich.live import Live
    from rich.text import Text

    history: deque[tuple[float, Counter[str]]] = deque(maxlen=_RATE_SAMPLES)
    with Live(auto_refresh=False) as screen:
        while True:
            try:
                status = read()
                history.append((time.monotonic(), Counter(dict(status.shots_by_channel))))
                lines = [*_summary(status, place), *_rates(history[0], history[-1]), *_live(status)]
            except RetryError as error:
                lines = [printable(f"{error}; trying again")]
            screen.update(Text("\n".join(lines)), refresh=True)
            if not screen.console.is_interactive:
                print("\n".join([*lines, ""]), flush=True)
            time.sleep(_WATCH_SECONDS)


def _plain(value: Message | list[Message]) -> object:
    """Converts a message for json.dumps. Protobuf's own JSON would make the counts strings."""
    if type(value) is SourceStatus:  # There may be a million, and no field of theirs is optional.
        return dict(zip(_SOURCE_FIELDS, _source_values(value), strict=True))
    if isinstance(value, Timestamp):
        return value.ToJsonString()
    if not isinstance(value, Message):
        return dict(value) if isinstance(value, Mapping) else list(value)
    return {
        name: None if field.has_presence and not value.HasField(name) else getattr(value, name)
        for name, field in value.DESCRIPTOR.fields_by_name.items()
    }


def _summary(status: GetStatusResponse, place: str) -> list[str]:
    lines = [
        f"Index:  {place} (format {status.format})",
        f"Model:  {status.model or 'none yet'}",
        f"Shots:  {status.shots:,}",
    ]
    if status.shards > 1:
        missing = ", ".join(f"shard {shard}" for shard in status.missing_shards)
        lines.append(f"Shards: {status.shards}" + f"; missing: {missing}" * bool(missing))
    if status.files:
        partly = status.partly_indexed_files
        counts = f"{status.files:,}" + f", of which {partly:,} partly indexed" * bool(partly)
        lines.append(f"Files:  {counts}" + "; --all lists them" * (not status.sources))
    if status.shots:
        kinds = (f"{kind} {status.shots_by_text[kind]:,}" for kind in KIND_NAMES.values())
        lines.append(f"Text:   shots with {', '.join(kinds)}")
    if left := status.segments_to_migrate:
        lines.append(f"Older:  segments to migrate: {left:,}; run shotsift compact, or a service")
    if status.damaged_files:
        lines.append(
            f"Damage: files: {status.damaged_files:,}; shots set aside: "
            f"{status.shots_set_aside:,}; run shotsift verify --repair"
        )
    if status.groups:
        lines.append("Lag:    " + ", ".join(f"{g.name} {g.lag:,}" for g in status.groups))
    elif not status.HasField("lag"):
        lines.append("Lag:    unknown, as Kafka does not answer")
    return [printable(line) for line in lines]


def _rates(first: tuple[float, Counter[str]], last: tuple[float, Counter[str]]) -> list[str]:
    seconds = last[0] - first[0]
    rows = [
        [
            name or "(none)",
            f"{shots:,}",
            f"{(shots - first[1][name]) / seconds:.1f}" if seconds else "",
        ]
        for name, shots in sorted(last[1].items())
    ]
    return _table(["channel", "shots", "shots a second"], rows)


def _channels(status: GetStatusResponse, most: int | None) -> list[str]:
    counts = Counter({name: n for name, n in sorted(status.shots_by_channel.items()) if name})
    rows = [[name, f"{shots:,}"] for name, shots in counts.most_common(most)]
    others = len(counts) - len(rows)
    return _table(["channel", "shots"], rows) + [f"and {others:,} more"] * bool(others)


def _live(status: GetStatusResponse) -> list[str]:
    channels = [
        [
            *(c.name, c.address, c.state),
            local_time(c.down_since.ToDatetime(UTC)) if c.HasField("down_since") else "",
            *(clock(c.seconds), clock(c.gap_seconds + c.ongoing_gap.seconds)),
            f"{c.shed_shots:,}",
        ]
        for c in status.channels
    ]
    gaps = [
        [
            c.name,
            local_time(gap.start.ToDatetime(UTC)),
            clock(gap.seconds) + " so far" * gap.ongoing,
            gap.reason,
        ]
        for c in status.channels
        for gap in [*c.gaps[-_GAPS_SHOWN:], c.ongoing_gap]
        if gap.HasField("start")
    ]
    totals = "indexed", "in gaps", "shots shed"
    return [
        *_table(["channel", "source", "state", "down since", *totals], channels),
        *_table(["channel", "gap from", "lasting", "because"], gaps),
    ]


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = fitted_lines(header, rows, terminal_width(), optional=["indexed"], below=["because"])
    return ["", *lines] if rows else []


def _sources(status: GetStatusResponse) -> list[str]:
    rows = [[s.source, s.channel, f"{s.shots:,}", _state(s)] for s in status.sources]
    return _table(["source", "channel", "shots", "state"], rows)


def bank_lines(status: GetStatusResponse) -> list[str]:
    rows = [[b.name, b.version, b.kind, f"{b.concepts:,}", f"{b.shots:,}"] for b in status.banks]
    return _table(["bank", "version", "kind", "concepts", "shots"], rows)


def _state(source: SourceStatus) -> str:
    progress = "indexed" if source.complete else "partly indexed"
    return progress if source.online else f"{progress}, file not found"

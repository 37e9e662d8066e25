"""shotsift status"""

import json
from argparse import Namespace

from google.protobuf.message import Message

from shotsift.app.settings import Settings
from shotsift.app.storage import open_index
from shotsift.cli.text import print_table, printable
from shotsift.client import Client
from shotsift.query.status import describe
from shotsift.v1.query_pb2 import GetStatusResponse, SourceStatus


def run(arguments: Namespace, settings: Settings) -> int:
    if settings.server:
        with Client(settings.server, timeout_seconds=settings.timeout) as client:
            status = client.status()
    else:
        with open_index(settings) as index:
            status = index.read(lambda snapshot: describe(snapshot, lag=0))
    if arguments.format == "json":
        print(json.dumps(status, default=_plain))
    else:
        _print(status, settings.server or str(settings.data))
    return 0


def _plain(value: Message | list[Message]) -> object:
    """Protobuf's own JSON would turn the 64-bit counts into strings."""
    if isinstance(value, Message):
        return {name: getattr(value, name) for name in value.DESCRIPTOR.fields_by_name}
    return list(value)


def _print(status: GetStatusResponse, place: str) -> None:
    print(printable(f"Index:  {place} (format {status.format})"))
    print(printable(f"Model:  {status.model or 'none yet'}"))
    print(f"Shots:  {status.shots:,}" + (f", and {status.lag:,} waiting" if status.lag else ""))
    if status.sources:
        print()
        print_table(
            ["source", "channel", "shots", "state"],
            [[s.source, s.channel, f"{s.shots:,}", _state(s)] for s in status.sources],
        )
        print()
        print_table(
            ["bank", "version", "concepts", "shots"],
            [[b.name, b.version, f"{b.concepts:,}", f"{b.shots:,}"] for b in status.banks],
        )


def _state(source: SourceStatus) -> str:
    return ("indexed" if source.complete else "partly indexed") + (
        "" if source.online else ", file not found"
    )

"""An index of files that are stored without being scored, and a client for it in this process."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from google.protobuf.timestamp_pb2 import Timestamp
from scores import scratch_index
from texts import service_of, store

from shotsift.client.calls.export import ExportCalls
from shotsift.config.settings import Settings
from shotsift.media import identity
from shotsift.v1.records_pb2 import Location

SIX = datetime(2026, 3, 4, 18, tzinfo=UTC)


def at(seconds):
    return SIX + timedelta(seconds=seconds)


def aired(moment):
    (timestamp := Timestamp()).FromDatetime(moment)
    return timestamp


class Desk(ExportCalls):
    def __init__(self, index, api):
        self.index, self.api = index, api

    def add(self, path, cuts, lines=(), **source):
        """Its shots are named after the file: a1, a2 and so on."""
        place = Location(path=os.fsencode(path), stamp=identity.stamp(path))
        facts = {"locations": [place], "fingerprint": identity.fingerprint(path)}
        store(self.index, lines, cuts, source=path.stem, **facts, **source)

    def add_live(self, name, moment, cuts, channel="news"):
        facts = {"address": "udp://feed", "locations": [], "channel": channel}
        store(self.index, (), cuts, source=name, aired_at=aired(moment), **facts)


@contextmanager
def open_desk():
    with scratch_index() as index, service_of(Settings(), index) as service:
        yield Desk(index, service)

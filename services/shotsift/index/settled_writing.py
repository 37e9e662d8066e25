"""Writes a file of settled records."""

from collections.abc import Sequence
from typing import Any

from shotsift.index.copies import Write, write_twice
from shotsift.index.record_file import Kind, Stored, pack_records
from shotsift.index.settled import SOURCES
from shotsift.index.source_facts import pack_sources
from shotsift.v1.storage_pb2 import SettledManifest


def write_settled(kind: Kind[Any], records: Sequence[Stored], write: Write) -> SettledManifest:
    """Writes nothing if there is no record."""
    if not records:
        return SettledManifest(kind=kind.name)
    if kind is SOURCES:
        arrays = pack_sources(records)
    else:
        arrays = pack_records(records, [kind.micros(kind.parse(each.value)) for each in records])
    return SettledManifest(
        kind=kind.name,
        files=write_twice(arrays, write),
        records=len(records),
        oldest_micros=int(arrays["micros"].min()),
        newest_micros=int(arrays["micros"].max()),
    )

"""What searches and listings need of sources as arrays, and the arrays of a file of sources."""

import threading
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shotsift.core.limits import AIR_SECONDS
from shotsift.core.records import present_locations
from shotsift.index.files import ArrayDict
from shotsift.index.keys import hash_of
from shotsift.index.record_file import FINGERPRINT_SEED, PATH_SEED, Stored, pack_records
from shotsift.index.strings import pack_strings
from shotsift.v1.records_pb2 import Source

FAR = 2**61
Facts = NDArray[np.void]
FACTS = np.dtype(
    [
        ("hash", "<i8"),  # Of its id.
        ("digest", "<i8"),  # Of all of it.
        ("start", "<i8"),  # Its air time in microseconds since 1970, or FAR.
        ("origin", "<f8"),  # The same in seconds, or 0.
        ("seconds", "<f8"),
        ("ended", "<f8"),  # As `ended_seconds` gives it.
        ("channel", "<i4"),  # As `channel_code` gives it. A file stores 0.
        ("shots", "<i4"),  # The sealed shots of a settled source, and otherwise 0.
        ("dated", "?"),
        ("live", "?"),
        ("partial", "?"),  # Whether it is a settled file that lacks shots.
        ("has_no_sound", "?"),
        ("late_text", "<u4"),  # A bit for each TextKind.
    ]
)

_codes: dict[str, int] = {"": 0}
_names, _naming = [""], threading.Lock()


class ChannelSummary(NamedTuple):
    """Counts a channel's sources. `shots` and `partial` are those of the settled ones."""

    sources: int = 0
    live: int = 0
    undated: int = 0
    late_text: int = 0
    partial: int = 0
    shots: int = 0
    live_shots: int = 0
    # The dated ones that have no length yet.
    unmeasured: int = 0
    # It changes whenever one of the sources does.
    digest: int = 0
    longest_seconds: float = 0.0
    first_ended: float = np.inf

    @classmethod
    def of(cls, facts: Facts) -> "ChannelSummary":
        shots, is_dated = facts["shots"], facts["dated"]
        return cls(
            sources=len(facts),
            live=int(facts["live"].sum()),
            undated=len(facts) - int(is_dated.sum()),
            late_text=int(np.count_nonzero(facts["late_text"])),
            partial=int(facts["partial"].sum()),
            shots=int(shots.sum()),
            live_shots=int(shots.sum(where=facts["live"])),
            unmeasured=int(np.count_nonzero(is_dated & (facts["seconds"] == 0))),
            digest=int(np.bitwise_xor.reduce(facts["digest"])),
            longest_seconds=float(facts["seconds"].max(initial=0)),
            first_ended=float(facts["ended"].min(initial=np.inf)),
        )

    def joined(self, other: "ChannelSummary") -> "ChannelSummary":
        sums: list[Any] = [own + theirs for own, theirs in zip(self, other, strict=True)]
        return ChannelSummary(*sums)._replace(
            digest=self.digest ^ other.digest,
            longest_seconds=max(self.longest_seconds, other.longest_seconds),
            first_ended=min(self.first_ended, other.first_ended),
        )


SUMMARY = np.dtype(
    [
        (name, "<i8" if kind is int else "<f8")
        for name, kind in ChannelSummary.__annotations__.items()
    ]
)


def channel_code(name: str) -> int:
    """Gives a number that stands for this spelling of a channel, in this process."""
    if name not in _codes:
        with _naming:
            if name not in _codes:
                _names.append(name)
                _codes[name] = len(_names) - 1
    return _codes[name]


def channel_name(code: int) -> str:
    return _names[code]


def ended_seconds(source: Source) -> float:
    """Gives the source's end on air, or else the time of its indexing. Its age counts from then."""
    if source.HasField("aired_at") and (source.address or source.HasField("total_shots")):
        return (_start(source) + round(source.duration_seconds * 1e6)) / 1e6
    return source.seen_micros / 1e6


def path_key(source: Source, path: bytes) -> bytes:
    """Puts files in the order of their paths, and the airings of one path by their air times."""
    moment = source.aired_at.seconds - AIR_SECONDS.start
    return path + f"\0{moment:012}\0{source.source_id}".encode()


def facts_of(source: Source, value: bytes, shots: int | None = None) -> tuple[Any, ...]:
    """Gives an item of FACTS. `value` is the source serialized, and a settled one has `shots`."""
    aired, is_dated, is_live = source.aired_at, source.HasField("aired_at"), bool(source.address)
    is_whole = shots is None or (source.HasField("total_shots") and shots >= source.total_shots)
    return (
        hash_of(source.source_id.encode()),
        hash_of(value),
        _start(source) if is_dated else FAR,
        aired.seconds + aired.nanos / 1e9,
        source.duration_seconds,
        ended_seconds(source),
        channel_code(source.channel) if shots is None else 0,
        shots or 0,
        is_dated,
        is_live,
        not (is_live or is_whole),
        source.has_no_sound,
        sum({1 << kind for kind in source.late_text if 0 <= kind < 32}),
    )


def pack_sources(records: Sequence[Stored]) -> ArrayDict:
    """Rows go by channel and air time, so each channel has one stretch, its undated ones last."""
    parsed = []
    for record in records:
        source = Source.FromString(record.value)
        own = [hash_of(place.path, PATH_SEED) for place in source.locations]
        if source.fingerprint:
            own.append(hash_of(source.fingerprint.encode(), FINGERPRINT_SEED))
        paths = [path_key(source, place.path) for place in present_locations(source)]
        item = facts_of(source, record.value, record.shots)
        parsed.append(((source.channel, item[2]), item, record, source.seen_micros, own, paths))
    parsed.sort(key=lambda each: each[0])
    places, items, ordered, micros, hashes, filed = zip(*parsed, strict=True)
    facts = np.array([*items], FACTS)
    sizes = {name: len([*some]) for name, some in groupby(name for name, _ in places)}
    channels = np.split(facts, np.cumsum([*sizes.values()])[:-1])
    by_path = sorted((key, row) for row, keys in enumerate(filed) for key in keys)
    return {
        **pack_records(ordered, micros, [(h, row) for row, own in enumerate(hashes) for h in own]),
        "facts": _as_bytes(facts),
        "starts": facts["start"].copy(),
        **pack_strings("channels", [name.encode() for name in sizes]),
        "summaries": _as_bytes(np.array([*map(ChannelSummary.of, channels)], SUMMARY)),
        **pack_strings("paths", [key for key, _ in by_path]),
        "path_rows": np.array([row for _, row in by_path], np.int32),
    }


def _as_bytes(items: NDArray[np.void]) -> NDArray[np.uint8]:
    return items.view(np.uint8).reshape(len(items), -1)


def _start(source: Source) -> int:
    aired = source.aired_at  # ToMicroseconds takes several times as long.
    return aired.seconds * 10**6 + aired.nanos // 1000

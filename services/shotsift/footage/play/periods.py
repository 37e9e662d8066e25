"""Chooses the cuts that show a period of a channel, and finds what is missing from a cut."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shotsift.core.deadline import check_time
from shotsift.core.records import shown_place
from shotsift.footage.play.cuts import NOT_RECORDED, Cut
from shotsift.footage.play.originals import intact_path, why_not_intact
from shotsift.footage.record.chunks import chunks_during
from shotsift.storage.file_store import FileStore
from shotsift.v1.records_pb2 import Source

# A shorter hole comes from rounding, or is a frame or two.
_LEAST_GAP_SECONDS = 0.1
_ROUNDING_SECONDS, _REORDER_SECONDS = 0.002, 0.25


class Airing(NamedTuple):
    """A source that was on air from `start` to `end`, on the period's clock."""

    source: Source
    start: float
    end: float


class Gap(NamedTuple):
    start: float
    end: float
    cause: str


class _Stretch(NamedTuple):
    start: float
    end: float
    airing: Airing


def cover(
    airings: Iterable[Airing], files: FileStore, seconds: float
) -> tuple[list[Cut], list[Gap]]:
    """Shows each moment from 0 to `seconds` once, from the first of the airings that has it."""
    inside = [airing for airing in airings if airing.start < seconds and airing.end > 0]
    waiting = [stretch for airing in inside for stretch in _stretches(airing, files, seconds)]
    cuts, gaps, now = list[Cut](), list[Gap](), 0.0
    while waiting := [stretch for stretch in waiting if stretch.end > now + _ROUNDING_SECONDS]:
        start = max(now, min(stretch.start for stretch in waiting))
        best = next(stretch for stretch in waiting if stretch.start <= start + _ROUNDING_SECONDS)
        gaps += _explained(now, start, inside)
        source, zero, _ = best.airing
        if (now := best.end) > start + _ROUNDING_SECONDS:
            cuts.append(Cut(source, max(0.0, start - zero), now - zero))
    return cuts, [*gaps, *_explained(now, seconds, inside)]


def holes(cut: Cut, files: FileStore) -> list[Gap]:
    """Gives the parts of a cut that its source lacks, in seconds of the source."""
    source, start, end = cut.source, cut.start_seconds, cut.end_seconds
    if source.address:
        edges = [start, *(edge for part in _recorded(cut, files) for edge in part), end]
        gaps = [Gap(*ends, NOT_RECORDED) for ends in zip(edges[::2], edges[1::2], strict=True)]
    else:
        gaps = [Gap(max(start, source.duration_seconds or end), end, "the file has ended")]
    return [gap for gap in gaps if gap.end - gap.start >= _LEAST_GAP_SECONDS]


def _stretches(airing: Airing, files: FileStore, seconds: float) -> Iterator[_Stretch]:
    check_time()
    source, zero, end = airing
    cut = Cut(source, max(0.0, -zero), min(end, seconds) - zero)
    if source.address:
        for first, last in _recorded(cut, files):
            yield _Stretch(zero + first, zero + last, airing)
    elif intact_path(source):
        yield _Stretch(zero + cut.start_seconds, zero + cut.end_seconds, airing)


def _recorded(cut: Cut, files: FileStore) -> list[tuple[float, float]]:
    parts: list[tuple[float, float]] = []
    for chunk in chunks_during(files, cut.source.source_id, cut.start_seconds, cut.end_seconds):
        start = max(chunk.start_seconds, cut.start_seconds)
        end = min(chunk.end_seconds, cut.end_seconds)
        # Frames that are stored out of order leave a little between two chunks.
        if parts and start - parts[-1][1] < _REORDER_SECONDS:
            parts[-1] = parts[-1][0], max(end, parts[-1][1])
        else:
            parts.append((start, end))
    return parts


def _explained(start: float, end: float, airings: list[Airing]) -> Iterator[Gap]:
    """Splits a hole by its causes."""
    for airing in sorted(airings, key=lambda airing: airing.start):
        first, last, source = max(start, airing.start), min(end, airing.end), airing.source
        if last - first >= _LEAST_GAP_SECONDS:
            yield from _explained(start, first, [])
            cause = f"{shown_place(source)}: {why_not_intact(source)}"
            yield Gap(first, last, NOT_RECORDED if source.address else cause)
            start = last
    if end - start >= _LEAST_GAP_SECONDS:
        yield Gap(start, end, "no video of that time is indexed")

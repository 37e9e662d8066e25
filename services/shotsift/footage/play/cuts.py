"""Reads a cut: the pictures and sound of one source between two times."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.records import shown_place
from shotsift.footage.play.originals import file_footage, intact_path, why_not_intact
from shotsift.footage.play.recording import recorded_footage
from shotsift.footage.play.soundtrack import Soundtrack
from shotsift.footage.record.chunks import chunks_during
from shotsift.media.packets import Picture, TimedPacket
from shotsift.storage.file_store import FileStore
from shotsift.v1.records_pb2 import Caption, Source

MAX_CLIP_SECONDS = 3600
NOT_RECORDED = "this time was not recorded, or is older than --record-hours"
# Past the length of any source.
_LATEST_SECONDS = 10**9
# Chunks are named to the millisecond.
_SLACK_SECONDS = 0.002

# A picture, and the time until which it is shown.
Shown = tuple[Picture, float]


class NoFootageError(BadInputError):
    """Show the stored frames instead: there is nothing to play."""


@dataclass(frozen=True)
class Cut:
    source: Source
    start_seconds: float
    end_seconds: float
    # These become its subtitles. They are on the source's clock.
    said: Sequence[Caption] = ()


def check_span(start_seconds: float, end_seconds: float) -> None:
    if not 0 <= start_seconds < end_seconds < _LATEST_SECONDS:
        raise BadInputError(
            "a clip must start at 0 or later and end after its start, "
            f"not run from {start_seconds:g} s to {end_seconds:g} s"
        )
    check_length(end_seconds - start_seconds)


def check_length(seconds: float) -> None:
    if round(seconds, 3) > MAX_CLIP_SECONDS:
        raise BadInputError(f"a clip of {seconds:g} s is past the limit of {MAX_CLIP_SECONDS} s")


def has_footage(source: Source, files: FileStore, start_seconds: float, end_seconds: float) -> bool:
    """Returns whether any of the span can be played. It decodes no video."""
    if not 0 <= start_seconds < end_seconds < _LATEST_SECONDS:
        return False
    if source.address:
        end_seconds = min(end_seconds, start_seconds + MAX_CLIP_SECONDS)
        inside = start_seconds + _SLACK_SECONDS, end_seconds
        return any(chunks_during(files, source.source_id, *inside))
    return intact_path(source) is not None


def original(source: Source) -> Path:
    if path := intact_path(source):
        return path
    raise NoFootageError(f"{shown_place(source)}: {why_not_intact(source)}")


def read_cut(cut: Cut, files: FileStore, sound: Soundtrack) -> Generator[Shown, None, None]:
    """Yields the cut's pictures, and adds its sound to `sound`. Raises NoFootageError if none."""
    source, start, end = cut.source, cut.start_seconds, cut.end_seconds
    if not source.address:
        footage = file_footage(original(source), source, start, end)
    elif has_footage(source, files, start, end):
        footage = recorded_footage(files, source.source_id, start, end)
    else:
        raise NoFootageError(f"{source.channel}: {NOT_RECORDED}")
    with closing(footage):
        shown = _shown(_pictures(footage, sound), start, end)
        if (first := next(shown, None)) is None:
            raise NoFootageError(
                f"{shown_place(source)}: it has no picture from {start:g} s to {end:g} s"
            )
        yield from itertools.chain([first], shown)


def _pictures(footage: Iterable[Picture | TimedPacket], sound: Soundtrack) -> Iterator[Picture]:
    for item in footage:
        check_time()
        if isinstance(item, Picture):
            yield item
        else:
            sound.add(item)


def _shown(
    pictures: Iterable[Picture], start_seconds: float, end_seconds: float
) -> Iterator[Shown]:
    """Yields the span's pictures, each with the time until which it is shown.

    As in a shot list, a frame goes by its middle, so rounded times take no frame too many.
    """
    before: Picture | None = None
    for picture in itertools.chain(pictures, [None]):
        if before is not None:
            if picture is not None and picture.seconds < before.seconds + _SLACK_SECONDS:
                continue  # No player shows two frames at once.
            half = min(before.duration_seconds, 1 / before.frame_rate) / 2
            until = before.seconds + before.duration_seconds
            if picture is not None and not picture.after_gap:
                until = picture.seconds
            # Only a slide, or a frame of a variable rate, is still there so long after its start.
            if before.seconds + half < start_seconds < until - 2 * half:
                before = replace(before, seconds=start_seconds)
            if start_seconds <= before.seconds + half < end_seconds:
                is_cut_short = until > end_seconds + 2 * half
                yield before, end_seconds if is_cut_short else until
        before = picture

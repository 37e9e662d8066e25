"""Cuts a clip from a file that is unchanged since it was indexed, or from a live recording."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import av

from shotsift.core.atomic import atomic_write
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import PeakReservation
from shotsift.core.records import shown_place
from shotsift.footage.export.cues import cues_of
from shotsift.footage.play.mp4 import Mp4Writer
from shotsift.footage.play.originals import file_footage, intact_path
from shotsift.footage.play.recording import recorded_footage
from shotsift.footage.play.soundtrack import Soundtrack
from shotsift.footage.record.chunks import chunks_during
from shotsift.media.containers import describe_failure
from shotsift.media.packets import Picture, TimedPacket
from shotsift.storage.file_store import FileStore
from shotsift.v1.records_pb2 import Caption, Source

MAX_CLIP_SECONDS = 3600
# Past the length of any source.
_LATEST_SECONDS = 10**9
# Chunks are named to the millisecond.
_SLACK_SECONDS = 0.002
# Measured with H.264: for any clip, and for each pixel that is decoded or exported.
_BASE_BYTES, _DECODED_BYTES, _EXPORTED_BYTES = 40 * 2**20, 20, 68
_LONGEST_EXPORTED_SIDE = 4096


class NoFootageError(BadInputError):
    """Show the stored frames instead: there is nothing to play."""


def has_footage(source: Source, files: FileStore, start_seconds: float, end_seconds: float) -> bool:
    """Returns whether any of the span can be played. It reads no video."""
    if not 0 <= start_seconds < end_seconds < _LATEST_SECONDS:
        return False
    if source.address:
        end_seconds = min(end_seconds, start_seconds + MAX_CLIP_SECONDS)
        inside = start_seconds + _SLACK_SECONDS, end_seconds
        return any(chunks_during(files, source.source_id, *inside))
    return intact_path(source) is not None


def write_clip(
    source: Source,
    files: FileStore,
    start_seconds: float,
    end_seconds: float,
    output: Path,
    *,
    for_preview: bool,
    said: Iterable[Caption] = (),
) -> float:
    """Writes what there is of the span to `output`, which appears whole or not at all.

    The lines that were `said` become its subtitles. Returns where it starts in the source.
    Raises DeadlineError soon after the caller no longer waits.
    """
    _check_span(start_seconds, end_seconds)
    if not source.address:
        path = _original(source)
        if output.exists() and output.samefile(path):
            raise BadInputError(f"{output}: a clip cannot replace its own source")
        footage = file_footage(path, source, start_seconds, end_seconds)
    elif has_footage(source, files, start_seconds, end_seconds):
        footage = recorded_footage(files, source.source_id, start_seconds, end_seconds)
    else:
        raise NoFootageError(
            f"{source.channel}: this time was not recorded, or is older than --record-hours"
        )
    sound, memory = Soundtrack(), PeakReservation("a clip", "preview it")
    with closing(footage):
        shown = _shown(_pictures(footage, sound), start_seconds, end_seconds)
        first = next(shown, None)
        if first is None:
            raise NoFootageError(
                f"{shown_place(source)}: it has no picture "
                f"from {start_seconds:g} s to {end_seconds:g} s"
            )
        cues = [
            cue
            for cue in cues_of(said)
            if cue.end_seconds > first[0].seconds and cue.start_seconds < end_seconds
        ]
        try:
            with atomic_write(output) as partial:
                with av.open(str(partial), "w", "mp4", options={"movflags": "faststart"}) as mp4:
                    writer = Mp4Writer(mp4, first[0], sound, cues, for_preview=for_preview)
                    for picture, until_seconds in itertools.chain([first], shown):
                        memory.cover(_bytes_to_convert(picture, for_preview))
                        writer.add(picture, until_seconds)
                    writer.finish()
                if not source.address:
                    _original(source)  # It may have been replaced while it was read.
        except av.FFmpegError as error:
            cause = describe_failure(error)
            raise BadInputError(f"{shown_place(source)}: cannot convert it: {cause}") from error
    return first[0].seconds


def _bytes_to_convert(picture: Picture, for_preview: bool) -> int:
    """Estimates a conversion's memory. For a preview, which is small, decoding is nearly all."""
    width, height = picture.decoded.width, picture.decoded.height
    scale = 0 if for_preview else min(1, _LONGEST_EXPORTED_SIDE / max(width, height))
    return _BASE_BYTES + round(width * height * (_DECODED_BYTES + scale**2 * _EXPORTED_BYTES))


def _check_span(start_seconds: float, end_seconds: float) -> None:
    if not 0 <= start_seconds < end_seconds < _LATEST_SECONDS:
        raise BadInputError(
            "a clip must start at 0 or later and end after its start, "
            f"not run from {start_seconds:g} s to {end_seconds:g} s"
        )
    if end_seconds - start_seconds > MAX_CLIP_SECONDS:
        raise BadInputError(
            f"a clip of {end_seconds - start_seconds:g} s is past the limit of {MAX_CLIP_SECONDS} s"
        )


def _original(source: Source) -> Path:
    if path := intact_path(source):
        return path
    if any(os.path.exists(place.path) for place in source.locations):  # noqa: PTH110 (bytes)
        problem = "it has changed since it was indexed; index it again"
    else:
        problem = "it cannot be found; if it has moved, index it where it is now"
    raise NoFootageError(f"{shown_place(source)}: {problem}")


def _pictures(footage: Iterable[Picture | TimedPacket], sound: Soundtrack) -> Iterator[Picture]:
    for item in footage:
        check_time()
        if isinstance(item, Picture):
            yield item
        else:
            sound.add(item)


def _shown(
    pictures: Iterable[Picture], start_seconds: float, end_seconds: float
) -> Iterator[tuple[Picture, float]]:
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

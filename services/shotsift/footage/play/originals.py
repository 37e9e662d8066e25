"""Plays a span of an indexed file."""

import os
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.media import identity
from shotsift.media.packets import Picture, TimedPacket
from shotsift.media.seeking import pictures_near
from shotsift.media.video import Video
from shotsift.v1.records_pb2 import Source

# A transport stream sends its sound up to a second after the picture.
_LATE_SOUND_SECONDS = 1.5
# A sound decoder needs some packets to settle.
_SOUND_RUN_UP_SECONDS = 1.0


def intact_path(source: Source) -> Path | None:
    """Returns a copy of the file that has not been touched since it was indexed, if any is left."""
    for place in source.locations:
        path = Path(os.fsdecode(place.path))
        with suppress(BadInputError):
            if not place.replaced_by and identity.stamp(path) == place.stamp:
                return path
    return None


def file_footage(
    path: Path, source: Source, start_seconds: float, end_seconds: float
) -> Generator[Picture | TimedPacket, None, None]:
    """Yields the span's pictures and sound, and a little on either side."""
    sounds: deque[tuple[Video, TimedPacket]] = deque()

    def prepare(video: Video) -> None:
        def tap(timed: TimedPacket) -> None:
            if timed.is_sound and timed.seconds is not None:
                origin, end = video.origin_seconds, timed.seconds + timed.duration_seconds
                if origin is None or end - origin > start_seconds - _SOUND_RUN_UP_SECONDS:
                    sounds.append((video, timed))

        sounds.clear()
        video.taps, video.on_packet = [tap], check_time

    heard_until = 0.0
    pictures = pictures_near(
        path, source.programme, start_seconds, source.duration_seconds, prepare
    )
    with closing(pictures):
        for picture in pictures:
            while sounds:
                video, sound = sounds.popleft()
                heard_until = (sound.seconds or 0.0) - (video.origin_seconds or 0.0)
                yield replace(sound, seconds=heard_until)
            yield picture
            is_sound_due = picture.has_sound and heard_until < end_seconds
            if picture.seconds >= end_seconds + is_sound_due * _LATE_SOUND_SECONDS:
                return

"""Plays a span of an indexed file."""

import os
import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.media import identity
from shotsift.media.discovery import member_files
from shotsift.media.packets import Picture, TimedPacket
from shotsift.media.seeking import pictures_near
from shotsift.media.video import Video
from shotsift.v1.records_pb2 import Source

# A transport stream sends its sound up to a second after the picture.
_LATE_SOUND_SECONDS = 1.5
# A sound decoder needs some packets to settle.
_SOUND_RUN_UP_SECONDS = 1.0
_FILES_REMEMBERED = 16_384


def intact_path(source: Source) -> Path | None:
    """Returns a copy of the file whose content is as it was indexed, if any is left.

    A change of owner, mode or date looks just like an edit, so a file with one is read through.
    """
    touched = []
    for place in (place for place in source.locations if not place.replaced_by):
        path = Path(os.fsdecode(place.path))
        with suppress(BadInputError):
            if (stamp := identity.stamp(path)) == place.stamp:
                return path
            touched.append((path, stamp))
    for path, stamp in touched if source.fingerprint else ():
        with suppress(BadInputError), _lock_of(path):
            if _fingerprint(path, stamp) == source.fingerprint:
                return path
    return None


def why_not_intact(source: Source) -> str:
    paths = [place.path for place in source.locations if os.path.exists(place.path)]  # noqa: PTH110
    if not paths:
        return "it cannot be found; if it has moved, index it where it is now"
    if not any(os.access(path, os.R_OK) for path in paths):
        return "there is no permission to read it"
    return "it has changed since it was indexed; index it again"


@lru_cache(maxsize=_FILES_REMEMBERED)
def _fingerprint(path: Path, stamp: str) -> str:
    """Hashes the file as it is under that stamp. A pipe or a device in its place might not end."""
    found = identity.fingerprint(path) if all(map(Path.is_file, member_files(path))) else ""
    return found if identity.stamp(path) == stamp else ""


@lru_cache(maxsize=_FILES_REMEMBERED)
def _lock_of(path: Path) -> threading.Lock:
    """A page asks for a clip and many frames at once, and one reading serves them all."""
    return threading.Lock()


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

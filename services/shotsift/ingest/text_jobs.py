"""Sends the excerpts of one file for one kind of text."""

import threading
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.core.records import Kind
from shotsift.media.decoding import Decoding, Purpose
from shotsift.media.files import open_file
from shotsift.media.identity import stamp
from shotsift.segmenter.file_text import Send, send_screens, send_sound, send_with
from shotsift.segmenter.screen_spool import ScreenSpool
from shotsift.v1.pipeline_pb2 import Excerpt
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH, Source


@dataclass(frozen=True)
class TextJob:
    """A file's shots that lack one kind of text. They wait in the spool, as files may be many."""

    path: Path
    source: Source
    kind: Kind
    seconds: float
    stopping: threading.Event
    spooled: range
    screens: ScreenSpool | None
    # That of the caller, which may limit the folders that can be read.
    context: Context = field(default_factory=copy_context)


def send_excerpts(
    job: TextJob,
    wanted: Excerpt,
    send: Send,
    check: Callable[[], None],
    cores: CoreBudget,
    hardware: str,
) -> None:
    """`wanted` has the job's shots. `check` is called often, and may raise to end the work."""
    if stamp(job.path) != job.source.locations[0].stamp:
        raise BadInputError(f"{job.path}: it changed while it was being indexed")
    for shot in wanted.shots:
        shot.source.CopyFrom(job.source)
    is_speech, kept = job.kind == TEXT_KIND_SPEECH, job.screens
    for is_kept, shots in groupby(wanted.shots, lambda each: kept and kept.has(each.shot.number)):
        if kept and is_kept:
            for shot in shots:
                check()
                send_with(shot, kept.screens(shot.shot.number), send)
            continue
        decoding = Decoding(Purpose.READING, "" if is_speech else hardware)
        with open_file(
            job.path, job.source.programme, decoding=decoding, with_sound=is_speech
        ) as video:
            video.on_packet = check
            if is_speech:
                send_sound(video, [*shots], wanted.language, send)
            else:
                send_screens(video, [*shots], cores, send)

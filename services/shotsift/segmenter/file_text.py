"""Reads a file again, once its pictures are sent: for speech, and for screens not kept."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from shotsift.core.cores import CoreBudget
from shotsift.core.limits import NEAR_CAPTION_SECONDS
from shotsift.media.video import Video
from shotsift.segmenter.excerpts import excerpt_of, is_worth_reading, spoken_spans
from shotsift.segmenter.screens import ScreenSampler
from shotsift.segmenter.sound import SoundExcerpts
from shotsift.v1.pipeline_pb2 import Excerpt, Screen, ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, Shot

Send = Callable[[Excerpt], None]


class _AllSent(Exception):
    """Ends the reading of a file."""


def captioned(shots: Sequence[Shot]) -> set[int]:
    """Gives the numbers of the shots that have a caption track, and a caption in or near them."""
    spans = sorted((end, start) for shot in shots for start, end in spoken_spans(shot.captions))

    def is_near(shot: Shot) -> bool:
        at = bisect_left(spans, (shot.start_seconds - NEAR_CAPTION_SECONDS,))
        return at < len(spans) and spans[at][1] < shot.end_seconds + NEAR_CAPTION_SECONDS

    return {s.number for s in shots if TEXT_KIND_CAPTIONS in s.text_kinds and is_near(s)}


def send_sound(video: Video, shots: Sequence[ShotScores], language: str, send: Send) -> None:
    """It always listens from the start, so that a resumed run cuts the same utterances."""
    excerpts, check = SoundExcerpts(video, language, send, is_live=False), video.on_packet
    for shot in shots:
        excerpts.add(shot)

    def stop_if_done() -> None:
        check()
        if excerpts.is_idle:
            raise _AllSent

    video.on_packet = stop_if_done
    with suppress(_AllSent):
        deque(video.pictures(math.inf), maxlen=0)  # This decodes only what sets the clock.
        if video.has_sound or excerpts.has_heard:  # A recording may lose its sound track.
            excerpts.finish()
        else:
            excerpt = Excerpt(source=shots[0].source)
            excerpt.source.has_no_sound = True
            send(excerpt)


def send_screens(video: Video, shots: Sequence[ShotScores], cores: CoreBudget, send: Send) -> None:
    sampler, waiting = ScreenSampler(), deque(shots)
    sampler.expect([each.shot.start_seconds for each in shots])
    pictures = video.pictures(shots[0].shot.start_seconds)
    while waiting:
        # The core is given back before a send, which may wait for the extractor.
        with cores.hold():
            if picture := next(pictures, None):
                sampler.add(picture)
                video.wanted_seconds = sampler.wanted_seconds
        while waiting and (not picture or picture.seconds >= waiting[0].shot.end_seconds):
            each = waiting.popleft()
            send_with(each, sampler.take(each.shot.start_seconds, each.shot.end_seconds), send)


def send_with(shot: ShotScores, screens: Sequence[Screen], send: Send) -> None:
    excerpt = excerpt_of([shot])
    excerpt.screens.extend(screens)
    if is_worth_reading(excerpt):
        send(excerpt)

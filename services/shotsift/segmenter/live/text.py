"""Makes the excerpts of one connection to a feed, for speech and screen text."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from shotsift.config.groups import TextSettings
from shotsift.core.limits import NEAR_CAPTION_SECONDS
from shotsift.core.records import Kind
from shotsift.media.captions.cues import LATE_SECONDS
from shotsift.media.frame import Frame
from shotsift.media.video import Video
from shotsift.segmenter.excerpts import bare_shot, excerpt_of, is_worth_reading, spoken_spans
from shotsift.segmenter.live.excerpt_queue import ExcerptQueue
from shotsift.segmenter.screens import ScreenSampler
from shotsift.segmenter.sound import LONGEST_SHOT_SECONDS, SoundExcerpts
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Shot

# A shot with speech is split at its first pause after this long, so that its words can alert.
_SPLIT_AFTER_SECONDS = 4
# An utterance that ends this early in a shot has only its padding there.
_PADDING_SECONDS = 0.25


@dataclass(frozen=True)
class TextOutputs:
    """Has a queue for each kind of text that is on."""

    settings: TextSettings
    queues: Mapping[Kind, ExcerptQueue]


class LiveText:
    def __init__(
        self,
        video: Video,
        outputs: TextOutputs,
        channel: str,
        send: Callable[[Kind, Excerpt], None],
    ) -> None:
        self._video, self._send = video, send
        self._trusts_captions = outputs.settings.speech == "auto"
        kinds, language = outputs.queues, outputs.settings.language_of(channel)
        self._sound = self._screens = None
        self._captioned_until = self._latest_end = -math.inf
        if TEXT_KIND_SPEECH in kinds:
            to_extractor = partial(send, TEXT_KIND_SPEECH)
            self._sound = SoundExcerpts(video, language, to_extractor, is_live=True)
        if TEXT_KIND_SCREEN in kinds:
            self._screens = ScreenSampler()
            video.on_picture = self._screens.add

    @property
    def kinds(self) -> list[Kind]:
        """Gives the kinds of text that will follow its shots."""
        speech = [TEXT_KIND_SPEECH] if self._sound and self._video.has_sound else []
        return [*speech, TEXT_KIND_SCREEN] if self._screens else speech

    def splits(self, start_seconds: float, frame: Frame) -> bool:
        """Says whether the shot that began then should end before this frame."""
        earliest = start_seconds + _SPLIT_AFTER_SECONDS
        if not self._sound or frame.seconds < earliest:
            return False
        if self._sound.is_quiet_at(frame.seconds):
            earliest = start_seconds + _PADDING_SECONDS
        return any(earliest <= pause < frame.end_seconds for pause in self._sound.pauses())

    def note_captions(self, shot: Shot) -> None:
        """Takes a shot's captions, whether they came with it or after it."""
        if self._trusts_captions and spoken_spans(shot.captions):
            self._captioned_until = self._latest_end

    def add(self, sent: ShotFrames, zero_seconds: float, *, has_late_captions: bool) -> None:
        """Takes a shot that has been queued. Its source begins at `zero_seconds` in the video."""
        shot, bare = sent.shot, bare_shot(sent)
        start, end = zero_seconds + shot.start_seconds, zero_seconds + shot.end_seconds
        if self._screens:
            excerpt = excerpt_of([bare])
            excerpt.screens.extend(self._screens.take(start, end, zero_seconds))
            if is_worth_reading(excerpt):
                self._send(TEXT_KIND_SCREEN, excerpt)
        self._latest_end = end
        self.note_captions(shot)
        patience = LATE_SECONDS if has_late_captions else NEAR_CAPTION_SECONDS
        is_captioned = start <= self._captioned_until + patience
        if self._sound and not is_captioned and end - start <= LONGEST_SHOT_SECONDS:
            self._sound.add(bare, zero_seconds)
        self.pass_over(end)

    def pass_over(self, end_seconds: float) -> None:
        """Forgets the sound of a shot that was shed, or that needs no speech."""
        if self._sound:
            self._sound.pass_over(end_seconds)

    def finish(self) -> None:
        if self._sound:
            self._sound.finish()

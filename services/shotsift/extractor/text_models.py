"""Runs the model of speech or of screen text in a child process, which yields to the pictures."""

import io
import os
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image

from shotsift.config.groups import ModelSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, RetryError, ShotsiftError, StoppedError
from shotsift.core.records import TEXT_EXTRACTORS, Kind
from shotsift.extractor.scoring_process import ScoringProcess
from shotsift.media import opus
from shotsift.models.spec import SAMPLE_RATE
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.v1.pipeline_pb2 import Excerpt
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH, Caption

# For each shot of each excerpt: its captions, or None if they stay unknown.
# A caption without text spans speech that was left out for its language.
Texts = Sequence[Sequence[list[Caption] | None]]
ReadText = Callable[[Sequence[Excerpt]], Texts]

# A call may include the model's download.
_SPARE_SECONDS = 3600
_NICENESS = 10


class TextModel:
    """Starts its process at first need, and again after a failure. For one thread at a time."""

    def __init__(
        self,
        kind: Kind,
        settings: ModelSettings,
        cores: CoreBudget,
        threads: int,
        lifecycle: Lifecycle,
        *,
        is_beside_pictures: bool = True,
    ) -> None:
        self._start = partial(
            ScoringProcess[Excerpt, Texts],
            partial(load, kind, settings, threads),
            lifecycle.stopping,
            f"the {TEXT_EXTRACTORS[kind]} extractor's process",
            spare_seconds=_SPARE_SECONDS,
            heartbeat=lifecycle.working,
        )
        self._hold = partial(cores.hold_aside if is_beside_pictures else cores.hold, threads)
        self._process: ScoringProcess[Excerpt, Texts] | None = None

    def __call__(self, excerpts: Sequence[Excerpt]) -> Texts:
        """Raises BadInputError if the model works, but fails twice on these excerpts."""
        for _ in range(2):  # Its process may have been killed for want of memory.
            try:
                return self._call(excerpts)
            except (BadInputError, RetryError, StoppedError):
                raise
            except ShotsiftError as error:
                failure = error
            self._call([*map(_blanked, excerpts)])
        raise BadInputError(str(failure))

    def _call(self, excerpts: Sequence[Excerpt]) -> Texts:
        self._process = self._process or self._start()
        try:
            with self._hold():
                return self._process(excerpts)
        except ShotsiftError as error:
            if not isinstance(error, BadInputError):
                self.close()
            raise

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None


def _blanked(excerpt: Excerpt) -> Excerpt:
    """Gives a copy that is silent and black. A model that fails on that fails on anything."""
    blank, black = Excerpt(), io.BytesIO()
    blank.CopyFrom(excerpt)
    Image.new("RGB", (64, 64)).save(black, "JPEG")
    for screen in blank.screens:
        screen.jpeg = black.getvalue()
    for utterance in blank.utterances:
        utterance.sound = opus.encode(np.zeros(SAMPLE_RATE, np.float32))
    return blank


def load(kind: Kind, settings: ModelSettings, threads: int) -> ReadText:
    """Runs in the child."""
    os.nice(_NICENESS)
    if kind == TEXT_KIND_SPEECH:
        return _load_speech(settings, threads)
    from shotsift.extractor.screen_text import ScreenReader

    read = ScreenReader(threads)
    return lambda excerpts: [*map(read, excerpts)]


def _load_speech(settings: ModelSettings, threads: int) -> ReadText:
    from shotsift.extractor.speech import SpeechReader
    from shotsift.models.speech.transcriber import Transcriber

    transcriber = Transcriber(
        device=settings.device,
        precision=settings.precision,
        threads=threads,
        speech_dir=settings.speech_model_dir,
        whisper_dir=settings.whisper_model_dir,
    )
    return SpeechReader(transcriber)

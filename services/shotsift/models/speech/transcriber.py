"""Transcribes utterances, with the model that knows their language."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.models.model_files import find_speech_model
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech import facts
from shotsift.models.speech.facts import TimedWord

if TYPE_CHECKING:
    from shotsift.models.arithmetic import Arithmetic
    from shotsift.models.speech.parakeet import Parakeet
    from shotsift.models.speech.whisper import Whisper

_SHORTEST_WORD_SECONDS = 0.1


class Transcriber:
    """Fetches and loads each model when it is first needed. For one thread at a time.

    It changes torch's settings for the whole process, so it should have a process of its own.
    """

    def __init__(
        self,
        *,
        device: str,
        precision: str,
        threads: int,
        speech_dir: Path | None,
        whisper_dir: Path | None,
    ) -> None:
        """With 0 `threads`, torch chooses. Without a folder, a model comes from the hub."""
        self._device, self._precision, self._threads = device, precision, threads
        self._speech_dir, self._whisper_dir = speech_dir, whisper_dir

    def __call__(self, sounds: Sequence[Floats], language: str) -> list[list[TimedWord] | None]:
        """Gives the words of each mono sound at SAMPLE_RATE. `language` is in `facts.LANGUAGES`.

        A sound with no speech has no words. None stands for speech that the model cannot
        transcribe. Raises RetryError if the model cannot be downloaded.
        """
        if language not in facts.LANGUAGES:
            raise BadInputError(f"no speech model knows the language {language!r}")
        seconds = [len(sound) / SAMPLE_RATE for sound in sounds]
        if (longest := max(seconds, default=0)) > facts.MAX_SOUND_SECONDS:
            raise BadInputError(
                f"an utterance lasts {longest:.1f} s; the limit is {facts.MAX_SOUND_SECONDS} s"
            )
        found: list[list[TimedWord] | None] = [[] for _ in sounds]
        numbers = [n for n, length in enumerate(seconds) if length >= _SHORTEST_WORD_SECONDS]
        if not numbers:
            return found
        chosen = [np.nan_to_num(sounds[number]).clip(-1, 1) for number in numbers]
        is_parakeet = facts.model_for(language) == facts.PARAKEET
        heard = self._parakeet(chosen) if is_parakeet else self._whisper(chosen, language)
        for number, words in zip(numbers, heard, strict=True):
            found[number] = words and [word.within(seconds[number]) for word in words]
        return found

    @cached_property
    def _parakeet(self) -> "Parakeet":
        folder = find_speech_model(facts.PARAKEET, self._speech_dir)
        arithmetic = self._set_up_torch()
        from shotsift.models.speech.parakeet import Parakeet

        return Parakeet(folder, arithmetic)

    @cached_property
    def _whisper(self) -> "Whisper":
        folder = find_speech_model(facts.WHISPER, self._whisper_dir)
        arithmetic = self._set_up_torch()
        from shotsift.models.speech.whisper import Whisper

        return Whisper(folder, arithmetic)

    def _set_up_torch(self) -> "Arithmetic":
        from shotsift.models.arithmetic import Arithmetic
        from shotsift.models.speech.torch_settings import set_up_torch

        set_up_torch(self._threads)
        return Arithmetic.choose(self._device, self._precision)

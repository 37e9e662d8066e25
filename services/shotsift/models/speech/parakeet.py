"""Transcribes 25 European languages with Parakeet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError

from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.layers import TowerWeights
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.conformer import FRAME_SECONDS, Conformer
from shotsift.models.speech.facts import PARAKEET, TimedWord
from shotsift.models.speech.transducer import Token, Transducer
from shotsift.models.weight_files import read_tokenizer

# The most sound in a batch, with its padding.
_BATCH_SECONDS = {"cpu": 40, "cuda": 400}
_BATCH_SOUNDS = 64
_WORD_MARK = "▁"
_GAP_SECONDS = 1.0
# A transcript is guesswork if its log-probability is below the first of these, plus the second for
# each token. A token averages about -0.05 in a known language, and -0.6 in an unknown one.
_GUESS_BELOW, _GUESS_BELOW_A_TOKEN = -1.0, -0.3
# So few guessed words come from a noise, and say nothing about the language.
_MAX_NOISE_WORDS = 2
# What the model makes of a noise with some confidence. Alone, they are not worth storing.
_INTERJECTIONS = frozenset("ah bye hmm huh mm mm-hmm oh okay uh uh-huh um yeah".split())


class Parakeet:
    """For one thread at a time."""

    def __init__(self, folder: Path, arithmetic: Arithmetic) -> None:
        tokenizer, weights = (folder / name for name in PARAKEET.files)
        self._batch_samples = _BATCH_SECONDS[arithmetic.device] * SAMPLE_RATE
        self._tokenizer = read_tokenizer(tokenizer)
        try:
            self.encoder = Conformer(TowerWeights(weights, "encoder", arithmetic))
            self.decoder = Transducer(weights, arithmetic)
        except SafetensorError as error:
            raise ShotsiftError(f"{weights} is not {PARAKEET.name}: {error}") from None
        self._encode = self.encoder.packed if arithmetic.device == "cpu" else self.encoder.padded

    def __call__(self, sounds: Sequence[Floats]) -> list[list[TimedWord] | None]:
        """Gives each sound's words, or None for speech in a language that the model lacks."""
        found = [self._trusted_words(tokens) for tokens in self.tokens(sounds)]
        # Where the voice changes, the model may skip a sentence. It hears that when given it alone.
        gaps = [
            (words, start, sound[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)])
            for sound, words in zip(sounds, found, strict=True)
            if words
            for start, end in _gaps(words, len(sound) / SAMPLE_RATE)
        ]
        again = self.tokens([sound for _, _, sound in gaps])
        for (words, start, sound), tokens in zip(gaps, again, strict=True):
            # A single word may be the end of the one before the gap.
            if len(missed := self._trusted_words(tokens) or []) > 1:
                words += [word.within(len(sound) / SAMPLE_RATE).later(start) for word in missed]
                words.sort(key=lambda word: word.start_seconds)
        return found

    @torch.inference_mode()
    def tokens(self, sounds: Sequence[Floats]) -> list[list[Token]]:
        found: dict[int, list[Token]] = {}
        for batch in _batches([*map(len, sounds)], self._batch_samples):
            frames, lengths = self._encode([sounds[number] for number in batch])
            if not frames.isfinite().all():
                raise ShotsiftError(f"the output of {PARAKEET.name} is not a number")
            found.update(zip(batch, self.decoder(frames, lengths), strict=False))
        return [found[number] for number in range(len(sounds))]

    def words(self, tokens: Sequence[Token]) -> list[TimedWord]:
        words: list[TimedWord] = []
        for token in tokens:
            piece = self._tokenizer.id_to_token(token.number) or ""
            if piece.startswith("<") and piece.endswith(">"):  # Such as <unk>.
                continue
            start = token.frame * FRAME_SECONDS
            if piece.startswith(_WORD_MARK) or not words:
                words.append(TimedWord("", start, start))
            end = (token.frame + max(1, token.frames)) * FRAME_SECONDS
            words[-1] = words[-1].extended(piece.removeprefix(_WORD_MARK), end)
        return [word for word in words if word.text]

    def _trusted_words(self, tokens: Sequence[Token]) -> list[TimedWord] | None:
        words = self.words(tokens)
        if all(word.text.lower().strip(".,!?") in _INTERJECTIONS for word in words):
            return []
        if sum(token.log_probability - _GUESS_BELOW_A_TOKEN for token in tokens) < _GUESS_BELOW:
            return None if len(words) > _MAX_NOISE_WORDS else []
        return words


def _gaps(words: Sequence[TimedWord], seconds: float) -> list[tuple[float, float]]:
    """Gives the spans without words that are too long for a pause inside an utterance."""
    starts = [0, *(word.end_seconds for word in words)]
    ends = [*(word.start_seconds for word in words), seconds]
    return [span for span in zip(starts, ends, strict=True) if span[1] - span[0] >= _GAP_SECONDS]


def _batches(lengths: Sequence[int], most: int) -> Iterator[list[int]]:
    """Groups the sounds' numbers by length, so that no padded batch passes `most`."""
    waiting = sorted(range(len(lengths)), key=lambda number: -lengths[number])
    while waiting:
        count = min(most // lengths[waiting[0]], _BATCH_SOUNDS)
        yield waiting[:count]
        del waiting[:count]

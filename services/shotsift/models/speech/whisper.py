"""Transcribes about a hundred languages with Whisper, one utterance at a time."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from safetensors import SafetensorError

from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError
from shotsift.models.layers import Arithmetic
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.alignment import token_starts
from shotsift.models.speech.facts import ANY_LANGUAGE, MAX_SOUND_SECONDS, WHISPER, TimedWord
from shotsift.models.speech.log_mel import HOP_SAMPLES, for_whisper
from shotsift.models.speech.whisper_network import Decoder, Encoder
from shotsift.models.weight_files import read_tokenizer

_FRAME_SECONDS = 2 * HOP_SAMPLES / SAMPLE_RATE
_LEAST_WINDOW_SECONDS, _SPARE_SECONDS = 10, 4
# These two are the limits in Radford et al. 2022, section 4.5.
_MAX_NO_SPEECH, _LEAST_MEAN_LOG_PROBABILITY = 0.6, -1.0
_LEAST_LOOP_TOKENS = 20
_UNSPACED_LANGUAGES = frozenset("<|ja|> <|lo|> <|my|> <|th|> <|yue|> <|zh|>".split())
_PART_OF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"


class Whisper:
    """For one thread at a time."""

    def __init__(self, folder: Path, arithmetic: Arithmetic) -> None:
        *settings, tokenizer, weights = (folder / name for name in WHISPER.files)
        self._tokenizer = read_tokenizer(tokenizer)
        try:
            config = json.loads(settings[0].read_bytes()) | json.loads(settings[1].read_bytes())
            self._languages: dict[str, int] = config["lang_to_id"]
            self._start, self._end = config["decoder_start_token_id"], config["eos_token_id"]
            self._task = config["task_to_id"]["transcribe"], config["no_timestamps_token_id"]
            self._suppressed = torch.tensor(config["suppress_tokens"])
            self._bands, self._max_tokens = config["num_mel_bins"], config["max_target_positions"]
            self.encoder = Encoder(weights, config, arithmetic)
            self.decoder = Decoder(weights, config, arithmetic)
        except (KeyError, SafetensorError, ValueError) as error:
            raise ShotsiftError(f"{folder} is not a multilingual Whisper: {error!r}") from None

    def __call__(self, sounds: Sequence[Floats], language: str) -> list[list[TimedWord] | None]:
        """Gives each sound's words, or None where the model only guesses or repeats itself."""
        found = []
        for sound in sounds:
            # The model was trained on sound padded to 30 s. It mostly copes with less, and quickly.
            window = max(
                _LEAST_WINDOW_SECONDS, math.ceil(len(sound) / SAMPLE_RATE) + _SPARE_SECONDS
            )
            words = self._transcribe(sound, language, min(window, MAX_SOUND_SECONDS))
            if words is None and window < MAX_SOUND_SECONDS:
                words = self._transcribe(sound, language, MAX_SOUND_SECONDS)
            found.append(words)
        return found

    @torch.inference_mode()
    def _transcribe(self, sound: Floats, language: str, window: int) -> list[TimedWord] | None:
        padded = np.pad(sound, (0, window * SAMPLE_RATE - len(sound)))
        step = self.decoder.start(self.encoder(for_whisper(padded, self._bands)))
        logits, _ = step(self._start)
        # The token for no speech comes just before that for no time stamps.
        if logits.softmax(0)[self._task[1] - 1] > _MAX_NO_SPEECH:
            return []
        mark = f"<|{language}|>"
        if language == ANY_LANGUAGE:
            mark = max(self._languages, key=lambda each: float(logits[self._languages[each]]))
        prompt = self._languages[mark], *self._task
        for token in prompt:
            logits, look = step(token)
        tokens, scores, looks = [], [], []
        for _ in range(self._max_tokens - len(prompt) - 1):
            logits[self._suppressed] = logits[self._end + 1 :] = -math.inf
            score, best = logits.log_softmax(0).max(0)
            scores.append(float(score))
            looks.append(look[:, : math.ceil(len(sound) / SAMPLE_RATE / _FRAME_SECONDS)])
            if best == self._end:
                break
            tokens.append(int(best))
            if _is_loop(tokens):
                return None
            logits, look = step(tokens[-1])
        else:
            return None
        if fmean(scores) < _LEAST_MEAN_LOG_PROBABILITY:
            return None
        return self.words(tokens, token_starts(torch.stack(looks)), mark in _UNSPACED_LANGUAGES)

    def words(self, tokens: list[int], starts: list[int], is_unspaced: bool) -> list[TimedWord]:
        """`starts` has each token's first frame, and then the frame where the last one ends."""
        words: list[TimedWord] = []
        first = 0
        for after in range(1, len(tokens) + 1):
            piece = self._tokenizer.decode(tokens[first:after])
            if piece.endswith(_PART_OF_A_CHARACTER):
                continue
            start, end, first = (
                starts[first] * _FRAME_SECONDS,
                starts[after] * _FRAME_SECONDS,
                after,
            )
            is_new = is_unspaced and piece[:1].isalpha() and not piece.isascii()
            if is_new or piece.startswith(" ") or not words:
                words.append(TimedWord("", start, start))
            words[-1] = words[-1].extended(piece.replace(_PART_OF_A_CHARACTER, "").strip(), end)
        return [word for word in words if word.text]


def _is_loop(tokens: list[int]) -> bool:
    """Says whether the text ends in a phrase said three times, or more often if it is short."""
    for period in range(1, len(tokens) // 3 + 1):
        span = max(2 * period, _LEAST_LOOP_TOKENS)
        if tokens[-span:] == tokens[-span - period : -period]:
            return True
    return False

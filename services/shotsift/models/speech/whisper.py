"""Transcribes about a hundred languages with Whisper."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.alignment import token_starts
from shotsift.models.speech.facts import ANY_LANGUAGE, MAX_SOUND_SECONDS, WHISPER, TimedWord
from shotsift.models.speech.log_mel import HOP_SAMPLES
from shotsift.models.speech.whisper_network import Decoder, Encoder
from shotsift.models.weight_files import read_tokenizer

_FRAME_SECONDS = 2 * HOP_SAMPLES / SAMPLE_RATE
_LEAST_WINDOW_SECONDS, _SPARE_SECONDS = 10, 4
# These two are the limits in Radford et al. 2022, section 4.5.
_MAX_NO_SPEECH, _LEAST_MEAN_LOG_PROBABILITY = 0.6, -1.0
_LEAST_LOOP_TOKENS, _PROMPT_TOKENS = 20, 4
_UNSPACED_LANGUAGES = frozenset("<|ja|> <|lo|> <|my|> <|th|> <|yue|> <|zh|>".split())
_PART_OF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"


@dataclass
class _Text:
    """What has been decoded of one sound. `words` stays None unless it ends well."""

    language: str
    tokens: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    words: list[TimedWord] | None = None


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
            self._suppressed = torch.tensor(config["suppress_tokens"], device=arithmetic.device)
            self._max_tokens = config["max_target_positions"]
            self.encoder = Encoder(weights, config, arithmetic)
            self.decoder = Decoder(weights, config, arithmetic)
        except (KeyError, SafetensorError, ValueError) as error:
            raise ShotsiftError(f"{folder} is not a multilingual Whisper: {error!r}") from None

    def __call__(self, sounds: Sequence[Floats], language: str) -> list[list[TimedWord] | None]:
        """Gives each sound's words, or None where the model only guesses or repeats itself."""
        # The model was trained on sound padded to 30 s. It mostly copes with less, and quickly.
        windows = {
            number: max(_LEAST_WINDOW_SECONDS, math.ceil(len(sound) / SAMPLE_RATE) + _SPARE_SECONDS)
            for number, sound in sorted(enumerate(sounds), key=lambda pair: len(pair[1]))
        }
        found: dict[int, list[TimedWord] | None] = {}
        while windows:
            waiting, most = [*windows], self.decoder.most_sounds
            for batch in (waiting[at : at + most] for at in range(0, len(waiting), most)):
                some = [(sounds[n], min(windows[n], MAX_SOUND_SECONDS)) for n in batch]
                found.update(zip(batch, self._transcribe(some, language), strict=True))
            windows = {
                number: MAX_SOUND_SECONDS
                for number, window in windows.items()
                if found[number] is None and window < MAX_SOUND_SECONDS
            }
        return [found[number] for number in range(len(sounds))]

    @torch.inference_mode()
    def _transcribe(
        self, sounds: Sequence[tuple[Floats, int]], language: str
    ) -> list[list[TimedWord] | None]:
        """Takes each sound with the seconds to which it is padded."""
        padded = (np.pad(sound, (0, window * SAMPLE_RATE - len(sound))) for sound, window in sounds)
        step = self.decoder.start([self.encoder(torch.from_numpy(sound)) for sound in padded])
        texts = [self._begin(row, language) for row in step([self._start] * len(sounds))[0].cpu()]
        step([self._languages[text.language] for text in texts])
        step([self._task[0]] * len(sounds))
        active = {number: text for number, text in enumerate(texts) if text.words is None}
        tokens, looks = [self._task[1]] * len(sounds), list[Tensor]()
        while active and len(looks) < self._max_tokens - _PROMPT_TOKENS:
            logits, look = step(tokens)
            logits.index_fill_(1, self._suppressed, -math.inf)
            best = logits[:, : self._end + 1].log_softmax(1).max(1)
            scores, tokens = best.values.tolist(), best.indices.tolist()
            looks.append(look)
            for number, text in [*active.items()]:
                text.scores.append(scores[number])
                if tokens[number] != self._end:
                    text.tokens.append(tokens[number])
                elif fmean(text.scores) >= _LEAST_MEAN_LOG_PROBABILITY:
                    frames = math.ceil(len(sounds[number][0]) / SAMPLE_RATE / _FRAME_SECONDS)
                    starts = token_starts(torch.stack(looks)[:, number, :, :frames])
                    text.words = self.words(
                        text.tokens, starts, text.language in _UNSPACED_LANGUAGES
                    )
                if tokens[number] == self._end or _is_loop(text.tokens):
                    del active[number]
        return [text.words for text in texts]

    def _begin(self, logits: Tensor, language: str) -> _Text:
        """Takes the logits of the first token, which say whether there is speech, and in what."""
        text = _Text(f"<|{language}|>")
        if language == ANY_LANGUAGE:
            best = logits[[*self._languages.values()]].argmax()
            text.language = [*self._languages][best]
        # The token for no speech comes just before that for no time stamps.
        if logits.softmax(0)[self._task[1] - 1] > _MAX_NO_SPEECH:
            text.words = []
        return text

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

"""Asks SmolVLM2 whether a picture shows something, in one pass and without generating text.

Like the towers, it runs straight from the stored tensors. A test holds it equal to transformers.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
import xxhash
from safetensors import SafetensorError
from torch import Tensor

from shotsift.core.arrays import Bytes
from shotsift.core.errors import ShotsiftError
from shotsift.models import spec
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.layers import TowerWeights
from shotsift.models.look_language import LanguageModel, empty_cache
from shotsift.models.look_picture import PictureTokens
from shotsift.models.weight_files import read_tokenizer

# The chat template, around the picture's tokens and after the question.
_OPENING = "<|im_start|>User:<fake_token_around_image><global-img>"
_BEFORE_TEXT, _, _AFTER_TEXT = spec.LOOK_QUESTION.partition(" {text}")
_AFTER_PICTURE = f"<fake_token_around_image>{_BEFORE_TEXT}"
_CLOSING = "<end_of_utterance>\nAssistant:"
_ANSWERS = " Yes", " No"
_MAX_TEXT_CHARACTERS = 300
# Several standing queries often ask about one frame, and the picture is most of the work.
_REMEMBERED_PICTURES = 8


def look_arithmetic(device: str, *, is_exact: bool = False) -> Arithmetic:
    """Gives the quickest precision that is safe on the device, or fp32 if `is_exact`."""
    usual = Arithmetic.choose(device, "fp32" if is_exact else "auto")
    if usual.precision != "fp16":
        return usual
    # The model was trained in bf16, and its largest channels leave fp16 little room.
    has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Arithmetic(usual.device, "bf16" if has_bf16 else "fp32")


class LookModel:
    """For one thread at a time."""

    @torch.inference_mode()
    def __init__(self, folder: Path, arithmetic: Arithmetic, threads: int = 0) -> None:
        """The folder holds `spec.LOOK_FILES`. `threads` applies to the whole process."""
        if threads:
            torch.set_num_threads(threads)
        self._device = arithmetic.device
        tokenizer, weights = (folder / name for name in spec.LOOK_FILES)
        self._read_tokenizer(tokenizer)
        try:
            self._picture_tokens = PictureTokens(weights, arithmetic)
            self._read_language_model(weights, arithmetic)
        except SafetensorError as error:
            raise ShotsiftError(f"{weights} is not {spec.LOOK_NAME}: {error}") from None
        self._seen: dict[object, Tensor] = {}

    @torch.inference_mode()
    def __call__(self, picture: Bytes, texts: Sequence[str]) -> list[float]:
        """Gives each text's logit of yes less that of no. The picture is RGB of any size."""
        key = picture.shape, xxhash.xxh3_128_intdigest(picture.ravel().data)
        questions = [self._embed(self.question_ids(text)) for text in texts]
        if key in self._seen:
            cache, shared = self._seen.pop(key), self._after_picture[:0]
        else:
            cache, shared = self._begin(self._picture_tokens(picture))
        states, self._seen[key] = self._language(cache, shared, questions)
        if len(self._seen) > _REMEMBERED_PICTURES:
            del self._seen[next(iter(self._seen))]
        log_odds: list[float] = (states @ self._yes_less_no).tolist()
        if not all(map(math.isfinite, log_odds)):
            raise ShotsiftError(f"the answer of {spec.LOOK_NAME} is not a number")
        return log_odds

    def question_ids(self, text: str) -> list[int]:
        """Gives the tokens from the text on. What looks like a special token stays text."""
        text = " ".join(text.split())[:_MAX_TEXT_CHARACTERS]
        return [*self._tokenizer.encode(f" {text}{_AFTER_TEXT}").ids, *self._ids[_CLOSING]]

    def _begin(self, picture_tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Gives a cache, and the tokens between it and a question."""
        if self._picture_reader is None:
            return self._opening, torch.cat([picture_tokens, self._after_picture])
        return self._picture_reader(self._opening, picture_tokens, [])[1], self._after_picture

    def _read_tokenizer(self, path: Path) -> None:
        self._tokenizer = read_tokenizer(path)
        fixed = _OPENING, _AFTER_PICTURE, _CLOSING, *_ANSWERS
        self._ids = {text: self._tokenizer.encode(text).ids for text in fixed}
        self._tokenizer.encode_special_tokens = True

    def _read_language_model(self, path: Path, arithmetic: Arithmetic) -> None:
        def language_model(arithmetic: Arithmetic) -> LanguageModel:
            return LanguageModel(TowerWeights(path, "model.text_model", arithmetic))

        # A mapping of its own, where only the rows in use are read, so that the others can go.
        self._tokens = TowerWeights(path, "model.text_model", arithmetic).tensor(
            "embed_tokens.weight"
        )
        self._after_picture = self._embed(self._ids[_AFTER_PICTURE])
        # In 8 bits, the picture's tokens move an answer by 0.05 in log-odds. The text's move it by
        # 0.25, and those of the opening, on which all others rest, by more.
        self._language = language_model(finer := arithmetic.without_int8())
        # One pass in int16 is as quick as two, of which one is in 8 bits.
        is_one_pass = finer == arithmetic or finer.precision == "int16"
        self._picture_reader = None if is_one_pass else language_model(arithmetic)
        opening = self._embed(self._ids[_OPENING])
        self._opening = self._language(empty_cache(self._device), opening, [])[1]
        head = TowerWeights(path, "lm_head", arithmetic).tensor("weight")
        yes, no = (head[self._ids[answer][0]] for answer in _ANSWERS)
        self._yes_less_no = (yes - no).to(self._device, torch.float32)

    def _embed(self, ids: list[int]) -> Tensor:
        return self._tokens[ids].to(self._device, torch.float32)

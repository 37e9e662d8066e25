"""Embeds sentences."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.layers import TowerWeights
from shotsift.models.model_files import ModelFiles
from shotsift.models.spec import MAX_TOKENS

_BATCH_TEXTS = 48
# benchmarks/fit_balances.py makes it.
BALANCES_FILE = Path(__file__).with_name("text_balances.safetensors")


class TextTower:
    def __init__(self, model_files: ModelFiles, arithmetic: Arithmetic) -> None:
        # The model's tokenizer.json gives the same tokens, but takes a second to load.
        self._tokenizer = SentencePieceProcessor()
        try:
            self._tokenizer.load_from_serialized_proto(model_files.tokenizer.read_bytes())
        except RuntimeError:
            raise ShotsiftError(f"{model_files.tokenizer}: not a SentencePiece model") from None
        balances = load_file(BALANCES_FILE) if arithmetic.precision == "int8" else {}
        weights = TowerWeights(model_files.weights, "text_model", arithmetic, balances)
        self._place = arithmetic.place
        # The 790 MB table stays mapped, and only the rows in use are read.
        self._tokens = weights.tensor("embeddings.token_embedding.weight")
        self._positions = weights.tensor("embeddings.position_embedding.weight")
        self._encoder = weights.encoder()
        self._norm = weights.norm("final_layer_norm")
        finer = arithmetic.without_int8()
        self._head, self._place_finer = finer.linear(*weights.pair("head")), finer.place

    def fits(self, text: str) -> bool:
        """Returns whether the text is short enough for the model to read all of it."""
        return len(self._tokenizer.encode(text.lower())) < MAX_TOKENS

    def _token_ids(self, text: str) -> list[int]:
        """Pads or cuts to MAX_TOKENS. The model pools the last token, so other lengths ruin it."""
        ids = [*self._tokenizer.encode(text.lower())[: MAX_TOKENS - 1], self._tokenizer.eos_id()]
        return ids + [self._tokenizer.pad_id()] * (MAX_TOKENS - len(ids))

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> Floats:
        """Returns the texts' unit vectors, (texts, width)."""
        return self.vectors(texts).cpu().numpy()

    def vectors(self, texts: Sequence[str]) -> Tensor:
        ids = torch.tensor([self._token_ids(text) for text in texts])
        last = [
            self._encoder(self._place(self._tokens[some] + self._positions))[:, -1].clone()
            for some in ids.split(_BATCH_TEXTS)
        ]
        pooled = self._head(self._place_finer(self._norm(torch.cat(last))))
        return functional.normalize(pooled.float(), dim=-1)

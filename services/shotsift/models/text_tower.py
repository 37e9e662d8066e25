"""Embeds sentences."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch.nn import functional

from shotsift.core.arrays import Floats
from shotsift.models.checkpoint import Checkpoint
from shotsift.models.layers import Arithmetic, Weights

MAX_TOKENS = 64
_BATCH_TEXTS = 48


class TextTower:
    def __init__(self, checkpoint: Checkpoint, arithmetic: Arithmetic) -> None:
        self._tokenizer = Tokenizer.from_file(str(checkpoint.tokenizer))
        # The model pools the last position, so any other length ruins accuracy without an error.
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.enable_padding(length=MAX_TOKENS, pad_id=0, pad_token="<pad>")
        weights = Weights(checkpoint.weights, "text_model", arithmetic)
        self._place = arithmetic.place
        # The 790 MB table stays mapped, and only the rows in use are read.
        self._tokens = weights.tensor("embeddings.token_embedding.weight")
        self._positions = weights.tensor("embeddings.position_embedding.weight")
        self._encoder = weights.encoder()
        self._norm = weights.norm("final_layer_norm")
        self._head = weights.linear("head")

    def fits(self, text: str) -> bool:
        """Whether the model reads all of `text`."""
        return not self._tokenizer.encode(text.lower()).overflowing

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, (texts, width)."""
        ids = torch.tensor([self._tokenizer.encode(text.lower()).ids for text in texts])
        last = [
            self._encoder(self._place(self._tokens[some] + self._positions))[:, -1].clone()
            for some in ids.split(_BATCH_TEXTS)
        ]
        pooled = self._head(self._norm(torch.cat(last)))
        return functional.normalize(pooled.float(), dim=-1).cpu().numpy()

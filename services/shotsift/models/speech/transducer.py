"""Parakeet's decoder, which at each step gives a token or a blank, and how many frames to skip.

See Xu et al. 2023, "Efficient Sequence Transduction by Jointly Predicting Tokens and Durations".
Every choice is made on tensors, so that a GPU takes several steps without waiting for Python.
"""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from shotsift.models.arithmetic import Arithmetic, Transform
from shotsift.models.graphs import Graphs, Outputs
from shotsift.models.layers import TowerWeights

WIDTH, DEPTH, BLANK, DURATIONS = 640, 2, 8192, 5
_MAX_TOKENS_A_FRAME = 10
_STEPS_AT_ONCE = {"cpu": 1, "cuda": 8}


class Token(NamedTuple):
    number: int
    frame: int
    frames: int
    log_probability: float


class Transducer:
    def __init__(self, path: Path, arithmetic: Arithmetic) -> None:
        self._device = arithmetic.device
        decoder = TowerWeights(path, "decoder", arithmetic)
        self._embeddings = decoder.tensor("embedding.weight").to(self._device, copy=True)
        self._gates = []
        for depth in range(DEPTH):
            weights, biases = (
                [decoder.tensor(f"lstm.{kind}_{source}_l{depth}") for source in ("ih", "hh")]
                for kind in ("weight", "bias")
            )
            self._gates.append(_linear(arithmetic, torch.cat(weights, 1), biases[0] + biases[1]))
        self._from_text = _linear(arithmetic, *decoder.pair("decoder_projector"))
        projector = TowerWeights(path, "encoder_projector", arithmetic)
        self._from_sound = _linear(arithmetic, projector.tensor("weight"), projector.tensor("bias"))
        self._head = _linear(arithmetic, *TowerWeights(path, "joint", arithmetic).pair("head"))
        blank = torch.tensor([BLANK], device=self._device)
        self._first = self._predict(blank, self._embeddings.new_zeros(1, 2 * DEPTH + 1, WIDTH))
        self._advance = Graphs(self._steps, self._device)

    def __call__(self, frames: Tensor, lengths: Tensor) -> list[list[Token]]:
        """Decodes (sounds, longest, width) greedily and all in step. Each sound has its length."""
        heard, states = self._from_sound(frames), self._first.expand(len(lengths), -1, -1)
        at = repeats = torch.zeros_like(lengths)
        records = []
        while (at < lengths).any():
            at, repeats, states, record = self._advance(heard, lengths, at, repeats, states)
            records.append(record.clone())
        return [
            [Token(int(n), int(frame), int(skip), score) for n, frame, skip, score in steps]
            for sound in torch.cat(records, 1).cpu().numpy()
            for steps in [sound[sound[:, 0] != BLANK].tolist()]
        ]

    def _steps(
        self, heard: Tensor, lengths: Tensor, at: Tensor, repeats: Tensor, states: Tensor
    ) -> Outputs:
        """`at` is each sound's frame, and `repeats` counts the tokens that it gave there.

        Gives those and the states anew, and a Token's fields as (sounds, steps, 4).
        """
        sounds, records = torch.arange(len(at), device=self._device), []
        for _ in range(_STEPS_AT_ONCE[self._device]):
            joint = heard[sounds, at.clamp(max=heard.shape[1] - 1)] + states[:, -1]
            logits = self._head(joint.relu_())
            scores, numbers = logits[:, :-DURATIONS].log_softmax(1).max(1)
            numbers = numbers.masked_fill(at >= lengths, BLANK)
            skips, is_blank = logits[:, -DURATIONS:].argmax(1), numbers == BLANK
            records.append(torch.stack([numbers, at, skips, scores], 1))
            moves = skips.maximum(is_blank | (repeats >= _MAX_TOKENS_A_FRAME - 1))
            at, repeats = at + moves, (repeats + 1).masked_fill_(moves > 0, 0)
            if self._device == "cuda" or not is_blank.all():
                states = states.where(is_blank[:, None, None], self._predict(numbers, states))
        return at, repeats, states, torch.stack(records, 1)

    def _predict(self, tokens: Tensor, states: Tensor) -> Tensor:
        """A sound's state has each LSTM layer's output and cell, and then what they expect."""
        x, after = self._embeddings[tokens], []
        for depth, gates in enumerate(self._gates):
            logits = gates(torch.cat([x, states[:, 2 * depth]], 1))
            (admit, retain, _, show), news = logits.sigmoid().chunk(4, 1), logits.chunk(4, 1)[2]
            cell = (retain * states[:, 2 * depth + 1]).addcmul_(admit, news.tanh())
            x = show * cell.tanh()
            after += [x, cell]
        return torch.stack([*after, self._from_text(x)], 1)


def _linear(arithmetic: Arithmetic, weight: Tensor, bias: Tensor) -> Transform:
    product = arithmetic.linear(weight, bias)
    return lambda x: product(arithmetic.place(x)).float()

"""Parakeet's decoder, which at each step gives a token or a blank, and how many frames to skip.

See Xu et al. 2023, "Efficient Sequence Transduction by Jointly Predicting Tokens and Durations".
"""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from shotsift.models.layers import Arithmetic, TowerWeights, Transform

WIDTH, DEPTH, BLANK, DURATIONS = 640, 2, 8192, 5
_MAX_TOKENS_A_FRAME = 10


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

    def __call__(self, frames: Tensor, lengths: Sequence[int]) -> list[list[Token]]:
        """Decodes sounds whose frames lie end to end, greedily and all in step."""
        heard, starts = self._from_sound(frames), [0, *accumulate(lengths)]
        found: list[list[Token]] = [[] for _ in lengths]
        at, active = [0] * len(lengths), list(range(len(lengths)))
        states = heard.new_zeros(len(lengths), DEPTH, 2, WIDTH)
        expected = self._predict([BLANK] * len(lengths), states, active)
        while active:
            joint = heard[[starts[sound] + at[sound] for sound in active]] + expected[active]
            logits = self._head(joint.relu_())
            scores, numbers = logits[:, :-DURATIONS].log_softmax(1).max(1)
            steps = torch.stack([numbers, logits[:, -DURATIONS:].argmax(1), scores], 1).tolist()
            moved = []
            for sound, (number, skip, score) in zip(active, steps, strict=True):
                tokens = found[sound]
                if number != BLANK:
                    tokens.append(Token(int(number), at[sound], int(skip), score))
                    moved.append(sound)
                at[sound] += int(skip) or (number == BLANK or _is_stuck(tokens))
            if moved:
                last = [found[sound][-1].number for sound in moved]
                expected[moved] = self._predict(last, states, moved)
            active = [sound for sound in active if at[sound] < lengths[sound]]
        return found

    def _predict(self, tokens: list[int], states: Tensor, sounds: list[int]) -> Tensor:
        """Gives these sounds' next tokens to the LSTM, and updates their rows of `states`."""
        x, rows = self._embeddings[tokens], states[sounds]
        for gates, state in zip(self._gates, rows.unbind(1), strict=True):
            hidden, cell = state.unbind(1)
            admit, retain, news, show = gates(torch.cat([x, hidden], 1)).chunk(4, 1)
            cell.mul_(retain.sigmoid()).addcmul_(admit.sigmoid(), news.tanh())
            x = hidden.copy_(show.sigmoid() * cell.tanh())
        states[sounds] = rows
        return self._from_text(x)


def _is_stuck(tokens: list[Token]) -> bool:
    most = _MAX_TOKENS_A_FRAME
    return len(tokens) >= most and tokens[-most].frame == tokens[-1].frame


def _linear(arithmetic: Arithmetic, weight: Tensor, bias: Tensor) -> Transform:
    product = arithmetic.linear(weight, bias)
    return lambda x: product(arithmetic.place(x)).float()

"""Finds when each of Whisper's tokens was said, from where its attention lay."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Floats

_SMOOTHED_FRAMES = 5


def token_starts(logits: Tensor) -> list[int]:
    """Takes attention logits as (tokens, heads, frames), and gives each token's first frame."""
    shares = logits.softmax(-1)
    scores = (shares - shares.mean(0)) / (shares.std(0, correction=0) + 1e-9)
    smooth = functional.avg_pool1d(scores, _SMOOTHED_FRAMES, 1, _SMOOTHED_FRAMES // 2)
    return best_split(smooth.mean(1).cpu().numpy())


def best_split(scores: Floats) -> list[int]:
    """Gives each row a run of columns, in order, for the highest sum. Returns where each starts."""
    sums = np.pad(scores.cumsum(1, dtype=np.float64), ((0, 0), (1, 0)))
    # `best` is the highest sum of the rows so far, if they end before each column.
    best, gains = sums[0], []
    for row in sums[1:]:
        gains.append(best - row)
        best = np.maximum.accumulate(gains[-1]) + row
    starts = [scores.shape[1]]
    for gain in reversed(gains):
        starts.append(int(gain[: starts[-1] + 1].argmax()))
    return [0, *starts[:0:-1]]

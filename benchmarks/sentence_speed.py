"""Sentences over a million shots that have every concept and patch codes, through gRPC.

Each shot is one frame, made of four bands of patches from different real frames. Its concepts are
scored on its own codes. The index takes 17 GB.
"""

import numpy as np
import synthetic
from common import indexed_moving, milliseconds, reel_arguments, serving
from search_speed import memory, recall

from shotsift.app.storage import open_index
from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.vectors import patch_axes, read_vectors, unit
from shotsift.config.settings import Settings
from shotsift.core import patch_codes as layout
from shotsift.core.records import ConceptVectors, bank_key
from shotsift.evaluation.topics import read_topics
from shotsift.index.layers import EVERY
from shotsift.index.patches import PATCH_CODES
from shotsift.index.records import EMBEDDINGS
from shotsift.models.spec import FRAME_SHARE
from shotsift.v1.pipeline_pb2 import Vectors

BANDS, SHOTS = 4, 10**6
BANKS = [bank for bank in built_in_banks() if not bank.separate]
SIGNS_AT = layout.FIRST_PLANE_AT + layout.PATCHES


class Mosaics:
    def __init__(self, indexes) -> None:
        records, frames = [], []
        for folder in indexes:
            with open_index(Settings(data=folder)) as index:
                for segment in index.snapshot().segments:
                    vectors, firsts = segment.embeddings[0].frames(EVERY)
                    for row, first in enumerate(firsts):
                        coded = Vectors.FromString(segment.message(PATCH_CODES, row)).frames
                        number = next(n for n, record in enumerate(coded) if record)
                        records.append(np.frombuffer(coded[number], np.uint8, layout.COARSE_BYTES))
                        frames.append(vectors[first + number])
        records, self.frames = np.stack(records), np.stack(frames)
        steps = records[:, : layout.MEAN_AT].copy().view(np.float32)
        self.means = records[:, layout.MEAN_AT : layout.BARS_AT].view(np.int8) * steps[:, :1]
        self.bars = records[:, layout.BARS_AT : layout.FIRST_PLANE_AT]
        self.scales = records[:, layout.FIRST_PLANE_AT : SIGNS_AT] * steps[:, 1:]
        self.signs = records[:, SIGNS_AT:]
        self.concepts = ConceptVectors.joined([*map(read_vectors, BANKS)])
        self.best = np.stack([*map(self._best_two, range(len(records)))])
        self.random = np.random.default_rng(2)

    def _best_two(self, frame: int) -> np.ndarray:
        """Gives (bands, 2, concepts), without the mean patch's part."""
        if not frame:
            self.along = self.concepts.vectors[self.concepts.on_patches] @ patch_axes()["queries"].T
        bits = np.unpackbits(self.signs[frame], bitorder="little").reshape(layout.PATCHES, -1)
        scores = (2 * bits.astype(np.float32) - 1) * self.scales[frame, :, None] @ self.along.T
        scores -= np.float32(layout.BAR_STEP) * self.bars[frame, :, None]
        bands = scores.reshape(BANDS, -1, scores.shape[1])
        best = bands.max(axis=1, keepdims=True)
        return np.hstack([best, np.where(bands == best, -1, bands).max(axis=1, keepdims=True)])

    def draw(self) -> dict[str, np.ndarray]:
        picks = self.random.integers(len(self.frames), size=(synthetic.SEGMENT_SHOTS, BANDS))

        def banded(values: np.ndarray) -> np.ndarray:
            bands = values.reshape(len(values), BANDS, -1)
            return bands[picks, np.arange(BANDS)].reshape(len(picks), -1)

        # The first band's frame leads, as one thing does in most pictures.
        shares = np.array([0.7, 0.1, 0.1, 0.1], np.float32)
        means, frames = (shares @ values[picks] for values in (self.means, self.frames))
        frames, scales = unit(frames), banded(self.scales)
        steps = np.column_stack([np.abs(means).max(axis=1) / 127, scales.max(axis=1) / 255]) + 1e-12
        field = Vectors(frames=[bytes(layout.COARSE_BYTES)]).SerializeToString()
        parts = [
            np.tile(np.frombuffer(field[: -layout.COARSE_BYTES], np.uint8), (len(picks), 1)),
            steps.view(np.uint8),
            np.rint(means / steps[:, :1]).astype(np.int8).view(np.uint8),
            banded(self.bars),
            np.rint(scales / steps[:, 1:]).astype(np.uint8),
            banded(self.signs),
        ]
        vectors, on_patches = self.concepts.vectors, self.concepts.on_patches
        scores = np.empty((len(picks), len(vectors)), np.float32)
        scores[:, ~on_patches] = frames @ vectors[~on_patches].T
        found = (means + np.float32(FRAME_SHARE) * frames) @ vectors[on_patches].T
        for row, own in zip(found, picks, strict=True):
            best, second = self.best[own[0], 0]
            for other, next_best in self.best[own[1:], np.arange(1, BANDS)]:
                second = np.maximum(np.minimum(best, other), np.maximum(second, next_best))
                best = np.maximum(best, other)
            row += (best + second) / 2
        scores[:, on_patches] = found
        columns = np.split(scores, np.cumsum([len(bank.concepts) for bank in BANKS[:-1]]), axis=1)
        banks = dict(zip(map(bank_key, BANKS), columns, strict=True))
        return banks | {EMBEDDINGS: frames, PATCH_CODES: np.hstack(parts)}


if __name__ == "__main__":
    with reel_arguments(__doc__) as (reels, work):
        data, folder = reels[0].parents[1], work / "sentences"
        if not folder.exists():
            mosaics = Mosaics([indexed_moving(data, work), *(work / reel.stem for reel in reels)])
            synthetic.fill(folder, SHOTS, BANKS, ["word"] * 20, mosaics.draw)
            del mosaics
        texts = [*read_topics(data / "trecvid" / "tv17.avs.txt").values()]
        phrases = [f'"{text.removeprefix("Find shots of ")}"' for text in texts]
        with serving("--data", folder) as (client, pid, _):
            taken = milliseconds(lambda phrase: client.search(phrase, limit=100), phrases[:15])
            print(f"A new sentence, at first: {taken:.0f} ms; {memory(pid)}", flush=True)
            # The same words, so the same pages, but a text that has to be encoded.
            again = [phrase.upper() for phrase in phrases[:15]]
            taken = milliseconds(lambda phrase: client.search(phrase, limit=100), again)
            print(f"  with its pages in memory: {taken:.0f} ms", flush=True)
            taken = milliseconds(lambda phrase: client.search(phrase, limit=100), again)
            print(f"  and already encoded: {taken:.0f} ms", flush=True)
            taken = milliseconds(lambda phrase: client.airtime(phrase), phrases[:3])
            print(f"  its airtime: {taken:,.0f} ms", flush=True)
            print(f"  recall at 100: {recall(client, phrases[:15]):.3f}")

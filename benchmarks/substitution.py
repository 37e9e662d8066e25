"""From what similarity a near concept serves a word better than frame embeddings do.

It uses no labels. Each sampled concept is taken out of its bank, and its own best 20 shots are the
answers. SHOTSIFT_WORD_VECTORS names a word2vec file to measure in place of the default vectors.
"""

import os
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import average_precision, reel_arguments

from shotsift.app.storage import open_index
from shotsift.concepts.similarity import ModelWords, NearestConcepts
from shotsift.concepts.word2vec import Word2Vec
from shotsift.config.settings import Settings
from shotsift.index.layers import EVERY
from shotsift.query.encoders import PhraseVectors

SAMPLE = 600


def main(reels: list[Path], work: Path) -> None:
    encode, file = PhraseVectors(Settings()).encode, os.environ.get("SHOTSIFT_WORD_VECTORS")
    near = NearestConcepts(Word2Vec(Path(file)) if file else ModelWords(encode, Path))
    results = defaultdict(list)
    for reel in reels:
        with open_index(Settings(data=work / reel.stem)) as index:
            snapshot = index.snapshot()
            (key,) = (key for key, bank in snapshot.banks.items() if bank.name == "objects")
            concepts = snapshot.banks[key].concepts
            for position in random.Random(0).sample(range(len(concepts)), SAMPLE):
                name = concepts[position].name
                others = near.nearest(name, snapshot.banks, [key], 2)
                for similarity, (_, other) in [o for o in others if o[1][1] != position][:1]:
                    (segment,) = snapshot.segments
                    (layer,), vector = segment.scores[key], encode(snapshot.model, name)[0]
                    scores = [layer.column(at, EVERY) for at in (position, other)]
                    scores.append(segment.similarities(vector[None], EVERY)[0])
                    own, *stand_ins = (np.argsort(-some).tolist() for some in scores)
                    precisions = [average_precision(order, set(own[:20])) for order in stand_ins]
                    results[min(max(int(similarity * 10), 3), 8) / 10].append(precisions)
    print("similarity from, trials, AP of the near concept, AP of frame embeddings")
    for least, trials in sorted(results.items()):
        print(f"{least:.1f} {len(trials):5}", *(f"{ap:.3f}" for ap in np.mean(trials, axis=0)))


if __name__ == "__main__":
    with reel_arguments(__doc__) as arguments:
        main(*arguments)

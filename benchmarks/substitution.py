"""From what similarity a near concept serves a word better than a phrase does.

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
from shotsift.concepts.phrases import centred, phrase_of
from shotsift.concepts.similarity import ModelWords, NearestConcepts
from shotsift.concepts.sums import ConceptSum
from shotsift.concepts.word2vec import Word2Vec
from shotsift.config.settings import Settings
from shotsift.index.layers import EVERY
from shotsift.models.spec import MODEL
from shotsift.query.encoders import PhraseVectors
from shotsift.query.terms.concept import ConceptTerm
from shotsift.query.terms.phrase import PhraseTerm
from shotsift.query.terms.protocol import Shard
from shotsift.v1.records_pb2 import Calibration

SAMPLE = 300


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
                    # With no sum of concepts, which would take the concept itself.
                    phrase = phrase_of(centred(name, lambda text: encode(MODEL, text)[0]))
                    terms = [ConceptTerm(((key, at),), Calibration()) for at in (position, other)]
                    terms.append(PhraseTerm(phrase, ConceptSum({}, 0)))
                    readers = [term.reader(Shard(snapshot, snapshot.every_shot)) for term in terms]
                    scores = [
                        np.hstack([reader.read(s, EVERY, {}) for s in snapshot.segments])
                        for reader in readers
                    ]
                    own, *stand_ins = (np.argsort(-some).tolist() for some in scores)
                    precisions = [average_precision(order, set(own[:20])) for order in stand_ins]
                    results[min(max(int(similarity * 10), 3), 8) / 10].append(precisions)
    print("similarity from, trials, AP of the near concept, AP of the phrase")
    for least, trials in sorted(results.items()):
        print(f"{least:.1f} {len(trials):5}", *(f"{ap:.3f}" for ap in np.mean(trials, axis=0)))


if __name__ == "__main__":
    with reel_arguments(__doc__) as arguments:
        main(*arguments)

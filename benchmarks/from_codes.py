"""Compares concepts' scores from stored codes with the extractor's: from_codes.py INDEX..."""

import sys
import time
from pathlib import Path

import numpy as np

from shotsift.app.storage import open_index
from shotsift.banks.from_codes import CodeScorer
from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.vectors import read_vectors
from shotsift.config.settings import Settings
from shotsift.core.records import ConceptVectors, bank_key

# The bias was fitted on others.
EVERY_TENTH = slice(5, None, 10)


def compare(folder: Path) -> None:
    bank = built_in_banks()[0]
    whole = read_vectors(bank)
    columns = np.flatnonzero(whole.on_patches)[EVERY_TENTH]
    parts = whole.vectors, whole.biases, whole.on_patches
    scorer, found, exact = CodeScorer(ConceptVectors(*(part[columns] for part in parts))), [], []
    with open_index(Settings(data=folder)) as index:
        segments = index.snapshot().segments
        scorer.scores(segments[0], np.arange(1))
        started = time.process_time()
        for segment in segments:
            for layer in segment.scores[bank_key(bank)]:
                found.append(scorer.scores(segment, layer.rows).T)
                exact.append([layer.column(at, np.arange(layer.size)) for at in columns])
    seconds, found, exact = time.process_time() - started, np.hstack(found), np.hstack(exact)
    both = zip(found, exact, strict=True)
    correlation = np.mean([np.corrcoef(a, b)[0, 1] for a, b in both])
    error, middle = found - exact, found + exact
    is_high = middle > np.quantile(middle, 0.98)
    print(
        f"{folder.name}: correlation {correlation:.2f}; bias {error.mean():+.4f}, and "
        f"{error[is_high].mean():+.4f} in the top 2%; a concept's deviation "
        f"{exact.std(axis=1).mean():.3f}; {1e6 * seconds / found.size:.0f} µs a shot and concept"
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        compare(Path(name))

"""The command line with a scorer that sees `fire` in red, `forest` in green and `sea` in blue."""

import io
import signal

from shotsift.cli.main import HELD_SIGNALS, run

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, HELD_SIGNALS)  # As `run` does before its imports.

import numpy as np
from PIL import Image
from weightless import WeightlessScorer

from shotsift.concepts.calibration import calibration_of
from shotsift.extractor import scoring

SUBJECTS = ("fire", "forest", "sea")


class SubjectScorer(WeightlessScorer):
    """Shots that look alike get like embeddings."""

    frames, _calibrated = 0, None

    def __call__(self, jpegs):
        self.frames += len(jpegs)
        noise, embeddings, codes = super().__call__(jpegs)
        concepts = [(b, at) for b in self.registration.banks for at in range(len(b.concepts))]
        names = np.array([bank.concepts[at].name for bank, at in concepts])
        if self._calibrated is not self.registration:
            found = (calibration_of(*concept) for concept in concepts)
            self._calibrations = np.array([(c.midpoint, c.spread) for c in found]).T
            self._calibrated = self.registration
        midpoints, spreads = self._calibrations
        log_odds = noise - 9
        for row, jpeg in enumerate(jpegs):
            pixels = np.asarray(Image.open(io.BytesIO(jpeg)).resize((16, 16)), np.float32) / 255
            log_odds[row, names == SUBJECTS[pixels.mean(axis=(0, 1)).argmax()]] += 13
            embeddings[row] = np.resize(pixels - pixels.mean(), embeddings.shape[1])
        return (midpoints + spreads * log_odds).astype(np.float32), embeddings, codes


if __name__ == "__main__":
    scoring.BankScorer = SubjectScorer
    run()

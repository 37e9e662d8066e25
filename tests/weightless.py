"""The command line with the model taken out. A frame's scores depend only on its bytes."""

import os
import signal
import time
import zlib

from shotsift.cli.main import HELD_SIGNALS, run

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, HELD_SIGNALS)  # As `run` does before its imports.

import numpy as np

from shotsift.core.patch_codes import FINE_BYTES, MEAN_AT
from shotsift.extractor import scoring


class WeightlessScorer(scoring.BankScorer):
    def fetch(self, *_):
        pass

    load = load_apart = fetch

    def __call__(self, jpegs):
        time.sleep(len(jpegs) * float(os.environ.get("SECONDS_A_FRAME", 0)))

        def draw(jpeg, name, count):
            return np.random.default_rng(zlib.crc32(jpeg + name.encode())).random(count, np.float32)

        banks, width = self.registration.banks, self.registration.embedding_width
        scores = [np.concatenate([draw(j, b.name, len(b.concepts)) for b in banks]) for j in jpegs]
        embeddings = np.stack([draw(jpeg, "", width) - 0.5 for jpeg in jpegs])
        codes = np.stack([draw(jpeg, "codes", FINE_BYTES) * 256 for jpeg in jpegs]).astype(np.uint8)
        codes[:, :MEAN_AT] = np.full(2, 1e-4, np.float32).view(np.uint8)
        return np.stack(scores), embeddings, codes


if __name__ == "__main__":
    scoring.BankScorer = WeightlessScorer
    if os.environ.get("SHOTSIFT_SPEECH") != "off" or os.environ["SHOTSIFT_SCREEN_TEXT"] != "off":
        import weightless_text

        from shotsift.extractor import text_models

        text_models.load = weightless_text.load
    run()

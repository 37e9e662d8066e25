"""The model's two towers, each loaded on first use, because importing torch takes seconds."""

import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from shotsift.app.settings import Settings
from shotsift.concepts import defaults
from shotsift.core.arrays import Floats
from shotsift.core.cores import CoreBudget
from shotsift.models.checkpoint import Checkpoint, find_checkpoint
from shotsift.v1.pipeline_pb2 import Registration

if TYPE_CHECKING:
    from shotsift.models.scorer import FrameScorer
    from shotsift.models.text_tower import TextTower

_REMEMBERED_PHRASES = 1024


class DefaultScorer:
    """Scores frames on the default banks."""

    def __init__(self, settings: Settings, cores: CoreBudget) -> None:
        self.registration = Registration(
            model=defaults.MODEL,
            embedding_width=defaults.EMBEDDING_WIDTH,
            banks=defaults.default_banks(settings.banks),
        )
        self._settings = settings
        self._cores = cores

    def fetch(self) -> Checkpoint:
        """Downloads the model if that has not been done."""
        return find_checkpoint(self._settings.model_dir, identity=defaults.MODEL)

    def load(self) -> "FrameScorer":
        return self._scorer

    def __call__(self, jpegs: Sequence[bytes]) -> tuple[Floats, Floats]:
        return self._scorer.score(jpegs)

    @cached_property
    def _scorer(self) -> "FrameScorer":
        with self._cores.hold():
            from shotsift.models.layers import Arithmetic
            from shotsift.models.scorer import FrameScorer

            arithmetic = Arithmetic.choose(self._settings.device, self._settings.precision)
            vectors = [defaults.load_vectors(bank) for bank in self.registration.banks]
            return FrameScorer(self.fetch(), vectors, arithmetic, self._cores)


class PhraseVectors:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._towers: dict[str, TextTower] = {}
        self.encode = lru_cache(_REMEMBERED_PHRASES)(self._encode)

    def _encode(self, model: str, phrase: str) -> tuple[Floats, bool]:
        with self._lock:
            if model not in self._towers:
                self._towers[model] = self._load(model)
            return self._towers[model].embed([phrase])[0], self._towers[model].fits(phrase)

    def _load(self, model: str) -> "TextTower":
        checkpoint = find_checkpoint(self._settings.model_dir, identity=model)
        from shotsift.models.layers import Arithmetic
        from shotsift.models.text_tower import TextTower

        # Straight from the mapped file: converting it or starting a GPU costs many phrases' time.
        return TextTower(checkpoint, Arithmetic("cpu", "fp32"))

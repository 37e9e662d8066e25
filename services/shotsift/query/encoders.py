"""Encodes phrases and pictures. Each tower is loaded on first use, as torch is slow to import."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from shotsift.concepts.vectors import word_vectors
from shotsift.config.groups import ModelSettings
from shotsift.core.arrays import Floats
from shotsift.models.model_files import find_model

if TYPE_CHECKING:
    from shotsift.models.image_tower import ImageTower
    from shotsift.models.text_tower import TextTower

_REMEMBERED_PHRASES = 1024


class PhraseVectors:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._towers: dict[str, TextTower] = {}
        self.encode = lru_cache(_REMEMBERED_PHRASES)(self._encode)

    def _encode(self, model: str, phrase: str) -> tuple[Floats, bool]:
        with self._lock:
            if model not in self._towers:
                self._towers[model] = self._load(model)
            tower = self._towers[model]
            return word_vectors(tower.embed([phrase]))[0], tower.fits(phrase)

    def _load(self, model: str) -> "TextTower":
        model_files = find_model(self._settings.model_dir, identity=model)
        from shotsift.models.layers import Arithmetic
        from shotsift.models.text_tower import TextTower

        # Starting a GPU would cost many phrases' time.
        return TextTower(model_files, Arithmetic.choose("cpu"))


class PictureVectors:
    """It is safe to share between threads."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._towers: dict[str, ImageTower] = {}

    def encode(self, model: str, content: bytes) -> Floats:
        """Gives the unit embedding of a picture file's bytes."""
        from shotsift.media.pictures import read_picture

        picture = read_picture(content)
        with self._lock:
            if model not in self._towers:
                self._towers[model] = self._load(model)
            return self._towers[model].embed_picture(picture)

    def _load(self, model: str) -> "ImageTower":
        model_files = find_model(self._settings.model_dir, identity=model)
        from shotsift.models.image_tower import ImageTower
        from shotsift.models.layers import Arithmetic

        return ImageTower(model_files, Arithmetic.choose("cpu"))

"""Encodes phrases and pictures. Each tower is loaded on first use, as torch is slow to import."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from shotsift.concepts.vectors import space
from shotsift.config.groups import ModelSettings
from shotsift.core.arrays import Floats
from shotsift.core.deadline import check_time
from shotsift.core.limits import MAX_EXAMPLE_PICTURES
from shotsift.models.model_files import find_model
from shotsift.models.spec import PICTURE_SIDE

if TYPE_CHECKING:
    from shotsift.media.crops import Crop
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
            return tower.embed([phrase])[0] - space()["words"], tower.fits(phrase)

    def _load(self, model: str) -> "TextTower":
        model_files = find_model(self._settings.model_dir, identity=model)
        from shotsift.models.arithmetic import Arithmetic
        from shotsift.models.text_tower import TextTower

        # Starting a GPU would cost many phrases' time.
        return TextTower(model_files, Arithmetic.choose("cpu"))


class PictureVectors:
    """It is safe to share between threads."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._towers: dict[str, ImageTower] = {}
        # So that the next page, or a look at where a crop matched, does not run the model again.
        self._whole = lru_cache(MAX_EXAMPLE_PICTURES)(self._embed_whole)
        self._staged = lru_cache(MAX_EXAMPLE_PICTURES)(self._embed_staged)

    def encode(self, model: str, content: bytes) -> Floats:
        """Gives the unit embedding of a picture file's bytes."""
        from shotsift.media.pictures import read_picture

        return self._whole(model, read_picture(content).tobytes())

    def encode_crops(self, model: str, crops: Sequence["Crop"]) -> Floats:
        """Gives how the crops' patches differ from the rest of a frame in which they are small."""
        from shotsift.media.crops import STAGINGS

        # Several crops share the stagings out, since each takes a run of the model.
        turns = range(max(STAGINGS, len(crops)))
        found = [self._staged(model, crops[n % len(crops)], n % STAGINGS) for n in turns]
        mean: Floats = np.mean(found, axis=0)
        return mean

    def _embed_whole(self, model: str, rgb: bytes) -> Floats:
        picture = np.frombuffer(rgb, np.uint8).reshape(PICTURE_SIDE, PICTURE_SIDE, 3)
        with self._lock:
            return self._tower(model).embed_picture(picture)

    def _embed_staged(self, model: str, crop: "Crop", staging: int) -> Floats:
        picture, weights = crop.staged(staging)
        with self._lock:
            check_time()
            patches = self._tower(model).embed_patches(picture)
        difference: Floats = weights @ patches - patches.mean(axis=0)
        return difference

    def _tower(self, model: str) -> "ImageTower":
        if model not in self._towers:
            self._towers[model] = self._load(model)
        return self._towers[model]

    def _load(self, model: str) -> "ImageTower":
        model_files = find_model(self._settings.model_dir, identity=model)
        from shotsift.models.arithmetic import Arithmetic
        from shotsift.models.image_tower import ImageTower

        return ImageTower(model_files, Arithmetic.choose("cpu"))

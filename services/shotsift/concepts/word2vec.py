"""Reads word vectors from a user's file in word2vec's format, binary or text."""

import gzip
import re
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import platformdirs
import xxhash

from shotsift.concepts.vectors import unit
from shotsift.concepts.words import bare, singulars
from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError
from shotsift.v1.records_pb2 import Bank

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

# A larger file takes seconds to parse, so a copy that can be mapped is kept.
_CACHE_FROM_BYTES = 32 * 2**20
_HEADER = re.compile(rb"\s*\d+\s+\d+\s*")
_TEXT_ROW = re.compile(rb"[^ ]+( +[-+.\deE]+)+\s*")


class Word2Vec:
    """A WordSpace whose file is read on first use."""

    min_similarity = 0.8

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise ShotsiftError(f"{path}: no such file of word vectors")
        self._path = path
        self._lock = threading.Lock()
        self._vectors: KeyedVectors | None = None

    def vector(self, text: str) -> Floats | None:
        """Returns a unit vector. For a phrase that the file lacks, it averages the words'."""
        words = bare(text).split()
        if (whole := self._word("_".join(words))) is not None:
            return whole
        parts = [vector for word in words if (vector := self._word(word)) is not None]
        return unit(np.sum(parts, axis=0)) if words and len(parts) == len(words) else None

    def concept_vectors(self, bank: Bank) -> Mapping[int, Floats]:
        found = {}
        for position, concept in enumerate(bank.concepts):
            for name in (concept.name, *concept.synonyms):
                if (vector := self.vector(name)) is not None:
                    found[position] = vector
                    break
        return found

    def _word(self, word: str) -> Floats | None:
        with self._lock:
            if self._vectors is None:
                self._vectors = _load(self._path)
        for form in (f for base in (word, *singulars(word)) for f in (base, base.title())):
            if form in self._vectors and self._vectors[form].any():
                return unit(self._vectors[form])
        return None


def _load(path: Path) -> "KeyedVectors":
    from gensim.models import KeyedVectors

    status = path.stat()
    if status.st_size < _CACHE_FROM_BYTES:
        return _parse(path)
    stamp = repr((path.resolve(), status.st_size, status.st_ctime_ns)).encode()
    cache = platformdirs.user_cache_path("shotsift") / f"words-{xxhash.xxh3_64_hexdigest(stamp)}"
    if cache.exists():
        return KeyedVectors.load(str(cache / "vectors"), mmap="r")
    vectors = _parse(path)
    with suppress(OSError):  # Without a copy it is only slower.
        cache.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.parent) as partial:
            vectors.save(str(Path(partial, "vectors")), separately=["vectors"])
            Path(partial).rename(cache)
    return vectors


def _parse(path: Path) -> "KeyedVectors":
    from gensim.models import KeyedVectors

    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rb") as file:
            first, second = file.readline(2**16), file.readline(2**16)
        has_header = bool(_HEADER.fullmatch(first))
        if not (has_header or _TEXT_ROW.fullmatch(first)):
            raise ValueError("its first line is no vector, and no pair of counts")
        return KeyedVectors.load_word2vec_format(
            str(path.absolute()),
            binary=has_header and not _TEXT_ROW.fullmatch(second),
            no_header=not has_header,
            unicode_errors="replace",
        )
    except (OSError, ValueError, EOFError, MemoryError, TypeError) as error:
        raise ShotsiftError(f"{path}: not word vectors in word2vec's format: {error}") from None

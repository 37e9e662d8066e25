"""The words of an index as they are spelled, to find those that start or sound like another."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from shotsift.index.files import ArrayDict, Arrays
from shotsift.index.strings import Strings, pack_strings

# Names come from every language, so these join what any Latin spelling or an English ear confuses.
_SOUNDS = [
    (re.compile(pattern, re.MULTILINE), sound)
    for pattern, sound in [
        (r"ph", "f"),
        (r"t?sch|t?ch|sh|zh|sz|cz", "C"),
        (r"c(?=[eiy])|t?z|ts", "s"),
        (r"[cq]", "k"),
        (r"x", "ks"),
        (r"(?<=[aeiouy])(?:gh|[wj](?![aeiouy]))|(?<=.)h|(?<=..[^aeiouy\n])e$", ""),
        (r"w", "v"),
        # Many languages drop the voice of a v after a vowel, and spell a first k or q with g.
        (r"(?<=[aeiouy])v", "f"),
        (r"^g(?=[aou])", "k"),
        (r"(?<=[^aeiouy\n])l$", "al"),
        (r"[aeiouy]", "a"),
        (r"([A-Za-z])\1+", r"\1"),
    ]
]


def sounds_of(words: Sequence[str]) -> list[str]:
    """Gives each word's consonants, and where its vowels stand: "selenski" as "zelenskyy"."""
    text = reduce(lambda text, rule: rule[0].sub(rule[1], text), _SOUNDS, "\n".join(words))
    return text.split("\n") if words else []


def pack_spellings(words: Sequence[str]) -> ArrayDict:
    """Takes folded words in rising order."""
    return {
        **pack_strings("spellings", [word.encode() for word in words]),
        "sounds": np.array([*map(_number_of, sounds_of(words))], np.int32),
        "letters": _letters_of(words),
    }


class Spellings:
    """Gives words by their numbers."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._words = arrays, Strings(arrays, "spellings")

    def starting(self, prefix: str) -> tuple[int, int]:
        """Gives the first word that starts so, and the one after the last."""
        every, start = range(len(self._arrays["letters"])), prefix.encode()
        first, stop = (bisect_left(every, x, key=self._words.get) for x in (start, start + b"\xff"))
        return first, stop

    def like(self, word: str, edits: int) -> dict[int, int]:
        """Gives those within so many edits, each with how many. One that sounds alike has one."""
        sound, own = _facts_of(word)
        numbers = (self._arrays["sounds"] == sound).nonzero()[0].tolist()
        texts = (self._words.get(number).decode() for number in numbers)
        found = {n: int(text != word) for n, text in zip(numbers, texts, strict=True)}
        if edits:
            from rapidfuzz.distance import OSA  # Every command would wait for it.

            # An edit takes away at most one letter and brings at most one, which rules most out.
            letters = self._arrays["letters"]
            gone, new = np.bitwise_count(own & ~letters), np.bitwise_count(letters & ~own)
            for number in (np.maximum(gone, new) <= edits).nonzero()[0].tolist():
                text = self._words.get(number).decode()
                if (distance := OSA.distance(word, text, score_cutoff=edits)) <= edits:
                    found.setdefault(number, distance)
        return found


@lru_cache(maxsize=1024)
def _facts_of(word: str) -> tuple[int, int]:
    return _number_of(sounds_of([word])[0]), int(_letters_of([word])[0])


def _number_of(sound: str) -> int:
    return xxh32_intdigest(sound.encode()) >> 1


def _letters_of(words: Sequence[str]) -> NDArray[np.int32]:
    """Gives each word's letters as bits. Some letters share a bit."""
    bits = 1 << np.frombuffer("".join(words).encode("utf-32-le"), "<i4") % 31
    starts = np.cumsum([0, *map(len, words)])[:-1]
    return np.asarray(np.bitwise_or.reduceat(bits, starts), np.int32)

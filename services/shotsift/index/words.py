"""Cuts text into words, in the form in which they are compared."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate

from shotsift.core.folding import without_accents
from shotsift.core.limits import MAX_TOLERANT_LETTERS, MAX_TOLERANT_WORDS

# As in "U.S." and "1,000".
_JOINING_MARKS = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=\d),(?=\d{3}\b)")
_JOINING_HINT = re.compile(r"\.[a-z]|,\d")
# The vowel signs of Indic scripts and Thai are no letters to Unicode.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0eff])+")
# Scripts that put no space between words: Thai, Lao, kana and Han.
UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")
# Each of their characters counts as a word. So does a Korean syllable, as particles join nouns.
SPLIT_APART = re.compile(UNSPACED.pattern.replace("]", "\uac00-\ud7a3]"))
# Arabic is often typed with a bare alef, and a tatweel only stretches a word.
_ARABIC = dict.fromkeys((0x622, 0x623, 0x625, 0x671), 0x627) | dict.fromkeys((0x640, 0x670))
_ASCII_WORD = re.compile("[a-z0-9]+")
_HAN = range(0x3400, 0xA000)


def words_of(text: str) -> list[str]:
    """Unlike in a concept's name, an apostrophe parts words: "Biden's" has "Biden" in it."""
    plain = without_accents(text)
    if _JOINING_HINT.search(plain):
        plain = _JOINING_MARKS.sub("", plain)
    if plain.isascii():
        return _ASCII_WORD.findall(plain)
    if UNSPACED.search(plain):
        plain = plain.translate(_simplified())
    return _WORD.findall(SPLIT_APART.sub(r" \1 ", plain.translate(_ARABIC)))


def is_short_name(words: Sequence[str]) -> bool:
    """Says whether they are few enough to be sought in other spellings."""
    return 0 < len(words) <= MAX_TOLERANT_WORDS and sum(map(len, words)) <= MAX_TOLERANT_LETTERS


def written_at(text: str, words: Sequence[str], places: Sequence[int]) -> list[tuple[int, int]]:
    """Gives where some of the text's `words_of` start and end in the text as it is written."""
    if text.isascii() and len(plain := [*_ASCII_WORD.finditer(text.lower())]) == len(words):
        return [plain[at].span() for at in places]
    in_text = [*accumulate(map(_letters_in, text))]
    in_words = [0, *accumulate(map(len, words))]
    return [
        (
            bisect_right(in_text, in_words[at]),
            min(bisect_left(in_text, in_words[at + 1]) + 1, len(text)),
        )
        for at in places
    ]


@lru_cache(maxsize=2**14)
def _letters_in(character: str) -> int:
    return sum(map(len, words_of(character)))


@cache
def _simplified() -> dict[int, str]:
    """Maps Traditional characters one by one, so that a word folds alike in any sentence."""
    from opencc import OpenCC

    converted = OpenCC("t2s").convert(" ".join(map(chr, _HAN))).split(" ")
    pairs = zip(_HAN, converted, strict=True)
    return {code: new for code, new in pairs if ord(new) != code and ord(new) in _HAN}

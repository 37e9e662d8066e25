"""Weights a word by its inverse frequency in a collection of captions, such as MS COCO's."""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from shotsift.concepts.words import singulars
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.textfile import read_text

_COCO_TABLE = Path(__file__).with_name("coco_idf.tsv")
_MAX_CAPTIONS_BYTES = 1024 * 2**20
# A rarer word says more about spelling than about pictures. It gets the greatest weight.
_LEAST_FREQUENCY = 1 / 29_400
# The mark for a caption's start in a file of word counts.
_START = "<s>"


class IdfTable:
    def __init__(self, path: Path | None = None) -> None:
        """Uses COCO's table, or a file that `table_text` wrote. It is read on first use."""
        self._path = path or _COCO_TABLE

    def weight(self, text: str) -> float:
        """Returns the IDF of the text's rarest word."""
        table, greatest = _read_table(self._path)
        return max((table.get(word, greatest) for word in fold(text).split()), default=greatest)


def common_words() -> Collection[str]:
    """Returns the words that are not rare in COCO's captions."""
    return _read_table(_COCO_TABLE)[0]


def count_words(path: Path) -> tuple[Counter[str], int]:
    """Returns how often each word occurs in a file of captions, and the number of captions.

    The file is COCO's JSON, a caption a line, or `word count` lines in which <S> counts captions.
    """
    text = read_text(path, _MAX_CAPTIONS_BYTES)
    captions = [line for line in text.splitlines() if line.strip()]
    if text.lstrip().startswith("{"):
        try:
            captions = [str(entry["caption"]) for entry in json.loads(text)["annotations"]]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise BadInputError(
                f"{path}: not COCO's JSON, with a caption in each annotation"
            ) from None
    elif all(len(row := line.split()) == 2 and row[1].isdecimal() for line in captions):
        counts = Counter[str]()
        for word, count in map(str.split, map(str.lower, captions)):
            counts[word] += int(count)
        if counts[_START]:
            return Counter({w: n for w, n in counts.items() if w.isalpha()}), counts[_START]
        captions = []
    if not captions:
        raise BadInputError(f"{path}: it has no captions, and no line <S> that counts them")
    return Counter(word for caption in captions for word in fold(caption).split()), len(captions)


def compute_table(counts: Counter[str], captions: int) -> dict[str, float]:
    """Returns ln(captions / occurrences) for each word. A plural counts with its singular."""

    def singular(word: str) -> str:
        known = [form for form in singulars(word) if len(form) > 2 and counts[form]]
        return max(known, key=counts.__getitem__, default=word)

    merged: Counter[str] = Counter()
    for word, count in counts.items():
        merged[singular(word)] += count
    return {
        # A word such as "a" outnumbers the captions.
        word: max(math.log(captions / merged[singular(word)]), 1.0)
        for word in sorted(counts)
        if merged[singular(word)] >= captions * _LEAST_FREQUENCY
    }


def table_text(table: Mapping[str, float]) -> str:
    return "".join(f"{word}\t{idf:.2f}\n" for word, idf in table.items())


@cache
def _read_table(path: Path) -> tuple[dict[str, float], float]:
    table = {}
    for number, line in enumerate(read_text(path).lower().splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            try:
                word, value = line.replace(",", " ").replace(";", " ").split()
                if not 0 < float(value) < 100:
                    raise ValueError
            except ValueError:
                raise BadInputError(
                    f"{path}, line {number}: expected a word and its weight"
                ) from None
            table[word] = float(value)
    if not table:
        raise BadInputError(f"{path}: the table is empty")
    return table, max(table.values())

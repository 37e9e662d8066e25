"""Weights: how rare a word is in MS COCO's captions.

To regenerate the table: python -m shotsift.concepts.idf WORD_COUNTS CAPTIONS
"""

import math
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from shotsift.concepts.words import fold, singulars
from shotsift.core.textfile import read_text

_TABLE = Path(__file__).with_name("coco_idf.tsv")
_CREDIT = "# Computed from the captions of MS COCO (COCO Consortium, CC BY 4.0).\n"
# A rarer word says more about spelling than about pictures. It gets the greatest weight.
_MIN_OCCURRENCES = 20


def weight(text: str) -> float:
    """The IDF of the text's rarest word."""
    table, greatest = _table()
    return max((table.get(word, greatest) for word in fold(text).split()), default=greatest)


def compute_table(counts: Counter[str], captions: int) -> dict[str, float]:
    """ln(captions / occurrences), with a plural counted with its singular."""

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
        if merged[singular(word)] >= _MIN_OCCURRENCES
    }


@cache
def _table() -> tuple[dict[str, float], float]:
    rows = (line.split("\t") for line in _TABLE.read_text(encoding="utf-8").splitlines()[1:])
    table = {word: float(value) for word, value in rows}
    return table, max(table.values())


def main(word_counts: Path, captions: int) -> None:
    rows = (line.rsplit(maxsplit=1) for line in read_text(word_counts).splitlines())
    counts = Counter({word: int(count) for word, count in rows if word.isalpha()})
    lines = (f"{word}\t{idf:.2f}\n" for word, idf in compute_table(counts, captions).items())
    _TABLE.write_text(_CREDIT + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))

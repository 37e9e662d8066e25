"""The names behind ImageNet's ids, which are those of WordNet 3.0's nouns.

To regenerate the table from WordNet's own file: python -m shotsift.concepts.wordnet data.noun
"""

import lzma
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_TABLE = Path(__file__).with_name("wordnet_nouns.tsv.xz")


def synset(wordnet_id: str) -> tuple[list[str], str] | None:
    """Returns a noun's names and the name of its hypernym, or None for an unknown id."""
    if (row := _table().get(wordnet_id.lower())) is None:
        return None
    parent, *names = row.split("\t")
    return names, _table()[parent].split("\t")[1] if parent else ""


def nouns() -> Iterator[tuple[int, list[str]]]:
    """Yields each noun's number and its names."""
    return ((int(row[1:9]), row.split("\t")[2:]) for row in _rows())


@cache
def _table() -> dict[str, str]:
    return {row[:9]: row[10:] for row in _rows()}


def _rows() -> Iterator[str]:
    lines = lzma.decompress(_TABLE.read_bytes()).decode().splitlines()
    return (line for line in lines if line.startswith("n"))


def main(data_noun: Path) -> None:
    rows = []
    for line in data_noun.read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):  # The licence, which must stay with every copy.
            rows.append(line.rstrip())
            continue
        fields = line.partition("|")[0].split()
        names = [name.replace("_", " ") for name in fields[4 : 4 + 2 * int(fields[3], 16) : 2]]
        parents = [f"n{fields[at + 1]}" for at, mark in enumerate(fields) if mark in ("@", "@i")]
        rows.append("\t".join([f"n{fields[0]}", next(iter(parents), ""), *names]))
    _TABLE.write_bytes(lzma.compress("\n".join(rows).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

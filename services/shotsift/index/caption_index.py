"""A segment's captions in SQLite's full-text index, FTS5, which is stored as bytes."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np

from shotsift.core.arrays import Bytes
from shotsift.core.folding import without_accents
from shotsift.v1.records_pb2 import Caption

_TRACKS_A_SHOT = 64
# The last word of every document, which no caption has.
END = "¶"
# As in "U.S." and "1,000".
_JOINING_MARKS = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=\d),(?=\d{3}\b)")
# The vowel signs of Indic scripts and Thai are no letters to Unicode.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0eff])+")
# Scripts that put no space between words: Thai, Lao, kana and Han.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")


def words_of(text: str) -> list[str]:
    """Unlike in a concept's name, an apostrophe parts words: "Biden's" has "Biden" in it."""
    plain = _JOINING_MARKS.sub("", without_accents(text))
    return _WORD.findall(_UNSPACED.sub(r" \1 ", plain))


def pack_captions(shots: Iterable[Sequence[Caption]]) -> Bytes:
    """Each track of each shot is one document. Empty if there is none."""
    documents: dict[int, list[str]] = defaultdict(list)
    for row, captions in enumerate(shots):
        tracks = list(dict.fromkeys(caption.track for caption in captions))
        for caption in captions:
            track = tracks.index(caption.track) % _TRACKS_A_SHOT
            documents[row * _TRACKS_A_SHOT + track] += words_of(caption.text)
    if not documents:
        return np.zeros(0, np.uint8)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(
            "CREATE VIRTUAL TABLE said USING fts5(words, content='', columnsize=0, tokenize=ascii)"
        )
        rows = ((number, " ".join([*words, END])) for number, words in documents.items())
        database.executemany("INSERT INTO said(rowid, words) VALUES (?, ?)", rows)
        database.execute("INSERT INTO said(said) VALUES ('optimize')")
        database.commit()
        database.execute("VACUUM")
        return np.frombuffer(database.serialize(), np.uint8)


class CaptionIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def rows_with(self, words: Sequence[str], *, at_start: bool = False) -> set[int]:
        """The shots that have these folded words in a row. Such words hold no FTS5 syntax."""
        phrase = f'{"^" if at_start else ""}"{" ".join(words)}"'
        found = self._database.execute("SELECT rowid FROM said WHERE said MATCH ?", (phrase,))
        return {number // _TRACKS_A_SHOT for (number,) in found}


@contextmanager
def open_captions(packed: Bytes) -> Iterator[CaptionIndex]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(packed.data)
        yield CaptionIndex(database)

"""Where each word of a segment's captions stands, in arrays that are searched where they lie."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.folding import without_accents
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.layers import spans
from shotsift.v1.records_pb2 import Caption

# A word's place is its document's number times this, plus the count of words before it there.
_DOCUMENT_PLACES = 2**32
_TRACKS_A_SHOT = 64
# The last word of every document, which no caption has.
END = "¶"
# As in "U.S." and "1,000".
_JOINING_MARKS = re.compile(r"(?<=\b[a-z])\.(?=[a-z]\b)|(?<=\d),(?=\d{3}\b)")
# The vowel signs of Indic scripts and Thai are no letters to Unicode.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0966-\u0eff])+")
# Scripts that put no space between words: Thai, Lao, kana and Han.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")
_NONE = np.zeros(0, np.int64)


class Phrase(NamedTuple):
    """Folded words in a row."""

    words: Sequence[str]
    # Whether they must be the first of their document.
    at_start: bool = False


def words_of(text: str) -> list[str]:
    """Unlike in a concept's name, an apostrophe parts words: "Biden's" has "Biden" in it."""
    plain = _JOINING_MARKS.sub("", without_accents(text))
    return _WORD.findall(_UNSPACED.sub(r" \1 ", plain))


def pack_captions(shots: Iterable[Sequence[Caption]]) -> ArrayDict:
    """Builds the index's arrays, with one document for each track of each shot."""
    documents: dict[int, list[list[str]]] = defaultdict(list)
    for row, captions in enumerate(shots):
        tracks = list(dict.fromkeys(caption.track for caption in captions))
        for caption in captions:
            track = tracks.index(caption.track) % _TRACKS_A_SHOT
            documents[row * _TRACKS_A_SHOT + track].append(words_of(caption.text))
    texts = [_document(documents[number]) for number in sorted(documents)]
    lengths = np.array([*map(len, texts)], np.int64)
    origins = np.array(sorted(documents), np.int64) * _DOCUMENT_PLACES
    places = spans(origins, origins + lengths)
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    words = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(texts)), np.int64)
    hashes, ranks = np.unique(np.fromiter(map(_hash, vocabulary), np.int64), return_inverse=True)
    return {
        "said_words": hashes,
        "said_offsets": np.append(0, np.bincount(ranks[words]).cumsum()),
        "said_places": places[np.argsort(ranks[words], kind="stable")],
    }


def _document(captions: Sequence[list[str]]) -> list[str]:
    """The last caption may be cut off as it is typed, so the word before it also counts as last."""
    earlier = [*chain.from_iterable(captions[:-1])]
    return [*earlier, *captions[-1], END, *([earlier[-1], END] if earlier else ())]


def has_caption_index(arrays: Arrays) -> bool:
    return "said_words" in arrays


def rows_saying(index: Arrays, phrases: Sequence[Phrase]) -> list[Rows]:
    """Gives each phrase's rows in rising order. A row may come more than once."""
    return [_documents_with(index, phrase) // _TRACKS_A_SHOT for phrase in phrases]


def _documents_with(index: Arrays, phrase: Phrase) -> Rows:
    """Starts from the rarest word, so that a common one costs only a few look-ups."""
    lists = [_places_of(index, word) for word in phrase.words]
    rarest, *others = sorted(range(len(lists)), key=lambda at: len(lists[at]))
    if not len(lists[rarest]):
        return _NONE
    starts = lists[rarest] - rarest
    if phrase.at_start:
        starts = starts[starts & (_DOCUMENT_PLACES - 1) == 0]
    for at in others:
        wanted = starts + at
        starts = starts[lists[at].take(lists[at].searchsorted(wanted), mode="clip") == wanted]
    return starts // _DOCUMENT_PLACES


def _places_of(index: Arrays, word: str) -> Rows:
    hashes, wanted = in_blocks(index, "said_words"), _hash(word)
    at = int(hashes.unchecked.searchsorted(wanted))
    # A bisection ends between two values that it has compared, so only those need to be sound.
    hashes.check(max(at - 1, 0), at + 1)
    if at == len(hashes.unchecked) or hashes.unchecked[at] != wanted:
        return _NONE
    start, stop = in_blocks(index, "said_offsets").rows(at, at + 2).tolist()
    return in_blocks(index, "said_places").rows(start, stop)


@lru_cache(1024)
def _hash(word: str) -> int:
    digest = hashlib.blake2b(word.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)

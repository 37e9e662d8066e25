"""Says whether two shots have the same words, as two airings of the same footage do."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from shotsift.core.folding import fold
from shotsift.core.records import all_text
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Caption

# Each track's words.
Wording = list[list[str]]

# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^ \u0e00-\u0e7f\u3040-\u9fff]+")
# Captions lag by more in one airing than in another, so words at either end may be missing.
_LEAST_SHARED = 2 / 3


def wording_of(captions: Iterable[Caption]) -> Wording:
    tracks: dict[tuple[int, str], list[str]] = defaultdict(list)
    for caption in captions:
        tracks[caption.kind, caption.track] += _WORD.findall(fold(caption.text))
    return [words for words in tracks.values() if words]


def are_same_words(one: Wording, other: Wording) -> bool:
    """One pair of tracks is enough, as an airing may have captions and the other only speech."""
    return one == other or any(_overlap(a, b) or _overlap(b, a) for a, b in product(one, other))


def may_be_same_words(one: Hit, other: Hit) -> bool:
    """It is false only if something is said in both hits, and that differs."""
    said = [wording_of(c for c in all_text(h) if c.kind != TEXT_KIND_SCREEN) for h in (one, other)]
    return not all(said) or are_same_words(*said)


def _overlap(first: list[str], second: list[str]) -> bool:
    """Says whether the second starts within the first, and agrees with it until either ends."""
    least = _LEAST_SHARED * max(len(first), len(second))
    for start in range(len(first)):
        if (shared := min(len(first) - start, len(second))) < least:
            break
        if first[start] == second[0] and first[start : start + shared] == second[:shared]:
            return True
    return False

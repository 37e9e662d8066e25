"""Makes the pattern of a text term: its words, and the other ways they may have been written."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TOLERANT_LETTERS, MAX_TOLERANT_WORDS, MAX_WORDS_APART
from shotsift.index.words import SPLIT_APART, is_short_name, words_of
from shotsift.query.terms.patterns import Near, Pattern, Phrase, Piece, Wording, Wordings

# One that is doubled or inside a word is punctuation, as in "M*A*S*H".
_PREFIX = re.compile(r"[^*]*\w\*[,.;:?!]?")
# From these many letters a name may have one, two and three edits.
_LETTERS_FOR_EDITS = (4, 8, 12)
# A word of a name may have one edit from the first of these lengths, and two from the second.
_WORD_LETTERS_FOR_EDITS = (3, 8)
# A name with no more letters is so like other words that only its own spelling is a match.
_SHORT_LETTERS, _SHORT_SCORE = 5, 0.4
_RESPACED_SCORE = 0.95
# What the score falls by, times the edits for each letter.
_EDIT_COST = 1.6


def pattern_of(text: str, slack: str = "", *, is_read: bool = False) -> Pattern:
    """Takes a field's words and its `~` or `~N`. Text that `is_read` may have wrong spaces."""
    groups = [group for part in text.split() if (group := _pieces_of(part))]
    pieces = [piece for group in groups for piece in group]
    has_prefix, words = any(piece.is_prefix for piece in pieces), [p.text for p in pieces]
    is_name = is_short_name(words)
    most = int(slack[1:]) if slack[1:] else None
    if most and len(groups) > 1:
        if most > MAX_WORDS_APART:
            raise BadInputError(f"words can be at most {MAX_WORDS_APART} apart, not {most}")
        return Near(groups, most)
    if slack and most != 0 and words:
        if has_prefix:
            raise BadInputError(f"{text[:80]!r} cannot have both a * and a ~")
        if not is_name:
            raise BadInputError(
                f"~ takes a name of up to {MAX_TOLERANT_WORDS} words and {MAX_TOLERANT_LETTERS} "
                "letters; for words near each other, add a number, as in ~5"
            )
        return Wordings([*_misspelled(words, most, is_read=is_read)])
    if has_prefix:
        return Wordings([Wording(tuple(pieces))])
    if is_read and is_name and (others := [*_respaced(words, 1)]):
        return Wordings([Wording(tuple(map(Piece, some))) for some in (words, *others)])
    return Phrase(words)


def _pieces_of(part: str) -> tuple[Piece, ...]:
    pieces = [*map(Piece, words_of(part))]
    if pieces and _PREFIX.fullmatch(part) and not SPLIT_APART.match(pieces[-1].text):
        if sum(len(piece.text) for piece in pieces) < 2:
            raise BadInputError(f"a prefix needs at least two letters, which {part!r} lacks")
        pieces[-1] = pieces[-1]._replace(is_prefix=True)
    return tuple(pieces)


def _misspelled(words: Sequence[str], most: int | None, *, is_read: bool) -> Iterator[Wording]:
    letters = sum(map(len, words))
    allowed = sum(letters >= least for least in _LETTERS_FOR_EDITS)
    scores = [
        _SHORT_SCORE if letters <= _SHORT_LETTERS else round(1 - _EDIT_COST * edits / letters, 2)
        for edits in range(1, min(allowed, most or allowed) + 1)
    ]

    def piece(word: str, *, is_half: bool) -> Piece:
        edits = sum(len(word) >= least for least in _WORD_LETTERS_FOR_EDITS)
        if not (edits and scores and word.isalpha()):
            return Piece(word)
        # Half a word within an edit would be almost any short word.
        return Piece(word, edits=0 if is_half else min(edits, len(scores)))

    yield Wording(tuple(piece(word, is_half=False) for word in words), (1.0, *scores))
    for some in _respaced(words, 1 if is_read else 2):
        is_split = len(some) > len(words)
        pieces = (piece(word, is_half=is_split and word not in words) for word in some)
        yield Wording(tuple(pieces), (_RESPACED_SCORE, *scores))


def _respaced(words: Sequence[str], shortest: int) -> Iterator[list[str]]:
    """Yields the words with one of them split in two, or with one run of them joined."""
    for at, word in enumerate(words):
        for cut in range(shortest, len(word) - shortest + 1):
            if _may_meet(word[:cut], word[cut:]):
                yield [*words[:at], word[:cut], word[cut:], *words[at + 1 :]]
    for first, last in combinations(range(len(words)), 2):
        if all(_may_meet(words[at], words[at + 1]) for at in range(first, last)):
            yield [*words[:first], "".join(words[first : last + 1]), *words[last + 1 :]]


def _may_meet(left: str, right: str) -> bool:
    """A score of 2 1 is not 21, and Chinese is cut into characters whatever its spaces."""
    return not ((joint := left[-1] + right[0]).isdigit() or SPLIT_APART.search(joint))

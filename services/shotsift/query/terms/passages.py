"""Reads the text around a shot, and finds a pattern in it without the stored index."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.word_index import WordIndex, pack_postings, positions_of, words_in
from shotsift.index.word_lines import LONGEST_PAUSE_SECONDS, WordLine, word_lines
from shotsift.query.terms.neighbours import walk
from shotsift.query.terms.patterns import Pattern
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Caption
from shotsift.v1.storage_pb2 import Text

# A track is followed for this long on each side.
_FURTHEST_SECONDS = 120
_WORD = re.compile(r"[^\W_]\S*")

# Takes a side, -1 or 1, and the captions' texts from the shot's own outermost one outwards.
IsEnough = Callable[[int, Sequence[str]], bool]
# A passage's number, a line's number in it, a word's number in that, and the match's score.
Marked = tuple[int, int, int, float]


@dataclass(slots=True)
class Passage:
    """One track around a shot. Its lines count shots by their place in `shots`."""

    track: str
    # Each with the seconds that brought its times onto the clock of the shot in the centre.
    shots: list[tuple[Place, float]]
    centre: int
    lines: list[WordLine]


def passages_at(
    snapshot: Snapshot, place: Place, layer: str, is_enough: IsEnough
) -> Iterator[Passage]:
    """Yields one for each track that has text in the shot."""
    tracks: dict[str, list[Caption]] = {}
    for caption in Text.FromString(place[0].message(layer, place[1]) or b"").captions:
        tracks.setdefault(caption.track, []).append(caption)
    for track, own in tracks.items():
        before, after = (_beside(snapshot, place, layer, own, step, is_enough) for step in (-1, 1))
        shots = [*reversed(before), (place, own, 0.0), *after]
        lines = word_lines([(at, some, shift) for at, (_, some, shift) in enumerate(shots)])
        yield Passage(track, [(shot, shift) for shot, _, shift in shots], len(before), lines)


def _beside(
    snapshot: Snapshot, place: Place, layer: str, own: list[Caption], step: int, is_enough: IsEnough
) -> list[tuple[Place, list[Caption], float]]:
    """Gives the shots on one side until they are enough, or the track pauses or is unknown."""
    outermost = own[-1 if step > 0 else 0]
    shots: list[tuple[Place, list[Caption], float]] = []
    if outermost.kind == TEXT_KIND_SCREEN:
        return shots
    track, texts = outermost.track, [outermost.text]
    origin = heard = outermost.end_seconds if step > 0 else outermost.start_seconds
    for shot, shift, start, end in walk(snapshot, place, step):
        nearest = start if step > 0 else end
        is_past = (nearest - heard) * step > LONGEST_PAUSE_SECONDS
        if is_past or abs(nearest - origin) > _FURTHEST_SECONDS:
            break
        if (text := shot[0].message(layer, shot[1])) is None:
            break
        captions = [c for c in Text.FromString(text).captions if c.track == track]
        shots.append((shot, captions, shift))
        if not captions:
            continue
        known = texts[:]
        for caption in captions[::step]:
            heard = (caption.end_seconds if step > 0 else caption.start_seconds) + shift
            line, last = caption.text, texts[-1]
            # A caption that stays over a cut, or is still being typed, is not a further one.
            if not caption.words and (line.startswith(last[:-1]) or last.startswith(line[:-1])):
                texts[-1] = line
            elif caption.words or line not in known:
                texts.append(line)
        if is_enough(step, texts):
            break
    return shots


def marked_in(passages: Sequence[Passage], pattern: Pattern) -> list[Marked]:
    """Finds the words of the pattern's matches. Many passages cost little more than one."""
    lines = [*chain.from_iterable(passage.lines for passage in passages)]
    every = words_in(lines)
    is_useful = [*map(pattern.may_use(set(every)).__contains__, every)]
    useful = np.flatnonzero(is_useful)
    arrays, order = pack_postings(
        [*compress(every, is_useful)],
        positions_of(lines)[useful],
        is_spelled=pattern.needs_spellings,
    )
    if not (found := pattern.find(WordIndex(arrays))[0]):
        return []
    first_lines = np.cumsum([0, *(len(passage.lines) for passage in passages)])
    first_words = np.cumsum([0, *(len(line.words) for line in lines)])
    marked: list[Marked] = []
    for score, postings in found.items():
        words = useful[order[postings]]
        of_lines = first_words.searchsorted(words, "right") - 1
        of_passages = first_lines.searchsorted(of_lines, "right") - 1
        columns = of_passages, of_lines - first_lines[of_passages], words - first_words[of_lines]
        marked += ((a, b, c, score) for a, b, c in np.transpose(columns).tolist())
    return marked


def has_words(text: str, least: int) -> bool:
    """Says whether it is sure to have so many."""
    return least < 1 or len(_WORD.split(text, least)) > least

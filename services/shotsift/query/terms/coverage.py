"""Works out which shots have no text to search, and says how much video that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Doubles, Rows
from shotsift.core.limits import NEAR_CAPTION_SECONDS
from shotsift.index.layers import spans
from shotsift.index.masks import Masks, count_chosen
from shotsift.index.records import CAPTIONS, TEXT_LAYERS
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_facts import Facts
from shotsift.query.terms.neighbours import within
from shotsift.query.terms.reach import Reach, ends_of_runs
from shotsift.v1.records_pb2 import (
    TEXT_KIND_CAPTIONS,
    TEXT_KIND_SCREEN,
    TEXT_KIND_SPEECH,
    TextKind,
)

Kinds = tuple[TextKind.ValueType, ...]
SAID: Kinds = TEXT_KIND_CAPTIONS, TEXT_KIND_SPEECH
SHOWN: Kinds = (TEXT_KIND_SCREEN,)

# What is lacking, what is therefore unknown, and the option that brings it.
_WORDS = {
    SAID: ("captions or transcribed speech", "what was said", "--speech auto"),
    SHOWN: ("text read from the screen", "what was written", "--screen-text on"),
}
_REMEDIES = (
    "still to come (if nothing is indexing, run shotsift index on the files again)",
    "in files: run shotsift index on them again, with {option}",
    "from feeds that were indexed without {option}",
    "without sound",
)


@dataclass(frozen=True)
class _Lack:
    """A segment's shots that lack some kinds of text."""

    # Those that it was worked out for.
    sources: Facts
    # A bit for each row, or None if no shot lacks it.
    bits: Bytes | None
    shots: int
    # By remedy.
    seconds: Doubles
    # If it rests on other segments too: something that is replaced whenever those change.
    basis: object = None


_lacks: WeakKeyDictionary[Segment, dict[Kinds, _Lack]] = WeakKeyDictionary()


def has_text(snapshot: Snapshot) -> bool:
    """Says whether any text can be searched quickly, or may come."""
    if has_text not in snapshot.derived:
        snapshot.derived[has_text] = not snapshot.sealed.unmigrated and (
            not snapshot.layers.isdisjoint(TEXT_LAYERS.values())
            or any(channel.late_text for channel in snapshot.sources.channels.values())
        )
    return bool(snapshot.derived[has_text])


def lacking_text(snapshot: Snapshot, segment: Segment, kinds: Kinds) -> Bools | None:
    """Gives the shots whose text of these kinds is unknown, or None if there are none."""
    bits = _lack_of(snapshot, segment, kinds).bits
    return None if bits is None else np.unpackbits(bits, count=segment.table.size).view(np.bool_)


def coverage_notes(snapshot: Snapshot, allowed: Masks, kinds: Kinds) -> Iterator[str]:
    return lack_notes(lack_in(snapshot, allowed, kinds), count_chosen(allowed), kinds)


def lack_in(snapshot: Snapshot, allowed: Masks, kinds: Kinds) -> list[float]:
    """Gives the number of shots that lack the text, and then their seconds by remedy."""
    shots, seconds = 0, np.zeros(len(_REMEDIES))
    for segment, mask in allowed.items():
        if (lack := _lack_of(snapshot, segment, kinds)).bits is None:
            continue
        if mask is not None and (rows := lacking_text(snapshot, segment, kinds)) is not None:
            lack = _measured(segment, lack.sources, kinds, rows & mask)
        shots, seconds = shots + lack.shots, seconds + lack.seconds
    return [shots, *seconds.tolist()]


def lack_notes(lack: Sequence[float], searched: int, kinds: Kinds) -> Iterator[str]:
    shots, *seconds = lack or [0]
    if shots:
        lacked, unknown, option = _WORDS[kinds]
        parts = (
            f"{_length(some)} is {remedy.format(option=option)}"
            for some, remedy in zip(seconds, _REMEDIES, strict=True)
            if some
        )
        yield "; ".join(
            [
                f"{round(shots):,} of {searched:,} shots have no {lacked}, so {unknown} in "
                f"{_length(sum(seconds))} of video is unknown",
                *parts,
            ]
        )


def _lack_of(snapshot: Snapshot, segment: Segment, kinds: Kinds) -> _Lack:
    if (key := (_Lack, segment, kinds)) not in snapshot.derived:
        snapshot.derived[key] = _current_lack(snapshot, segment, kinds)
    lack: _Lack = snapshot.derived[key]
    return lack


def _current_lack(snapshot: Snapshot, segment: Segment, kinds: Kinds) -> _Lack:
    """It is cached until one of the segment's sources changes."""
    sources = snapshot.sources.columns_of(segment.table)
    known = _lacks.get(segment) or _lacks.setdefault(segment, {})
    basis = snapshot.sealed.derived.setdefault(_lack_of, object())
    if (lack := known.get(kinds)) and lack.sources is sources and lack.basis in (None, basis):
        return lack
    layers = [x for kind in kinds for x in segment.messages.get(TEXT_LAYERS[kind], ())]
    rows, awaiting = ~segment.rows_in(layers), np.zeros(1, np.bool_)
    if kinds == SAID and CAPTIONS in segment.messages:
        rows |= (awaiting := _awaiting_speech(snapshot, segment, sources))
    if segment.table.kept is not None:
        rows &= segment.table.kept
    lack = _measured(segment, sources, kinds, rows)
    known[kinds] = replace(lack, basis=basis if awaiting.any() else None)
    return lack


def _awaiting_speech(snapshot: Snapshot, segment: Segment, sources: Facts) -> Bools:
    """Gives the shots that lack their speech, and whose caption track is blank all around them."""
    table, reach = segment.table, Reach(snapshot, NEAR_CAPTION_SECONDS)
    rows, awaits = np.zeros(table.size, np.bool_), _awaits(sources, (TEXT_KIND_SPEECH,))
    rows[spans(table.first_rows[awaits], table.end_rows[awaits])] = True
    rows &= ~segment.rows_in(segment.messages.get(TEXT_LAYERS[TEXT_KIND_SPEECH], ()))
    if not (rows := rows & segment.rows_in(segment.messages[CAPTIONS])).any():
        return rows
    captioned, at_seams = np.zeros(table.size, np.bool_), ends_of_runs(table)
    for layer in segment.messages[CAPTIONS]:
        captioned[layer.rows] = np.diff(layer.arrays["messages_offsets"]) > 0
    for near in captioned, at_seams:
        reach.widen_shots(table, near)
    rows &= ~captioned
    for row in (rows & at_seams).nonzero()[0].tolist():
        sides = (within(snapshot, (segment, row), step, NEAR_CAPTION_SECONDS) for step in (-1, 1))
        rows[row] = not any(other.message(CAPTIONS, at) for (other, at), *_ in chain(*sides))
    return rows


def _measured(segment: Segment, sources: Facts, kinds: Kinds, mask: Bools) -> _Lack:
    table, rows = segment.table, mask.nonzero()[0]
    if not len(rows):
        return _Lack(sources, None, 0, np.zeros(len(_REMEDIES)))
    remedies = _remedies(sources, kinds)[table.sources_at(rows)]
    seconds = np.bincount(remedies, table.ends[rows] - table.starts[rows], len(_REMEDIES))
    return _Lack(sources, np.packbits(mask), len(rows), seconds.astype(np.float64))


def _remedies(sources: Facts, kinds: Kinds) -> Rows:
    """Gives each source's position in _REMEDIES."""
    causes = _awaits(sources, kinds), sources["has_no_sound"] & (kinds == SAID), sources["live"]
    return np.select(causes, [0, 3, 2], 1)


def _awaits(sources: Facts, kinds: Kinds) -> Bools:
    awaits: Bools = sources["late_text"] & sum(1 << kind for kind in kinds) > 0
    return awaits


def _length(seconds: float) -> str:
    minutes, rest = divmod(max(1, round(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"

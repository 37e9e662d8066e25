"""Fills an index with made-up hours of live channels, in segments as merging would leave them.

The index's own code packs them. Shots have no thumbnails, and all segments have the same text.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from shotsift.app.storage import open_index
from shotsift.config.settings import Settings
from shotsift.index.files import ArrayDict
from shotsift.index.layers import pack_embeddings, pack_layer, pack_scores
from shotsift.index.records import CAPTIONS, Range, as_array, is_bank
from shotsift.index.store import Index
from shotsift.index.strings import pack_strings
from shotsift.index.table import ShotTable
from shotsift.index.word_index import pack_words
from shotsift.indexer.sealing import write_files
from shotsift.indexer.service import Indexer
from shotsift.models.spec import EMBEDDING_WIDTH, MODEL
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Bank, Caption, Source
from shotsift.v1.storage_pb2 import Text

CHANNELS = [f"channel {number}" for number in range(20)]
SOURCE_SHOTS, SHOT_SECONDS, SEGMENT_SOURCES = 820, 3.9, 80
SEGMENT_SHOTS = SEGMENT_SOURCES * SOURCE_SHOTS
FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
# Past this many, segments share files of text. No search finds so much in the processor's cache.
_TEXT_COPIES = 32

# Takes a segment's number, its sources, and each shot's number of frames. Gives its packed layers.
Draw = Callable[[int, Sequence[Source], np.ndarray], Iterable[tuple[str, ArrayDict]]]


def fill_index(
    index: Index,
    shots: int,
    banks: Sequence[Bank],
    words: Sequence[str],
    draw: Draw,
    *,
    channels: Sequence[str] = CHANNELS,
    segment_sources: int = SEGMENT_SOURCES,
) -> None:
    """Leaves an index that has shots as it is. Without `words`, shots have no captions."""
    if index.snapshot().shots:
        return
    Indexer(index).register(Registration(model=MODEL, embedding_width=EMBEDDING_WIDTH, banks=banks))
    segments, running, every = max(1, round(shots / segment_sources / SOURCE_SHOTS)), {}, []
    with index.edit() as edit:
        text = _text(words, segment_sources) if words else None
        copies = cycle(cache(lambda: edit.write_file(text)) for _ in range(_TEXT_COPIES))

        def write(arrays: ArrayDict) -> str:
            return next(copies)() if arrays is text else edit.write_file(arrays)

        def measured(layers: Iterable[tuple[str, ArrayDict]]):
            for name, arrays in layers:
                if is_bank(name):
                    facts = (arrays[fact] for fact in ("minimum", "maximum", "total"))
                    running[name] = Range(*facts, len(arrays["rows"])) | running.get(name)
                yield name, arrays
            yield from [(CAPTIONS, text)] if text else []

        for number in range(segments):
            hours = range(number * segment_sources, (number + 1) * segment_sources)
            sources = sorted((_source(channels, at) for at in hours), key=lambda s: s.source_id)
            every += sources
            table = _table(sources)
            counts = {source.source_id: SOURCE_SHOTS for source in sources}
            layers = measured(draw(number, sources, table["frames"]))
            manifest = write_files(counts, table, layers, write)
            edit.put("segment", f"{number + 1:010}", manifest.SerializeToString())
        edit.put_sources((source, SOURCE_SHOTS) for source in every)
        for name, found in running.items():
            edit.put("range", name, found.to_bytes())


def fill(
    folder: Path, shots: int, banks: Sequence[Bank], words: Sequence[str], draw: Callable[[], dict]
) -> None:
    """Here `draw` gives a segment's scores and embeddings by layer, with a row for every shot."""
    rows = np.arange(SEGMENT_SHOTS)

    def packed(*_: object):
        for name, values in draw().items():
            if is_bank(name):
                yield name, pack_scores(rows, values.T)
            else:
                codes = values * (32_767 / np.abs(values).max(axis=1, keepdims=True))
                yield name, pack_embeddings(rows, codes.astype("<i2"), np.ones_like(rows))

    with open_index(Settings(data=folder), create=True) as index:
        fill_index(index, shots, banks, words, packed)


def _source(channels: Sequence[str], number: int) -> Source:
    hour, at = divmod(number, len(channels))
    return Source(
        source_id=f"{xxh3_64_hexdigest(channels[at].encode())}-{hour:08x}",
        channel=channels[at],
        address="udp://feed",
        duration_seconds=SOURCE_SHOTS * SHOT_SECONDS,
        aired_at=FIRST_DAY + timedelta(seconds=hour * SOURCE_SHOTS * SHOT_SECONDS),
    )


def _table(sources: Sequence[Source]) -> ArrayDict:
    numbers = np.tile(np.arange(1, SOURCE_SHOTS + 1), len(sources))
    ids = (f"{s.source_id}-{number}" for s in sources for number in range(1, SOURCE_SHOTS + 1))
    aired = np.repeat([source.aired_at.ToMicroseconds() for source in sources], SOURCE_SHOTS)
    return {
        "numbers": numbers,
        "starts": (numbers - 1) * SHOT_SECONDS,
        "ends": numbers * SHOT_SECONDS,
        "stored": aired + np.rint(numbers * SHOT_SECONDS * 1e6).astype(np.int64),
        "frames": np.random.default_rng(0).integers(1, 6, len(numbers), np.uint8),
        **pack_strings("ids", [shot_id.encode() for shot_id in ids]),
        **pack_strings("thumbnails", [b""] * len(numbers)),
    }


def _text(words: Sequence[str], count: int) -> ArrayDict:
    """Gives the captions of so many sources, at ten words a shot."""
    sources = [_source(CHANNELS[:1], number) for number in range(count)]
    table, texts = _table(sources), []
    firsts = np.random.default_rng(0).integers(len(words) - 10, size=len(table["numbers"]))
    for start, end, at in zip(table["starts"], table["ends"], firsts.tolist(), strict=True):
        said = Caption(start_seconds=start, end_seconds=end, text=" ".join(words[at : at + 10]))
        texts.append(as_array(Text(captions=[said])))
    text = pack_layer(CAPTIONS, np.arange(len(texts)), texts)
    return text | pack_words(text, ShotTable({s.source_id: SOURCE_SHOTS for s in sources}, table))

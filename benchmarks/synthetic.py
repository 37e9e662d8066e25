"""Large indexes whose scores and embeddings are drawn from those of the reels.

Segments are packed by the index's own code, at the size that merging gives them. All have the same
shots and captions, with no thumbnails and in a limited number of copies. They differ in their
sources, scores and embeddings.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path

import numpy as np

from shotsift.app.storage import open_index
from shotsift.concepts.methods import OBJECTS, make_bank
from shotsift.config.settings import Settings
from shotsift.core.records import bank_key
from shotsift.index.layers import EVERY, pack_embeddings, pack_layer, pack_scores
from shotsift.index.records import CAPTIONS, EMBEDDINGS, Range, ShotRecord, as_array, is_bank
from shotsift.index.table import ShotTable, pack_table
from shotsift.index.word_index import pack_words
from shotsift.indexer.sealing import write_files
from shotsift.indexer.service import Indexer
from shotsift.models.spec import EMBEDDING_WIDTH, MODEL
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Bank, Caption, Concept, Shot, Source
from shotsift.v1.storage_pb2 import Text

CHANNELS, SOURCE_SHOTS, SHOT_SECONDS = 20, 820, 3.9
SEGMENT_SHOTS = CHANNELS * SOURCE_SHOTS
# Enough that no search finds a table in the processor's cache.
TABLE_COPIES = 256
FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
CONCEPTS = "car, tree, flag, dog, chair, window, bottle, boat".split(", ")


class Real:
    """What the reels' indexes hold."""

    def __init__(self, indexes: Sequence[Path]) -> None:
        scores, frames = [], []
        for folder in indexes:
            with open_index(Settings(data=folder)) as index:
                snapshot = index.snapshot()
                (key,) = (key for key, bank in snapshot.banks.items() if bank.name == "objects")
                names = [concept.name for concept in snapshot.banks[key].concepts]
                for segment in snapshot.segments:
                    (layer,), (embeddings,) = segment.scores[key], segment.embeddings
                    columns = [layer.column(names.index(name), EVERY) for name in CONCEPTS]
                    scores.append(np.array(columns, np.float32).T)
                    vectors, firsts = embeddings.frames(EVERY)
                    frames.append(vectors[firsts])
        self.scores, self.frames = np.concatenate(scores), np.concatenate(frames)

    def draw(self, random: np.random.Generator, count: int, embedded: bool):
        """Each shot is mostly one real shot, with some of three others, and noise."""
        picks = random.integers(len(self.scores), size=(4, count))
        shares = random.uniform(0, 0.45, (3, count, 1)).astype(np.float32)

        def blend(values: np.ndarray) -> np.ndarray:
            centre = values.mean(axis=0)
            centred = values - centre
            mixed = random.standard_normal((count, len(centre)), np.float32)
            mixed *= 0.25 * values.std(axis=0)
            # In blocks that fit the processor's cache.
            for start in range(0, count, 256):
                some = slice(start, start + 256)
                own, *others = centred[picks[:, some]]
                own += sum(s * other for s, other in zip(shares[:, some], others, strict=True))
                mixed[some] += centre + own / np.sqrt(1 + (shares[:, some] ** 2).sum(axis=0))
            return mixed

        return blend(self.scores), blend(self.frames) if embedded else None


def _table(words: Sequence[str]):
    random, records = np.random.default_rng(0), []
    for channel in range(CHANNELS):
        for number in range(1, SOURCE_SHOTS + 1):
            start, end = (number - 1) * SHOT_SECONDS, number * SHOT_SECONDS
            at = random.integers(len(words) - 10)
            said = Caption(start_seconds=start, end_seconds=end, text=" ".join(words[at : at + 10]))
            shot = Shot(
                shot_id=f"{channel:016x}-{round(start * 1000)}",
                source_id=f"{channel:02}",
                number=number,
                start_seconds=start,
                end_seconds=end,
            )
            records.append(ShotRecord(shot, b"", {CAPTIONS: as_array(Text(captions=[said]))}))
    sources, table = pack_table(records)
    table["frames"] = random.integers(1, 11, len(records), np.uint8)
    text = pack_layer(CAPTIONS, np.arange(len(records)), [r.layers[CAPTIONS] for r in records])
    return table, text | pack_words(text, ShotTable(sources, table))


def build(folder: Path, shots: int, real: Real, words: Sequence[str], *, embedded: bool) -> None:
    bank = make_bank("objects", MODEL, OBJECTS.name, [Concept(name=name) for name in CONCEPTS])
    key, random = bank_key(bank), np.random.default_rng(1)

    def draw() -> dict[str, np.ndarray]:
        scores, frames = real.draw(random, SEGMENT_SHOTS, embedded)
        return {key: scores} | ({EMBEDDINGS: frames} if embedded else {})

    fill(folder, shots, [bank], words, draw)


def fill(
    folder: Path, shots: int, banks: Sequence[Bank], words: Sequence[str], draw: Callable[[], dict]
) -> None:
    """Makes an index of 20 live channels, or leaves one that is already there as it is.

    `draw` gives a segment's layers by name, each with a row for every shot.
    """
    with open_index(Settings(data=folder), create=True) as index:
        if index.snapshot().shots:
            return
        Indexer(index).register(
            Registration(model=MODEL, embedding_width=EMBEDDING_WIDTH, banks=banks)
        )
        with index.edit() as edit:
            (table, text), running = _table(words), {}
            segments = round(shots / SEGMENT_SHOTS)
            copies = {
                mark: cycle([edit.write_file(arrays) for _ in range(min(segments, TABLE_COPIES))])
                for mark, arrays in (("numbers", table), ("words", text))
            }

            def write(arrays: dict) -> str:
                mark = next(filter(arrays.__contains__, copies), None)
                return next(copies[mark]) if mark else edit.write_file(arrays)

            for number in range(segments):
                drawn, sources = draw(), {}
                for name in filter(is_bank, drawn):
                    running[name] = Range.of(drawn[name]) | running.get(name)
                for channel in range(CHANNELS):
                    source = Source(
                        source_id=f"{channel:02}-{number:05}",
                        channel=f"channel {channel}",
                        address="udp://feed",
                        duration_seconds=SOURCE_SHOTS * SHOT_SECONDS,
                        aired_at=FIRST_DAY
                        + timedelta(seconds=number * SOURCE_SHOTS * SHOT_SECONDS),
                    )
                    edit.put("source", source.source_id, source.SerializeToString())
                    sources[source.source_id] = SOURCE_SHOTS
                layers = [(name, _packed(name, values)) for name, values in drawn.items()]
                manifest = write_files(sources, table, [*layers, (CAPTIONS, text)], write)
                edit.put("segment", f"{number + 1:010}", manifest.SerializeToString())
            for name, found in running.items():
                edit.put("range", name, found.to_bytes())


def _packed(name: str, values: np.ndarray) -> dict:
    rows = np.arange(SEGMENT_SHOTS)
    if is_bank(name):
        return pack_scores(rows, values.T)
    if name != EMBEDDINGS:
        return pack_layer(name, rows, values)
    codes = (values * (32_767 / np.abs(values).max(axis=1, keepdims=True))).astype("<i2")
    return pack_embeddings(rows, codes, np.ones_like(rows))

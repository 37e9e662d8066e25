"""Archives of many short sources, for growth.py.

Half of the sources are the hours of 20 live channels, which all end at the same moment, with a gap
every 24 hours. The others are files, 50 to a folder. The first folder's files are a channel of
their own, and lie evenly over all the segments. A guide has the last day of every live channel.
Each source has 3 shots, with scores from a bank of 3 concepts.
"""

import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from clips import COLOURS
from scores import bank, registration, scored

from shotsift.api.guide.importing import GuideImport
from shotsift.app.storage import open_catalog, open_index
from shotsift.config.settings import Settings
from shotsift.core.limits import DEFAULT_SEGMENT_SHOTS
from shotsift.core.records import bank_key
from shotsift.index.layers import pack_scores
from shotsift.index.records import Range, ShotRecord
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit, Index
from shotsift.index.table import pack_table
from shotsift.indexer.sealing import seal_tail, write_files
from shotsift.indexer.service import Indexer
from shotsift.indexer.settling import FAN_IN, LEAST_RECORDS
from shotsift.indexer.tiers import MOST_MERGES, TOP_TIER_SHOTS
from shotsift.segmenter.live.resuming import source_id
from shotsift.storage.data_folder import CLUSTER_FOLDER
from shotsift.v1.query_pb2 import ImportGuideRequest
from shotsift.v1.records_pb2 import Location, Shot, Source

LIVE_CHANNELS, FOLDER_FILES, SOURCE_SHOTS = 20, 50, 3
END, HOUR = datetime(2026, 1, 1, tzinfo=UTC), timedelta(hours=1)
ROOT, RARE_CHANNEL, TITLE = Path("/archive"), "local", "Evening news"
BANK = bank("colours", *COLOURS)
_SEGMENT_SHOTS = TOP_TIER_SHOTS, 16 * DEFAULT_SEGMENT_SHOTS, DEFAULT_SEGMENT_SHOTS


def folder_of(file: int) -> Path:
    return ROOT / f"{file // FOLDER_FILES:05}"


def some_paths(sources: int, count: int) -> list[str]:
    """They lie evenly over the archive."""
    files = np.linspace(FOLDER_FILES, sources // 2 - 1, count).astype(int).tolist()
    return [os.fsdecode(_file(number).locations[0].path) for number in files]


def some_shot_ids(snapshot: Snapshot, count: int) -> list[str]:
    random = np.random.default_rng(0)
    tables = (
        snapshot.segments[at].table for at in random.integers(len(snapshot.segments), size=count)
    )
    return [table.shot(int(random.integers(table.size))).shot_id for table in tables]


def build(folder: Path, count: int, segments: int = 0) -> None:
    """Leaves an archive that is already there as it is.

    With `segments`, it has so many small ones that stand for full ones, and are never merged.
    """
    if folder.exists():
        return
    shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
    with open_index(Settings(data=draft), create=True) as index:
        Indexer(index).register(registration(BANK))
        sources = [*_sources(count)]
        tiers = [shots // SOURCE_SHOTS + 1 for shots in _SEGMENT_SHOTS]
        with index.edit() as edit:
            pieces = enumerate(_pieces(sources, [count // segments] if segments else tiers), 1)
            ranges = [_add_segment(edit, *piece, MOST_MERGES * bool(segments)) for piece in pieces]
            edit.put("range", bank_key(BANK), reduce(or_, ranges).to_bytes())
        for some in _pieces(sources, [LEAST_RECORDS * FAN_IN**tier for tier in range(4, -1, -1)]):
            with index.edit() as edit:
                edit.put_sources((source, SOURCE_SHOTS) for source in some)
        GuideImport(ImportGuideRequest(content=_guide())).store(index, index.snapshot())
        Indexer(index).compact()
    draft.rename(folder)


def copied(built: Path, folder: Path, redis_url: str = "") -> Settings:
    """Makes a copy to change. Sealed files never change, so links do for them."""
    settings = Settings(data=folder, redis=redis_url, speech="off", screen_text=False)

    def copy(old: str, new: str) -> None:
        (os.link if Path(old).parent.name == "segments" else shutil.copy2)(old, new)

    with closing(open_catalog(Settings(data=built))) as catalog:
        entries = catalog.changes_since("").changes
    open_catalog(Settings(data=folder), create=True).close()
    place = folder / CLUSTER_FOLDER / settings.namespace if redis_url else folder
    shutil.copytree(built, place, copy_function=copy, dirs_exist_ok=True)
    if redis_url:
        with closing(open_catalog(settings)) as catalog, catalog.transaction() as transaction:
            transaction.changes.update(entries)
    return settings


class Arrivals:
    """Goes on with every live channel, as an indexer would."""

    def __init__(self, index: Index) -> None:
        self._index, self._indexer = index, Indexer(index, segment_shots=2**30)
        self._hour, self._shots = 0, 0

    def add_shots(self, count: int = 1) -> None:
        numbers, self._shots = range(self._shots + 1, self._shots + count + 1), self._shots + count
        self._store(numbers, self._shots)

    def start_hour(self) -> None:
        self._store(range(self._shots + 1, self._shots + 2), 3600, total_shots=self._shots + 1)
        self._hour, self._shots = self._hour + 1, 0

    def seal(self) -> None:
        self.start_hour()
        self.add_shots()
        with self._index.edit() as edit:
            seal_tail(edit)

    def _store(self, numbers: range, seconds: float, **fields: int) -> None:
        messages = []
        for channel, number in itertools.product(range(LIVE_CHANNELS), numbers):
            source = _hour(channel, self._hour, duration_seconds=seconds, **fields)
            messages.append(scored(number, (BANK, [0.5] * len(COLOURS)), source=source.source_id))
            messages[-1].source.CopyFrom(source)
        self._indexer.store(messages)


def _hour(channel: int, hours_after_end: int, **fields: float) -> Source:
    name = f"channel {channel}"
    return Source(
        source_id=source_id(name, 2**20 + hours_after_end),
        channel=name,
        address="udp://feed",
        aired_at=END + hours_after_end * HOUR,
        **fields,
    )


def _file(number: int) -> Source:
    fingerprint = xxh3_64_hexdigest(str(number).encode())
    path = f"{ROOT}/{number // FOLDER_FILES:05}/{number}.mp4"
    return Source(
        source_id=f"{fingerprint}00000000",
        fingerprint=fingerprint,
        locations=[Location(path=path.encode(), stamp="1")],
        channel=RARE_CHANNEL if number < FOLDER_FILES else "",
        total_shots=SOURCE_SHOTS,
        duration_seconds=60,
    )


def _sources(count: int) -> Iterator[Source]:
    """Yields them in the order in which they were indexed."""
    half, files = count // 2, itertools.count(FOLDER_FILES)
    for at in range(half):
        hour = (at - half) // LIVE_CHANNELS
        seconds = 3600 if hour % 24 else 3500
        yield _hour(at % LIVE_CHANNELS, hour, duration_seconds=seconds, total_shots=SOURCE_SHOTS)
        rare, rest = divmod(at, half // FOLDER_FILES)
        yield _file(next(files) if rest else rare)


def _pieces(sources: list[Source], tiers: list[int]) -> Iterator[list[Source]]:
    """Cuts them up as merging would leave them: the oldest in the largest pieces."""
    start = 0
    while left := len(sources) - start:
        size = next((tier for tier in tiers if tier <= left), left)
        yield sources[start : (start := start + size)]


def _add_segment(edit: Edit, number: int, sources: list[Source], merges: int) -> Range:
    records = []
    for source in sorted(sources, key=lambda source: source.source_id):
        length, own = source.duration_seconds / SOURCE_SHOTS, source.source_id
        for at in range(SOURCE_SHOTS):
            shot = Shot(
                shot_id=f"{own}-{round(at * length * 1000)}",
                source_id=own,
                number=at + 1,
                start_seconds=at * length,
                end_seconds=(at + 1) * length,
                stored_micros=1,
            )
            records.append(ShotRecord(shot, b"", {}))
    scores = np.random.default_rng(number).random((len(records), len(COLOURS)), np.float32)
    layers = [(bank_key(BANK), pack_scores(np.arange(len(records)), scores.T))]
    manifest = write_files(*pack_table(records), layers, edit.write_file)
    manifest.merges = merges
    edit.put("segment", f"{number:010}", manifest.SerializeToString())
    return Range.of(scores)


def _guide() -> bytes:
    programmes = (
        f'<programme channel="channel {channel}" start="{END - hours * HOUR:%Y%m%d%H%M%S %z}" '
        f'stop="{END - (hours - 1) * HOUR:%Y%m%d%H%M%S %z}">'
        f"<title>{TITLE if hours == 6 else 'Talk'}</title></programme>"
        for channel, hours in itertools.product(range(LIVE_CHANNELS), range(24, 0, -1))
    )
    return f"<tv>{''.join(programmes)}</tv>".encode()

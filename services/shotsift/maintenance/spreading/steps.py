"""Takes an index to more shards, in steps after any of which it can be killed and run again.

1. Close the shards to writers, with "meta/spreading".
2. Copy the sources that move into the new shards.
3. Switch each old shard, the home shard first: one transaction drops them and sets the new count.
4. Open the shards to writers.
5. Rewrite the old shards' segments without the moved shots.

Searches read the old shards until step 3, and the new layout after it. In between, the shards'
counts differ, and a search says so.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from shotsift.core.errors import BadInputError, DiskFullError, ShotsiftError
from shotsift.core.sharding import HOME_SHARD
from shotsift.index import checkpoints
from shotsift.index.shards import Shards
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.crossing import forget_moved
from shotsift.indexer.following import follow
from shotsift.indexer.merging import merge
from shotsift.indexer.service import Indexer
from shotsift.indexer.settling import next_rewrite, rewrite_settled
from shotsift.maintenance.spreading.copying import copy_records, copy_segments, fenced_edit
from shotsift.maintenance.spreading.shares import Shares
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.layout import CHECKPOINTS_FOLDER, SEGMENTS_FOLDER


@dataclass(frozen=True)
class Spreader:
    """Its shards must not be fenced, and only one may run at a time."""

    shards: Shards
    # Takes the old shards and the new count, just before the switch.
    before_switch: Callable[[Sequence[Snapshot], int], None]
    progress: Callable[[int, int], None] = lambda done, total: None

    def spread(self, count: int) -> None:
        """An unfinished run with another count is undone, or finished if it has switched."""
        home = self.shards.home.snapshot()
        if count < home.shards:
            raise BadInputError(
                f"the index has {home.shards} shards, and shards can only be added; for fewer, "
                "restore a backup that has fewer, or index the video again"
            )
        if mark := home.meta.get("spreading"):
            unfinished = int(mark.removeprefix("undo "))
            if unfinished == home.shards or mark == str(count):
                self._finish(unfinished)
            else:
                self._undo(unfinished)
        if count > self.shards.count():
            self._prepare(count)
            _mark(self.shards.home, str(count))
            self._finish(count)
        for index in self.shards:
            while index.read(partial(_drop_moved, index)):
                pass

    def _prepare(self, count: int) -> None:
        for index in self.shards:
            if index.snapshot().damaged:
                raise ShotsiftError("the index has damaged files; run shotsift verify --repair")
            (indexer := Indexer(index)).replay_journal()
            while indexer.migrate():
                pass
        for shard in range(self.shards.count(), count):
            index = self.shards[shard]
            if index.catalog.get("meta/id") or checkpoints.numbers(index.files):
                raise ShotsiftError(
                    f"an earlier index has left a shard {shard} here; restore into another "
                    "--namespace, and spread the index there"
                )

    def _finish(self, count: int) -> None:
        shards = self.shards
        try:
            olds = self._copy(count) if shards.count() < count else []
            for shard in range(count):
                if shards[shard].snapshot().shards != count:
                    _switch(olds[shard] if olds else Shares(shards[shard], shard, count), count)
        except (DamagedFileError, DiskFullError) as error:
            if shards.count() < count:
                self._undo(count)  # Or no repair or removal could write.
                raise ShotsiftError(f"the spread is undone, as {error}") from error
            if isinstance(error, DiskFullError):
                raise
            raise ShotsiftError(
                f"the spread has stopped, as the file {error.name} is damaged: {error.cause}; run "
                f"shotsift verify --repair, and then shotsift spread {count} again"
            ) from error
        for shard in reversed(range(count)):
            _mark(shards[shard], "")

    def _copy(self, count: int) -> list[Shares]:
        shards, before = self.shards, self.shards.count()
        for shard in range(1, count):
            _mark(shards[shard], str(count), None if shard < before else count)
        targets = {shard: shards[shard] for shard in range(before, count)}
        for shard in range(1, count):
            follow(shards.home, shards[shard])
        olds = [Shares(shards[shard], shard, count) for shard in range(before)]
        # A segment that was set aside since the start would not be copied.
        for name, cause in (item for old in olds for item in old.snapshot.damaged.items()):
            raise DamagedFileError(name, cause)
        copy_segments(olds, targets, self.progress)
        for shard, target in targets.items():
            copy_records(olds, shard, target)
        self.before_switch([old.snapshot for old in olds], count)
        return olds

    def _undo(self, count: int) -> None:
        self.shards.home.files.release()  # The copies may have filled the disk.
        _mark(self.shards.home, f"undo {count}")
        for shard in range(self.shards.count(), count):
            _erase(self.shards[shard])
            self.shards.release(shard)
        for index in reversed([*self.shards]):
            _mark(index, "")


def is_switching(home: Snapshot) -> bool:
    """Says whether a spread has switched the home shard, and has yet to end."""
    return home.meta.get("spreading") == str(home.shards)


def _mark(index: Index, mark: str, shards: int | None = None) -> None:
    if index.snapshot().meta.get("spreading", "") != mark:
        with index.edit() as edit:
            edit.put("meta", "spreading", mark.encode() or None)
            if shards:
                edit.put("meta", "shards", str(shards).encode())


def _switch(old: Shares, count: int) -> None:
    kept = old.ranges.get(old.shard, {})
    with fenced_edit(old.index) as edit:
        forget_moved(edit, old.moved.keys())
        for bank in edit.before.ranges:
            edit.put("range", bank, kept[bank].to_bytes() if bank in kept else None)
        if old.shard == HOME_SHARD:
            for partition in edit.before.offsets.keys() & map(str, range(1, count)):
                edit.put("offset", partition, None)
        edit.put("meta", "shards", str(count).encode())


def _drop_moved(index: Index, snapshot: Snapshot) -> bool:
    """Rewrites one file, or returns False. A segment goes alone, as a merge would round scores."""
    if name := next(iter(snapshot.sealed.marked), None):
        merge(index, snapshot, [name])
    elif chosen := next_rewrite(snapshot, is_urgent=True):
        rewrite_settled(index, snapshot, *chosen)
    else:
        return False
    return True


def _erase(index: Index) -> None:
    with index.catalog.transaction() as transaction:
        for folder in CHECKPOINTS_FOLDER, SEGMENTS_FOLDER:
            index.files.delete(index.files.listing(folder))
        transaction.changes = dict.fromkeys(index.catalog.changes_since("").changes)

"""Sources that have left the catalog for files behave as a plain dictionary of them would."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from copy import copy
from dataclasses import replace

import pytest
from filling import BANK, DAY, HARMS, back_up, command, found, snapshot_of, sources_in
from scores import registration, scored, seal
from tiny_thresholds import tiny_thresholds  # noqa: F401

from shotsift.app.storage import open_index
from shotsift.core.errors import BusyError, NotFoundError, ShotsiftError
from shotsift.core.records import locations_under
from shotsift.index import checkpoints
from shotsift.index.masks import count_chosen
from shotsift.index.records import CAPTIONS
from shotsift.index.source_facts import FAR, channel_name, ended_seconds, path_key
from shotsift.indexer import settling
from shotsift.indexer.merging import merge
from shotsift.indexer.service import Indexer
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.query.execute.filters import ShotFilter
from shotsift.storage import sqlite_catalog
from shotsift.v1.query_pb2 import SearchRequest, ShotRef
from shotsift.v1.records_pb2 import Source

CHANNELS = "", "One", "ONE", "Two"


def messages(name, numbers, captions=None, **fields):
    return [scored(n, (BANK, [n / 100]), source=name, captions=captions, **fields) for n in numbers]


def fill(settings, names="abcdef"):
    """Gives a segment with a list of sources, of which every other one has captions."""
    with open_index(settings, create=True) as index:
        (indexer := Indexer(index)).register(registration(BANK))
        for at, name in enumerate(names):
            indexer.store(messages(name, [1, 2], [] if at % 2 else None, total_shots=2))
        seal(index)
        indexer.compact()
        assert not index.snapshot().sources.recent


class Model:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sources, self.shots, self.captioned, self.removed = {}, Counter(), set(), set()

    def news(self):
        """Gives messages that start a source, or that add to one and may change its airing."""
        draw = self.random
        name = draw.choice([*sorted(self.sources), *[f"s{draw.getrandbits(24)}"] * 6])
        if (source := self.sources.get(name)) is None:
            source = self.sources[name] = Source(source_id=name)
            if draw.random() < 0.3:
                source.address = "udp://feed"
            else:
                source.fingerprint, source.total_shots = f"f{name}", draw.randint(1, 3)
                for folder in draw.sample(["/a", "/a/b", "/a-b", "/c"], draw.randint(1, 2)):
                    source.locations.add(path=f"{folder}/{name}".encode())
            if draw.random() < 0.5:
                self.captioned.add(name)
        source.channel = draw.choice(CHANNELS) or source.channel
        source.duration_seconds += draw.randint(0, 2)
        if source.address or draw.random() < 0.5:
            source.aired_at.FromSeconds(draw.randint(-5, 5))
        numbers = range(self.shots[name] + 1, self.shots[name] + draw.randint(2, 3))
        self.shots[name] = numbers[-1]
        some = messages(name, numbers, [] if name in self.captioned else None)
        for message in some:
            message.source.CopyFrom(source)
        return some

    def remove(self):
        names = set(self.random.sample(sorted(self.sources), min(len(self.sources), 2)))
        for name in names:
            del self.sources[name], self.shots[name]
        self.removed |= names
        return names

    def check(self, snapshot):
        sources, wanted = snapshot.sources, [*self.sources.values()]
        assert sorted(sources) == sorted(self.sources) and len(sources) == len(wanted)
        assert set(snapshot.removed) == self.removed
        by_channel = Counter()
        for name, source in self.sources.items():
            stored = copy(sources[name])
            stored.locations.sort(key=lambda at: [p.path for p in source.locations].index(at.path))
            assert stored == source and snapshot.shots_by_source[name] == self.shots[name]
            assert (
                snapshot.shots_with_text(CAPTIONS, name)
                == (name in self.captioned) * self.shots[name]
            )
            for at in source.locations:
                assert (
                    sources.at_path(at.path)
                    == sources.with_fingerprint(f"f{name}")
                    == [sources[name]]
                )
            by_channel[source.channel] += self.shots[name]
            last = name, self.shots[name]
            assert snapshot.find(ShotRef(shot_id=f"{name}{last[1]}")) == snapshot.locate(last)
        for name in self.removed:
            assert name not in sources and not sources.with_fingerprint(f"f{name}")
            assert not snapshot.segments_of(name)
        assert snapshot.shots_by_channel == by_channel
        assert snapshot.shots == by_channel.total()
        live = (Counter({s.channel: self.shots[s.source_id]}) for s in wanted if s.address)
        assert snapshot.live_shots_by_channel == sum(live, Counter())
        assert snapshot.shots_by_text[CAPTIONS] == sum(self.shots[name] for name in self.captioned)
        assert snapshot.partly_indexed_files == sum(
            self.shots[s.source_id] < s.total_shots for s in wanted
        )
        counts = {name: summary.sources for name, summary in sources.channels.items()}
        assert counts == Counter(source.channel for source in wanted)
        for channel in "Two", "None":
            masks = ShotFilter(SearchRequest(channels=[channel]), snapshot).masks(snapshot)
            assert count_chosen(masks) == by_channel[channel]
        self._check_paths(sources, wanted)
        self._check_airings(snapshot, wanted)

    def _check_paths(self, sources, wanted):
        filed = sorted((path_key(s, at.path), s.source_id) for s in wanted for at in s.locations)
        assert [*sources.by_path()] == filed
        assert [*sources.by_path(b"/a/b", backward=True)] == [f for f in filed if f[0] < b"/a/b"][
            ::-1
        ]
        under = sorted(s.source_id for s in wanted if locations_under(s, [b"/a"]))
        assert sorted(s.source_id for s in sources.under([b"/a/"])) == under

    def _check_airings(self, snapshot, wanted):
        sources = snapshot.sources
        ones = [s for s in wanted if s.channel.casefold() == "one"]
        dated = [s for s in ones if s.HasField("aired_at")]
        for since, until in (-FAR, FAR), (-2 * 10**6, 3 * 10**6):
            some = sources.on_channel("oNe", since, until)
            own = [s for s in dated if since <= s.aired_at.ToMicroseconds() < until]
            assert sorted(some.ids()) == sorted(s.source_id for s in own)
            assert [s.aired_at.seconds for s in some] == sorted(s.aired_at.seconds for s in own)
            assert snapshot.shots_in(some).tolist() == [self.shots[name] for name in some.ids()]
        assert len(sources.undated("one")) == len(ones) - len(dated)
        live = Counter(s.channel for s in wanted if s.address)
        assert {name: len(some) for name, some in snapshot.live_sources.items()} == live
        ended = sorted(s.source_id for s in wanted if ended_seconds(s) < len(s.channel))
        assert sorted(sources.ended_before(len)) == ended
        for table in (segment.table for segment in snapshot.segments):
            own, columns = (
                [self.sources[i] for i in table.rows_by_source],
                sources.columns_of(table),
            )
            assert [*map(channel_name, columns["channel"])] == [s.channel for s in own]
            assert columns["origin"].tolist() == [s.aired_at.seconds for s in own]
            assert table.source_ids(table.first_rows) == [s.source_id for s in own]


@pytest.mark.parametrize("seed", range(3))
def test_any_history_gives_what_a_dictionary_would(settings, seed):
    model = Model(seed)
    with open_index(settings, create=True) as index:
        (indexer := Indexer(index, segment_shots=6)).register(registration(BANK))
        for step in range(45):
            if (drawn := model.random.random()) < 0.8:
                indexer.store(model.news())
            elif drawn < 0.9:
                indexer.remove(lambda _, names=model.remove(): names)  # noqa: B008
            else:
                indexer.compact(is_urgent=drawn < 0.93)
            if step % 3 == 0:
                model.check(index.snapshot())
        assert index.snapshot().sources.settled.size and index.snapshot().meta["base"]
        assert index.snapshot().sealed.locators.sound
        assert set(index.files.listing("segments")) == index.snapshot().files
        indexer.checkpoint()
        assert checkpoints.load(index.files) == index.catalog.changes_since("").changes
    model.check(snapshot_of(settings))


def test_an_older_snapshot_keeps_its_own_channels(settings):
    fill(settings)
    with open_index(settings) as index:
        old = index.snapshot()
        Indexer(index).store(messages("b", [1], channel="Two"))
        new, table = index.snapshot(), old.segments[0].table
        for snapshot, channel in (new, "Two"), (old, ""), (new, "Two"):
            assert channel_name(snapshot.sources.columns_of(table)["channel"][1]) == channel
        columns = new.sources.columns_of(table)
        Indexer(index).store(messages("b", [1], duration_seconds=9))
        assert index.snapshot().sources.columns_of(table) is columns


def test_a_shot_is_found_by_its_id_until_it_is_removed(settings):
    fill(settings)
    with open_index(settings) as index:
        segment, row = index.snapshot().find(ShotRef(shot_id="c2"))
        assert segment.table.facts(row)[1:3] == ("c", 2)
        Indexer(index).remove(lambda _: {"c"})
        with pytest.raises(NotFoundError):
            index.snapshot().find(ShotRef(shot_id="c2"))


def test_a_change_during_a_rewrite_is_kept(settings):
    fill(settings)
    with open_index(settings) as index:
        (indexer := Indexer(index)).remove(lambda _: {"a"})
        old = index.snapshot()
        indexer.remove(lambda _: {"b"})
        indexer.store(messages("c", [1], channel="Two"))
        settling.rewrite_settled(index, old, "source", [*old.sources.settled.files])
        now = index.snapshot()
        assert (sorted(now.sources), now.sources["c"].channel) == ([*"cdef"], "Two")
        assert set(index.files.listing("segments")) == now.files


@pytest.mark.parametrize("is_urgent", [True, False])
def test_a_removed_path_leaves_the_files(settings, monkeypatch, is_urgent):
    def has_path():
        files = (path for path in settings.data.rglob("*") if path.is_file())
        return any(b"/video/c.mp4" in path.read_bytes() for path in files)

    fill(settings)
    with open_index(settings) as index:
        (indexer := Indexer(index)).forget_files([b"/video/c.mp4"])
        indexer.compact()
        assert has_path()
        later = settling.time.time() + (0 if is_urgent else DAY)
        monkeypatch.setattr(settling.time, "time", lambda: later)
        indexer.compact(is_urgent=is_urgent)
    assert not has_path()


def copies_of(settings, part):
    snapshot = snapshot_of(settings)
    (manifest,), (file,) = (
        snapshot.sealed.manifests.values(),
        snapshot.sources.settled.files.values(),
    )
    captions = next(layer for layer in manifest.layers if layer.layer == CAPTIONS)
    names = {"sources": file.manifest.files, "list": manifest.source_list.files}
    return [settings.data / name for name in names.get(part, captions.count_files)]


@pytest.mark.parametrize("part", ["sources", "list", "counts"])
def test_a_damaged_copy_loses_nothing(settings, part):
    fill(settings)
    whole = found(settings)
    HARMS["zeroed"](copies_of(settings, part)[0])
    if part == "sources":
        assert found(settings) == whole
    assert command(settings, "verify") == 1
    command(settings, "verify", "--repair")
    assert (command(settings, "verify"), found(settings)) == (0, whole)
    assert not snapshot_of(settings).partly_indexed_files


def test_housekeeping_goes_on_with_the_second_copy(settings):
    fill(settings)
    copies_of(settings, "sources")[0].unlink()
    with open_index(settings) as index:
        for _ in range(2):
            Housekeeping(replace(settings, keep_days=1), index, set)()
        assert index.snapshot().retention.wanted.days == 1


def test_a_lost_table_names_its_sources_with_their_own_layers(settings):
    fill(settings)
    (manifest,) = snapshot_of(settings).sealed.manifests.values()
    (settings.data / manifest.shots_file).unlink()
    assert found(settings) == {}
    aside = snapshot_of(settings)
    assert (aside.partly_indexed_files, aside.shots_by_channel) == (6, {})
    command(settings, "verify", "--repair")
    now = snapshot_of(settings)
    assert [CAPTIONS in now.salvaged[name].shots_by_layer for name in "abcd"] == [False, True] * 2
    assert (now.partly_indexed_files, now.shots_by_channel) == (6, {})


@pytest.mark.parametrize("part", ["sources", "list"])
@pytest.mark.parametrize("has_backup", [True, False])
def test_both_copies_are_lost(settings, tmp_path, part, has_backup):
    fill(settings)
    whole = found(settings)
    if has_backup:
        back_up(settings, tmp_path / "backup")
    for path in copies_of(settings, part):
        path.unlink()
    if part == "sources":
        with pytest.raises(ShotsiftError, match="run shotsift verify"):
            found(settings)
    command(settings, "verify", "--repair")
    assert (command(settings, "verify"), found(settings)) == (0, whole if has_backup else {})
    with open_index(settings) as index:
        for at, name in enumerate("abcdef"):
            Indexer(index).store(messages(name, [1, 2], [] if at % 2 else None, total_shots=2))
        assert index.snapshot().shots_by_channel == {"": 12}


def test_lost_sources_come_from_other_files_of_a_backup(settings, tmp_path, capsys):
    fill(settings)
    back_up(settings, tmp_path / "backup")
    with open_index(settings) as index:
        (indexer := Indexer(index)).forget_files([b"/video/c.mp4"])
        indexer.compact(is_urgent=True)
    whole = found(settings)
    for path in copies_of(settings, "sources"):
        path.unlink()
    assert command(settings, "verify", "--repair") == 0
    assert (found(settings), sources_in(settings)) == (whole, "abdef")
    assert "lost" not in capsys.readouterr().err


def test_a_rewrite_or_merge_that_cannot_commit_leaves_no_file(settings, monkeypatch):
    def refuse():
        raise BusyError("another writer has the index")

    fill(settings)
    with open_index(settings) as index:
        Indexer(index).forget_files([b"/video/c.mp4"])
        now = index.snapshot()
        monkeypatch.setattr(index.catalog, "transaction", refuse)
        with pytest.raises(BusyError):
            settling.rewrite_settled(index, now, "source", [*now.sources.settled.files])
        with pytest.raises(BusyError):
            merge(index, now, [*now.sealed.marked])
        assert set(index.files.listing("segments")) == now.files


def test_a_seal_writes_and_reads_no_more_as_the_index_grows(in_redis, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_DIFFERENCES", 6)
    with open_index(in_redis, create=True) as index:
        (indexer := Indexer(index, segment_shots=2)).register(registration(BANK))
        read, sizes, changes_since = [], [], index.catalog.changes_since
        monkeypatch.setattr(
            index.catalog, "changes_since", lambda r: read.append(r) or changes_since(r)
        )
        for number in range(40):
            indexer.store([*messages(f"a{number}", [1]), *messages(f"b{number}", [1])])
            newest = checkpoints.name_of(checkpoints.newest_number(index.files))
            sizes.append(len(index.files.read(newest)))
        assert all(read) and max(sizes[20:]) < 1.3 * max(sizes[:20])
        assert len(index.files.listing("checkpoints")) == 3
        entries = changes_since("").changes
        assert checkpoints.load(index.files) == entries


@pytest.mark.parametrize("harm", ["flipped", "deleted"])
def test_a_damaged_base_is_replaced(settings, harm):
    for names in "ab", "cd", "ef":
        fill(settings, names)
    whole = found(settings)
    HARMS[harm](settings.data / snapshot_of(settings).meta["base"])
    assert command(settings, "verify") == 1
    command(settings, "verify", "--repair")
    for path in settings.data.glob("catalog.sqlite*"):
        path.unlink()
    assert (command(settings, "rebuild"), found(settings)) == (0, whole)


def test_a_running_writer_rests_no_checkpoint_on_a_base_that_is_gone(settings):
    for names in "ab", "cd", "ef":
        fill(settings, names)
    with open_index(settings) as index:
        (indexer := Indexer(index)).checkpoint()
        index.files.delete([index.snapshot().meta["base"]])
        indexer.checkpoint()
        assert checkpoints.load(index.files) == index.catalog.changes_since("").changes


def test_sqlite_forgets_old_deletions_and_tells_a_reader_that_is_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_catalog, "_DELETIONS_KEPT", 3)
    revisions = []
    with closing(sqlite_catalog.SqliteCatalog(tmp_path / "catalog")) as catalog:
        for number in range(20):
            with catalog.transaction() as transaction:
                transaction.changes = {str(number): b"", str(number - 1): None}
            revisions.append(transaction.revision)
        for number, revision in enumerate(revisions):
            update = catalog.changes_since(revision)
            held = update.changes if update.is_whole else {str(number): b""} | update.changes
            assert [key for key, value in held.items() if value is not None] == ["19"]
            assert update.is_whole == (number < 15)
    with closing(sqlite3.connect(tmp_path / "catalog")) as database:
        assert database.execute("SELECT count(*) FROM checksums").fetchone() == (5,)

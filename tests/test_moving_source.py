"""A source that moves to its corrected channel's shard is seen once, whenever one looks."""

import io
from contextlib import ExitStack

import pyarrow.parquet as pq
import pytest
from peers import across
from scores import engine
from sharded import CHANNELS, indexing, killed_after
from test_spread_files import correction, file_shot
from twins import Spread

from shotsift.app.storage import open_shards
from shotsift.client.requests import search_request
from shotsift.index.joined import JoinedIndex
from shotsift.index.moves import leaving
from shotsift.indexer.service import Indexer
from shotsift.maintenance import backups
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.query_pb2 import ExportDataRequest, GetAirtimeRequest, ListSourcesRequest

SHOTS = 10


class Move(ExitStack):
    """The source starts in the last of three shards."""

    def __init__(self, settings):
        super().__init__()
        self.spread = self.enter_context(Spread(settings, 3))
        self.indexer = self.enter_context(indexing(settings))
        self.indexer.store([file_shot(n, CHANNELS[2]) for n in range(1, SHOTS + 1)])
        self.shards, self.seen = self.enter_context(open_shards(settings)), 1
        self.engine = across([*map(engine, self.shards)], [None] * 3)

    def to(self, shard):
        self.seen += 1
        self.indexer.store([correction(CHANNELS[shard], self.seen)])

    def after_next(self, monkeypatch, shard, to):
        """Makes a whole move just after the next read of that shard's catalog."""
        catalog, todo = self.shards[shard].catalog, [to]
        original = catalog.changes_since

        def read(revision):
            update = original(revision)
            if todo:
                self.to(todo.pop())
            return update

        monkeypatch.setattr(catalog, "changes_since", read)

    def check(self):
        found = self.engine.search(search_request("cat"))
        assert sorted(hit.shot_number for hit in found.hits) == [*range(1, SHOTS + 1)]
        assert found.shots_searched == SHOTS
        rows = self.engine.airtime(GetAirtimeRequest(search=search_request("cat"))).rows
        assert len({row.channel for row in rows}) <= 1


@pytest.fixture
def move(in_redis):
    with Move(in_redis) as move:
        yield move


def test_a_search_has_each_shot_once_at_every_step(move):
    with killed_after(10**6, move.check):
        move.to(1)
    # It is killed once the copy is made, and then called back.
    with killed_after(4, move.check):
        move.to(0)
    assert [each.shots for each in move.shards.snapshots()] == [SHOTS, SHOTS, 0]
    api = move.spread.api
    exported = b"".join(piece.content for piece in api.ExportData(ExportDataRequest()))
    assert pq.read_table(io.BytesIO(exported)).num_rows == SHOTS
    assert len(api.ListSources(ListSourcesRequest()).files) == 1
    with killed_after(10**6, move.check):
        move.to(1)
    assert [(each.shots, leaving(each)) for each in move.shards.snapshots()] == [
        (0, {}),
        (SHOTS, {}),
        (0, {}),
    ]


def test_a_move_between_a_searchs_snapshots_starts_it_again(move, monkeypatch):
    for to in 1, 2:  # The first would hide it, and the second double it.
        move.after_next(monkeypatch, 1, to)
        move.check()
        assert move.shards[to].snapshot().shots == SHOTS


def test_a_backup_has_a_source_that_moves_between_its_reads(move, in_redis, tmp_path, monkeypatch):
    indexes = [*move.shards]
    monkeypatch.setattr(move.shards, "settled", lambda: indexes)
    move.after_next(monkeypatch, 1, to=1)
    backups.back_up(in_redis, move.shards, tmp_path / "backup")
    (parts,) = backups.Backup(tmp_path / "backup").whole_generations()
    assert [part.shots for part in parts] == [0, SHOTS, 0]


def test_a_move_between_an_exports_snapshots_starts_it_again(move, monkeypatch):
    whole = JoinedIndex(lambda: [*move.shards])
    for to in 1, 2:
        move.after_next(monkeypatch, 1, to)
        assert whole.read(lambda view: view.shots) == SHOTS


def test_later_pages_have_a_source_that_has_moved(move):
    request = search_request("cat", limit=4)
    first = move.engine.search(request)
    move.to(1)
    request.cursor, request.limit = first.next_cursor, SHOTS
    hits = [*first.hits, *move.engine.search(request).hits]
    assert sorted(hit.shot_number for hit in hits) == [*range(1, SHOTS + 1)]


def test_a_late_message_in_the_old_shard_hides_no_shot(move):
    move.to(1)
    # It was routed before the move.
    Indexer(move.shards[2]).store([ShotScores(source=file_shot(1, CHANNELS[2]).source)])
    with killed_after(10**6, move.check):
        move.to(1)
    assert [leaving(each) for each in move.shards.snapshots()] == [{}] * 3

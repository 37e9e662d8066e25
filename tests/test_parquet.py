"""Bulk exports, read back by DuckDB."""

import duckdb
import numpy as np
import pytest
from commands import main
from exporting import SIX, aired, at, open_desk
from hypothesis import example, given, settings, strategies
from scores import bank, records_of, registration, scored, seal
from texts import caption, serving, spoken, store, written

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.records import bank_key
from shotsift.footage.export import columns, parquet
from shotsift.indexer.service import Indexer
from shotsift.v1 import query_pb2 as pb

WIDE = bank("wide", *(f"thing {n}" for n in range(70)))
LATE = bank("late", "dog, hound", 'it\'s "odd"')


@pytest.fixture(scope="module")
def desk():
    with open_desk() as desk:
        lines = [caption(0.5, 1, "Hello."), spoken(1, "Good day"), written(2, 3, "LIVE")]
        store(desk.index, lines, [0, 1, 2, 3], source="t", channel="news", aired_at=aired(SIX))
        indexer, random = Indexer(desk.index, segment_shots=4), np.random.default_rng(0)
        indexer.register(registration(WIDE, LATE))
        for number in range(1, 11):
            frames = random.integers(1, 3000, (number % 3, 3)).tolist()
            indexer.store([scored(number, (WIDE, random.normal(size=70)), embedding=frames)])
        indexer.store([scored(number, (LATE, [number, -number])) for number in (2, 7, 10)])
        yield desk


def read(path, wanted="*"):
    with duckdb.connect() as database:
        found = database.execute(f"select {wanted} from read_parquet(?)", [str(path)])
        names = [name for name, *_ in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


@settings(max_examples=5)
@given(strategies.integers(1, 14))
@example(14)
def test_every_stored_value_comes_back_and_the_unknown_is_null(desk, tmp_path_factory, batch):
    path = tmp_path_factory.mktemp("data") / "all.parquet"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "_MOST_BATCH_SHOTS", batch)
        patch.setattr("shotsift.footage.export.scores._MANY_SHOTS", batch % 2 * 99)
        patch.setattr("shotsift.footage.export.scores._AT_ONCE", 32)
        assert desk.export_data(path) == []
    rows = {row["shot_id"]: row for row in read(path, "* exclude (aired_at)")}
    records = records_of(desk.index.snapshot())
    assert len(rows) == len(records) == 13
    for record in records:
        row, frames = rows[record.shot.shot_id], record.layers.get("embeddings")
        for stored in (WIDE, LATE):
            scores = [row[f"{stored.name}/{concept.name}"] for concept in stored.concepts]
            assert scores == [*record.layers.get(bank_key(stored), [None] * len(scores))]
        if frames is None:
            assert (row["embeddings"], row["frames"]) == (None, None)
        else:
            assert np.allclose(row["embeddings"], frames / np.linalg.norm(frames, axis=1)[:, None])
            assert row["frames"] == len(frames)


def test_text_that_is_unknown_differs_from_silence(desk, tmp_path):
    desk.export_data(path := tmp_path / "a.parquet", ["t2", "t3", "a1"], parts="text")
    talk, sign, unknown = read(path, "* replace (epoch(aired_at) as aired_at)")
    assert (talk["said"], talk["screen_text"], talk["captions"]) == ("Good day", "", [])
    assert talk["speech"][0]["words"][1] == {"start": 1.5, "end": 2, "text": "day"}
    assert (talk["channel"], talk["aired_at"]) == ("news", at(1).timestamp())
    assert (sign["said"], sign["screen"][0]["box"]["top"]) == ("", 0.75)
    assert {name for name, value in unknown.items() if value is not None} == {
        *("shot_id", "source_id", "shot_number", "source", "start", "end", "frames")
    }


def test_the_command_filters_rows_and_columns(desk, tmp_path, capsys):
    def export(*options):
        assert main(["export", str(path), "--server", server.grpc, *options]) == 0
        return read(path, "* exclude (aired_at)")

    path = tmp_path / "a.parquet"
    with serving(desk.api) as server:
        rows = export("--channel=NEWS", f"--since={at(1).isoformat()}", "--bank=things")
        assert [(row["shot_id"], round(row["things/podium"])) for row in rows] == [
            ("t2", 2),
            ("t3", 3),
        ]
        (row,) = export("--shot=a7", "--only=scores", "--concept=Hound")
        assert [*row.items()][9:] == [("late/dog", 7)]
        assert export("--channel=none") == []
        assert "no indexed source is on that channel" in capsys.readouterr().err
        assert main(["export", str(tmp_path / "a.csv"), "--shot=a7", "--server", server.grpc]) == 0
        assert '"a7"' in (tmp_path / "a.csv").read_text()


def test_a_slow_reader_gets_each_shot_once_while_the_index_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "_MOST_BATCH_SHOTS", 2)
    with open_desk() as desk:
        store(desk.index, [], range(9), segment_shots=3)
        pieces = desk.api.ExportData(pb.ExportDataRequest())
        first = next(pieces)
        store(desk.index, [], range(30), source="b", segment_shots=3)
        seal(desk.index)
        rest = [*pieces]
    assert len(rest) >= 4
    (path := tmp_path / "a.parquet").write_bytes(b"".join(p.content for p in [first, *rest]))
    assert [row["shot_id"] for row in read(path, "shot_id")] == [f"a{n}" for n in range(1, 9)]


def test_what_cannot_be_exported_is_refused_at_once(desk, tmp_path, monkeypatch):
    for options, cause in [
        ({"parts": "pictures"}, "no part 'pictures'"),
        ({"banks": "none"}, "it has late, things, wide"),
        ({"concepts": "giraffe"}, "no stored concept is named 'giraffe'"),
        ({"parts": "text", "concepts": "dog"}, "left out"),
        ({"hits": []}, "no shot"),
    ]:
        with pytest.raises((BadInputError, NotFoundError), match=cause):
            desk.export_data(tmp_path / "a.parquet", **options)
    monkeypatch.setattr(columns, "_MOST_BATCH_SHOTS", 2)
    monkeypatch.setattr(parquet, "MAX_REQUEST_MEMORY_BYTES", 250_000)
    with pytest.raises(BadInputError, match=r"holds at most \d shots, not 13"):
        desk.export_data(tmp_path / "a.parquet")
    assert not [*tmp_path.iterdir()]

"""Repairs of damaged files: from a backup, or by indexing again."""

from dataclasses import replace

import pytest
from airing import status
from clips import clip, index_files
from filling import BANK, HARMS, command, file_of, fill, flip, flip_a_score, found, snapshot_of
from scores import records_of, registration, scored, scores_of
from tiny_thresholds import tiny_thresholds  # noqa: F401

from shotsift.app.storage import open_index
from shotsift.indexer.service import Indexer
from shotsift.maintenance.backups import Backup

QUERIES = "cat", '"axis 1"', 'said:"word1 and" and cat', "cat then not cat"


@pytest.mark.parametrize("layer", [None, "colours", "embeddings"])
def test_without_a_backup_index_scores_the_files_again(settings, tmp_path, layer, capsys):
    settings = replace(settings, segment_shots=4)
    videos = [clip(tmp_path / f"{n}.mp4", "red green blue red green", seed=n) for n in range(3)]
    index_files(settings, *videos)
    flip(settings.data / file_of(settings, layer))
    assert command(settings, "verify", "--repair") == command(settings, "verify") == 0
    assert "index the file again" in capsys.readouterr().err
    assert not all(source.complete for source in status(settings).sources)
    assert 0 < index_files(settings, *videos).frames_scored < 15
    assert all(source.complete for source in status(settings).sources)
    assert index_files(settings, *videos).frames_scored == 0

    records = records_of(snapshot_of(settings))
    assert len({record.key for record in records}) == len(records) == 15
    assert {len(record.layers) for record in records} == {3}  # Scores, embeddings and times.


def test_without_a_backup_index_reads_lost_captions_again(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green blue red")
    video.with_suffix(".srt").write_text("1\n00:00:00,100 --> 00:00:00,400\nGood evening\n")
    index_files(replace(settings, segment_shots=4), video)
    flip(settings.data / file_of(settings, "text/"))
    assert command(settings, "verify", "--repair") == 0
    for is_mended in False, True:
        with open_index(settings) as index:
            assert len(scores_of(index, "said:evening")) == is_mended
        assert [source.complete for source in status(settings).sources] == [is_mended]
        index_files(settings, video)


def test_scores_that_outlive_their_segment_keep_the_thumbnail(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green blue red")
    index_files(replace(settings, segment_shots=4), video)
    thumbnails = [record.thumbnail for record in records_of(snapshot_of(settings))]
    # The scores that mend the first loss are still in the tail when the second comes.
    for layer in "colours", None:
        assert command(settings, "backup", tmp_path / "backup") == 0
        flip(settings.data / file_of(settings, layer))
        assert command(settings, "verify", "--repair", "--no-backup") == 0
        index_files(settings, video)
    assert [record.thumbnail for record in records_of(snapshot_of(settings))] == thumbnails
    assert {generation.shots for generation in Backup(tmp_path / "backup").generations()} == {4}


@pytest.mark.parametrize("layer", [None, "animals"])
def test_a_merged_segment_is_repaired_from_its_parts(settings, tmp_path, layer, capsys):
    fill(settings, "abc")
    command(settings, "backup", tmp_path / "backup")
    with open_index(settings) as index:
        Indexer(index, segment_shots=24).compact()
    before, newest = found(settings), snapshot_of(settings).newest_micros
    flip(settings.data / file_of(settings, layer))
    assert command(settings, "backup", tmp_path / "backup") == 1
    assert command(settings, "verify", "--repair") == 0
    assert capsys.readouterr().err.count("all shots are back") == 3
    assert found(settings) == pytest.approx(before, abs=0.01)
    assert snapshot_of(settings).newest_micros == newest


def test_a_repair_gives_nothing_up_while_the_backup_is_unplugged(settings, tmp_path, capsys):
    fill(settings)
    command(settings, "backup", tmp_path / "backup")
    (tmp_path / "backup").rename(tmp_path / "elsewhere")
    flip(settings.data / file_of(settings))
    assert command(settings, "verify", "--repair") == 1
    assert "--no-backup" in capsys.readouterr().err
    assert command(settings, "verify", "--repair", "--backup", tmp_path / "elsewhere") == 0
    assert len(found(settings)) == 20


def test_a_repair_gives_nothing_up_while_the_segments_are_unplugged(settings, tmp_path, capsys):
    fill(settings)
    (settings.data / "segments").rename(tmp_path / "away")
    assert command(settings, "verify", "--repair") == 1
    assert "not mounted" in capsys.readouterr().err
    (tmp_path / "away").rename(settings.data / "segments")
    assert command(settings, "verify") == 0
    assert len(found(settings)) == 20


@pytest.mark.parametrize("fields", [{}, {"address": "udp://feed"}])
def test_a_later_repair_puts_back_what_an_earlier_one_gave_up(settings, tmp_path, fields, capsys):
    fill(settings, "abc", **fields)
    before = found(settings)
    command(settings, "backup", tmp_path / "backup")
    flip(settings.data / file_of(settings))
    assert command(settings, "verify", "--repair", "--no-backup") == 0
    assert len(found(settings)) == 22 and "if you have a backup" in capsys.readouterr().err
    assert command(settings, "verify", "--repair") == 0
    assert found(settings) == pytest.approx(before, abs=0.01)
    assert not snapshot_of(settings).salvaged


def test_a_repair_keeps_the_scores_that_were_stored_again(settings):
    messages = [scored(n, (BANK, [n / 9]), embedding=[[1, n, 0]]) for n in range(1, 9)]
    with open_index(settings, create=True) as index:
        indexer = Indexer(index, segment_shots=8)
        indexer.register(registration(BANK))
        indexer.store(messages)
        before = found(settings)
        flip(settings.data / file_of(settings, "animals"))
        assert command(settings, "verify") == 1
        indexer.store(messages)
    assert command(settings, "verify", "--repair") == 0
    assert found(settings) == before and snapshot_of(settings).shots == 8


def test_a_rebuilt_catalog_has_all_that_the_backup_has_and_knows_it(settings, tmp_path):
    fill(settings, "abc")
    before = found(settings)
    command(settings, "backup", tmp_path / "backup")
    flip(settings.data / file_of(settings))
    HARMS["zeroed"](settings.data / "catalog.sqlite")
    assert command(settings, "verify", "--repair") == 0
    assert found(settings) == before


def test_a_backup_restores_over_a_damaged_catalog_and_checkpoint(settings, tmp_path, capsys):
    fill(settings)
    before = found(settings)
    command(settings, "backup", tmp_path / "backup")
    for path in settings.data / "catalog.sqlite", *settings.data.glob("checkpoints/0*"):
        HARMS["zeroed"](path)
    assert command(settings, "verify", "--repair") == 1
    assert "restore a backup" in capsys.readouterr().err
    assert command(settings, "restore", tmp_path / "backup") == 0
    assert found(settings) == before


def test_an_unreadable_generation_keeps_its_files(settings, tmp_path, capsys):
    folder = tmp_path / "backup"
    fill(settings)
    before = found(settings)
    command(settings, "backup", folder)
    flip(first := next(folder.glob("*/checkpoints/0*")))
    command(settings, "remove", "/", "--yes")
    assert command(settings, "backup", folder) == 1
    assert str(first) in capsys.readouterr().err
    flip(first)
    command(
        restored := replace(settings, data=tmp_path / "new"), "restore", folder, "--generation=1"
    )
    assert found(restored) == before


@pytest.mark.parametrize("work", ["merge", "remove"])
def test_damage_is_never_written_into_a_new_file(settings, tmp_path, work):
    fill(settings, "abcd", shots=8)
    before = found(settings)
    command(settings, "backup", tmp_path / "backup")
    flip_a_score(settings.data / (name := file_of(settings, "animals")))
    with open_index(settings) as index:
        indexer = Indexer(index, segment_shots=24)
        indexer.compact() if work == "merge" else indexer.remove(lambda s: s.sources.keys() & {"b"})
        assert [*index.snapshot().damaged] == [name]
    assert command(settings, "verify", "--repair") == 0
    kept = {shot: score for shot, score in before.items() if work == "merge" or shot[0] != "b"}
    assert found(settings) == pytest.approx(kept, abs=0.01)


@pytest.mark.parametrize("again", ["a", "abc"])
def test_shots_stored_again_meanwhile_are_not_doubled(settings, tmp_path, again):
    fill(settings, "abc")
    whole = replace(settings, data=tmp_path / "whole")
    fill(whole, "abc")
    path = settings.data / file_of(settings)
    flip(path, 10)
    assert len(found(settings)) == 22
    fill(settings, again)
    flip(path, 10)
    assert command(settings, "verify") == 0
    assert sorted(found(settings)) == sorted(found(whole))
    assert [r.shots for r in snapshot_of(settings).ranges.values()] == [30]
    assert snapshot_of(settings).shots == 30

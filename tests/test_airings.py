"""A copy of a file with another channel or air time is a source of its own."""

import shutil
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
import weightless_text
from clips import COLOURS, ColourScorer, clip, hits, index_files, pictures_of, status
from feeds import broadcast, multiplex
from filling import command, file_of, flip, snapshot_of
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from scores import bank, registration, scored, scratch_index
from talking import talk, two_sentences
from test_pipeline import LONG, interrupt

from shotsift.app.storage import open_files, open_index
from shotsift.config.settings import Settings
from shotsift.core.airings import Airing, id_suffix, shared_id
from shotsift.extractor import text_models
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.records import TEXT_LAYERS
from shotsift.indexer import service
from shotsift.indexer.repair import records_in
from shotsift.indexer.service import Indexer
from shotsift.segmenter.airings import Claim
from shotsift.segmenter.planning import plan
from shotsift.segmenter.sent_sources import SentSources
from shotsift.segmenter.source_ids import Recipe
from shotsift.segmenter.spans import ShotList
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Location


def at(hour):
    return datetime(2026, 3, 4, hour, tzinfo=UTC)


def copy_of(video, name):
    return Path(shutil.copy(video, video.with_name(name)))


def airings(settings):
    """Gives each source's files, channel and hour. It checks that all are whole, with own ids."""
    snapshot, found = snapshot_of(settings), []
    for source in snapshot.sources.values():
        assert snapshot.is_complete(source)
        names = sorted(Path(p.path.decode()).stem for p in source.locations if not p.replaced_by)
        time = Airing.of(source).aired_at
        found.append((" ".join(names), source.channel, time and time.hour))
    ids = [hit.shot_id for hit in hits(settings, limit=1000)]
    assert len(set(ids)) == len(ids) == snapshot.shots
    return sorted(found)


def ids_on(settings, channel):
    return sorted(hit.shot_id for hit in hits(settings, channels=channel))


def contents(settings, channel):
    """Gives all that is stored of the channel's shots, but for their ids and rounded scores."""
    with open_index(settings) as index:
        now = index.snapshot()
        ids = {i for i, source in now.sources.items() if source.channel == channel}
        return {
            (r.shot.number, r.shot.start_seconds, r.shot.end_seconds, r.thumbnail, name): (
                "@" in name or values.tobytes()
            )
            for segment in now.segments
            for records in records_in(segment, ids)
            for r in records
            for name, values in r.layers.items()
        }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return clip(tmp_path_factory.mktemp("original") / "a.mp4", "red green blue")


@pytest.fixture
def a(original, tmp_path):
    return Path(shutil.copy(original, tmp_path))


@pytest.fixture
def both(settings, a):
    """Has a.mp4 on One at 6, and its copy b.mp4 on Two at 9."""
    index_files(settings, a, channel="One", aired_at=at(6))
    index_files(settings, b := copy_of(a, "b.mp4"), channel="Two", aired_at=at(9))
    return a, b


@pytest.mark.parametrize(
    ("channel", "hour", "segment_shots"), [("Two", 6, 2), ("One", 9, 100), ("Two", None, 3)]
)
def test_a_copy_is_a_second_airing_without_extraction(settings, a, channel, hour, segment_shots):
    settings = replace(settings, segment_shots=segment_shots)
    index_files(settings, a, channel="One", aired_at=at(6))
    first, told = ids_on(settings, "One"), {"channel": channel, "aired_at": hour and at(hour)}
    log = index_files(settings, b := copy_of(a, "b.mp4"), **told)
    assert log.frames_scored == 0
    assert log.outcomes == {"b.mp4": "already indexed; added as another airing"}
    assert airings(settings) == [("a", "One", 6), ("b", channel, hour)]
    assert sorted(hit.shot_id for hit in hits(settings, folders=a)) == first
    assert all(shared_id(shot_id) == shot_id for shot_id in first)
    one, two = ([(h.start, h.score) for h in hits(settings, folders=path)] for path in (a, b))
    assert two == [pytest.approx(each, abs=0.01) for each in one]
    with open_index(settings) as index:
        before = index.snapshot()
        assert not index_files(settings, b, **told).notes and not index_files(settings, a, b).notes
        assert index.snapshot() is before


def test_the_same_path_is_a_correction_and_says_so(settings, a):
    settings = replace(settings, name_zone="Europe/Berlin")
    index_files(settings, a, channel="Onr", aired_at=at(6))
    before = ids_on(settings, "Onr")
    assert index_files(settings, a, channel="One", aired_at=at(7)).notes == [
        f"{a}: channel corrected from Onr to One; "
        "air time corrected from 2026-03-04 07:00:00+01:00 to 2026-03-04 08:00:00+01:00"
    ]
    assert (airings(settings), ids_on(settings, "One")) == ([("a", "One", 7)], before)
    index_files(settings, copy_of(a, "b.mp4"), channel="Onr", aired_at=at(6))
    assert airings(settings) == [("a", "One", 7), ("b", "Onr", 6)]


def test_copies_that_were_indexed_bare_are_given_their_airings_one_by_one(settings, a):
    settings = replace(settings, name_zone="UTC")
    index_files(settings, a, b := copy_of(a, "b.mp4"))
    assert index_files(settings, a, channel="One", aired_at=at(6)).notes == [
        f"{a}: channel set to One",
        f"{a}: air time set to 2026-03-04 06:00:00+00:00",
    ]
    index_files(settings, b, channel="Two", aired_at=at(9))
    assert airings(settings) == [("a", "One", 6), ("b", "Two", 9)]


def test_a_copy_that_contradicts_nothing_joins_an_airing(settings, both):
    index_files(settings, copy_of(both[1], "plain.mp4"))
    index_files(settings, copy_of(both[0], "c.mp4"), channel="Two")
    index_files(settings, copy_of(both[0], "d.mp4"), aired_at=at(9))
    assert airings(settings) == [("a plain", "One", 6), ("b c d", "Two", 9)]


def test_a_moved_file_keeps_its_own_airing(settings, both):
    index_files(settings, c := both[1].rename(both[1].with_name("c.mp4")))
    assert airings(settings) == [("a", "One", 6), ("c", "Two", 9)]
    d = copy_of(c, "d.mp4")  # As a move to another disk goes.
    c.unlink()
    index_files(settings, d)
    assert airings(settings) == [("a", "One", 6), ("d", "Two", 9)]
    (note,) = index_files(settings, d.rename(c), channel="Three").notes
    assert "channel corrected from Two to Three" in note
    assert airings(settings) == [("a", "One", 6), ("c", "Three", 9)]


def test_an_airing_whose_file_was_deleted_is_not_taken_for_a_move(settings, a):
    index_files(settings, a, channel="One", aired_at=at(6))
    b = copy_of(a, "b.mp4")
    a.unlink()
    index_files(settings, b, channel="One", aired_at=at(9))
    assert airings(settings) == [("a", "One", 6), ("b", "One", 9)]


@pytest.mark.parametrize("make", [Path.hardlink_to, Path.symlink_to])
def test_a_deleted_link_does_not_take_the_airing_of_another(settings, a, make):
    for name, channel, hour in ("b", "One", 6), ("c", "Two", 9):
        make(link := a.with_stem(name), a)
        index_files(settings, link, channel=channel, aired_at=at(hour))
    a.with_stem("b").unlink()
    index_files(settings, link)
    assert airings(settings) == [("b", "One", 6), ("c", "Two", 9)]


def test_a_copy_with_a_deleted_files_number_and_date_is_not_taken_for_it(settings, a):
    for name, channel in ("b", "One"), ("c", "Two"):
        index_files(settings, copy := Path(shutil.copy2(a, a.with_stem(name))), channel=channel)
        copy.unlink()
    assert airings(settings) == [("b", "One", None), ("c", "Two", None)]


def test_a_copy_that_was_renamed_into_its_own_airing_stays_there(settings, a):
    index_files(settings, a, b := copy_of(a, "b.mp4"), channel="One")
    index_files(settings, c := b.rename(b.with_stem("c")), channel="Two")
    index_files(settings, c)
    index_files(settings, c.rename(c.with_stem("d")))
    assert [found[1] for found in airings(settings)] == ["One", "Two"]


def test_correcting_one_copy_parts_it_from_the_others_and_all_copies_does_not(settings, a):
    index_files(settings, a, b := copy_of(a, "b.mp4"), channel="Onr")
    before = ids_on(settings, "Onr")
    index_files(settings, a, b, channel="One")
    assert (airings(settings), ids_on(settings, "One")) == ([("a b", "One", None)], before)
    log = index_files(settings, b, channel="Two")
    assert log.notes == [f"{b}: another airing of {a}, which stays on One"]
    assert (airings(settings), log.frames_scored) == ([("a", "One", None), ("b", "Two", None)], 0)


def test_a_correction_that_makes_two_airings_the_same_joins_them(settings, both):
    before = ids_on(settings, "One")
    log = index_files(settings, both[1], channel="One", aired_at=at(6))
    assert "corrected from Two to One" in log.notes[0] and "one airing with" in log.notes[1]
    assert (airings(settings), ids_on(settings, "One")) == ([("a b", "One", 6)], before)


@pytest.mark.parametrize("how", ["channel", "path", "retention"])
def test_an_airing_goes_alone_and_leaves_the_kept_frames(settings, a, how):
    settings = replace(settings, keep_frames=True)
    index_files(settings, a, channel="One", aired_at=at(6))
    index_files(settings, b := copy_of(a, "b.mp4"), channel="Two", aired_at=at(9))
    expired = "--expired", "--keep-channel-days", "one=1", "--yes"
    what = {"channel": ("--channel", "One"), "path": (a,), "retention": expired}[how]
    assert command(settings, "remove", *what) == 0
    assert airings(settings) == [("b", "Two", 9)]
    (source_id,), kept = snapshot_of(settings).sources, KeptFrames(open_files(settings))
    assert kept.get(source_id, 3)
    assert index_files(settings, a, channel="One", aired_at=at(6)).frames_scored == 0
    assert airings(settings) == [("a", "One", 6), ("b", "Two", 9)]
    command(settings, "remove", a, b)
    assert not kept.get(source_id, 3)


def test_a_changed_file_replaces_only_its_own_airing(settings, both):
    (warning,) = index_files(settings, clip(both[0], "blue", seed=1)).warnings
    assert "--aired-at again" in warning
    assert airings(settings) == [("a", "One", None), ("b", "Two", 9)]
    assert len(ids_on(settings, "Two")) == 3


def test_a_shot_list_or_subtitles_cut_only_their_own_airing_again(settings, both):
    a, b = both
    before = ids_on(settings, "Two")
    b.with_suffix(".srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nhello\n")
    index_files(settings, b)
    assert [hit.channel for hit in hits(settings, "said:hello")] == ["Two"]
    index_files(settings, a, shot_lists={a: ShotList([(0, 29)], timed=False)})
    assert airings(settings) == [("a", "One", 6), ("b", "Two", 9)]
    assert (ids_on(settings, "One"), ids_on(settings, "Two")) == (["shota_1"], before)


def test_copies_in_one_batch_are_read_once_and_all_get_text(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(text_models, "load", weightless_text.load)
    settings = replace(settings, segment_shots=2, name_pattern="{channel}")
    one = talk(tmp_path / "One.mp4", pictures_of("red green blue", 4), two_sentences())
    two, three, four = (copy_of(one, f"{name}.mp4") for name in ("Two", "Three", "Four"))
    with_speech = replace(settings, speech="auto")
    log = index_files(with_speech, one, two)
    assert (log.frames_scored, [*log.found]) == (3, ["One.mp4"])
    assert not index_files(with_speech, three).found
    index_files(replace(with_speech, screen_text=True), four)
    stored = contents(settings, "One")
    assert len({key[-1] for key in stored} & {*TEXT_LAYERS.values()}) == 2
    assert all(contents(settings, channel) == stored for channel in ("Two", "Three", "Four"))
    assert sorted(hit.channel for hit in hits(settings, "said:w0")).count("Three") == 2


def test_a_new_bank_is_scored_once_for_all_airings(settings, both):
    banks = [bank("colours", *COLOURS), bank("fruit", "cherry", "lime", "plum")]
    assert index_files(settings, *both, scorer=ColourScorer(banks=banks)).frames_scored == 3
    assert [hit.start for hit in hits(settings, "lime")][:2] == [1, 1]
    assert len(airings(settings)) == 2


def test_a_second_airing_finishes_what_the_first_began(settings, tmp_path):
    a = clip(tmp_path / "a.mp4", LONG, seconds=2)
    stored = interrupt(settings, a, channel="One")
    assert index_files(settings, copy_of(a, "b.mp4"), channel="Two").frames_scored == 24 - stored
    assert airings(settings) == [("a", "One", None), ("b", "Two", None)]


def test_an_interrupted_copy_goes_on(settings, a, monkeypatch):
    def copy_one(edit, from_id, to_id, numbers):
        if numbers != [1]:
            raise InterruptedError
        copy_shots(edit, from_id, to_id, numbers)

    index_files(settings, a, channel="One")
    b, copy_shots = copy_of(a, "b.mp4"), service.copy_shots
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(service, "_SHOTS_A_COPY", 1)
        patch.setattr(service, "copy_shots", copy_one)
        index_files(settings, b, channel="Two")
    assert sorted(source.shots for source in status(settings).sources) == [1, 3]
    assert index_files(settings, b).frames_scored == 0
    assert contents(settings, "Two") == contents(settings, "One")


def test_what_damage_took_from_one_airing_comes_back_from_another(settings, a):
    settings = replace(settings, segment_shots=3)
    index_files(settings, a, channel="One")
    index_files(settings, copy_of(a, "b.mp4"), channel="Two")
    flip(settings.data / file_of(settings, "embeddings"))
    command(settings, "verify", "--repair", "--no-backup")
    assert contents(settings, "One") != contents(settings, "Two")
    assert index_files(settings, a).frames_scored == 0
    assert contents(settings, "One") == contents(settings, "Two")
    assert not snapshot_of(settings).salvaged


COLOURED = bank("colours", "red")


def message(channel, number=0, **fields):
    """Is what a segmenter sends that knows of no other airing. Number 0 closes the source."""
    source, places = "x" + id_suffix(channel), [Location(path=channel.encode())]
    fields |= {"fingerprint": "f", "channel": channel, "locations": places}
    sent = scored(number or 1, (COLOURED, [number]), source=source, **fields)
    sent.shot.shot_id = f"x-{number}"
    sent.source.total_shots = 3
    return sent if number else ShotScores(source=sent.source)


SENT = [message("One", 1), message("One", 2), message("Two", 2), message("Two", 3)]
SENT += [message("One"), message("Two"), message("Three"), message("Three")]


@hypothesis_settings(max_examples=12)
@given(st.permutations(SENT), st.integers(1, 5))
def test_messages_may_come_in_any_order_from_segmenters_that_race(messages, batch):
    with scratch_index() as index:
        (indexer := Indexer(index, segment_shots=3)).register(registration(COLOURED))
        for start in range(0, len(messages), batch):
            indexer.store(messages[start : start + batch])
        now = index.snapshot()
        ids = [shot.shot_id for i in now.sources for shot, _ in now.shots_of(i)]
        assert sorted(source.channel for source in now.sources.values()) == ["One", "Three", "Two"]
        assert len(set(ids)) == len(ids) == 9 and {"x-1", "x-2", "x-3"} < set(ids)


def test_what_is_on_its_way_to_a_removed_airing_reaches_the_others():
    with scratch_index() as index:
        (indexer := Indexer(index)).register(registration(COLOURED))
        indexer.store([message("One", 1), message("Two")])
        indexer.remove(lambda _: {SENT[0].source.source_id})
        indexer.store([message("One", 2), message("One", 3)])
        (source,) = index.snapshot().sources.values()
        assert (source.channel, index.snapshot().shots) == ("Two", 3)


NAMES = st.sampled_from("abc")
TOLD = st.tuples(st.sampled_from(["One", "Two"]), st.sampled_from([6, 9]))


@hypothesis_settings(max_examples=6)
@given(st.lists(st.tuples(NAMES, TOLD | NAMES), min_size=3, max_size=7))
def test_each_file_is_in_the_airing_that_it_was_last_given(original, steps):
    """A step indexes a copy with a channel and an hour, or renames it and indexes it without."""
    with tempfile.TemporaryDirectory() as name:
        folder, told, frames = Path(name), {}, 0
        settings = Settings(data=folder / "data", speech="off", screen_text=False, segment_shots=4)
        for name, step in ("a", ("One", 6)), *steps:
            path = folder / f"{name}.mp4"
            if isinstance(step, tuple):
                told[name] = step
                path.exists() or shutil.copy(original, path)
                log = index_files(settings, path, channel=step[0], aired_at=at(step[1]))
            elif name in told and step not in told:
                told[step] = told.pop(name)
                log = index_files(settings, path.rename(path.with_stem(step)))
            else:
                continue
            frames += log.frames_scored
        groups = {each: sorted(n for n in told if told[n] == each) for each in told.values()}
        assert airings(settings) == sorted((" ".join(some), *e) for e, some in groups.items())
        assert frames == 3


def test_each_programme_of_a_multiplex_has_its_own_airings(settings, tmp_path):
    pieces = multiplex(broadcast(2, seconds=1), broadcast(1, seconds=2, clock=9000, seed=1))
    (a := tmp_path / "a.ts").write_bytes(b"".join(pieces))
    index_files(settings, a, programme="all", channel="Mux", aired_at=at(6))
    index_files(settings, copy_of(a, "plain.ts"), programme="all")
    assert not index_files(
        settings, copy_of(a, "b.ts"), programme="2", aired_at=at(9)
    ).frames_scored
    expected = [("a plain", "Mux/1", 6), ("a plain", "Mux/2", 6), ("b", "Name 2", 9)]
    assert airings(settings) == expected


def test_an_airing_that_is_about_to_expire_is_not_relied_on(settings, a, monkeypatch):
    def store_after_retention(indexer, messages):
        indexer.remove(lambda now: {i for i, s in now.sources.items() if s.channel == "One"})
        return store(indexer, messages)

    index_files(settings, a, channel="One", aired_at=at(6))
    store = Indexer.store
    monkeypatch.setattr(Indexer, "store", store_after_retention)
    index_files(replace(settings, keep_days=1), copy_of(a, "b.mp4"), channel="Two")
    assert airings(settings) == [("b", "Two", None)]


def test_a_run_that_says_nothing_undoes_no_correction_that_is_on_its_way(settings, a):
    index_files(settings, a, channel="Onr", aired_at=at(6))
    stale, recipe = snapshot_of(settings), Recipe(0, None, settings.max_shot_seconds)
    index_files(settings, a, channel="One", aired_at=at(7))
    with open_index(settings) as index:
        job = plan(stale, a, recipe, Claim(), set(), SentSources())
        Indexer(index).store([ShotScores(source=job.source)])
    assert airings(settings) == [("a", "One", 7)]

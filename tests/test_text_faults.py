"""Speech and screen text when sound, files or models misbehave."""

import threading
import time
from dataclasses import replace
from itertools import islice

import pytest
import weightless_text
from clips import ColourScorer, Log, clip, index_files, pictures_of
from deployment import eventually
from talking import SENTENCE, soundtrack, stored_text, talk, two_sentences

from shotsift.app.pipeline import Pipeline
from shotsift.app.recovery import rebuild
from shotsift.app.storage import open_index
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.extractor import text_models
from shotsift.indexer.service import Indexer
from shotsift.ingest.batch import Batch
from shotsift.media.files import open_file
from shotsift.segmenter import file_text, shots
from shotsift.segmenter.sound import SoundExcerpts
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN as SCREEN
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH as SPEECH
from shotsift.v1.records_pb2 import Shot


@pytest.fixture
def with_text(settings, monkeypatch):
    monkeypatch.setattr(text_models, "load", weightless_text.load)
    return replace(settings, speech="auto", screen_text=True)


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    return talk(tmp_path_factory.mktemp("news") / "a.mp4", pictures_of("red", 12), two_sentences())


class ColourReader:
    """Stands in for a TextModel, without its process."""

    __call__ = staticmethod(weightless_text.read_colours)

    def __init__(self, *_):
        self.close = lambda: None


def utterance_starts(path, reorder, *, is_live):
    """`reorder` may change the packets on their way to the listener."""
    excerpts, packets = [], []
    with open_file(path) as video:
        listener = SoundExcerpts(video, "", excerpts.append, is_live=is_live)
        listener.add(ShotScores(shot=Shot(end_seconds=12)))
        hear, video.taps[0] = video.taps[0], packets.append
        assert sum(1 for _ in video.pictures())
        for packet in reorder(packets):
            hear(packet)
        listener.finish()
    return [u.start_seconds for excerpt in excerpts for u in excerpt.utterances]


@pytest.mark.parametrize("is_live", [False, True])
def test_a_few_wrong_time_stamps_do_not_silence_the_sound_after_them(news, is_live):
    def damaged(packets):
        for p in packets:
            yield replace(p, seconds=p.seconds + 50) if p.is_sound and 5 < p.seconds < 5.3 else p

    assert utterance_starts(news, damaged, is_live=is_live) == pytest.approx([0.85, 6.85], abs=0.2)


def test_a_feeds_sound_may_come_a_whole_hls_segment_late(news):
    def late(packets):
        return sorted(packets, key=lambda packet: packet.seconds + 10 * packet.is_sound)

    assert utterance_starts(news, late, is_live=True) == pytest.approx([0.85, 6.85], abs=0.2)


def test_a_recording_may_lose_its_sound_track(with_text, tmp_path):
    spoken = talk(tmp_path / "a.ts", pictures_of("red", 4), soundtrack(4, {2.5: SENTENCE}))
    parts = [spoken, clip(tmp_path / "b.ts", "green", 4, codec="mpeg2video")]
    (joined := tmp_path / "c.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    index_files(settings := replace(with_text, screen_text=False), joined)
    assert stored_text(settings, SPEECH)[0][1]
    assert not only_source(settings).has_no_sound


def only_source(settings):
    with open_index(settings) as index:
        (source,) = index.snapshot().sources.values()
    return source


def test_text_that_comes_after_a_move_does_not_bring_the_old_path_back(settings, tmp_path):
    index_files(settings, old := clip(tmp_path / "a.mp4", "red"))
    ((shot, _),) = stored_text(settings, SPEECH)
    late = ShotScores(source=only_source(settings), shot=shot)
    late.shot.text_kinds.append(SPEECH)
    index_files(settings, new := old.rename(tmp_path / "b.mp4"))
    with open_index(settings, create=True) as index:
        Indexer(index).store([late])
    assert [place.path for place in only_source(settings).locations] == [bytes(new)]
    assert stored_text(settings, SPEECH)[0][1] == []


def test_a_shot_that_the_model_fails_on_costs_no_other_its_text(with_text, tmp_path, monkeypatch):
    monkeypatch.setattr(text_models, "load", weightless_text.load_faulty)
    settings = replace(with_text, speech="off", max_dead_letters=0)
    log = index_files(settings, clip(tmp_path / "a.mp4", "red green blue red"))
    assert [bool(own) for _, own in stored_text(settings, SCREEN)] == [True, False, True, True]
    (warning,) = log.warnings
    assert "a.mp4" in warning and warning.endswith("IndexError: a slip")


def test_text_that_is_added_later_survives_the_loss_of_the_catalog(with_text, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green")
    index_files(replace(with_text, speech="off", screen_text=False), video)
    index_files(replace(with_text, speech="off"), video)
    for file in with_text.data.glob("catalog.sqlite*"):
        file.unlink()
    assert rebuild(with_text) == 2
    assert [bool(own) for _, own in stored_text(with_text, SCREEN)] == [True, True]


@pytest.mark.parametrize(
    ("limit", "value", "read_again"),
    [
        ("segmenter.screen_spool._MOST_FILES", 1000, set()),
        ("segmenter.screen_spool._MOST_FILES", 0, {1, 2, 3, 4}),
        ("segmenter.screen_spool._MOST_BYTES", 3800, {3, 4}),
        ("media.frame._LARGEST_HELD_PIXELS", 100, {1, 2, 3, 4}),
    ],
)
def test_only_shots_whose_screens_were_not_kept_are_decoded_again(
    with_text, tmp_path, monkeypatch, limit, value, read_again
):
    def send_screens(video, shots, *more):
        decoded.update(each.shot.number for each in shots)
        file_text.send_screens(video, shots, *more)

    decoded, colours = set(), "red green blue red"
    monkeypatch.setattr("shotsift.segmenter.screen_spool._sizes", sizes := {})
    monkeypatch.setattr(f"shotsift.{limit}", value)
    monkeypatch.setattr("shotsift.ingest.text_jobs.send_screens", send_screens)
    monkeypatch.setattr("shotsift.app.one_process.TextModel", ColourReader)
    index_files(replace(with_text, speech="off"), clip(tmp_path / "a.mp4", colours))
    assert [own[0].text for _, own in stored_text(with_text, SCREEN)] == colours.split()
    assert (decoded, sizes) == (read_again, {})


def test_a_resumed_file_gets_screens_from_both_passes(with_text, tmp_path, monkeypatch):
    def two_shots(*arguments, **options):
        yield from islice(shots.detect_shots(*arguments, **options), 2)
        raise BadInputError("the disk went away")

    monkeypatch.setattr("shotsift.app.one_process.TextModel", ColourReader)
    settings, colours = replace(with_text, speech="off"), "red green blue red"
    video = clip(tmp_path / "a.mp4", colours)
    with monkeypatch.context() as patch:
        patch.setattr("shotsift.segmenter.service.detect_shots", two_shots)
        assert index_files(settings, video).errors
    assert [own for _, own in stored_text(settings, SCREEN)] == [None, None]
    index_files(settings, video)
    assert [own[0].text for _, own in stored_text(settings, SCREEN)] == colours.split()


def test_text_leaves_the_pictures_one_of_two_cores(with_text, news, tmp_path, monkeypatch):
    monkeypatch.setattr(text_models, "load", weightless_text.load_stuck)
    monkeypatch.setattr("shotsift.core.cores.available_cores", lambda: 4)
    second, log = clip(tmp_path / "b.mp4", "green"), Log()

    def paths():
        yield news
        time.sleep(1.5)  # By then, both kinds of text are under way.
        yield second

    pipeline = Pipeline(with_text, ColourScorer(), CoreBudget(2), log)
    segment = pipeline._segment
    pipeline._segment = lambda batch, *more: segment(replace(batch, paths=paths()), *more)
    (thread := threading.Thread(target=pipeline.run, args=[Batch([news, second])])).start()
    try:
        eventually(lambda: "b.mp4" in log.outcomes, 10)
    finally:
        pipeline.stop()
        thread.join()

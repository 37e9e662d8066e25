"""Speech and screen text on their way from files and feeds to the index."""

import itertools
from dataclasses import replace
from functools import cache

import pytest
import weightless_text
from airing import on_air, timeline
from clips import clip, hits, index_files, pictures_of
from deployment import eventually
from feeds import paced
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from talking import SENTENCE, pieces_of, soundtrack, stored_text, stored_words, talk, two_sentences

from shotsift.config.settings import load_settings
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError, RetryError
from shotsift.extractor import text_models
from shotsift.extractor.speech import SpeechReader
from shotsift.media.files import open_file
from shotsift.segmenter.file_text import send_sound
from shotsift.segmenter.live import excerpt_queue
from shotsift.v1.pipeline_pb2 import Excerpt, ShotScores, Utterance
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN as SCREEN
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH as SPEECH
from shotsift.v1.records_pb2 import Shot

SIX = "red green blue red green blue"


@pytest.fixture
def with_text(settings, monkeypatch):
    monkeypatch.setattr(text_models, "load", weightless_text.load)
    return replace(settings, speech="auto", screen_text=True, segment_shots=4)


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    return talk(tmp_path_factory.mktemp("news") / "a.mp4", pictures_of(SIX, 2), two_sentences())


def has_words(settings):
    return [own if own is None else bool(own) for _, own in stored_text(settings, SPEECH)]


def assert_each_word_once(words, utterances):
    numbers = [int(word.text[1:]) for word in words]
    assert numbers.count(0) == utterances
    assert all(after in (0, before + 1) for before, after in itertools.pairwise(numbers))


def heard_in(path, cuts):
    shots = [
        ShotScores(shot=Shot(number=number, start_seconds=start, end_seconds=end))
        for number, (start, end) in enumerate(itertools.pairwise([0, *sorted(cuts), 12]), 1)
    ]
    excerpts = []
    with open_file(path) as video:
        send_sound(video, shots, "", excerpts.append)
    assert [each.shot for e in excerpts for each in e.shots] == [each.shot for each in shots]
    # A reader for each, as after a crash.
    texts = (SpeechReader(weightless_text.count_aloud)([excerpt])[0] for excerpt in excerpts)
    return [word for shots in texts for own in shots for caption in own for word in caption.words]


@hypothesis_settings(max_examples=12)
@given(st.sets(st.floats(0.01, 11.99), max_size=30))
def test_cuts_neither_lose_nor_double_a_word(news, cuts):
    whole = cache(heard_in)(news, ())
    assert len(whole) > 10
    assert heard_in(news, cuts) == whole


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_words_keep_their_times_on_any_clock(with_text, tmp_path, name):
    video = talk(tmp_path / name, pictures_of(SIX, 2), two_sentences(), clock=500)
    log = index_files(with_text, video)
    assert log.found == {name: "found speech in 4 shots and screen text in 6 shots"}
    assert has_words(with_text) == [True, True, False, True, True, False]
    assert_each_word_once(words := stored_words(with_text, SPEECH), 2)
    starts = [word.start_seconds for word in words if word.text == "w0"]
    assert starts == pytest.approx([0.85, 6.85], abs=0.2)
    assert [own[0].text for _, own in stored_text(with_text, SCREEN)] == SIX.split()


def test_indexing_again_adds_only_what_is_missing(with_text, news):
    index_files(replace(with_text, speech="off", screen_text=False), news)
    assert has_words(with_text) == [None] * 6
    log = index_files(with_text, news)
    assert (log.frames_scored, log.errors) == (0, [])
    assert log.outcomes == {"a.mp4": "already indexed; adding speech and screen text"}
    assert len(hits(with_text, 'said:"w1 w2 w3 w4 w5"', min_confidence=0.5)) == 4
    log = index_files(with_text, news)
    assert (log.outcomes, log.found) == ({"a.mp4": "already indexed"}, {})


def test_missing_sound_is_unknown_and_silence_is_not(with_text, tmp_path):
    settings = replace(with_text, screen_text=False)
    short = talk(tmp_path / "a.mp4", pictures_of(SIX, 2), two_sentences()[: 6 * 16_000])
    index_files(settings, short)
    assert has_words(settings) == [True, True, False, None, None, None]
    settings = replace(settings, data=tmp_path / "other")
    assert index_files(settings, clip(tmp_path / "b.mp4", "red green")).outcomes
    assert has_words(settings) == [None, None]


@pytest.mark.parametrize(
    ("mode", "name", "first"),
    [
        ("auto", "a.srt", None),
        ("on", "a.srt", True),
        ("auto", "a.en.forced.srt", True),
        ("auto", "a.en.non-forced.srt", None),
    ],
)
def test_auto_transcribes_what_has_no_captions(with_text, tmp_path, mode, name, first):
    sound = soundtrack(20, {1: SENTENCE, 16: SENTENCE})
    video = talk(tmp_path / "a.mp4", pictures_of("red green blue red", 5), sound)
    (tmp_path / name).write_text(f"1\n00:00:01,000 --> 00:00:03,000\n{SENTENCE}\n")
    index_files(replace(with_text, speech=mode, screen_text=False), video)
    assert has_words(with_text)[::3] == [first, True]


def test_a_language_that_the_model_lacks_can_be_added_later(with_text, tmp_path):
    sound = soundtrack(12, dict.fromkeys([1, 5, 9], SENTENCE))
    video = talk(tmp_path / "a.mp4", pictures_of("red green blue", 4), sound)
    settings = replace(with_text, screen_text=False, language="de")
    (warning,) = index_files(settings, video, channel="World").warnings
    assert "under the language 'de'; check --language" in warning
    assert has_words(settings) == [None] * 3
    assert not index_files(replace(settings, channel_languages=(("world", "zh"),)), video).warnings
    assert has_words(settings) == [True] * 3


def load_knowing_one_utterance(kind, settings, threads):
    answers = iter([weightless_text.count_aloud])

    def transcribe(sounds, language):
        return [next(answers, lambda *_: [None])([sound], language)[0] for sound in sounds]

    return SpeechReader(transcribe)


def test_foreign_speech_is_warned_of_in_a_shot_with_other_words(with_text, tmp_path, monkeypatch):
    monkeypatch.setattr(text_models, "load", load_knowing_one_utterance)
    sound = soundtrack(29, dict.fromkeys(range(1, 29, 4), SENTENCE))
    video = talk(tmp_path / "a.mp4", pictures_of("red", 29), sound)
    (warning,) = index_files(replace(with_text, screen_text=False), video).warnings
    assert "lacks its language" in warning
    ((_, (caption,)),) = stored_text(with_text, SPEECH)
    assert caption.words


def load_offline(kind, settings, threads):
    if kind == SPEECH:
        raise RetryError("cannot download the model")
    return weightless_text.read_colours


def test_without_a_network_indexing_goes_on_and_says_what_is_missing(with_text, news, monkeypatch):
    monkeypatch.setattr(text_models, "load", load_offline)
    log = index_files(with_text, news)
    (warning,) = log.warnings
    assert warning.startswith("speech is left out") and warning.endswith("download the model")
    assert (log.errors, log.found) == ([], {"a.mp4": "found screen text in 6 shots"})
    assert has_words(with_text) == [None] * 6


def load_without_whisper(kind, settings, threads):
    def transcribe(sounds, language):
        if language:
            raise RetryError("cannot download Whisper")
        return weightless_text.count_aloud(sounds, language)

    return SpeechReader(transcribe)


def test_one_language_without_its_model_holds_back_no_other(with_text, tmp_path, monkeypatch):
    monkeypatch.setattr(text_models, "load", load_without_whisper)
    settings = replace(with_text, screen_text=False, channel_languages=(("cctv", "zh"),))
    videos = [
        talk(tmp_path / f"{seed}.mp4", pictures_of("red", 4, seed), two_sentences())
        for seed in (1, 2)
    ]
    index_files(replace(settings, speech="off"), videos[0], channel="cctv")
    log = index_files(settings, *videos)
    assert (len(log.warnings), log.found) == (1, {"2.mp4": "found speech in 1 shot"})


def test_live_pictures_never_wait_for_text(with_text, web, monkeypatch):
    monkeypatch.setattr(text_models, "load", weightless_text.load_stuck)
    monkeypatch.setattr(excerpt_queue, "_MAX_BYTES", 1)
    monkeypatch.setattr("shotsift.app.one_process._QUEUED_EXCERPTS", 1)
    monkeypatch.setattr("shotsift.app.pipeline._DRAIN_SECONDS", 0)
    pieces = pieces_of(pictures_of(f"{SIX} red green"), two_sentences())
    with on_air(with_text, Channel("news", web.connections("/a", paced(pieces)))) as log:
        eventually(lambda: with_text.data.exists() and len(timeline(with_text)) == 8, 40)
    assert any("screen-text extractor is behind" in warning for warning in log.warnings)


def test_a_long_live_shot_is_split_at_a_pause_so_that_its_words_can_alert(with_text, web):
    pieces = pieces_of(pictures_of("red", 20), soundtrack(20, {1: SENTENCE, 8: SENTENCE}), clock=9)
    with on_air(with_text, Channel("news", web.connections("/a", pieces))):
        eventually(lambda: with_text.data.exists() and len(timeline(with_text)) == 3, 40)
    assert has_words(with_text) == [True, True, False]
    assert_each_word_once(words := stored_words(with_text, SPEECH), 2)
    first, second, _ = (shot for shot, _ in stored_text(with_text, SCREEN))
    assert first.end_seconds == pytest.approx(4, abs=0.11)
    assert second.end_seconds == pytest.approx(words[-1].end_seconds, abs=0.3)


def test_text_that_comes_before_its_pictures_joins_them(deployment, news):
    on = {"SHOTSIFT_SPEECH": "auto", "SHOTSIFT_SCREEN_TEXT": "on", "SHOTSIFT_SEGMENT_SHOTS": "2"}
    deployment.environment |= on
    deployment.start("indexer")
    deployment.start("extractor", "--extract", "speech,screen-text")
    deployment.run("segmenter", news)
    settings = deployment.settings
    eventually(lambda: has_words(settings) == [True, True, False, True, True, False])
    deployment.start("extractor", "--extract", "pictures")
    deployment.wait_for_shots(6)
    found = deployment.objects("search", 'dog and text:"green"', "--min-confidence", "0")
    assert len(found) >= 2
    assert_each_word_once(stored_words(settings, SPEECH), 2)
    assert all(own for _, own in stored_text(settings, SCREEN))


@pytest.mark.parametrize(
    "excerpt", [Excerpt(utterances=[Utterance(sound=b"noise")]), Excerpt(language="xx")]
)
def test_an_unfit_excerpt_is_bad_input(excerpt):
    with pytest.raises(BadInputError):
        SpeechReader(weightless_text.count_aloud)([excerpt])


def test_the_settings_of_text(tmp_path):
    (file := tmp_path / "a.toml").write_text(
        'speech = false\nscreen_text = false\n[channel_languages]\nCCTV = "zh-CN"\n'
    )
    settings = load_settings({"config": file, "language": "PT_br"}, {})
    assert (settings.speech, settings.screen_text) == ("off", False)
    assert (settings.language_of("Cctv"), settings.language_of("other")) == ("zh", "pt")
    assert settings.language_of("cctv/2") == "zh"
    with pytest.raises(BadInputError, match="--language must be a two-letter"):
        load_settings({"language": "Chinese"}, {})

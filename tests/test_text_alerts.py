"""Alerts for text that comes late, and the notes on video that has none."""

import random
import time
from contextlib import closing

import pytest
from scores import engine, scratch_index, seal
from test_alerts import Room, found
from worded import answer, line, marked, numbers, shot, speech, store

from shotsift.alerts import news
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.indexer.service import Indexer
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Caption

LATE = {"late_text": [TEXT_KIND_SPEECH, TEXT_KIND_SCREEN]}


@pytest.fixture
def room(settings):
    with open_index(settings, create=True) as index:
        room = Room(settings, index)
        room.index = index
        store(index, shot(1, podium=0, source="old"))
        with closing(room.query_service):
            yield room


def heard(number, text="", **source):
    said = [speech(text, number - 1)] if text else []
    return shot(number, *said, kinds=[TEXT_KIND_SPEECH], **source)


def waiting(room):
    return [each.shot_number for each in room.query_service.alerts.progress().waiting]


@pytest.mark.parametrize("is_watching", [False, True])
def test_text_alerts_once_however_late_it_comes(room, monkeypatch, is_watching):
    monkeypatch.setattr(news, "_SHOTS_A_ROUND", 4)
    room.save("said", 'said:"budget deficit"'), room.save("shown", "text:merkel~")
    room.save("either", "podium or said:rain")
    store(room.index, [shot(n, podium=9 if n == 30 else -9, **LATE) for n in range(1, 31)])
    assert found(room.alerts()) == [("either", "a30")]
    assert not waiting(room)
    later = time.time_ns() + 30 * 86400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    words = {2: "The budget", 3: "deficit grew.", 20: "Rain.", 30: "Rain."}
    for number in [*range(3, 31), 2, 1, 2]:
        store(room.index, heard(number, words.get(number, "")))
        if is_watching:
            room.check()
    store(room.index, shot(3, line("Markel", 0.5, span=(2, 3))))
    seal(room.index), Indexer(room.index, segment_shots=99).compact()
    alerts = sorted(room.alerts()[1:], key=lambda alert: (alert.name, alert.hit.shot_number))
    assert [(alert.name, alert.hit.shot_number, *marked(alert.hit)) for alert in alerts] == [
        ("either", 20, "[Rain]."),
        ("said", 2, "The [budget deficit] grew."),
        ("said", 3, "The [budget deficit] grew."),
        ("shown", 3, "[Markel]"),
    ]


def test_words_alert_a_picture_a_few_seconds_away(room):
    room.save("near", "podium and said:budget")
    for n in range(1, 21):
        store(room.index, shot(n, podium=9 if n in (4, 5, 15, 16) else -9, **LATE))
        store(room.index, heard(n, "budget" * (n == 10)))
        room.check()
    assert [(a.hit.shot_number, *marked(a.hit)) for a in room.alerts()] == [
        (5, "[budget]"),
        (15, "[budget]"),
    ]


@pytest.mark.parametrize("segment_shots", [3, 99])
def test_pictures_alert_however_long_after_their_text(room, monkeypatch, segment_shots):
    room.save("seen", "podium"), room.save("both", "podium and said:budget")
    texts = (heard(n, "budget" * (n == 1), **LATE) for n in range(1, 11))
    store(room.index, *texts, segment_shots=segment_shots)
    later = time.time_ns() + 7200 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert not room.alerts() and not waiting(room)
    pictures = [shot(n, podium=9 if n in (2, 9) else -9) for n in range(1, 11)]
    store(room.index, *pictures, pictures, segment_shots=segment_shots)
    assert sorted(found(room.alerts())) == [("both", "a2"), ("seen", "a2"), ("seen", "a9")]


def test_a_word_that_is_ruled_out_is_listened_for_after_the_shot(room, monkeypatch):
    room.save("quiet", "podium and not said:budget")
    for n in range(1, 21):
        store(room.index, shot(n, podium=9 if n in (2, 6, 20) else -9, **LATE))
        store(room.index, heard(n, "budget" * (n == 10)))
        assert found(room.alerts()) == [("quiet", "a2")] * (n >= 7)
    assert waiting(room) == [20]
    later = time.time() + 200
    monkeypatch.setattr(time, "time", lambda: later)
    assert found(room.alerts())[1:] == [("quiet", "a20")]


@pytest.mark.parametrize("seed", range(3))
def test_alerts_are_the_matches_of_a_search_whatever_the_order_of_writes(room, seed):
    queries = [
        "podium and said:tax",
        "podium and not said:tax",
        'said:"cut tax"',
        'said:"tax up"~2',
    ]
    for query in queries:
        room.save(query, query)
    draw, shots = random.Random(seed), range(1, 61)
    words = draw.choices(["tax", "cut", "up", "so", ""], [2, 4, 3, 3, 4], k=60)
    spans = {n: {"span": (2 * n - 2, 2 * n), "total_shots": 60} for n in shots}
    writes = [shot(n, podium=draw.choice([9, -9]), **spans[n], **LATE) for n in shots]
    for n, word in zip(shots, words, strict=True):
        said = [speech(word, 2 * n - 1)] if word else []
        writes.append(shot(n, *said, kinds=[TEXT_KIND_SPEECH], **spans[n]))
    writes.sort(key=lambda message: message.shot.number + draw.uniform(0, 5))
    for at in range(0, len(writes), 4):
        store(room.index, writes[at : at + 4], segment_shots=45)
        room.check()
    alerts = room.alerts()
    for query in queries:
        alerted = sorted(alert.hit.shot_number for alert in alerts if alert.name == query)
        assert alerted == numbers(room.index, query, min_confidence=0.5, folders=["/video/a.mp4"])
    assert len(alerts) > 10


def test_a_query_that_is_now_refused_keeps_no_shot_waiting(room):
    with room.index.edit() as edit:
        query = pb.SavedQuery(name="old", search=pb.SearchRequest(query="podium yesterday"))
        edit.put("query", "old", query.SerializeToString())
    store(room.index, shot(1, podium=9))
    assert not room.alerts() and not waiting(room)


def test_a_standing_query_says_how_much_it_could_not_search(room):
    room.save("words", "said:budget")
    (query,) = room.query_service.ListQueries(pb.ListQueriesRequest()).queries
    assert "1 of 1 shots have no captions or transcribed speech" in query.notes[0]


def test_video_without_text_is_given_in_time_with_its_remedy():
    with scratch_index() as index:
        store(
            index,
            shot(1, podium=0, span=(0, 4000), source="file"),
            shot(1, podium=0, span=(0, 70), source="coming", **LATE),
            shot(1, podium=0, span=(0, 5), source="mute", has_no_sound=True, channel="one"),
            shot(1, podium=0, source="heard", kinds=[TEXT_KIND_SPEECH, TEXT_KIND_SCREEN]),
        )
        said, shown = answer(index, "said:tax or said:cut or text:tax").notes
        assert said.startswith("3 of 4 shots have no captions") and "in 1 h 7 min of video" in said
        assert "1 min 10 s is still to come" in said and "5 s is without sound" in said
        assert "1 h 6 min is in files: run shotsift index on them again" in said
        assert "screen" in shown and "without sound" not in shown
        request = pb.GetAirtimeRequest(search=search_request("text:tax", channels="one"))
        (note,) = engine(index).airtime(request).notes
        assert note.startswith("1 of 1 shots") and "in 5 s of video" in note


@pytest.mark.parametrize("segment_shots", [4, 99])
def test_a_blank_caption_track_is_no_silence_while_speech_is_to_come(segment_shots):
    with scratch_index() as index:
        hello = Caption(text="Hello", start_seconds=0, end_seconds=1)
        shots = (
            shot(n, *[hello] * (n == 1), podium=0, kinds=[TEXT_KIND_CAPTIONS], **LATE)
            for n in range(1, 16)
        )
        store(index, *shots, segment_shots=segment_shots)
        assert numbers(index, "not said:tax") == [*range(1, 12)]
        store(index, [heard(n, "tax" * (n == 13)) for n in range(12, 16)])
        assert numbers(index, "not said:tax") == [*range(1, 13), 14, 15]
        assert not answer(index, "said:tax").notes

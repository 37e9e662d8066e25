"""Transcripts, subtitle files, and the subtitles of clips."""

import html
import json
import math
import unicodedata
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.request import Request, urlopen

import av
import pysubs2
import pytest
from airing import impatient, on_air, wait_for_seconds
from clips import status
from commands import main
from feeds import tcp_feed
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from numbered import full_pass, numbered
from scores import MODEL, scratch_index
from texts import caption, parts_of, service_of, serving, spoken, store, written

from shotsift.app.storage import open_index
from shotsift.client import BadInputError, Client, NotFoundError, Transcript
from shotsift.client.requests import transcript_request
from shotsift.client.streams import write_pieces
from shotsift.core.channels import Channel
from shotsift.footage.export.cues import cues_of
from shotsift.footage.export.subtitles import subrip, webvtt
from shotsift.index.lines import goes_on
from shotsift.index.segment import Segment
from shotsift.indexer.service import Indexer
from shotsift.query.transcript import reading
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Caption, Location

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
FILE = "/video/a.mp4"
LIVE = {"address": "udp://feed", "channel": "One", "locations": []}
NEWS = [
    spoken(0.5, "Good evening. Dr. Lee left U.S. interest rates alone."),
    written(1, 7, "RATES HELD"),
    caption(2.5, 4.5, "Les taux restent"),
]


@pytest.fixture
def index(settings):
    with open_index(settings, create=True) as index:
        yield index


def transcript(index, source=None, **options):
    pieces = reading.read_transcript(index, transcript_request(source, **options))
    return Transcript.from_responses(pieces)


def timed(found):
    return [(line.start, line.end, line.text) for line in found.lines]


def at(seconds):
    return NOON + timedelta(seconds=seconds)


QUARTERS = st.integers(1, 12).map(lambda quarters: quarters / 4)


@examples(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 3), QUARTERS, st.integers(1, 6)), max_size=8), st.data())
def test_lines_are_whole_whatever_cuts_segments_and_sources_they_lie_across(plan, data):
    lines, ends = [], [0.0] * 3
    for number, (kind, pause, words) in enumerate(plan):
        start = ends[kind % 3] + pause
        line = [
            caption(start, start + words, f"caption {number}"),
            spoken(start, " ".join([f"Sentence{number}"] * words) + "."),
            written(start, start + words, f"headline {number}"),
        ][kind % 3]
        lines.append(line)
        ends[kind % 3] = line.end_seconds
    last = math.ceil(max(ends)) + 2
    cuts = sorted({0, last, *data.draw(st.sets(st.integers(1, last - 1), min_size=1, max_size=7))})
    seam = data.draw(st.integers(1, len(cuts) - 2))
    since = data.draw(st.integers(0, last - 1))
    until = data.draw(st.integers(since + 1, last))
    with scratch_index() as index:
        for name, own in (("b", cuts[: seam + 1]), ("a", cuts[seam:])):
            store(index, lines, own, source=name, aired_at=at(own[0]), **LIVE)
        found = transcript(index, channel="ONE", since=at(since), until=at(until))
    assert sorted(timed(found)) == sorted(
        (line.start_seconds - since, line.end_seconds - since, line.text)
        for line in lines
        if line.start_seconds < until and line.end_seconds > since
    )
    assert [line.start for line in found.lines] == sorted(line.start for line in found.lines)
    assert all(line.aired_at == at(since + line.start) for line in found.lines)


def test_speech_becomes_sentences_and_typed_captions_one_line(index):
    typed = [caption(0, 1, "THE BA", "CC1"), caption(1, 2.5, "THE BANK SAID", "CC1")]
    scores = [written(0, 2, "2-1"), written(2, 3, "2-10")]
    speech = [NEWS[0], spoken(6, "No stop"), spoken(10, "北京|天气|很好。|明天|下雨。")]
    store(index, typed + scores + speech, range(14))
    assert timed(transcript(index, FILE, kinds="speech")) == [
        (0.5, 1.5, "Good evening."),
        (1.5, 5, "Dr. Lee left U.S. interest rates alone."),
        (6, 7, "No stop"),
        (10, 11.5, "北京天气很好。"),
        (11.5, 12.5, "明天下雨。"),
    ]
    assert timed(transcript(index, FILE, tracks="cc1")) == [(0, 2.5, "THE BANK SAID")]
    assert timed(transcript(index, FILE, kinds="screen")) == [(0, 2, "2-1"), (2, 3, "2-10")]


def test_a_live_sources_lines_run_on_into_its_neighbours(index):
    for name, cuts in (("a", [0, 1, 3]), ("b", [3, 4, 8])):
        store(index, NEWS, cuts, source=name, aired_at=at(cuts[0]), **LIVE)
    (piece,) = reading.read_transcript(index, pb.GetTranscriptRequest(source_id="b"))
    assert [(line.source_id, line.source_seconds) for line in piece.lines] == [
        ("a", 1),
        ("a", 1.5),
        ("a", 2.5),
    ]
    assert timed(Transcript.from_responses([piece]))[0] == (-2, 4, "RATES HELD")


def test_notes_say_what_is_unknown(index):
    store(index, [], [0, 10], kinds=[0], source="a", aired_at=NOON, channel="One")
    store(index, [], [0, 30], source="b", aired_at=at(60), channel="One", total_shots=2)
    store(index, NEWS, [0, 10], source="c", channel="One")
    assert transcript(
        index, channel="One", since=at(-10), until=at(80), kinds=["captions", "speech"]
    ).notes == [
        "sources left out for having no air time (see index --aired-at): 1",
        "0:01:00 of the 0:01:30 is not indexed",
        "20 s of 30 s of video has no captions or transcribed speech, "
        "so what was said there is unknown",
    ]
    assert transcript(index, "/video/b.mp4").notes[0] == "it is only partly indexed"
    assert transcript(index, "/video/c.mp4").notes == []
    assert transcript(index, "/video/c.mp4", tracks="de").notes == [
        "there is no track 'de', only en, screen, speech"
    ]
    assert transcript(index, channel="One", since=at(500)).notes[-1].startswith("no video")


@pytest.mark.parametrize(
    ("source", "options", "error", "cause"),
    [
        (None, {}, BadInputError, "one file, source or channel"),
        ("/video/other.mp4", {}, NotFoundError, "not in the index"),
        (None, {"channel": "Two"}, NotFoundError, "no indexed source"),
        (FILE, {"since": NOON}, BadInputError, "no air time"),
        (FILE, {"start": math.nan}, BadInputError, "cannot run from"),
        (FILE, {"kinds": "sound"}, BadInputError, "choose from captions"),
        (FILE, {"programme": 3}, BadInputError, "no programmes"),
        ("/video/mux.ts", {}, BadInputError, "programmes: 1, 2"),
        (None, {"channel": "One", "since": NOON, "until": NOON}, BadInputError, "earlier"),
    ],
)
def test_a_bad_request_names_its_cause(index, source, options, error, cause):
    store(index, [], [0, 1], channel="One")
    for n in (1, 2):
        store(
            index,
            [],
            [0, 1],
            source=f"m{n}",
            programme=n,
            locations=[Location(path=b"/video/mux.ts")],
        )
    with pytest.raises(error, match=cause):
        transcript(index, source, **options)


def test_it_reads_only_what_is_asked_for_and_outlives_a_merge(index, monkeypatch):
    lines = [caption(n * 30 + 20, n * 30 + 40, f"line {n}") for n in range(39)]
    store(index, lines, range(0, 1201, 30), segment_shots=2)
    rows, message = [], Segment.message
    monkeypatch.setattr(Segment, "message", lambda *call: rows.append(call) or message(*call))
    assert timed(transcript(index, FILE, start=601, end=605, kinds="captions")) == [
        (590, 610, "line 19")
    ]
    assert len(rows) == 5
    monkeypatch.setattr(reading, "_BATCH_SHOTS", 4)
    monkeypatch.setattr(reading, "_PIECE_BYTES", 0)
    pieces = reading.read_transcript(index, transcript_request(FILE))
    first, before = next(pieces), index.snapshot().files
    Indexer(index, segment_shots=8).compact(is_urgent=True)
    assert index.snapshot().files != before
    found = Transcript.from_responses([first, *pieces])
    assert [line.text for line in found.lines] == [line.text for line in lines]


def test_the_command_prints_the_same_locally_and_from_a_server(
    index, settings, capsys, monkeypatch
):
    def run(*arguments):
        assert main(["transcript", *arguments]) == 0
        local = capsys.readouterr()
        assert main(["transcript", *arguments, "--server", server.grpc]) == 0
        assert capsys.readouterr() == local
        return local

    store(index, NEWS, range(9), channel="One", aired_at=NOON)
    monkeypatch.setattr(reading, "_PIECE_BYTES", 100)
    with service_of(settings, index) as service, serving(service) as server:
        records = [*map(json.loads, run(FILE, "--json").out.splitlines())]
        assert [[r[name] for name in ("start", "end", "track", "kind")] for r in records] == [
            [0.5, 1.5, "speech", "speech"],
            [1, 7, "screen", "screen"],
            [1.5, 5, "speech", "speech"],
            [2.5, 4.5, "en", "captions"],
        ]
        for form in ("srt", "vtt"):
            printed = run("--channel=One", f"--since={at(2).isoformat()}", f"--format={form}")
            assert [(e.start, e.end, e.text) for e in pysubs2.SSAFile.from_string(printed.out)] == [
                (0, 3000, "Dr. Lee left U.S. interest rates alone."),
                (500, 2500, "Les taux restent"),
            ]
            assert "mixes the tracks speech, en" in printed.err
        assert run(FILE, "--format=txt", "--kind=screen").out == "RATES HELD\n"
        assert "screen  RATES HELD" in run(FILE).out
        assert main(["transcript", "/video/b.mp4", "--format=vtt"]) == 1
        assert not capsys.readouterr().out
        body, kind = json.dumps({"source_id": "a"}).encode(), {"Content-Type": "application/json"}
        with urlopen(Request(f"{server.url}/api/GetTranscript", body, kind)) as answer:
            over_http = json.load(answer)
        with Client(server.grpc) as client:
            texts = [line.text for line in client.transcript(FILE).lines]
    assert [line["caption"]["text"] for line in over_http["lines"]] == texts
    assert texts == [record["text"] for record in records]


MARKS = ["-->", "<b>", "</i>", "<3", "{\\an8}", "\\N", "&amp;", "\n\n", "\x1b[2J", "\x9b", "\u2028"]
TEXT = st.lists(st.sampled_from([*MARKS, " ", " ", "news, ", "東京", "x" * 50]), max_size=40)


@given(st.lists(TEXT.map("".join), min_size=1, max_size=3))
def test_any_text_stays_text_in_cues_of_two_rows(texts):
    def letters(text):
        text = unicodedata.normalize("NFKC", text)
        return "".join(c for c in text if c.isprintable() and c != " ")

    cues = [*cues_of(caption(n * 10, n * 10 + 9, text) for n, text in enumerate(texts))]
    assert all(len(rows := c.text.split("\n")) <= 2 and max(map(len, rows)) <= 43 for c in cues)
    for form, write, unescape in (("srt", subrip, str), ("vtt", webvtt, html.unescape)):
        content = "".join(write(cues))
        assert content.replace("\n", "").isprintable() and content.count("-->") == len(cues)
        events = pysubs2.SSAFile.from_string(content, form)
        assert letters(unescape("".join(e.plaintext for e in events))) == letters("".join(texts))


def test_a_long_sentence_is_cut_at_its_clauses_by_its_words_times():
    text = (
        "After weeks of talks in the capital, the two sides agreed to meet again early next year."
    )
    assert [cue[:3] for cue in cues_of([spoken(0, text), caption(1, 2, "Hello")])] == [
        (0, 3.5, "After weeks of talks in the capital,"),
        (1, 2, "Hello"),
        (3.5, 8.5, "the two sides agreed to\nmeet again early next year."),
    ]


def subtitles_of(clip):
    tracks = {}
    with av.open(str(clip)) as container:
        for packet in container.demux(*container.streams.subtitles):
            start, name = (
                float(packet.time_base * (packet.pts or 0)),
                packet.stream.metadata["name"],
            )
            for part in packet.decode() if packet.size > 2 else ():
                end = start + float(packet.duration * packet.time_base)
                tracks.setdefault(name, []).append((start, end, part.dialogue.decode()))
    return tracks


def test_a_clip_has_a_subtitle_track_for_each_track_that_was_said(index, settings, tmp_path):
    source, _ = full_pass(numbered(tmp_path / "a.mp4", 8))
    rolling = [caption(0, 3, "{\\an8}ONE", "CC1"), caption(2.5, 7, "TWO", "CC1")]
    store(index, NEWS + rolling, [0, 2, 4, 8], locations=source.locations)
    assert main(["clip", "a2", str(tmp_path / "clip.mp4")]) == 0
    assert subtitles_of(tmp_path / "clip.mp4") == {
        "CC1": [(0, 0.5, ONE := "\uff5b\\an8\uff5dONE"), (0.5, 1, f"{ONE}\nTWO"), (1, 2, "TWO")],
        "en": [(0.5, 2, "Les taux restent")],
        "speech": [(0, 2, "Dr. Lee left U.S. interest rates alone.")],
    }
    with av.open(str(tmp_path / "clip.mp4")) as container:
        assert container.duration / 1e6 == pytest.approx(2, abs=0.05)


def test_a_clip_of_a_recording_has_subtitles_too(settings, tmp_path):
    settings = replace(impatient(settings), record_hours=1)
    with on_air(settings, Channel("news", tcp_feed([numbered(tmp_path / "a.ts", 6).read_bytes()]))):
        wait_for_seconds(settings, 6)
    with open_index(settings) as index, service_of(settings, index) as service:
        (source,) = index.snapshot().sources.values()
        late = [
            ShotScores(source=source, shot=shot, model=MODEL)
            for shot, _ in index.snapshot().shots_of(source.source_id)
        ]
        for shot in (message.shot for message in late):
            shot.captions.extend(parts_of(NEWS[:1], shot.start_seconds, shot.end_seconds))
        Indexer(index).store(late)
        shot = pb.ShotRef(source_id=source.source_id, shot_number=1)
        pieces = [
            *service.ExportClip(pb.ExportClipRequest(shot=shot, from_seconds=1, to_seconds=3))
        ]
    write_pieces(pieces, tmp_path / "clip.mp4")
    assert pieces[0].start_seconds == pytest.approx(1)
    assert subtitles_of(tmp_path / "clip.mp4") == {
        "speech": [(0, 0.5, "Good evening."), (0.5, 2, "Dr. Lee left U.S. interest rates alone.")]
    }


def test_status_counts_the_shots_that_have_each_kind_of_text(index, settings, capsys):
    store(index, NEWS, range(9), source="a")
    store(index, NEWS[:1], range(6), source="b")
    store(index, [], range(3), source="c")
    assert status(settings).shots_by_text == {"captions": 8, "speech": 13, "screen": 8}
    Indexer(index).remove(lambda _: {"a"})
    assert main(["status"]) == 0
    assert "captions 0, speech 5, screen 0" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("track", "before", "after", "is_one_line"),
    [
        ("zh.srt", "是", "他走了", False),
        ("ru.srt", "Нет.", "Нету времени", False),
        ("en.srt", "No", "Nobody was hurt", False),
        ("eng.888", "No", "No one", True),
        ("CC1", "CAFE", "CAFÉ AU", True),
        ("en.scc", "NOB", "NOBODY", True),
    ],
)
def test_a_subtitle_that_ends_at_a_cut_is_not_lost_to_the_next(track, before, after, is_one_line):
    assert goes_on(before, 2, Caption(start_seconds=2, text=after, track=track), 0) == is_one_line

"""Which shots are known to have captions, and subtitles that come after their shots."""

import io
import time
from contextlib import closing

import av
import pytest
from airing import channel, on_air
from clips import ColourScorer, clip, hits, index_files
from deployment import eventually
from feeds import broadcast
from prometheus_client import REGISTRY
from test_alerts import Room
from test_hls import Hls

from shotsift.app.storage import open_index
from shotsift.bus.memory import MemoryTopic
from shotsift.core.errors import BadInputError
from shotsift.extractor.service import Extractor
from shotsift.media.hls import HlsReader
from shotsift.segmenter.live.send_queue import QueuedShot, SendQueue
from shotsift.segmenter.messages import send_shot
from shotsift.v1.pipeline_pb2 import ShotFrames, ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, Caption, Shot, Source

KNOWN = [TEXT_KIND_CAPTIONS]
SRT = "1\n00:00:04,000 --> 00:00:05,000\nEnd\n"


class Sent(list):
    def pictures(self):
        return [message for message in self if message.jpegs]

    def said(self, *, late):
        """The lines of each shot whose captions are known, by the second at which it starts."""
        return {
            round(message.shot.start_seconds): [caption.text for caption in message.shot.captions]
            for message in self
            if message.shot.text_kinds == KNOWN and late != bool(message.jpegs)
        }

    def wait_for_pictures(self, count):
        eventually(lambda: len(self.pictures()) >= count, 30)


@pytest.fixture
def sent(monkeypatch):
    messages = Sent()

    def spy(output, message):
        send_shot(output, message)
        messages.append(message)

    monkeypatch.setattr("shotsift.segmenter.live.send_queue.send_shot", spy)
    monkeypatch.setattr("shotsift.segmenter.service.send_shot", spy)
    return messages


class LaggingHls(Hls):
    """Its subtitle playlist shows `text_window`."""

    def __init__(self, web, text_window, **options):
        super().__init__(web, **options)
        self.text_window = text_window
        web.routes["/v/text"] = lambda: self._playlist("vtt", self.text_window)

    def show(self, video, text):
        self.text_window = range(text)
        self.window = range(video)


def lines(*numbers):
    return {2 * number: [f"Line {number}"] for number in numbers}


def test_a_file_has_known_captions_only_with_a_track(settings, tmp_path, sent):
    for seed, (name, text) in enumerate(
        {"none": None, "bad": b"\0\xff", "good": SRT.encode()}.items()
    ):
        if text:
            (tmp_path / f"{name}.srt").write_bytes(text)
        index_files(settings, clip(tmp_path / f"{name}.mp4", "red green blue", 2, seed))
    assert [message.shot.text_kinds for message in sent] == [[]] * 6 + [KNOWN] * 3


def test_a_subtitle_stream_is_known_before_its_first_cue(settings, tmp_path, sent):
    with (
        av.open(str(clip(tmp_path / "plain.mp4", "red green blue", 2))) as pictures,
        av.open(io.BytesIO(SRT.encode()), format="srt") as text,
        av.open(str(tmp_path / "a.mkv"), "w") as output,
    ):
        copies = [output.add_stream_from_template(source.streams[0]) for source in (text, pictures)]
        for source, copy in zip((text, pictures), copies, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = copy
                output.mux(packet)
    index_files(settings, tmp_path / "a.mkv")
    assert sent.said(late=False) == {0: [], 2: [], 4: ["End"]}


def test_closed_captions_are_known_from_the_first_cue(settings, tmp_path, sent):
    # Roll up, a row, "ON" and erase, with their parity bits. The rest is padding.
    script, pieces = {21: b"\x94\x25", 22: b"\x94\xe0", 23: b"\x4f\xce", 30: b"\x94\x2c"}, []
    with av.open(io.BytesIO(b"".join(broadcast(3)))) as source:
        for number, packet in enumerate(bytes(p) for p in source.demux() if p.size):
            payload = b"\xb5\x00\x31GA94\x03\x41\xff\xfc" + script.get(number, b"\x80\x80")
            pieces.append(packet[:6] + b"\0\0\0\1\x06\x04\x0e" + payload + b"\xff\x80" + packet[6:])
    (tmp_path / "a.h264").write_bytes(b"".join(pieces))
    index_files(settings, tmp_path / "a.h264")
    assert sent.said(late=False) == {2: ["ON"], 4: []}


@pytest.mark.parametrize("missing", ["", "1.vtt", "text"])
def test_a_saved_playlist_is_known_if_all_its_subtitles_are_there(
    settings, web, tmp_path, sent, missing
):
    Hls(web)
    (tmp_path / "v").mkdir()
    for path, body in web.routes.items():
        if body and path != f"/v/{missing}":
            (tmp_path / path[1:]).write_bytes(body() if callable(body) else body)
    index_files(settings, tmp_path / "master")
    assert [message.shot.text_kinds for message in sent] == [[] if missing else KNOWN] * 3
    assert bool(sent[2].shot.captions) == (missing != "text")


@pytest.mark.parametrize("feed", ["dated", "undated", "numbered apart", "spliced"])
def test_subtitles_on_time_go_with_their_shots(settings, web, sent, feed):
    hls = Hls(web, dated=feed in ("dated", "spliced"))
    if feed == "numbered apart":
        playlist = web.routes["/v/text"]
        web.routes["/v/text"] = lambda: playlist().replace(b"SEQUENCE:0", b"SEQUENCE:700")
    hls.tags = {4: "#EXT-X-DISCONTINUITY\n"} if feed == "spliced" else {}
    with on_air(settings, hls.channel):
        sent.wait_for_pictures(2)
        hls.window = range(6)
        sent.wait_for_pictures(5)
    assert [(m.shot.text_kinds, [c.text for c in m.shot.captions]) for m in sent] == [
        (KNOWN, [f"Line {number}"]) for number in range(6)
    ]
    assert not any(message.source.late_text for message in sent)


@pytest.mark.parametrize("dated", [True, False])
def test_subtitles_that_lag_follow_their_shots(settings, web, sent, dated):
    def counted():
        return REGISTRY.get_sample_value("shotsift_shots_total", {"service": "segmenter"}) or 0

    hls, before = LaggingHls(web, range(1), dated=dated), counted()
    hls.window, web.routes["/v/2.vtt"] = range(5), b"WEBVTT\n"
    with on_air(settings, hls.channel):
        sent.wait_for_pictures(4)
        assert not sent.said(late=True)
        hls.show(video=6, text=4)
        eventually(lambda: len(sent.said(late=True)) == 3, 30)
    assert sent.said(late=False) == lines(0)
    assert sent.said(late=True) == lines(1, 3) | {4: []}
    assert [bool(message.source.late_text) for message in sent.pictures()] == [False] + [True] * 5
    assert not any(message.shot.captions for message in sent.pictures()[1:])
    assert len(sent) == 9
    assert counted() - before == 6


@pytest.mark.parametrize("path", ["/v/text", "/v/1.vtt"])
def test_subtitles_that_fail_for_a_while_are_fetched_again(settings, web, sent, path):
    hls = Hls(web)
    hls.window, route = range(4), web.routes.pop(path)
    with on_air(settings, hls.channel):
        sent.wait_for_pictures(3)
        web.routes[path] = route
        hls.window = range(5)
        sent.wait_for_pictures(4)
    assert sent.said(late=True) == (lines(0, 1, 2) if path == "/v/text" else lines(1))
    assert sent.said(late=True) | sent.said(late=False) == lines(*range(5))


def test_subtitles_that_hang_are_rested(settings, web, sent):
    hls = Hls(web)
    web.routes["/v/text"] = lambda: time.sleep(20)
    with on_air(settings, hls.channel) as log:
        for count in (2, 3, 4):
            hls.window = range(count + 1)
            sent.wait_for_pictures(count)
    assert web.requests.count("/v/text") == 1
    assert not log.warnings


def test_a_slow_track_starves_no_other(web):
    tracks = (
        f'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="{n}",LANGUAGE="{n}",URI="{n}"'
        for n in ("fr", "en")
    )
    master = ["#EXTM3U", *tracks, '#EXT-X-STREAM-INF:BANDWIDTH=1,SUBTITLES="s"', "video"]
    media = b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\npart\n"
    web.routes |= {
        "/all": "\n".join(master).encode(),
        "/video": media,
        "/en": media,
        "/fr": lambda: time.sleep(3),
        "/part": b"WEBVTT\n\n00:00:00.000 --> 00:00:01.000\nhello\n",
    }
    hls = HlsReader("feed", f"{web.url}/all")
    with closing(hls.fetcher):
        hls.subtitles.fetch(hls.playlist, 2, 0)
    assert [(cue.track, cue.text) for cue in hls.subtitles.cues] == [("en", "hello")]


@pytest.mark.parametrize("ending", ["wait", "connection"])
def test_at_the_end_what_there_is_is_sent_and_the_rest_is_unknown(
    settings, web, sent, monkeypatch, ending
):
    hls = LaggingHls(web, range(1))
    web.routes["/v/0.vtt"] = web.routes["/v/0.vtt"].replace(b"00:01.500", b"00:02.500")
    hls.window = range(7)
    if ending == "wait":
        monkeypatch.setattr("shotsift.segmenter.live.late_captions.LATE_SECONDS", 3)
    with on_air(settings, hls.channel):
        sent.wait_for_pictures(6)
        assert bool(sent.said(late=True)) == (ending == "wait")
    assert sent.said(late=True) == {2: ["Line 0"]}
    assert len(sent) == 8


def test_a_shed_shot_has_no_text_sent(settings, web, sent, monkeypatch):
    def put(queue, queued, can_wait, put=SendQueue.put):
        is_shed = queued.shot.jpegs and queued.shot.shot.number == 3 and not shed
        return shed.append(queued) if is_shed else put(queue, queued, can_wait)

    hls, shed = LaggingHls(web, range(1)), []
    monkeypatch.setattr(SendQueue, "put", put)
    hls.window = range(5)
    with on_air(settings, hls.channel):
        sent.wait_for_pictures(3)
        hls.show(video=6, text=6)
        sent.wait_for_pictures(4)
    late = [message.shot for message in sent if not message.jpegs]
    # The shot after the gap starts a source, and its caption counts from there.
    assert [(c.text, c.start_seconds) for shot in late for c in shot.captions] == [
        ("Line 1", 2.5),
        ("Line 3", 0.5),
    ]
    assert channel(settings).shed_shots == 1


def test_text_takes_no_room_in_the_send_queue():
    queue = SendQueue(None, None, None, capacity=1)
    text, shot = (QueuedShot("a", "a", b"", ShotFrames(jpegs=jpegs)) for jpegs in ([], [b"x"]))
    taken = [queue.put(queued, lambda: False) for queued in (text, shot, text, shot)]
    assert taken == [True, True, True, False]
    assert queue.abandon() == 1


def test_the_extractor_passes_text_on_unscored():
    scorer, topic, source = ColourScorer(), MemoryTopic(9), Source(source_id="a")
    shot = Shot(number=1, captions=[Caption(text="late")], text_kinds=KNOWN)
    extractor = Extractor(scorer, topic)
    extractor.extract([ShotFrames(source=source, shot=shot)])
    assert ShotScores.FromString(topic.poll(9)[-1]) == ShotScores(source=source, shot=shot)
    with pytest.raises(BadInputError, match="has 0 frames"):
        extractor.extract([ShotFrames(source=source, shot=Shot(number=1))])


def test_a_shot_is_found_by_its_picture_and_then_by_its_late_words(settings, web):
    hls, query = LaggingHls(web, range(1)), 'said:"line 1"'
    with open_index(settings, create=True) as index:
        room = Room(settings, index)
        room.save("line", query)
        with closing(room.query_service), on_air(settings, hls.channel):
            eventually(lambda: len(hits(settings)) == 2, 30)
            shot = hits(settings, "green")[0]
            assert (shot.start, shot.captions, room.alerts()) == (2, [], [])
            assert not hits(settings, query)
            hls.show(video=5, text=5)
            eventually(lambda: len(hits(settings)) == 4 and hits(settings, query), 30)
            assert [hit.shot_id for hit in hits(settings, query)] == [shot.shot_id]
            assert [alert.hit.shot_id for alert in room.alerts()] == [shot.shot_id]
            hls.show(video=6, text=6)
            eventually(lambda: len(hits(settings)) == 5, 30)
            assert len(room.alerts()) == 1


def test_subtitles_that_cannot_be_read_are_named_and_not_waited_for(settings, web, sent):
    hls = Hls(web)
    web.routes |= {f"/v/{number}.vtt": b"\0\0\0\x08vttc" for number in range(3)}
    with on_air(settings, hls.channel) as log:
        sent.wait_for_pictures(2)
    assert not any(message.shot.text_kinds or message.source.late_text for message in sent)
    assert ["the caption track en is not read" in warning for warning in log.warnings] == [True]

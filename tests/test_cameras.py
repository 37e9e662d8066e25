"""MJPEG cameras, and web addresses that hold no video."""

import io
import threading
import time
from contextlib import closing
from fractions import Fraction

import av
import pytest
from airing import channel, impatient, lengths, on_air, wait_for_seconds
from clips import hits, pictures_of, status
from deployment import eventually
from PIL import Image

from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError
from shotsift.media.byte_stream import ByteStream
from shotsift.media.camera import Receiver, is_camera, timed_by_arrival
from shotsift.media.containers import stream_parts
from shotsift.media.video import Video


def timed(arrivals):
    """Returns each picture's start and end."""
    packets = [av.Packet(b"picture") for _ in arrivals]
    for packet in packets:
        packet.time_base = Fraction(1, 25)
    kept = timed_by_arrival(iter(packets), iter(arrivals).__next__)
    return [(packet.pts / 25, (packet.pts + packet.duration) / 25) for packet in kept]


def test_a_picture_lasts_until_the_next_arrives():
    assert timed([7, 7.2, 10, 10, 10.4]) == [(0, 0.2), (0.2, 3), (3, 3.04), (3.04, 3.4), (3.4, 3.4)]


@pytest.mark.parametrize("rate", [0.5, 7, 30, 60])
def test_a_camera_keeps_time_at_any_rate(rate):
    assert timed([n / rate for n in range(round(60 * rate) + 1)])[-1][0] == pytest.approx(
        60, abs=0.6
    )


def test_chunks_keep_their_times_while_the_decoder_is_busy():
    all_sent = threading.Event()

    def sent():
        yield from (b"a", b"b")
        all_sent.set()
        raise BadInputError("the connection failed")

    with closing(Receiver(sent())) as receiver:
        assert all_sent.wait(10)
        now, chunks = time.monotonic(), receiver.chunks()
        assert [next(chunks), next(chunks)] == [b"a", b"b"]
        assert 0 < receiver.arrived_at() <= now
        with pytest.raises(BadInputError, match="failed"):
            next(chunks)


@pytest.mark.parametrize(
    "part",
    [
        b"\r\n--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b",
        b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n--frame\r\n",
        b"--frame\nContent-type: image/jpeg\nX-Bytes: %d\n\n%b\r\n",
    ],
    ids=["empty line first", "boundary last", "no length"],
)
def test_a_camera_may_frame_its_pictures_loosely(part):
    Image.new("RGB", (96, 64), "red").save(jpeg := io.BytesIO(), "JPEG")
    content = part % (jpeg.tell(), jpeg.getvalue()) * 9
    assert is_camera(content)
    with closing(Receiver(iter([content]))) as receiver:
        source = ByteStream(receiver.chunks())
        with Video("", stream_parts("", source, live=True, arrived_at=time.monotonic)) as video:
            # The last may be lost, if the feed breaks off in a header.
            assert len([*video.pictures()]) in (8, 9)


def test_a_camera_is_indexed_on_its_own_time_and_its_secrets_are_not(settings, web):
    def parts():
        for pixels in pictures_of("red green"):
            Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG")
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            yield head % jpeg.tell() + jpeg.getvalue() + b"\r\n"
            time.sleep(0.1)

    address = web.connections("/secret", parts()).replace("//", "//me:secret@")
    settings = impatient(settings)
    with on_air(settings, Channel("news", f"{address}|User-Agent=secret")) as log:
        wait_for_seconds(settings, 1.7)
    # At FFmpeg's 25 pictures a second, the two would add up to 0.8 s.
    assert len(lengths(settings)) == 2
    assert hits(settings, "green")[0].start > 0.6
    assert "secret" not in str([log.warnings, status(settings), hits(settings)])
    stored = [path.read_bytes() for path in settings.data.rglob("*") if path.is_file()]
    assert not any(b"secret" in content for content in stored)


def test_what_is_no_video_is_named(settings, web):
    causes = {
        "dash": (b'<?xml version="1.0"?>\n<MPD type="dynamic"/>', "a DASH manifest"),
        "page": (b"<!DOCTYPE html>\n<html>", "a web page"),
        "list": (b"#EXTM3U\n#EXTINF:-1,One\nhttp://127.0.0.1/\n", "give it to --channel-list"),
    }
    web.routes |= {f"/{name}": content for name, (content, _) in causes.items()}
    settings = impatient(settings)
    with on_air(settings, *(Channel(name, f"{web.url}/{name}") for name in causes)):
        eventually(lambda: all(c in channel(settings, n).state for n, (_, c) in causes.items()))

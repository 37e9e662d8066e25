"""Live channels that are recorded, through the whole pipeline in one process."""

import itertools
import shutil
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import av
import pytest
from airing import impatient, lengths, on_air, wait_for_seconds
from commands import main
from deployment import eventually
from feeds import broadcast, paced, rtmp_feed, rtsp_feed, tcp_feed
from numbered import numbered, numbers_of, out_of_step
from servers import free_port

from shotsift.app.storage import open_index
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError, OutageError, ShotsiftError
from shotsift.footage.play.clips import write_clip
from shotsift.footage.play.cuts import NoFootageError, has_footage
from shotsift.footage.record.chunks import stored_chunks
from shotsift.footage.record.write_queue import WriteQueue
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.segmenter.live import footage_writer, recorder
from shotsift.storage.bucket_store import BucketStore
from shotsift.storage.file_store import FolderStore


@pytest.fixture
def settings(settings):
    return replace(impatient(settings), record_hours=1)


def record(settings, address, seconds):
    with on_air(settings, Channel("news", address)) as log:
        wait_for_seconds(settings, seconds)
    return log


def shots(settings):
    with open_index(settings) as index:
        snapshot = index.snapshot()
        sources = snapshot.live_sources["news"]
        return [(s, shot) for s in sources for shot, _ in snapshot.shots_of(s.source_id)]


def play(settings, source, shot, files=None):
    output, span = settings.data / "clip.mp4", (shot.start_seconds, shot.end_seconds)
    files = files or FolderStore(settings.data)
    write_clip(source, files, *span, output, for_preview=True)
    return output


def played(settings, *, with_sound=True):
    """The frames of every shot in turn."""
    numbers = []
    for source, shot in shots(settings):
        clip = play(settings, source, shot)
        numbers += numbers_of(clip)
        assert not with_sound or out_of_step(clip) == []
    return numbers


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("wrap.ts", {"clock": 2**33 // 90_000 - 2}),
        ("mpeg2.ts", {"codec": "mpeg2video", "sound": "mp2"}),
        ("a.flv", {}),
        ("a.webm", {"codec": "libvpx-vp9", "sound": "libopus", "tuning": {"deadline": "realtime"}}),
        ("raw.h264", {"sound": None}),
    ],
)
def test_each_shot_plays_exactly_with_its_sound(settings, tmp_path, name, options):
    record(settings, tcp_feed([numbered(tmp_path / name, 6, **options).read_bytes()]), 6)
    assert lengths(settings) == [2, 2, 2]
    assert played(settings, with_sound=name != "raw.h264") == [*range(150)]


@pytest.mark.parametrize("protocol", ["rtsp", "rtmp"])
def test_protocols_that_ffmpeg_reads_itself(settings, tmp_path, protocol):
    stream = [numbered(tmp_path / "a.ts", 4.4, tuning={"bf": "0"}).read_bytes()]
    record(
        settings, rtsp_feed(stream) if protocol == "rtsp" else rtmp_feed(stream, free_port()), 4.3
    )
    clip = play(settings, *shots(settings)[1])
    assert numbers_of(clip) == [*range(50, 100)]
    assert protocol == "rtmp" or out_of_step(clip) == []


@pytest.mark.parametrize("segments", ["mpegts", "fmp4"])
def test_hls_with_its_sound_apart(settings, tmp_path, web, segments):
    options = {
        "hls_list_size": "0",
        "hls_segment_type": segments,
        "var_stream_map": "v:0,agroup:sound a:0,agroup:sound,default:yes",
        "master_pl_name": "all.m3u8",
    }
    numbered(tmp_path / "hls" / "%v.m3u8", 8, options=options, tuning={"bf": "0"})
    for path in (tmp_path / "hls").iterdir():
        web.routes[f"/{path.name}"] = path.read_bytes()
    record(settings, f"{web.url}/all.m3u8", 8)
    assert played(settings) == [*range(200)]


def test_hls_sound_in_no_container(settings, tmp_path, web):
    stream = numbered(tmp_path / "a.ts", 4, clock=500)
    with av.open(str(stream)) as container:
        packets = [packet for packet in container.demux(audio=0) if packet.size]
    owner = b"com.apple.streaming.transportStreamTimestamp\0"
    tag = b"ID3\4\0\0\0\0\0\x3fPRIV\0\0\0\x35\0\0" + owner + packets[0].pts.to_bytes(8)
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n%b\n#EXT-X-ENDLIST"
    web.routes |= {
        "/all": b'#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="s",NAME="s",URI="sound"\n'
        b'#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="s"\nvideo',
        "/video": playlist % b"v.ts",
        "/sound": playlist % b"s.aac",
        "/v.ts": numbered(tmp_path / "v.ts", 4, clock=500, sound=None).read_bytes(),
        "/s.aac": tag + b"".join(map(bytes, packets)),
    }
    record(settings, f"{web.url}/all", 4)
    assert played(settings) == [*range(100)]


def test_a_new_source_and_a_splice_lose_no_frame(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_SOURCE_SECONDS", 3)
    parts = [
        numbered(tmp_path / "1.ts", 6, clock=900),
        numbered(tmp_path / "2.ts", 4, first=150, codec="mpeg2video", sound="mp2"),
    ]
    record(settings, tcp_feed([part.read_bytes() for part in parts]), 10)
    assert len({source.source_id for source, _ in shots(settings)}) == 3
    assert played(settings) == [*range(250)]


def test_a_hit_plays_from_a_bucket_while_the_feed_goes_on(settings, tmp_path, web, bucket):
    stream, over = numbered(tmp_path / "a.ts", 4).read_bytes(), threading.Event()
    address = web.connections(
        "/a", (piece() for piece in (lambda: stream, lambda: over.wait(9) and b""))
    )
    with on_air(replace(settings, stall_seconds=30), Channel("news", address)):
        wait_for_seconds(settings, 2)
        (source, shot), here = shots(settings)[0], FolderStore(settings.data)
        eventually(lambda: has_footage(source, here, 0, 2), 2)
        far = BucketStore(bucket, tmp_path / "cache")
        for name in here.listing("recordings"):
            far.put(name, here.read(name))
        assert numbers_of(play(settings, source, shot, far)) == [*range(50)]
        over.set()


def test_recordings_expire_and_go_with_their_channel(settings, tmp_path):
    record(settings, tcp_feed(broadcast(2)), 4)
    (source, shot), files = shots(settings)[0], FolderStore(settings.data)
    assert has_footage(source, files, 0, 2)
    assert not has_footage(source, files, 4, 5)
    shutil.copytree(settings.data, tmp_path / "copy")
    assert main(["remove", "--channel", "news", "--data", str(tmp_path / "copy")]) == 0
    assert not [*(tmp_path / "copy" / "recordings").iterdir()]

    files.put(f"recordings/{source.source_id}/0/3_0_1000_99999999999.0123abcd.partial", b"")
    files.put(f"recordings/{source.source_id}/9/7_540000_541000_{int(time.time()) + 9000}", b"")
    with open_index(settings) as index:
        Housekeeping(replace(settings, record_hours=0), index, set, lambda: time.time() + 3700)()
        eventually(lambda: [c.number for c in stored_chunks(files, source.source_id)] == [7])
    with pytest.raises(NoFootageError, match="older than --record-hours"):
        play(settings, source, shot)


def test_a_segmenter_deletes_its_own_old_chunks(settings, monkeypatch):
    monkeypatch.setattr(
        footage_writer, "time", SimpleNamespace(time=itertools.count(0, 2400).__next__)
    )
    record(settings, tcp_feed(paced(broadcast(6), 10)), 12)
    source, files = shots(settings)[0][0], FolderStore(settings.data)
    assert [has_footage(source, files, at, at + 1) for at in (0, 11)] == [False, True]


def test_a_damaged_chunk_is_reported(settings):
    record(settings, tcp_feed(broadcast(1)), 2)
    for name in FolderStore(settings.data).listing("recordings"):
        (settings.data / name).write_bytes((settings.data / name).read_bytes()[:-9])
    with pytest.raises(BadInputError, match="recording is damaged"):
        play(settings, *shots(settings)[0])


@pytest.mark.parametrize("trouble", ["hangs", "fails"])
def test_a_bad_store_does_not_hold_up_indexing(settings, monkeypatch, trouble):
    put, mended = FolderStore.put, threading.Event()

    def bad_put(store, name, content):
        if name.startswith(("recordings", "frames")) and not (trouble == "hangs" and mended.wait()):
            raise ShotsiftError("the disk is full")
        put(store, name, content)

    monkeypatch.setattr(FolderStore, "put", bad_put)
    with on_air(
        replace(settings, keep_frames=True), Channel("news", tcp_feed(broadcast(8)))
    ) as log:
        wait_for_seconds(settings, 16)
        mended.set()
    assert lengths(settings) == [2] * 8
    assert sum("the disk is full" in warning for warning in log.warnings) == (trouble == "fails")
    assert has_footage(shots(settings)[0][0], FolderStore(settings.data), 0, 2) == (
        trouble == "hangs"
    )


def test_the_backlog_waits_out_an_outage_within_its_room():
    warnings, written, outages = [], [], [OutageError("bucket", "down")]

    def write():
        if outages:
            raise outages.pop()
        written.append(1)

    writes = WriteQueue(warnings.append, capacity_bytes=10)
    for _ in range(3):
        writes.add(write, 6)
    writes.close()
    assert (written, len(warnings)) == ([1], 1)

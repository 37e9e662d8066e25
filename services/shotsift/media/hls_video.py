"""Opens a saved HLS playlist as one video."""

import math
from collections.abc import Callable

from shotsift.media.byte_stream import ByteStream
from shotsift.media.containers import stream_parts
from shotsift.media.decoding import EXACT, Decoding
from shotsift.media.hls import HlsReader
from shotsift.media.hls_sound import HlsSound
from shotsift.media.video import Video


def open_playlist(
    name: str,
    hls: HlsReader,
    *,
    first_segment: int = 0,
    threads: int = 1,
    decoding: Decoding = EXACT,
    warn: Callable[[str], None] = lambda _: None,
    with_sound: bool = False,
    with_captions: bool = False,
) -> Video:
    sound = HlsSound(hls) if with_sound and hls.sound_address else None
    if sound:
        hls.on_segment = sound.fetch
    if not with_captions:
        hls.subtitles.clear()
    parts = stream_parts(
        name, ByteStream(hls.recording(first_segment)), live=False, decoding=decoding
    )
    video = Video(name, parts, threads=threads, warn=warn, with_captions=with_captions)
    video.raw_cues, video.aired_seconds = hls.cues, hls.aired_seconds
    for track, cause in hls.unread.items():
        video.caption_reader.unread(track, cause)
    if hls.has_words and hls.has_subtitles_for(0, math.inf):
        video.captions.trust_from_start()
    video.duration_seconds = hls.duration_seconds
    video.outside_sound = sound.packets if sound else None
    if any(segment.follows_a_splice for segment in hls.playlist.segments):
        video.expect_no_holes()
    return video

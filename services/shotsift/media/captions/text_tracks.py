"""Reads the text subtitles that a container holds."""

from collections.abc import Callable
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream

from shotsift.media.captions.cues import Cue, Decoder, is_forced
from shotsift.media.captions.markup import decode_set, lines_of
from shotsift.media.captions.store import Captions
from shotsift.media.captions.ttml import is_ttml, parse_ttml

LINE21_CODEC = "cc_dec"


class TextTrack(Decoder):
    """Reads what FFmpeg decodes as text, or else TTML, for which it has no decoder."""

    def __init__(self, track: str, captions: Captions, unread: Callable[[str, str], None]) -> None:
        self._track, self._captions, self._unread = track, captions, unread

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        try:
            cues = _cues(packet, self._track, seconds)
        except ValueError as error:
            self._unread(self._track, str(error))
            return
        self._captions.add(cues)
        for cue in cues:
            self._captions.trust(self._track, cue.start_seconds)


def is_text(stream: SubtitleStream) -> bool:
    codec = stream.codec_context
    return codec is None or (codec.codec.text_sub and codec.name != LINE21_CODEC)


def is_forced_stream(stream: SubtitleStream) -> bool:
    titles = (text for key, text in stream.metadata.items() if key in ("title", "handler_name"))
    return bool(stream.disposition & Disposition.forced) or any(map(is_forced, titles))


def has_words(file: InputContainer) -> bool:
    """Reads on until a text track that is not forced has any."""
    streams = [s for s in file.streams.subtitles if is_text(s) and not is_forced_stream(s)]
    try:
        packets = file.demux(streams) if streams else ()
        return any(packet.size and _cues(packet, "", 0.0) for packet in packets)
    except (av.FFmpegError, ValueError):
        return False


def _cues(packet: "av.Packet[Any]", track: str, seconds: float) -> list[Cue]:
    tick = float(packet.time_base)
    if decoder := packet.stream.codec_context:
        lines = lines_of(decode_set(decoder, packet))
        end = seconds + (packet.duration or 0) * tick
        return [Cue(seconds, end, "\n".join(lines), track)] if lines else []
    if not is_ttml(text := bytes(packet).decode(errors="replace")):
        raise ValueError("there is no decoder for its format")
    # Its times count from the start of the track, and not of the packet.
    shift = seconds - (packet.pts or 0) * tick
    return [cue.moved(shift) for cue in parse_ttml(text, track)]

"""Chooses a decoder for each subtitle stream of a video, and reports the tracks that have none."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import av
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from shotsift.media.captions import ancillary, declarations
from shotsift.media.captions.bitmaps import Bitmaps
from shotsift.media.captions.cues import Decoder, track_name
from shotsift.media.captions.languages import is_legible
from shotsift.media.captions.line21 import Line21
from shotsift.media.captions.store import Captions
from shotsift.media.captions.teletext import Teletext, is_teletext
from shotsift.media.captions.text_tracks import LINE21_CODEC, TextTrack, is_forced_stream, is_text
from shotsift.media.containers import Part
from shotsift.media.transport import Listed

# Each costs a reading of every picture, and a disc can have dozens.
_MAX_BITMAP_TRACKS = 4


class Tracks:
    """Serves one part of a video. `unread` takes a track's name, and why it is not read."""

    def __init__(
        self,
        part: Part,
        captions: Captions,
        unread: Callable[[str, str], None],
        read_cc_data: Callable[[bytes, float], None],
        from_seconds: float,
    ) -> None:
        self._part, self._captions, self._unread = part, captions, unread
        self._from_seconds = from_seconds
        self._listed: Sequence[Listed] = ()
        self._pages: dict[int, Mapping[int, str]] = {}
        self._names: set[str] = set()
        self._bitmap_tracks = 0
        streams, pids = part.container.streams, part.pids
        own = [stream for stream in streams.subtitles if not pids or stream.id in pids]
        data = [stream for stream in streams.data if stream.name == ancillary.CODEC]
        self.streams: list[Stream] = [*own, *data]
        self._follow_table()
        # Without a decoder in FFmpeg, only its packets tell what a stream is.
        self._decoders = {s.index: self._choose(s) for s in own if s.codec_context}
        self._decoders |= {s.index: [ancillary.Ancillary(read_cc_data, unread)] for s in data}

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        stream = packet.stream
        if stream.index not in self._decoders:
            if self._pages.get(stream.id) is not None or is_teletext(bytes(packet)):
                self._decoders[stream.index] = [self._teletext(stream)]
            elif any(s.pid == stream.id and declarations.unread_format(s) for s in self._listed):
                self._decoders[stream.index] = []
            else:
                self._decoders[stream.index] = self._choose(stream)
        for decoder in self._decoders[stream.index]:
            decoder.decode(packet, seconds)

    def advance(self, seconds: float) -> None:
        self._follow_table()
        for decoders in self._decoders.values():
            for decoder in decoders:
                decoder.advance(seconds)

    def _follow_table(self) -> None:
        if (listed := self._part.listed()) is self._listed:
            return
        self._listed = listed
        self._pages = {
            s.pid: declarations.teletext_languages(s) for s in listed if declarations.is_teletext(s)
        }
        for stream in listed:
            if kind := declarations.unread_format(stream):
                self._unread(f"PID {stream.pid}", f"there is no decoder for {kind}")
            elif declarations.has_subtitles(stream) and all(
                s.id != stream.pid for s in self.streams
            ):
                self._unread(f"PID {stream.pid}", "it was added after the start")

    def _teletext(self, stream: Stream) -> Decoder:
        return Teletext(self._captions, lambda: self._pages.get(stream.id, {}), self._unread)

    def _choose(self, stream: SubtitleStream) -> list[Decoder]:
        codec = stream.codec_context
        if is_text(stream):
            name = self._name(stream, stream.language or "text")
            return [TextTrack(name, self._captions, self._unread)]
        if codec.name == LINE21_CODEC:
            return [Line21(self._captions.show)]
        decoders: list[Decoder] = []
        # One DVB stream may carry several languages.
        languages = (stream.language or "und").split(",")
        for number, language in enumerate(languages):
            name = self._name(stream, language)
            if not is_legible(language):
                self._unread(name, "it is pictures, in a script that the text reader lacks")
            elif self._bitmap_tracks == _MAX_BITMAP_TRACKS:
                self._unread(name, f"only {_MAX_BITMAP_TRACKS} tracks of pictures are read")
            else:
                self._bitmap_tracks += 1
                own = _dvb_decoder(codec.extradata, number) if len(languages) > 1 else codec
                decoders.append(
                    Bitmaps(own, name, self._captions, self._unread, self._from_seconds)
                )
        return decoders

    def _name(self, stream: SubtitleStream, language: str) -> str:
        self._names.add(name := track_name(language, self._names, forced=is_forced_stream(stream)))
        return name


def _dvb_decoder(pages: bytes | None, number: int) -> Any:
    decoder = av.CodecContext.create("dvbsub", "r")
    decoder.extradata, decoder.options = pages, {"dvb_substream": str(number)}
    return decoder

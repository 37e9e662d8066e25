"""Plays a span of a live source from its recording."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import cast

import av

from shotsift.core.deadline import check_time
from shotsift.footage.record.chunks import (
    LONGEST_GOP_SECONDS,
    Display,
    RecordedPacket,
    StoredChunk,
    chunks_during,
    read_chunk,
)
from shotsift.footage.record.codecs import Codec
from shotsift.footage.record.packet_buffer import needed_from
from shotsift.media.packets import Decoder, Packet, Picture, TimedPacket
from shotsift.media.timeline import FrameClock
from shotsift.storage.file_store import FileStore, MissingFileError

# Sound from a playlist of its own may be stored a segment after its picture.
_LATE_SOUND_SECONDS = 12
_TICKS = 10**6

# A chunk's number, and its content.
_Loaded = tuple[int, Display, list[RecordedPacket]]


def recorded_footage(
    files: FileStore, source_id: str, start_seconds: float, end_seconds: float
) -> Generator[Picture | TimedPacket, None, None]:
    """Yields the span's pictures and sound, and a little on either side."""
    around = start_seconds - LONGEST_GOP_SECONDS, end_seconds + _LATE_SOUND_SECONDS
    chunks = list(chunks_during(files, source_id, *around))
    earlier = [chunk for chunk in chunks if chunk.start_seconds <= start_seconds + 1e-3]
    run_up = _run_up(files, earlier, start_seconds)
    player, has_all_pictures, has_all_sound = _Player(), False, False
    for number, display, units in itertools.chain(run_up, _load(files, chunks[len(earlier) :])):
        check_time()
        for unit in (unit for unit in units if unit.codec.is_sound):
            has_all_sound |= unit.seconds + unit.duration_seconds >= end_seconds
            yield player.sound(unit)
        for picture in () if has_all_pictures else player.pictures(number, display, units):
            yield picture
            if has_all_pictures := picture.seconds >= end_seconds:
                break
        if has_all_pictures and (has_all_sound or not display.has_sound):
            return
    yield from player.drain()


def _run_up(files: FileStore, earlier: list[StoredChunk], seconds: float) -> list[_Loaded]:
    """Loads the earlier chunks, back to the key frame before `seconds`."""
    loaded: list[_Loaded] = []
    for number, display, units in _load(files, earlier[::-1]):
        loaded.insert(0, (number, display, needed_from(units, seconds)))
        if any(u.is_key and not u.codec.is_sound and u.seconds <= seconds + 1e-3 for u in units):
            break
    return loaded


def _load(files: FileStore, chunks: list[StoredChunk]) -> Iterator[_Loaded]:
    for chunk in chunks:
        try:
            yield chunk.number, *read_chunk(files, chunk.name)
        except MissingFileError:
            continue  # It has just expired.


class _Player:
    def __init__(self) -> None:
        self._decoders: dict[Codec, Decoder] = {}
        self._codec: Codec | None = None
        self._display = Display(25, 0, 0, False)
        self._number = -1
        self._clock, self._zero_seconds = FrameClock(), 0.0

    def sound(self, unit: RecordedPacket) -> TimedPacket:
        packet, decoder = _packet(unit), self._decoder(unit.codec)
        return TimedPacket(packet, decoder, unit.seconds, unit.duration_seconds, unit.restarts)

    def pictures(
        self, number: int, display: Display, units: list[RecordedPacket]
    ) -> Iterator[Picture]:
        if number != self._number + 1:
            yield from self.drain()
        self._number, self._display = number, display
        for unit in (unit for unit in units if not unit.codec.is_sound):
            if unit.restarts or unit.codec != self._codec:
                yield from self.drain()
            if self._codec is None:
                # Frames before a key frame would be smeared, but some feeds never mark one.
                if not unit.is_key and any(u.is_key and u.codec == unit.codec for u in units):
                    continue
                self._codec, self._clock = unit.codec, FrameClock()
                self._zero_seconds = unit.seconds
            yield from self._decode(self._codec, _packet(unit))

    def drain(self) -> Iterator[Picture]:
        if self._codec:
            yield from self._decode(self._codec, None)
            self._decoder(self._codec).flush_buffers()
        self._codec = None

    def _decoder(self, codec: Codec) -> Decoder:
        if codec not in self._decoders:
            self._decoders[codec] = codec.decoder()
        return self._decoders[codec]

    def _decode(self, codec: Codec, packet: "Packet | None") -> Iterator[Picture]:
        decoder = cast(av.VideoCodecContext, self._decoder(codec))
        display, frames = self._display, []
        # A damaged packet was skipped when it was indexed too.
        with suppress(av.FFmpegError):
            frames = decoder.decode(packet)
        for frame in frames:
            duration = max(frame.duration, 0) / _TICKS or 1 / display.frame_rate
            shown = None if frame.pts is None else frame.pts / _TICKS
            if self._clock.origin_seconds is None and shown is not None:
                self._zero_seconds = shown
            seconds, after_gap = self._clock.place(shown, duration)
            yield Picture(
                frame,
                seconds=self._zero_seconds + seconds,
                duration_seconds=duration,
                after_gap=after_gap or not seconds,
                pixel_aspect=display.forced_pixel_aspect or float(decoder.sample_aspect_ratio or 1),
                rotation=display.rotation,
                frame_rate=display.frame_rate,
                has_sound=display.has_sound,
            )


def _packet(unit: RecordedPacket) -> Packet:
    packet: Packet = av.Packet(len(unit.data))  # Padded, as decoders need.
    packet.update(unit.data)
    packet.pts = round(unit.seconds * _TICKS) if unit.is_timed else None
    packet.duration, packet.is_keyframe = round(unit.duration_seconds * _TICKS), unit.is_key
    return packet

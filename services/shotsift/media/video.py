"""Decodes a source in one pass."""

import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Self, cast

import av
from av.format import Flags as FormatFlags

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_PICTURE_PIXELS
from shotsift.media.captions.cues import Cue
from shotsift.media.captions.reader import CaptionReader
from shotsift.media.captions.store import Captions
from shotsift.media.containers import Part, describe_failure
from shotsift.media.decoding import Purpose
from shotsift.media.frame import Frame, Scalers, in_bursts
from shotsift.media.packets import Packet, Picture, TimedPacket, sound_packet
from shotsift.media.skipping import FrameSkipper
from shotsift.media.sound_clock import SoundClock
from shotsift.media.timeline import FrameClock, PacketClock

_DEFAULT_RATE = 25.0
_KEY_FRAMES_KEPT = 64
_MAX_HELD_PACKETS = 1000
# A frame can be shown this much later than it is decoded.
_SKIP_MARGIN_SECONDS = 2.0


class Video:
    """An open source. Raises BadInputError, naming it, when it holds no usable video."""

    def __init__(
        self,
        name: str,
        parts: Generator[Part, None, None],
        *,
        threads: int = 1,
        warn: Callable[[str], None] = lambda _: None,
        with_captions: bool = False,
    ) -> None:
        self.name = name
        self._with_captions = with_captions
        self.captions = Captions()
        # Cues on the source's own clock, which anyone may append while it is read.
        self.raw_cues: list[Cue] = []
        # Is called for each packet of any stream, and may raise to end the reading.
        self.on_packet: Callable[[], None] = lambda: None
        # Each is given every packet of video and sound. Their times still include `origin_seconds`.
        self.taps: list[Callable[[TimedPacket], None]] = []
        # Is given each picture that becomes one of the `frames`.
        self.on_picture: Callable[[Picture], None] = lambda picture: None
        # Sound that does not come with the video, which anyone may append while it is read.
        self.outside_sound: deque[TimedPacket] | None = None
        # With Purpose.READING, pictures before this time may be left out. It may rise at any time.
        self.wanted_seconds = 0.0
        self.aired_seconds: float | None = None
        self.rotation = 0.0
        # Checksums of the first key frame and of the latest ones.
        self.first_key_frame: int | None = None
        self.key_frames: deque[int] = deque(maxlen=_KEY_FRAMES_KEPT)
        self._parts = parts
        self._threads = min(threads, 16)
        self._warn = warn
        self._damaged_packets = 0
        self._first_key_pts: int | None = None
        self._packet_clock, self._frame_clock = PacketClock(), FrameClock()
        self._skipper = FrameSkipper()
        self._sound_clock = SoundClock(self._packet_clock)
        self.caption_reader = CaptionReader(
            self.captions, self._packet_clock, lambda message: warn(f"{name}: {message}")
        )
        try:
            self._enter(next(parts))
        except BadInputError:
            parts.close()
            raise
        # The length that the source states, which may be wrong, or 0 if it states none.
        self.duration_seconds = max(self._part.container.duration or 0, 0) / av.time_base

    @property
    def origin_seconds(self) -> float | None:
        """Gives the first frame's time on the source's own clock."""
        return self._frame_clock.origin_seconds

    @property
    def start_seconds(self) -> float | None:
        """Gives the time of the first picture or sound that the container states."""
        return self._part.start_seconds()

    @property
    def format_name(self) -> str:
        return self._part.container.format.name

    @property
    def timecode(self) -> str:
        """Gives the first frame's timecode, or "" if the container states none."""
        container = self._part.container
        tags = [self._part.stream.metadata, container.metadata]
        tags += [stream.metadata for stream in container.streams]
        return next((v for tag in tags for k, v in tag.items() if k.lower() == "timecode"), "")

    @property
    def has_sound(self) -> bool:
        return self._sound is not None or self.outside_sound is not None

    @property
    def has_subtitle_streams(self) -> bool:
        return bool(self._part.container.streams.subtitles)

    @property
    def forced_pixel_aspect(self) -> float:
        """Gives the container's pixel aspect if it overrides the video's own, or else 0."""
        return self._pixel_aspect() if self._stated_aspect != self._coded_aspect else 0.0

    def join_at(self, origin_seconds: float, near_seconds: float) -> None:
        """Sets the clocks of a source opened at about `near_seconds`, before any splice."""
        self._frame_clock.origin_seconds = origin_seconds
        self._packet_clock.joined_at_seconds = origin_seconds + near_seconds

    def frames(self, from_seconds: float = 0.0) -> Iterator[Frame]:
        """Yields every decodable frame from `from_seconds` on. Call it only once."""
        sketch_only = self._part.decoding.purpose is Purpose.DETECTING
        frames = self._frames(from_seconds, sketch_only)
        return in_bursts(frames) if sketch_only else frames

    def _frames(self, from_seconds: float, sketch_only: bool) -> Iterator[Frame]:
        scalers = Scalers()
        for picture in self.pictures(from_seconds):
            if picture.seconds >= from_seconds:
                self.on_picture(picture)
                yield Frame(picture, scalers, sketch_only=sketch_only)

    def pictures(self, from_seconds: float = 0.0) -> Iterator[Picture]:
        """Is like `frames` but converts nothing, and includes the earlier pictures it decoded."""
        restarted, end_seconds = False, 0.0
        for decoded in self._decode(from_seconds):
            if decoded is None:
                restarted = True
                continue
            if self.origin_seconds is None and self._lacks_references(decoded):
                continue
            duration = max(decoded.duration, 0) * self._tick_seconds or 1 / self.frame_rate
            shown = None if decoded.pts is None else decoded.pts * self._tick_seconds
            seconds, after_hole = self._frame_clock.place(shown, duration)
            if self._part.decoding.purpose is Purpose.READING:
                self._skipper.saw(self._decoder, decoded, shown)
            if self._with_captions:
                if after_hole or restarted:
                    self.caption_reader.clear_screens(end_seconds)
                self.caption_reader.read_frame(decoded, seconds, self.origin_seconds or 0.0)
                self.place_raw_cues(seconds)
            self.rotation = decoded.rotation
            yield Picture(
                decoded,
                seconds=seconds,
                duration_seconds=duration,
                after_gap=after_hole or restarted,
                pixel_aspect=self._pixel_aspect(),
                rotation=self.rotation,
                frame_rate=self.frame_rate,
                has_sound=self.has_sound,
            )
            restarted, end_seconds = False, seconds + duration
        if self.origin_seconds is None:
            raise BadInputError(f"{self.name}: none of its video can be decoded")
        self.caption_reader.finish()
        if self._damaged_packets:
            self._warn(f"{self.name}: damaged packets were skipped: {self._damaged_packets}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def _enter(self, part: Part) -> None:
        self._part, self._decoder = part, part.stream.codec_context
        self._sound = part.sound()
        self._packet_clock.splice_after_seconds = part.spliced_after_seconds
        self._check_size()
        self._decoder.thread_type = "AUTO"
        self._decoder.thread_count = self._threads
        self._decoder.options = {"max_pixels": str(MAX_PICTURE_PIXELS)}
        self._decoder.options |= part.decoding.shortcuts(self._decoder)
        if part.decoding.hardware and not self._decoder.is_hwaccel:
            self._warn(
                f"{self.name}: {part.decoding.hardware} does not decode {self._decoder.name}, "
                "so the processor does"
            )
        self.frame_rate = float(part.stream.guessed_rate or _DEFAULT_RATE)
        self._tick_seconds = float(part.stream.time_base or 1)
        self._stated_aspect = part.stream.sample_aspect_ratio
        self._coded_aspect = self._decoder.sample_aspect_ratio

    def _lacks_references(self, decoded: av.VideoFrame) -> bool:
        """Returns whether an H.264 frame is from before the first key frame.

        Only some thread counts give such frames, and time 0 must not depend on that.
        """
        pts, key_pts = decoded.pts, self._first_key_pts
        return self._decoder.name == "h264" and pts is not None and pts < (key_pts or pts)

    def _pixel_aspect(self) -> float:
        """Returns the container's pixel aspect, until the video itself changes its own."""
        coded = self._decoder.sample_aspect_ratio
        return float((self._stated_aspect if coded == self._coded_aspect else coded) or 1)

    def place_raw_cues(self, seconds: float) -> None:
        """Moves `raw_cues` into `captions`, taking them to be from around `seconds`."""
        while self.raw_cues:
            self.caption_reader.place(self.raw_cues.pop(0), seconds)

    def _decode(self, from_seconds: float) -> Iterator[av.VideoFrame | None]:
        """Yields the frames of every part, with None where a new clock starts."""
        yield from self._decode_part(from_seconds)
        for part in self._parts:
            self._enter(part)
            yield from self._decode_part(from_seconds)

    def _decode_part(self, from_seconds: float) -> Iterator[av.VideoFrame | None]:
        """Yields one part's frames. Packets well before `from_seconds` are read but not decoded.

        Unlike a seek, that gives the same times as a full pass, whatever the timestamps do.
        """
        held: list[Packet] = []
        try:
            for packet, restarts in self._packets(from_seconds):
                if restarts:
                    yield from self._feed([*held, None])
                    held.clear()
                    yield None
                if packet.is_keyframe and self._first_key_pts is None:
                    self._first_key_pts = packet.pts
                # A frame's second field has no time of its own.
                is_second_field = packet.pts is None and bool(held)
                is_early = is_second_field or self._is_well_before(packet, from_seconds)
                wanted = self.wanted_seconds + (self.origin_seconds or 0.0)
                is_early |= self._skipper.can_wait(packet, self._tick_seconds, wanted)
                if is_early and len(held) < _MAX_HELD_PACKETS:
                    if packet.is_keyframe and not is_second_field:
                        held.clear()
                        self._decoder.flush_buffers()
                    held.append(packet)
                else:
                    yield from self._feed([*held, packet])
                    held.clear()
        except BadInputError:
            yield from self._feed([*held, None])
            raise
        yield from self._feed([*held, None])

    def _is_well_before(self, packet: Packet, from_seconds: float) -> bool:
        if from_seconds <= 0 or self.origin_seconds is None or packet.pts is None:
            return False
        seconds = packet.pts * self._tick_seconds - self.origin_seconds
        return seconds < from_seconds - _SKIP_MARGIN_SECONDS

    def _feed(self, packets: "list[Packet | None]") -> Iterator[av.VideoFrame]:
        """Decodes the packets. A None among them drains the decoder and resets it."""
        for packet in packets:
            try:
                yield from self._decoder.decode(packet)
            except av.FFmpegError:
                self._check_size()
                # A feed that is joined in mid-picture is not damaged.
                self._damaged_packets += self.origin_seconds is not None
            if packet is None:
                self._decoder.flush_buffers()

    def _packets(self, from_seconds: float) -> Iterator[tuple[Packet, bool]]:
        """Yields the video's packets on one spliced clock, and whether a new clock starts."""
        container, video = self._part.container, self._part.stream
        is_broadcast = container.format.flags & cast(int, FormatFlags.ts_discont.value)
        may_jump = self._part.is_live or self._part.may_jump or is_broadcast
        subtitles = (
            self.caption_reader.enter(self._part, from_seconds) if self._with_captions else ()
        )
        clock, tick = self._packet_clock, self._tick_seconds
        sound = self._sound if self.taps and self.outside_sound is None else None
        wanted = (video, *subtitles, *([sound] if sound else []))
        try:
            # All of a feed's streams, so that one with only sound left is noticed.
            for packet in self._part.packets(() if self._part.is_live else wanted):
                if not packet.size:
                    continue
                self.on_packet()
                if packet.stream is not video:
                    if packet.stream in subtitles:
                        self.caption_reader.read_packet(packet)
                    elif sound and packet.stream is sound:
                        self._sound_clock.waiting.append(sound_packet(packet, sound.codec_context))
                        self._pass_sound_on(bool(may_jump))
                    continue
                if packet.is_keyframe and self._part.is_live:
                    self.key_frames.append(zlib.crc32(packet))
                    self.first_key_frame = self.first_key_frame or self.key_frames[0]
                restarts, duration = False, (packet.duration or 0) * tick or 1 / self.frame_rate
                if may_jump and packet.pts is not None:
                    decode_time = packet.pts if packet.dts is None else packet.dts
                    restarts = clock.advance(
                        decode_time * tick, packet.pts * tick, duration, is_key=packet.is_keyframe
                    )
                    packet.pts += round(clock.offset_seconds / tick)
                self._damaged_packets += packet.is_corrupt
                if self.taps:
                    shown = None if packet.pts is None else packet.pts * tick
                    self._tap(TimedPacket(packet, self._decoder, shown, duration, restarts))
                    self._pass_sound_on(bool(may_jump))
                yield packet, restarts
        except av.InvalidDataError:
            self._damaged_packets += 1
        except av.FFmpegError as error:
            raise BadInputError(f"{self.name}: {describe_failure(error)}") from None

    def _tap(self, packet: TimedPacket) -> None:
        for tap in self.taps:
            tap(packet)

    def _pass_sound_on(self, may_jump: bool) -> None:
        waiting = self._sound_clock.waiting
        while self.outside_sound:
            waiting.append(self.outside_sound.popleft())
        if may_jump:
            for sound in self._sound_clock.release():
                self._tap(sound)
        while waiting and not may_jump:
            self._tap(waiting.popleft())

    def _check_size(self) -> None:
        width, height = self._decoder.width, self._decoder.height
        if width * height > MAX_PICTURE_PIXELS:
            raise BadInputError(
                f"{self.name}: its pictures are {width} x {height}, "
                f"past the limit of {MAX_PICTURE_PIXELS:,} pixels"
            )

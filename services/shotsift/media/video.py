"""Decodes a video file in one pass."""

import stat
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeAlias, cast

import av
from av.container import InputContainer
from av.format import Flags as FormatFlags
from av.stream import Disposition

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_PICTURE_PIXELS
from shotsift.media.frame import Frame, Scalers
from shotsift.media.timeline import FrameClock, PacketClock

_OPEN_OPTIONS = {
    # A playlist may name other files, but no address.
    "protocol_whitelist": "file,crypto,data",
    # Keeps one stream when the video's PID changes.
    "merge_pmt_versions": "1",
}
# The options are for every format, and each uses only its own.
warnings.filterwarnings("ignore", "The demuxer did not use these options")
# FFmpeg reads a text file as an animation, and a photograph as one frame.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_DEFAULT_RATE = 25.0
_MAX_HELD_PACKETS = 1000
# A frame can be shown this much later than it is decoded.
_SKIP_MARGIN_SECONDS = 2.0

Packet: TypeAlias = "av.Packet[Any]"


def check_readable(path: Path) -> None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadInputError(f"{path}: not a regular file")
        if not status.st_size:
            raise BadInputError(f"{path}: the file is empty")
        path.open("rb").close()
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error


class Video:
    """An open file. Raises BadInputError, naming the file, when it holds no usable video."""

    def __init__(
        self, path: Path, *, threads: int = 1, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self.path = path
        self._warn = warn
        self._damaged_packets = 0
        self._container = _open(path)
        try:
            self._stream = self._choose_stream()
            self._decoder = self._stream.codec_context
            self._check_size(self._decoder.width, self._decoder.height)
        except BadInputError:
            self._container.close()
            raise
        self._decoder.thread_type = "AUTO"
        self._decoder.thread_count = min(threads, 16)
        self._decoder.options = {"max_pixels": str(MAX_PICTURE_PIXELS)}
        self.frame_rate = float(self._stream.guessed_rate or _DEFAULT_RATE)
        self._tick_seconds = float(self._stream.time_base or 1)
        self._frame_clock = FrameClock()

    @property
    def duration_seconds(self) -> float:
        """As the file states it, which may be wrong. 0 if it does not."""
        return max(self._container.duration or 0, 0) / av.time_base

    def frames(self, from_seconds: float = 0.0) -> Iterator[Frame]:
        """Every decodable frame from `from_seconds` on. Call it once."""
        scalers = Scalers()
        pixel_aspect = float(self._stream.sample_aspect_ratio or 1)
        restarted = False
        for decoded in self._decode(from_seconds):
            if decoded is None:
                restarted = True
                continue
            duration = max(decoded.duration, 0) * self._tick_seconds or 1 / self.frame_rate
            shown = None if decoded.pts is None else decoded.pts * self._tick_seconds
            seconds, after_hole = self._frame_clock.place(shown, duration)
            if seconds >= from_seconds:
                yield Frame(
                    decoded,
                    scalers,
                    seconds=seconds,
                    duration_seconds=duration,
                    after_gap=after_hole or restarted,
                    pixel_aspect=pixel_aspect,
                )
            restarted = False
        if self._frame_clock.origin_seconds is None:
            raise BadInputError(f"{self.path}: none of its video can be decoded")
        if self._damaged_packets:
            self._warn(f"{self.path}: damaged packets were skipped: {self._damaged_packets}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def _decode(self, from_seconds: float) -> Iterator[av.VideoFrame | None]:
        """None marks a new clock. Packets well before `from_seconds` are read but not decoded.

        Unlike a seek, that gives the same times as a full pass, whatever the timestamps do.
        """
        held: list[Packet] = []
        for packet, restarts in self._packets():
            origin = self._frame_clock.origin_seconds
            if restarts:
                yield from self._feed([*held, None])
                held.clear()
                yield None
            if (
                origin is not None
                and packet.pts is not None
                and packet.pts * self._tick_seconds - origin < from_seconds - _SKIP_MARGIN_SECONDS
                and from_seconds > 0
                and len(held) < _MAX_HELD_PACKETS
            ):
                if packet.is_keyframe:
                    held.clear()
                    self._decoder.flush_buffers()
                held.append(packet)
            else:
                yield from self._feed([*held, packet])
                held.clear()
        yield from self._feed([*held, None])

    def _feed(self, packets: "list[Packet | None]") -> Iterator[av.VideoFrame]:
        """None drains the decoder and resets it."""
        decoder = self._decoder
        for packet in packets:
            try:
                yield from decoder.decode(packet)
            except av.FFmpegError:
                self._check_size(decoder.width, decoder.height)
                self._damaged_packets += 1
            if packet is None:
                decoder.flush_buffers()

    def _packets(self) -> Iterator[tuple[Packet, bool]]:
        """With timestamps on one spliced clock, and whether a new clock starts at each."""
        may_jump = self._container.format.flags & cast(int, FormatFlags.ts_discont.value)
        clock = PacketClock()
        tick = self._tick_seconds
        try:
            for packet in self._container.demux(self._stream):
                if not packet.size:
                    continue
                restarts = False
                if may_jump and packet.pts is not None:
                    decode_time = packet.pts if packet.dts is None else packet.dts
                    duration = (packet.duration or 0) * tick or 1 / self.frame_rate
                    restarts = clock.advance(decode_time * tick, packet.pts * tick, duration)
                    packet.pts += round(clock.offset_seconds / tick)
                self._damaged_packets += packet.is_corrupt
                yield packet, restarts
        except av.InvalidDataError:
            self._damaged_packets += 1
        except av.FFmpegError as error:
            raise BadInputError(f"{self.path}: reading failed: {error.strerror}") from error

    def _choose_stream(self) -> av.VideoStream:
        name = self._container.format.name
        if name in _TEXT_FORMATS:
            raise BadInputError(f"{self.path}: not a video file")
        if name == "image2" or name.endswith("_pipe"):
            raise BadInputError(f"{self.path}: a still picture, not a video")
        moving = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & Disposition.attached_pic
        ]
        if not moving:
            raise BadInputError(f"{self.path}: the file has no video stream")
        decodable = [stream for stream in moving if stream.codec_context is not None]
        if not decodable:
            raise BadInputError(f"{self.path}: FFmpeg has no decoder for its video")
        if len(moving) > 1 and name != "hls":
            self._warn(f"{self.path}: only the largest of its {len(moving)} video streams is read")
        return max(
            decodable, key=lambda stream: stream.codec_context.width * stream.codec_context.height
        )

    def _check_size(self, width: int, height: int) -> None:
        if width * height > MAX_PICTURE_PIXELS:
            raise BadInputError(
                f"{self.path}: its pictures are {width} x {height}, "
                f"past the limit of {MAX_PICTURE_PIXELS:,} pixels"
            )


def _open(path: Path) -> InputContainer:
    check_readable(path)
    # PyAV 18 raises on a tag that is not UTF-8 unless told otherwise; 19 drops the argument.
    tags: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    try:
        # Absolute, so that a colon in the name is not read as a protocol.
        container: InputContainer = av.open(
            str(path.absolute()), "r", container_options=_OPEN_OPTIONS, **tags
        )
    except av.FFmpegError as error:
        raise BadInputError(
            f"{path}: not a video file, or too damaged to open ({error.strerror})"
        ) from error
    return container

"""Opens files, byte streams and addresses with FFmpeg, each allowed only what it needs."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from shotsift.core.channels import scheme_of
from shotsift.core.confinement import check_path, is_confined
from shotsift.core.errors import BadInputError
from shotsift.media.byte_stream import ByteStream
from shotsift.media.camera import timed_by_arrival
from shotsift.media.decoding import EXACT, Decoding
from shotsift.media.fetching import file_chunks
from shotsift.media.markup import SNIFF_BYTES, markup_cause
from shotsift.media.transport import Listed

# The options are for every format, and each uses only its own.
warnings.filterwarnings("ignore", "The demuxer did not use these options")
# FFmpeg reads a text file as an animation.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
# None of these can name another file or address.
_STREAM_FORMATS = (
    "mpegts,mov,matroska,flv,live_flv,mpeg,mxf,nut,h264,hevc,mpegvideo,yuv4mpegpipe,avi,dv,ogg"
)
_LONE_FILE_FORMATS = f"{_STREAM_FORMATS},asf,gxf,ivf,lxf,rm,wtv,m4v,mjpeg,jpeg_pipe"
_SOCKET_BUFFER = str(8 * 2**20)
_LIVE_OPTIONS = {"analyzeduration": "1000000", "fpsprobesize": "0"}


@dataclass(frozen=True)
class Part:
    """A section of a source that one demuxer can read."""

    container: InputContainer
    stream: av.VideoStream
    decoding: Decoding
    is_live: bool = False
    # Gives the streams of its programme as they now are, if it is one of a transport stream.
    listed: Callable[[], Sequence[Listed]] = tuple
    # Whether its timestamps may start again, even if its format says that they do not.
    may_jump: bool = False
    # Set if it has a clock of its own: how long after the part before it starts.
    spliced_after_seconds: float | None = None
    # Set for a camera: gives the time at which the latest bytes came in.
    arrived_at: Callable[[], float] | None = None

    @property
    def pids(self) -> list[int]:
        return [stream.pid for stream in self.listed()]

    def packets(self, streams: Sequence[Stream]) -> Iterator["av.Packet[Any]"]:
        """Yields the packets of these streams, or of all if none is given."""
        # At the very end, PyAV may trip over a stream that was added after the start.
        with suppress(IndexError):
            packets = self.container.demux(tuple(streams))
            yield from timed_by_arrival(packets, self.arrived_at) if self.arrived_at else packets

    def start_seconds(self) -> float | None:
        """Returns when its picture or its sound starts, whichever is first, on its own clock."""
        streams = (stream for stream in (self.stream, self.sound()) if stream is not None)
        starts = (
            s.start_time * s.time_base for s in streams if s.start_time is not None and s.time_base
        )
        return min(map(float, starts), default=None)

    def sound(self) -> av.AudioStream | None:
        """Returns the default sound track, or else the first."""
        by_id = {stream.id: stream for stream in self.container.streams.audio}
        own = [by_id[pid] for pid in self.pids if pid in by_id] if self.pids else None
        tracks = self.container.streams.audio if own is None else own
        decodable = [stream for stream in tracks if stream.codec_context is not None]
        return min(decodable, key=lambda s: not s.disposition & Disposition.default, default=None)


def open_container(name: str, target: Any, options: dict[str, str], **more: Any) -> InputContainer:
    # PyAV 18 raises on a tag that is not UTF-8 unless told otherwise; 19 drops the argument.
    tags: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    # FFmpeg would move subtitles to where they lie in the stream, even if their times are sound.
    options = options | {"fix_teletext_pts": "0"}
    try:
        container: InputContainer = av.open(target, "r", container_options=options, **tags, **more)
    except av.FFmpegError as error:
        # Never the error's own text, which holds the address with its secrets.
        unreadable = isinstance(error, av.InvalidDataError | av.EOFError | ValueError)
        cause = (
            "not a video file, or too damaged to open" if unreadable else describe_failure(error)
        )
        raise BadInputError(f"{name}: {cause}") from None
    return container


def describe_failure(error: av.FFmpegError) -> str:
    return "no answer in time" if isinstance(error, av.ExitError) else str(error.strerror)


def file_parts(
    path: Path, seek_seconds: float | None = None, decoding: Decoding = EXACT
) -> Generator[Part, None, None]:
    """Opens a file at the key frame before `seek_seconds`, which is on the file's own clock."""
    check_path(path)
    if cause := markup_cause(b"".join(file_chunks(path, range(SNIFF_BYTES)))):
        raise BadInputError(f"{path}: {cause}")
    # Absolute, so that a colon in the name is not read as a protocol.
    target, options = str(path.absolute()), {"protocol_whitelist": "file"}
    options |= {"format_whitelist": _LONE_FILE_FORMATS} if is_confined() else {}
    with open_container(str(path), target, options, hwaccel=decoding.accelerator()) as file:
        stream = _choose_stream(str(path), file)
        if seek_seconds is not None:
            try:
                file.seek(int(seek_seconds / (stream.time_base or 1)), stream=stream)
            except av.FFmpegError as error:
                raise BadInputError(f"{path}: {describe_failure(error)}") from None
        yield Part(file, stream, decoding)


def stream_parts(
    name: str,
    source: ByteStream,
    *,
    live: bool,
    decoding: Decoding = EXACT,
    arrived_at: Callable[[], float] | None = None,
) -> Generator[Part, None, None]:
    """Takes `arrived_at` for an MJPEG camera, whose pictures have no other times."""
    formats = "mpjpeg" if arrived_at else _STREAM_FORMATS
    options = {"protocol_whitelist": "none", "format_whitelist": formats}
    options |= _LIVE_OPTIONS if live else {}
    # FFmpeg's probe misses a camera that starts with an empty line.
    kind = "mpjpeg" if arrived_at else "mpegts" if source.tables else None
    first = True
    while first or source.next_part():
        try:
            with open_container(
                name, source, options, format=kind, hwaccel=decoding.accelerator()
            ) as part:
                if source.programme and not source.track:
                    raise BadInputError(f"{name}: programme {source.programme} has no video")
                stream = _choose_stream(name, part, source.track.pid if source.track else None)
                yield Part(
                    part, stream, decoding, live, lambda: source.streams, arrived_at=arrived_at
                )
        except BadInputError:
            if first and not source.error:
                raise
        first = False
    if source.error:
        raise source.error


def address_parts(
    name: str, address: str, timeout_seconds: float, decoding: Decoding
) -> Generator[Part, None, None]:
    """Opens a feed whose protocol brings its own framing: RTSP, RTMP or RTP."""
    scheme = scheme_of(address)
    options = {
        "protocol_whitelist": "rtsp,rtsps,rtmp,rtmps,rtp,udp,tcp,tls",
        "format_whitelist": "rtsp,rtp,sdp,flv,live_flv,mpegts",
        "tls_verify": "1",
        "buffer_size": _SOCKET_BUFFER,
        **_LIVE_OPTIONS,
        # Over TCP no packet is lost, and no port has to be opened.
        **({"rtsp_flags": "prefer_tcp"} if scheme.startswith("rtsp") else {}),
    }
    timeout = (3 * timeout_seconds, timeout_seconds)
    with open_container(
        name, address, options, timeout=timeout, hwaccel=decoding.accelerator()
    ) as feed:
        yield Part(feed, _choose_stream(name, feed), decoding, is_live=True)


def address_chunks(name: str, address: str, timeout_seconds: float) -> Generator[bytes, None, None]:
    """Yields the bytes of a UDP or TCP feed. FFmpeg's thread for UDP never waits for Python."""
    options = {
        "protocol_whitelist": "udp,tcp",
        "probesize": "32",
        "raw_packet_size": "65536",
        "overrun_nonfatal": "1",
        "buffer_size": _SOCKET_BUFFER,
        "fifo_size": str(32 * 2**20 // 188),
    }
    with open_container(name, address, options, format="data", timeout=timeout_seconds) as feed:
        try:
            yield from (bytes(packet) for packet in feed.demux() if packet.size)
        except av.FFmpegError as error:
            raise BadInputError(f"{name}: {describe_failure(error)}") from None


def _choose_stream(name: str, container: InputContainer, pid: int | None = None) -> av.VideoStream:
    kind = container.format.name
    if kind in _TEXT_FORMATS:
        raise BadInputError(f"{name}: not a video file")
    is_motion_jpeg = name.lower().endswith((".mjpeg", ".mjpg"))
    if (kind == "image2" or kind.endswith("_pipe")) and not is_motion_jpeg:
        raise BadInputError(f"{name}: a still picture, not a video")
    moving = [
        stream
        for stream in container.streams.video
        if not stream.disposition & Disposition.attached_pic and pid in (None, stream.id)
    ]
    if not moving:
        raise BadInputError(f"{name}: it has no video stream")
    decodable = [stream for stream in moving if stream.codec_context is not None]
    if not decodable:
        raise BadInputError(f"{name}: FFmpeg has no decoder for its video")
    return max(decodable, key=lambda s: s.codec_context.width * s.codec_context.height)

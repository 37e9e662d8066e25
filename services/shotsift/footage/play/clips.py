"""Writes a cut, or several cuts one after another, as an MP4."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import av

from shotsift.core.atomic import atomic_write
from shotsift.core.errors import BadInputError
from shotsift.core.memory import PeakReservation
from shotsift.core.records import shown_place
from shotsift.footage.export.cues import Cue, cues_of
from shotsift.footage.play.cuts import Cut, NoFootageError, Shown, check_span, original, read_cut
from shotsift.footage.play.mp4 import Layout, Mp4Writer
from shotsift.footage.play.soundtrack import Soundtrack
from shotsift.media.containers import describe_failure
from shotsift.media.packets import Picture
from shotsift.storage.file_store import FileStore
from shotsift.v1.records_pb2 import Caption, Source

# Measured with H.264: for any clip, and for each pixel that is decoded or exported.
_BASE_BYTES, _DECODED_BYTES, _EXPORTED_BYTES = 40 * 2**20, 20, 68


def write_clip(
    source: Source,
    files: FileStore,
    start_seconds: float,
    end_seconds: float,
    output: Path,
    *,
    for_preview: bool,
    said: Iterable[Caption] = (),
) -> float:
    """Writes what there is of the span to `output`, which appears whole or not at all.

    The lines that were `said` become its subtitles. Returns where it starts in the source.
    Raises DeadlineError soon after the caller no longer waits.
    """
    check_span(start_seconds, end_seconds)
    if not source.address and output.exists() and output.samefile(original(source)):
        raise BadInputError(f"{output}: a clip cannot replace its own source")
    cut, sound = Cut(source, start_seconds, end_seconds, [*said]), Soundtrack()
    with closing(read_cut(cut, files, sound)) as shown, _converting(source):
        first = next(shown)
        cues = _cues(cut, first[0].seconds)
        layout = Layout.of(first[0], {cue.track for cue in cues}, for_preview=for_preview)
        with _writing(output, layout) as writer:
            _add(writer, cut, itertools.chain([first], shown), sound, _memory())
    return first[0].seconds


def write_joined(
    cuts: Sequence[Cut], files: FileStore, output: Path, *, for_preview: bool
) -> dict[int, str]:
    """Writes the cuts in turn, at the size of the largest.

    It leaves out those that have no footage, and returns why, by their places in `cuts`.
    """
    layouts, left_out, memory = dict[str, Layout](), dict[int, str](), _memory()
    # An MP4's tracks are fixed at its start, so each source is looked at first.
    for at, cut in enumerate(cuts):
        if cut.source.source_id not in layouts:
            with _skipping(at, left_out), closing(read_cut(cut, files, Soundtrack())) as shown:
                layout = Layout.of(next(shown)[0], (), for_preview=for_preview)
                layouts[cut.source.source_id] = layout
    if not layouts:
        raise NoFootageError(left_out[0])
    kept = {at: cut for at, cut in enumerate(cuts) if at not in left_out}
    tracks = {cue.track for cut in kept.values() for cue in _cues(cut, cut.start_seconds)}
    with _writing(output, Layout.holding([*layouts.values()], tracks)) as writer:
        for at, cut in kept.items():
            sound = Soundtrack()
            with closing(read_cut(cut, files, sound)) as shown, _converting(cut.source):
                with _skipping(at, left_out):
                    first = next(shown)
                if at not in left_out:
                    _add(writer, cut, itertools.chain([first], shown), sound, memory)
        if len(left_out) == len(cuts):
            raise NoFootageError(left_out[0])
    return left_out


def _add(
    writer: Mp4Writer, cut: Cut, shown: Iterable[Shown], sound: Soundtrack, memory: PeakReservation
) -> None:
    for number, (picture, until_seconds) in enumerate(shown):
        if not number:
            writer.start_cut(picture.seconds, sound, _cues(cut, picture.seconds))
        memory.cover(_bytes_to_convert(picture, writer.layout))
        writer.add(picture, until_seconds)
    writer.end_cut()
    if not cut.source.address:
        original(cut.source)  # It may have been replaced while it was read.


def _cues(cut: Cut, from_seconds: float) -> list[Cue]:
    cues = cues_of(cut.said)
    return [c for c in cues if c.end_seconds > from_seconds and c.start_seconds < cut.end_seconds]


@contextmanager
def _writing(output: Path, layout: Layout) -> Iterator[Mp4Writer]:
    with (
        atomic_write(output) as partial,
        av.open(str(partial), "w", "mp4", options={"movflags": "faststart"}) as mp4,
    ):
        yield (writer := Mp4Writer(mp4, layout))
        writer.finish()


@contextmanager
def _converting(source: Source) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise  # The disk's errors are FFmpeg's too, but no fault of the source.
    except av.FFmpegError as error:
        cause = describe_failure(error)
        raise BadInputError(f"{shown_place(source)}: cannot convert it: {cause}") from error


@contextmanager
def _skipping(at: int, left_out: dict[int, str]) -> Iterator[None]:
    try:
        yield
    except NoFootageError as error:
        left_out[at] = str(error)


def _memory() -> PeakReservation:
    return PeakReservation("a clip", "preview it")


def _bytes_to_convert(picture: Picture, layout: Layout) -> int:
    """Estimates a conversion's memory. For a preview, which is small, decoding is nearly all."""
    decoded = picture.decoded.width * picture.decoded.height
    exported = 0 if layout.for_preview else layout.size[0] * layout.size[1]
    return _BASE_BYTES + decoded * _DECODED_BYTES + exported * _EXPORTED_BYTES

"""Works out what a timeline covers: a channel, one source, or the files under a path."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.index.snapshot import Snapshot
from shotsift.index.titles import TitleFilter
from shotsift.query.browse.directory import Filed, directory_of, filed
from shotsift.query.browse.recordings import FAR, Recordings, Stretch, period_of
from shotsift.v1.query_pb2 import GetTimelineRequest


class Scope:
    """It has a channel's recordings, and after them the files that stand alone."""

    def __init__(self, request: GetTimelineRequest, snapshot: Snapshot) -> None:
        """Raises BadInputError, or NotFoundError if the index has no such thing."""
        if bool(request.source_id) == bool(request.path or request.channel):
            raise BadInputError("a timeline is of a channel, of a path, or of one source")
        self.snapshot = snapshot
        self.since, self.until = period_of(request)
        self.titles = TitleFilter(request.titles, snapshot) if request.titles else None
        self._is_timed = bool(self.titles) or (self.since, self.until) != (-FAR, FAR)
        # Its name in the index, if it is a channel's timeline.
        self.channel = ""
        self.recordings: Recordings | None = None
        self.files: Sequence[Filed]
        if request.source_id:
            if (source := snapshot.sources.get(request.source_id)) is None:
                raise NotFoundError(f"the index has no source {request.source_id[:200]!r}")
            self.files = [filed(source, b"/")]
        elif request.path:
            self.files = _files_under(request.path, request.channel, snapshot)
        else:
            channel = directory_of(snapshot).channel(request.channel)
            self.recordings = Recordings(channel, snapshot, overlaps=request.overlaps)
            self.channel, self.files = channel.name, channel.undated

    def stretches(self, lane: bytes, micros: int, *, backward: bool) -> Iterator[Stretch]:
        """Yields those that may have shots from that place on, or before it, the nearest first."""
        first = bisect_left(self.files, (lane + b"\0" * backward,))
        if backward:
            yield from self._files_at(range(first - 1, -1, -1))
        if self.recordings and backward:
            until = self.until if lane else min(self.until, micros + 1)
            yield from self.recordings.stretches(self.since, until, backward=True)
        elif self.recordings and not lane:
            yield from self.recordings.stretches(max(self.since, micros), self.until)
        if not backward:
            yield from self._files_at(range(first, len(self.files)))

    def notes(self) -> Iterator[str]:
        sources = self.snapshot.sources
        timed = self.files if self._is_timed else ()
        if undated := sum(not sources[key].HasField("aired_at") for _, key in timed):
            yield f"sources left out for having no air time (see index --aired-at): {undated}"
        if self.recordings:
            yield from self.recordings.notes(self.since, self.until)
        if aside := self.snapshot.sealed.shots_set_aside:
            yield f"damaged files hold {aside:,} shots of the index; run shotsift verify --repair"

    def _files_at(self, positions: range) -> Iterator[Stretch]:
        for lane, source_id in map(self.files.__getitem__, positions):
            source = self.snapshot.sources[source_id]
            if source.HasField("aired_at") or not self._is_timed:
                yield Stretch(source, lane, source.aired_at.ToMicroseconds(), -FAR, FAR)


def _files_under(path: bytes, channel: str, snapshot: Snapshot) -> list[Filed]:
    shown = path[:1000].decode(errors="backslashreplace")
    if not (files := directory_of(snapshot).files.under(path)):
        raise NotFoundError(f"{shown}: it is not in the index; run shotsift index on it")
    name, sources = channel.casefold(), snapshot.sources
    return [entry for entry in files if name in ("", sources[entry[1]].channel.casefold())]

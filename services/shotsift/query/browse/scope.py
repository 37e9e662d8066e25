"""Works out what a timeline covers: a channel, one source, or the files under a path."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.index.source_choice import ALWAYS, UNDATED
from shotsift.index.source_facts import FAR, path_key
from shotsift.index.titles import TitleFilter
from shotsift.index.view import IndexView
from shotsift.query.browse.channels import channel_named
from shotsift.query.browse.folders import Filed, Folder
from shotsift.query.browse.recordings import Recordings, Stretch, period_of
from shotsift.v1.query_pb2 import GetTimelineRequest


class Scope:
    """It has a channel's recordings, and after them the files that stand alone."""

    def __init__(self, request: GetTimelineRequest, snapshot: IndexView) -> None:
        """Raises BadInputError, or NotFoundError if the index has no such thing."""
        if bool(request.source_id) == bool(request.path or request.channel):
            raise BadInputError("a timeline is of a channel, of a path, or of one source")
        self.snapshot, self._request = snapshot, request
        self.since, self.until = period = period_of(request)
        self.titles = TitleFilter(request.titles, snapshot) if request.titles else None
        self._is_timed = bool(self.titles) or period != (-FAR, FAR)
        # Its name in the index, if it is a channel's timeline.
        self.channel = ""
        self.recordings: Recordings | None = None
        self._folder: Folder | None = None
        self._undated = 0
        if request.source_id:
            if (source := snapshot.sources.get(request.source_id)) is None:
                raise NotFoundError(f"the index has no source {request.source_id[:200]!r}")
            self.lone_file = path_key(source, b"/"), source
            self._undated = int(not source.HasField("aired_at"))
        elif path := request.path:
            if not any(Folder(snapshot, path).files()):
                shown = path[:1000].decode(errors="backslashreplace")
                raise NotFoundError(f"{shown}: it is not in the index; run shotsift index on it")
            self._folder = Folder(
                snapshot, path, request.channel, period if self._is_timed else ALWAYS
            )
            self._undated = self._folder.count_undated() if self._is_timed else 0
        else:
            channel = channel_named(snapshot, request.channel)
            self.recordings = Recordings(channel, *period, overlaps=request.overlaps)
            self.channel, self._undated = channel.name, channel.summary.undated
            if self._undated and not self._is_timed:
                self._folder = Folder(snapshot, b"/", channel.name, UNDATED)

    @cached_property
    def lone_file(self) -> Filed | None:
        """The file, if the timeline is of just one, whatever the period."""
        path, channel = self._request.path, self._request.channel
        files = [*islice(Folder(self.snapshot, path, channel).files(), 2)] if path else []
        return files[0] if len(files) == 1 else None

    def stretches(self, lane: bytes, micros: int, *, backward: bool) -> Iterator[Stretch]:
        """Yields those that may have shots from that place on, or before it, the nearest first."""
        if backward:
            yield from self._files(lane + b"\0", backward)
        if self.recordings and backward:
            until = self.until if lane else min(self.until, micros + 1)
            yield from self.recordings.stretches(self.since, until, backward=True)
        elif self.recordings and not lane:
            yield from self.recordings.stretches(max(self.since, micros), self.until)
        if not backward:
            yield from self._files(lane, backward)

    def notes(self) -> Iterator[str]:
        if self._is_timed and (undated := self._undated):
            yield f"sources left out for having no air time (see index --aired-at): {undated}"
        if self.recordings:
            yield from self.recordings.notes(self.since, self.until)
        if aside := self.snapshot.sealed.shots_set_aside:
            yield f"damaged files hold {aside:,} shots of the index; run shotsift verify --repair"

    def _files(self, first: bytes, backward: bool) -> Iterator[Stretch]:
        files: Iterable[Filed] = ()
        if self._folder:
            files = self._folder.files(first, backward=backward)
        elif self.lone_file and (self.lone_file[0] < first) == backward:
            files = [self.lone_file]
        for lane, source in files:
            if source.HasField("aired_at") or not self._is_timed:
                yield Stretch(source, lane, source.aired_at.ToMicroseconds(), -FAR, FAR)

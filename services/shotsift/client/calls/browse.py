"""Shows what the index holds, without a query."""

from collections.abc import Iterator
from itertools import chain
from typing import Unpack

from shotsift.client.browse_requests import (
    PAGE_ROWS,
    Browsed,
    ListingOptions,
    SpanOptions,
    TimelineOptions,
    listing_pages,
    timeline_pages,
    timeline_request,
)
from shotsift.client.browsing import (
    ListedChannel,
    ListedDay,
    ListedFile,
    ShotDetails,
    Timeline,
    TimelineShot,
)
from shotsift.client.calls.base import Calls
from shotsift.client.requests import (
    Folder,
    TranscriptOptions,
    shot_ref,
    transcript_request,
)
from shotsift.client.results import Hit, Transcript
from shotsift.core.errors import ShardUnavailableError
from shotsift.v1 import query_pb2 as pb


class BrowseCalls(Calls):
    def status(self, *, brief: bool = False) -> pb.GetStatusResponse:
        """With `brief` it leaves out `sources`, which is slow for a large archive."""
        return self.api.GetStatus(pb.GetStatusRequest(brief=brief))

    def channels(self, **options: Unpack[ListingOptions]) -> list[ListedChannel]:
        pages = map(_whole, listing_pages(self.api, pb.LISTING_CHANNELS, **options))
        return [ListedChannel.of(channel) for page in pages for channel in page.channels]

    def days(
        self, channel: str, *, time_zone: str = "", **options: Unpack[ListingOptions]
    ) -> list[ListedDay]:
        """Gives the days on which the channel has video, the latest first."""
        pages = listing_pages(self.api, pb.LISTING_DAYS, channel, time_zone, **options)
        return [ListedDay.of(day) for page in pages for day in page.days]

    def files(self, channel: str = "", **options: Unpack[ListingOptions]) -> Iterator[ListedFile]:
        """Yields each airing of each file, by path."""
        pages = map(_whole, listing_pages(self.api, pb.LISTING_FILES, channel, **options))
        return (ListedFile.of(file) for page in pages for file in page.files)

    def timeline(self, source: Browsed = None, **options: Unpack[TimelineOptions]) -> Timeline:
        """Gives one page of the shots of a `channel`, a file, a folder or a hit's source."""
        return Timeline.of(self.api.GetTimeline(timeline_request(source, **options)))

    def shots(
        self, source: Browsed = None, **options: Unpack[SpanOptions]
    ) -> Iterator[TimelineShot]:
        """Yields all the shots of such a timeline, in air order."""
        pages = timeline_pages(self.api, timeline_request(source, limit=PAGE_ROWS, **options))
        entries = chain.from_iterable(page.shots for page in pages)
        return (TimelineShot.of(entry, rank) for rank, entry in enumerate(entries, 1))

    def shot(self, shot: Hit | str) -> ShotDetails:
        """Takes a hit or a shot's id."""
        return ShotDetails.of(self.api.GetShot(shot_ref(shot)))

    def thumbnail(self, hit: Hit) -> bytes:
        """Returns the hit's thumbnail as JPEG."""
        return self.api.GetThumbnail(shot_ref(hit)).jpeg

    def frame(self, hit: Hit, number: int) -> bytes:
        """Returns one of the frames that the hit was scored on, as JPEG."""
        return self.api.GetFrame(pb.GetFrameRequest(shot=shot_ref(hit), frame=number)).jpeg

    def transcript(
        self, source: Hit | Folder | None = None, **options: Unpack[TranscriptOptions]
    ) -> Transcript:
        """Gives the stored text of a hit's source, of a file at the server, or of a `channel`."""
        request = transcript_request(source, **options)
        return Transcript.from_responses(self.api.GetTranscript(request))


def _whole(page: pb.ListSourcesResponse) -> pb.ListSourcesResponse:
    """A plain list has no place to say what it lacks."""
    if page.missing_shards:
        raise ShardUnavailableError(page.missing_shards, "the list would not be whole")
    return page

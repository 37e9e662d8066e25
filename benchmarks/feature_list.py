"""The features that `features.py` times, each as a call of the API and as a command."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from shotsift.client import NotFoundError
from shotsift.client.api import Api
from shotsift.client.requests import search_request
from shotsift.v1 import query_pb2 as pb


@dataclass(frozen=True)
class Feature:
    name: str
    # Empty if it is only a command.
    call: str
    request: object
    # Empty if it is only a call. A word with a leading dot is a new file.
    words: Sequence[str] = ()
    # Puts back what the feature uses up. It is not timed.
    prepare: Callable[[], object] = lambda: None


def features(api: Api, scratch: Path, *, has_video: bool) -> Iterator[Feature]:
    """The best hit for `dog` says which channel and hour to ask for."""
    hits = [*api.Search(search_request("dog", limit=3)).hits]
    hour = _Hour(hits[0])
    yield from _searches(hits)
    yield from _browsing(hits[0], hour)
    yield from _exports(hour)
    yield from _guide(api, hour, scratch)
    yield from _alerts(api)
    yield from _concepts(api, hits)
    if has_video:
        yield from _of_video(hits[0], scratch)


class _Hour:
    def __init__(self, hit: pb.Hit) -> None:
        self.channel = hit.channel
        self.start = hit.aired_at.ToDatetime().replace(minute=0, second=0, microsecond=0)
        since, until = (f"{(self.start + timedelta(hours=n)).isoformat()}Z" for n in (0, 1))
        self.flags = [f"--channel={hit.channel}", f"--since={since}", f"--until={until}"]
        self.search = search_request("", channels=hit.channel, since=since, until=until)
        self.span = {"channel": hit.channel, "since": self.search.since, "until": self.search.until}


def _searches(hits: Sequence[pb.Hit]) -> Iterator[Feature]:
    _, right, wrong = (hit.shot_id for hit in hits)
    channel = hits[0].channel
    for name, query, options, flags in [
        ("Search, top 100", "dog and car", {"limit": 100}, ["--limit=100"]),
        ("With repeats grouped", "dog", {"group_repeats": True}, ["--group-repeats"]),
        ("Newest first", "dog", {"order": "newest"}, ["--sort=newest"]),
        ("Feedback", "dog", {"like": right, "unlike": wrong}, ["--like", right, "--unlike", wrong]),
        ("On one channel", "dog and car", {"channels": channel}, [f"--channel={channel}"]),
        ("A phrase, seen before", "a wet dog", {}, []),
        ("Words", 'said:"on the"', {}, []),
        ("Words and a concept", "car and said:street", {}, []),
        ("A sequence", "dog then car", {}, []),
    ]:
        yield Feature(name, "Search", search_request(query, **options), ["search", query, *flags])
    airtime = pb.GetAirtimeRequest(search=search_request("dog and car"))
    yield Feature("Airtime", "GetAirtime", airtime, ["airtime", "dog and car"])
    word = pb.FindConceptsRequest(word="dog")
    yield Feature("Concepts", "FindConcepts", word, ["concepts", "dog"])


def _browsing(hit: pb.Hit, hour: _Hour) -> Iterator[Feature]:
    ref = pb.ShotRef(shot_id=hit.shot_id)
    yield Feature("Help", "", None, ["search", "--help"])
    yield Feature("Status", "GetStatus", pb.GetStatusRequest(), ["status"])
    yield Feature("Banks", "", None, ["banks"])
    channels = pb.ListSourcesRequest(listing=pb.LISTING_CHANNELS)
    yield Feature("Channels", "ListSources", channels, ["list", "channels"])
    days = pb.ListSourcesRequest(listing=pb.LISTING_DAYS, channel=hit.channel)
    yield Feature("A channel's days", "ListSources", days, ["list", "days", hour.flags[0]])
    yield Feature("Files", "ListSources", pb.ListSourcesRequest(), ["list", "files"])
    timeline = pb.GetTimelineRequest(**hour.span, limit=100)
    words = ["search", *hour.flags, "--limit=100"]
    yield Feature("A timeline of 100 shots", "GetTimeline", timeline, words)
    summary = pb.GetTimelineRequest(**hour.span, limit=1, summary=True)
    yield Feature("An hour's summary", "GetTimeline", summary)
    whole = pb.GetTimelineRequest(channel=hit.channel, limit=1, summary=True)
    yield Feature("A channel's summary", "GetTimeline", whole)
    transcript = pb.GetTranscriptRequest(**hour.span)
    yield Feature("An hour's transcript", "GetTranscript", transcript, ["transcript", *hour.flags])
    yield Feature("A shot's neighbours", "GetShot", ref, ["show", hit.shot_id])
    yield Feature("A thumbnail", "GetThumbnail", ref)
    where = pb.LocateTermsRequest(search=search_request("dog and car"), shot=ref)
    words = ["locate", hit.shot_id, "dog and car"]
    yield Feature("Where terms matched", "LocateTerms", where, words)
    yield Feature("Requests to index", "ListIntake", pb.ListIntakeRequest(), ["add", "--list"])


def _exports(hour: _Hour) -> Iterator[Feature]:
    data = pb.ExportDataRequest(search=hour.search)
    yield Feature("An hour as Parquet", "ExportData", data, ["export", ".parquet", *hour.flags])
    top = search_request("dog and car", limit=100, min_confidence=0)
    words = ["search", "dog and car", "--limit=100", "--min-confidence=0", "--export"]
    for name, form, suffix in [
        ("CSV", "csv", ".csv"),
        ("an EDL", "edl", ".edl"),
        ("FCP XML", "xml", ".xml"),
        ("OTIO", "otio", ".otio"),
        ("a contact sheet", "sheet", ".jpg"),
    ]:
        listed = pb.ExportListRequest(search=top, form=form)
        yield Feature(f"100 hits as {name}", "ExportList", listed, [*words, suffix])


def _guide(api: Api, hour: _Hour, scratch: Path) -> Iterator[Feature]:
    """It has a week of half hours, around the hour."""

    def stamp(halves: int) -> str:
        moment: datetime = hour.start + timedelta(minutes=30 * halves)
        return f"{moment:%Y%m%d%H%M%S} +0000"

    programmes = (
        f'<programme start="{stamp(n)}" stop="{stamp(n + 1)}" channel="{hour.channel}">'
        f"<title>{'Film' if n % 48 else 'News'} {n}</title></programme>"
        for n in range(-168, 168)
    )
    (path := scratch / "guide.xml").write_text(f"<tv>{''.join(programmes)}</tv>")
    guide = pb.ImportGuideRequest(content=path.read_bytes())
    yield Feature("Importing a week's guide", "ImportGuide", guide, ["guide", str(path)])
    titled = search_request("dog", titles="news")
    yield Feature("A search by title", "Search", titled, ["search", "dog", "--title=news"])
    yield Feature("Listing the guide", "ListGuide", pb.ListGuideRequest(), ["guide", "--list"])
    every, words = pb.RemoveGuideRequest(all_channels=True), ["guide", "--remove", "--all"]
    yield Feature("Removing it", "RemoveGuide", every, words, lambda: api.ImportGuide(guide))


def _alerts(api: Api) -> Iterator[Feature]:
    """They need a standing query `dogs` that has stories."""
    query = pb.SavedQuery(name="cars", search=search_request("car and flag"), replace=True)
    named = pb.DeleteQueryRequest(name="cars")

    def delete() -> None:
        with suppress(NotFoundError):
            api.DeleteQuery(named)

    words = ["watch", "car and flag", "--name=cars", "--save", "--replace"]
    yield Feature("Saving a standing query", "SaveQuery", query, words, delete)
    edit, words = pb.EditQueryRequest(name="cars"), ["watch", "--edit=cars", "--quiet-time=1m"]

    def read() -> None:
        edit.query.CopyFrom(next(q for q in api.SaveQuery(query).queries if q.name == "cars"))
        edit.query.quiet_seconds = 60

    yield Feature("Editing it", "EditQuery", edit, words, read)
    yield Feature("Listing them", "ListQueries", pb.ListQueriesRequest(), ["watch", "--list"])
    words = ["watch", "--remove=cars"]
    yield Feature("Deleting one", "DeleteQuery", named, words, lambda: api.SaveQuery(query))
    restore = pb.RestoreQueryRequest(name="cars")
    yield Feature("Restoring it", "RestoreQuery", restore, ["watch", "--restore=cars"], delete)
    yield Feature("The latest 100 alerts", "Watch", pb.WatchRequest(latest=100))
    yield Feature("Stories", "ListStories", pb.ListStoriesRequest(), ["stories"])
    alert = api.ListStories(pb.ListStoriesRequest()).stories[0].lead.alert_id

    def unmark() -> None:
        api.MarkAlert(pb.MarkAlertRequest(alert_id=alert, undo=True))

    mark, words = pb.MarkAlertRequest(alert_id=alert), ["stories", f"--mark-false={alert}"]
    yield Feature("Marking one false", "MarkAlert", mark, words, unmark)


def _concepts(api: Api, hits: Sequence[pb.Hit]) -> Iterator[Feature]:
    right = [hit.shot_id for hit in hits[:2]]
    marks = search_request("", like=right, unlike=hits[2].shot_id).examples
    marked = ["--like", right[0], "--like", right[1], "--unlike", hits[2].shot_id]
    trained = pb.TrainConceptRequest(name="marked", examples=marks)
    named = pb.DeleteConceptRequest(name="marked")

    def forget() -> None:
        with suppress(NotFoundError):
            api.DeleteConcept(named)

    def train() -> None:
        if not api.FindConcepts(pb.FindConceptsRequest(trained=True)).concepts:
            api.TrainConcept(trained)

    words = ["search", *marked, "--save-concept=marked"]
    yield Feature("A concept from marks", "TrainConcept", trained, words, forget)
    yield Feature("Forgetting it", "DeleteConcept", named, ["train", "--forget=marked"], train)


def _of_video(hit: pb.Hit, scratch: Path) -> Iterator[Feature]:
    ref = pb.ShotRef(shot_id=hit.shot_id)
    yield Feature("A frame", "GetFrame", pb.GetFrameRequest(shot=ref))
    clip = pb.ExportClipRequest(shot=ref)
    yield Feature("A clip", "ExportClip", clip, ["clip", hit.shot_id, ".mp4"])
    removal = pb.RemoveSourceRequest(path=hit.source.encode(), action="ERASE", dry_run=True)
    yield Feature("Planning a removal", "RemoveSource", removal)
    yield Feature("Verifying", "", None, ["verify"])
    yield Feature("A backup", "", None, ["backup", ".backup"])
    (empty := scratch / "empty").mkdir()
    added, words = pb.AddSourceRequest(path=bytes(empty)), ["add", str(empty)]
    yield Feature("Asking to index", "AddSource", added, [*words, f"--allow-folders={empty}"])

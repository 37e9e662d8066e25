"""Each feature through the command line, gRPC and the page's routes.

It takes a reel's index, or a large one that `search_speed.py` has made.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import count
from pathlib import Path
from urllib.request import Request, urlopen

from common import milliseconds, serving, shotsift
from google.protobuf import json_format

from shotsift.client import Client
from shotsift.client.api import SERVICE
from shotsift.client.requests import search_request
from shotsift.evaluation.topics import read_topics
from shotsift.v1 import query_pb2 as pb

# A name, a call, its request, and the same as a command. A word with a leading dot is a new file.
Feature = tuple[str, str, object, list[str]]
_GUIDE = (
    '<tv><programme start="20260304120000 +0000" stop="20260304121000 +0000" channel="news">'
    "<title>Noon</title></programme></tv>"
)


def readings(hits: list[pb.Hit]) -> Iterator[Feature]:
    """Those that need only the index. The first hit says which channel and hour to ask for."""
    (shot, right, wrong), channel = (hit.shot_id for hit in hits), hits[0].channel
    since = hits[0].aired_at.ToDatetime().replace(minute=0, second=0, microsecond=0)
    times = [f"{moment.isoformat()}Z" for moment in (since, since + timedelta(hours=1))]
    hour = [f"--channel={channel}", f"--since={times[0]}", f"--until={times[1]}"]
    in_hour = search_request("", channels=channel, since=times[0], until=times[1])
    span = {"channel": channel, "since": in_hour.since, "until": in_hour.until}
    ref, top = pb.ShotRef(shot_id=shot), search_request("dog and car", limit=100)

    yield "Search, top 100", "Search", top, ["search", "dog and car", "--limit=100"]
    for name, query, options, flags in [
        ("With repeats grouped", "dog", {"group_repeats": True}, ["--group-repeats"]),
        ("Feedback", "dog", {"like": right, "unlike": wrong}, ["--like", right, "--unlike", wrong]),
        ("On one channel", "dog and car", {"channels": channel}, hour[:1]),
        ("A phrase, seen before", "a wet dog", {}, []),
        ("Words", 'said:"on the"', {}, []),
        ("Words and a concept", "car and said:street", {}, []),
        ("A sequence", "dog then car", {}, []),
    ]:
        yield name, "Search", search_request(query, **options), ["search", query, *flags]
    yield "Concepts", "FindConcepts", pb.FindConceptsRequest(word="dog"), ["concepts", "dog"]
    yield "Airtime", "GetAirtime", pb.GetAirtimeRequest(search=top), ["airtime", "dog and car"]
    yield "Status", "GetStatus", pb.GetStatusRequest(), ["status"]
    yield "Channels", "ListSources", pb.ListSourcesRequest(), ["list", "channels"]
    yield "A timeline", "GetTimeline", pb.GetTimelineRequest(**span), ["search", *hour]
    transcript = pb.GetTranscriptRequest(**span)
    yield "An hour's transcript", "GetTranscript", transcript, ["transcript", *hour]
    yield "A shot's neighbours", "GetShot", ref, ["show", shot]
    where = pb.LocateTermsRequest(search=top, shot=ref)
    yield "Where terms matched", "LocateTerms", where, ["locate", shot, "dog and car"]
    yield "Stories", "ListStories", pb.ListStoriesRequest(), ["stories"]
    data = pb.ExportDataRequest(search=in_hour)
    yield "An hour as Parquet", "ExportData", data, ["export", ".parquet", *hour]
    listed = pb.ExportListRequest(search=top, form="csv")
    listed.search.min_confidence = 0
    words = ["search", "dog and car", "--limit=100", "--min-confidence=0", "--export", ".csv"]
    yield "100 hits as CSV", "ExportList", listed, words


def others(hits: list[pb.Hit], guide: Path) -> Iterator[Feature]:
    """Those that need the video, or that write to the index."""
    shot, right, wrong = (hit.shot_id for hit in hits)
    top = search_request("dog and car", limit=100, min_confidence=0)
    for form, suffix in [("sheet", ".jpg"), ("otio", ".otio")]:
        words = ["search", "dog and car", "--limit=100", "--min-confidence=0", "--export", suffix]
        yield (
            f"100 hits as {form}",
            "ExportList",
            pb.ExportListRequest(search=top, form=form),
            words,
        )
    clip = pb.ExportClipRequest(shot=pb.ShotRef(shot_id=shot))
    yield "A clip", "ExportClip", clip, ["clip", shot, ".mp4"]
    imported = pb.ImportGuideRequest(content=guide.read_bytes())
    yield "Importing a guide", "ImportGuide", imported, ["guide", str(guide)]
    titled = search_request("dog", titles="noon")
    yield "By title", "Search", titled, ["search", "dog", "--title=noon"]
    marks = search_request("", like=[shot, right], unlike=wrong).examples
    marked = ["--like", shot, "--like", right, "--unlike", wrong]
    trained = pb.TrainConceptRequest(name="x", examples=marks, replace=True)
    words = ["search", *marked, "--save-concept=x", "--replace"]
    yield "A concept from marks", "TrainConcept", trained, words


def measure(folder: Path, scratch: Path, guide: Path | None) -> None:
    names = count()

    def by_command(words: list[str], _: int) -> None:
        named = (scratch / f"{next(names)}{word}" if word[0] == "." else word for word in words)
        shotsift(*named, "--data", folder, quiet=True)

    def by_grpc(client: Client, call: str, request: object, _: int) -> None:
        answer = getattr(client.api, call)(request)
        list(answer) if SERVICE.methods_by_name[call].server_streaming else None

    def by_route(page: str, call: str, request: object, _: int) -> None:
        body = json_format.MessageToJson(request).encode()
        headers = {"Content-Type": "application/json"}
        with urlopen(Request(f"{page}/api/{call}", body, headers)) as answer:
            answer.read()

    with serving("--data", folder) as (client, _, page):
        hits = list(client.api.Search(search_request("dog", limit=3)).hits)
        print("| Milliseconds | Command, from cold | gRPC | Route |\n|---|---|---|---|")
        for name, call, request, words in [
            *readings(hits),
            *(others(hits, guide) if guide else ()),
        ]:
            cells = [milliseconds(partial(by_command, words), range(2))]
            for way in partial(by_grpc, client), partial(by_route, page):
                cells.append(milliseconds(partial(way, call, request), range(4)))
            print(f"| {name} | {' | '.join(f'{cell:,.0f}' for cell in cells)} |", flush=True)


def aired_reel(reel: Path, work: Path) -> Path:
    """Gives an index in which the reel has a channel, an air time and a caption for each shot."""
    work.mkdir(parents=True, exist_ok=True)
    video = work / reel.name
    if not video.exists():
        shutil.copy(reel, video)
    texts = [*read_topics(reel.with_suffix(".caption.topics")).values()]
    cues = (
        f"{n // 30:02}:{n % 30 * 2:02}.000 --> {n // 30:02}:{n % 30 * 2 + 1:02}.900\n{text}\n\n"
        for n, text in zip(range(1000), texts * 1000, strict=False)
    )
    video.with_suffix(".vtt").write_text("WEBVTT\n\n" + "".join(cues))
    aired = "--channel=news", "--aired-at=2026-03-04T12:00Z"
    shotsift("index", "--data", work / "index", video, "--shots", reel.with_suffix(".tsv"), *aired)
    return work / "index"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reels/")
    parser.add_argument("--work", type=Path, required=True, help="keeps the reel's index")
    parser.add_argument("--index", type=Path, help="read this index instead")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        own = Path(name)
        if arguments.index:
            measure(arguments.index, own, None)
        else:
            (own / "guide.xml").write_text(_GUIDE)
            cocoa = arguments.data / "reels" / "cocoa.mp4"
            index = shutil.copytree(aired_reel(cocoa, arguments.work / "aired"), own / "index")
            measure(index, own, own / "guide.xml")

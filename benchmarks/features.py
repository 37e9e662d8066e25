"""Each feature through the command line, gRPC and the page's routes.

It takes a reel's index, and a large one that `search_speed.py` has made. It writes to neither.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from urllib.request import Request, urlopen

from common import serving, shotsift
from feature_list import Feature, features
from google.protobuf import json_format

from shotsift.alerts.log import AlertLog
from shotsift.app.querying import open_service
from shotsift.app.storage import open_catalog
from shotsift.client.api import SERVICE, Api
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.evaluation.topics import read_topics
from shotsift.v1 import query_pb2 as pb

_ENOUGH_SECONDS, _MOST_RUNS = 0.25, 5


def twin_of(index: Path, folder: Path) -> Path:
    """Gives an index to write to, with stories. Its segments are links, as they never change."""
    (folder / "segments").mkdir(parents=True)
    for file in index.resolve().glob("segments/*"):
        (folder / "segments" / file.name).symlink_to(file)
    shutil.copytree(index / "checkpoints", folder / "checkpoints")
    for file in index.glob("catalog.sqlite*"):
        shutil.copy(file, folder)
    settings, dogs = Settings(data=folder), search_request("dog", limit=100)
    with (
        open_service(settings, dict, create=True, long_running=False) as api,
        closing(AlertLog(open_catalog(settings, "alerts", create=True))) as log,
    ):
        (query,) = api.SaveQuery(pb.SavedQuery(name="dogs", search=search_request("dog"))).queries
        hits = api.Search(dogs).hits
        alerts = [pb.Alert(name="dogs", query_id=query.query_id, hit=hit) for hit in hits]
        now = log.progress()
        log.append(now, now, alerts, lambda alert: setattr(alert, "story_id", alert.alert_id))
    return folder


def by_grpc(api: Api, feature: Feature) -> object:
    answer = getattr(api, feature.call)(feature.request)
    if not SERVICE.methods_by_name[feature.call].server_streaming:
        return answer
    with closing(answer):
        return next(answer) if feature.call == "Watch" else list(answer)


def by_route(page: str, feature: Feature) -> None:
    body = json_format.MessageToJson(feature.request).encode()
    request = Request(f"{page}/api/{feature.call}", body, {"Content-Type": "application/json"})
    with urlopen(request) as answer:
        answer.readline() if feature.call == "Watch" else answer.read()


def median_ms(feature: Feature, way: Callable[[Feature], object], runs: int = _MOST_RUNS) -> str:
    """A slow call gets fewer runs."""
    times: list[float] = []
    while len(times) < runs and sum(times) < _ENOUGH_SECONDS:
        feature.prepare()
        started = time.perf_counter()
        way(feature)
        times.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(times):,.0f}"


def measure(index: Path, video: Path | None, only: str) -> dict[str, list[str]]:
    """Gives each feature's milliseconds as a command, through gRPC and through its route."""
    rows, names = {}, count()

    def by_command(feature: Feature) -> None:
        named = (scratch / f"{next(names)}{w}" if w[0] == "." else w for w in feature.words)
        shotsift(*named, "--data", folder, quiet=True)

    with tempfile.TemporaryDirectory() as name:
        folder = twin_of(index, (scratch := Path(name)) / "index")
        allowed = [f"--allow-folders={scratch},{video}", "--allow-removal"] if video else []
        # Or the server would be loading the second look's model during the first features.
        with serving("--data", folder, "--no-check-alerts", *allowed) as (client, _, page):
            for feature in features(client.api, scratch, has_video=bool(video)):
                if only.casefold() not in feature.name.casefold():
                    continue
                cells = rows[feature.name] = ["", "", ""]
                if feature.call:
                    ways = partial(by_grpc, client.api), partial(by_route, page)
                    median_ms(feature, ways[0], runs=1)  # Only to warm it up.
                    cells[1:] = (median_ms(feature, way) for way in ways)
                if feature.words:
                    cells[0] = median_ms(feature, by_command, runs=1)
                print(feature.name, *cells, sep="; ", file=sys.stderr)
    return rows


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
    parser.add_argument("--index", type=Path, help="a large index, for three more columns")
    parser.add_argument("--only", default="", help="only the features with this in their name")
    arguments = parser.parse_args()
    work = arguments.work.resolve() / "aired"
    reel = aired_reel(arguments.data / "reels" / "cocoa.mp4", work)
    tables = {"": measure(reel, work, arguments.only)}
    if arguments.index:
        tables["Large: "] = measure(arguments.index, None, arguments.only)
    heads = [f"{size}{way}" for size in tables for way in ("Command", "gRPC", "Route")]
    print(f"| Milliseconds | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    for name in tables[""]:
        cells = (cell for rows in tables.values() for cell in rows.get(name, [""] * 3))
        print(f"| {name} | {' | '.join(cells)} |")

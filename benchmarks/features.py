"""Each other feature through the command line, gRPC and the page's routes, on a reel's index."""

import shutil
import tempfile
from functools import partial
from itertools import count
from pathlib import Path
from urllib.request import Request, urlopen

from common import milliseconds, reel_arguments, serving, shotsift
from google.protobuf import json_format

from shotsift.client.requests import search_request
from shotsift.v1 import query_pb2 as pb


def main(folder: Path, shot: str) -> None:
    ref, search, names = pb.ShotRef(shot_id=shot), search_request("dog and car", limit=100), count()
    marks = {"like": [shot, shot[:-1]], "unlike": shot + "0"}
    marked = ["--like", shot, "--like", shot[:-1], "--unlike", shot + "0"]
    features = [
        ("Search, top 100", "Search", search, ["search", "dog and car", "--limit=100"]),
        (
            "With repeats grouped",
            "Search",
            search_request("dog", group_repeats=True),
            ["search", "dog", "--group-repeats"],
        ),
        ("Feedback", "Search", search_request("dog", **marks), ["search", "dog", *marked]),
        ("A phrase, seen before", "Search", search_request("a wet dog"), ["search", "a wet dog"]),
        ("Concepts", "FindConcepts", pb.FindConceptsRequest(word="dog"), ["concepts", "dog"]),
        ("Airtime", "GetAirtime", pb.GetAirtimeRequest(search=search), ["airtime", "dog and car"]),
        ("Status", "GetStatus", pb.GetStatusRequest(), ["status"]),
        ("A shot's neighbours", "GetShot", ref, ["show", shot]),
        ("A clip", "ExportClip", pb.ExportClipRequest(shot=ref), ["clip", shot, ".mp4"]),
        *(
            (
                f"100 hits as {form}",
                "ExportList",
                pb.ExportListRequest(search=search, form=form),
                ["search", "dog and car", "--limit=100", "--export", suffix],
            )
            for form, suffix in [("csv", ".csv"), ("sheet", ".jpg"), ("otio", ".otio")]
        ),
        (
            "A concept from marks",
            "TrainConcept",
            pb.TrainConceptRequest(name="x", examples=search_request("", **marks).examples),
            ["search", *marked, "--save-concept=x"],
        ),
    ]

    def by_command(words: list[str], _: int) -> None:
        named = (folder / f"{next(names)}{word}" if word[0] == "." else word for word in words)
        shotsift(*named, "--data", folder, quiet=True)

    with serving("--data", folder) as (client, _, page):

        def by_grpc(call: str, request: object, _: int) -> None:
            answer = getattr(client.api, call)(request)
            list(answer) if call.startswith("Export") else None

        def by_route(call: str, request: object, _: int) -> None:
            body = json_format.MessageToJson(request).encode()
            with urlopen(
                Request(f"{page}/api/{call}", body, {"Content-Type": "application/json"})
            ) as answer:
                answer.read()

        print("| Milliseconds | Command, from cold | gRPC | Route |\n|---|---|---|---|")
        for name, call, request, words in features:
            cells = [milliseconds(partial(by_command, words), range(3))]
            cells += [
                milliseconds(partial(way, call, request), range(6)) for way in (by_grpc, by_route)
            ]
            print(f"| {name} | {' | '.join(f'{cell:,.0f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    with reel_arguments(__doc__) as (reels, work), tempfile.TemporaryDirectory() as scratch:
        main(
            shutil.copytree(work / reels[-1].stem, Path(scratch, "index")),
            f"shot{reels[-1].stem}_55",
        )

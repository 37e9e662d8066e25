"""Precision and recall of a confidence of 0.5, and what a round of feedback gains."""

from pathlib import Path

import numpy as np
from common import average_precision, reel_arguments, relevant_shots

from shotsift.cli.connection import open_api
from shotsift.client.api import Api
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.evaluation.topics import read_topics

MARKED = 20
# Photographs of everyday life hardly show these, though nobody has checked each one.
ABSENT = (
    "volcanic eruption, astronaut, submarine, weather map, news studio, colour bars, tornado, "
    "military tank, rocket launch, polar bear and iceberg, parliament chamber, x-ray, wildfire, "
    "stock chart, riot police, coral reef, a surgeon in an operating room, a map of an election, "
    "octopus, particle accelerator"
).split(", ")


def ranking(api: Api, query: str, **options: object) -> list[str]:
    request = search_request(query, limit=1000, banks="default", **options)
    return [hit.shot_id for hit in api.Search(request).hits]


def measure(api: Api, reel: Path, kind: str) -> None:
    relevant, counts, gains = relevant_shots(reel.with_suffix(".qrels")), np.zeros(3), []
    for topic, query in read_topics(reel.with_suffix(f".{kind}.topics")).items():
        right, matches = relevant[topic], set(ranking(api, query, min_confidence=0.5))
        counts += len(matches & right), len(matches), len(right)
        first = ranking(api, query)
        marked = first[:MARKED]
        if rest := right - set(marked):
            like, unlike = ([s for s in marked if (s in right) == wanted] for wanted in (1, 0))
            second = [s for s in ranking(api, query, like=like, unlike=unlike) if s not in marked]
            gains.append([average_precision(order, rest) for order in (first[MARKED:], second)])
    before, after = np.mean(gains, axis=0)
    print(
        f"{reel.stem} {kind}: precision {counts[0] / counts[1]:.2f}, recall "
        f"{counts[0] / counts[2]:.2f}; unmarked mAP {before:.3f}, after feedback {after:.3f}"
    )


if __name__ == "__main__":
    with reel_arguments(__doc__) as (reels, work):
        for reel in reels:
            with open_api(Settings(data=work / reel.stem)) as api:
                for kind in ("single", "boolean"):
                    measure(api, reel, kind)
                found = [len(ranking(api, query, min_confidence=0.5)) for query in ABSENT]
                print(
                    f"{reel.stem}: {found.count(0)} of {len(found)} unlikely subjects have no match"
                )
                print(f"  and the others have {sum(found)} in all")

"""Measures what false marks hold back on real video, with a standing query for each subject.

The alerts are unchecked, and are taken in the order in which they were raised. A shot belongs to
the clip that holds its middle. A subject's unsure clips are left out.
"""

import argparse
import json
import shutil
import tempfile
from bisect import bisect_right
from collections import Counter
from pathlib import Path

import numpy as np
from alerts import raise_all, save_from_the_start
from common import indexed_moving

from shotsift.alerts.false_marks import false_mark, mark_like
from shotsift.app.querying import open_query_service
from shotsift.config.settings import Settings

FEW_MARKS, BUSY_ALERTS, DRAWS = 3, 10, 50


def mark_each_false_one(judged, snapshot) -> None:
    """Each false alert that gets through is marked at once."""
    counts = Counter()
    for alerts in judged:
        marks, false_clips, seen, true = [], set(), set(), set()
        for alert, clip, is_true in alerts:
            is_held = mark_like(alert, marks, snapshot) is not None
            kind = (
                "true" if is_true else "false, in a marked clip" if clip in false_clips else "false"
            )
            if marks:
                counts[kind, "all"] += 1
                counts[kind, "held"] += is_held
            if is_true:
                true.add(clip), seen.update([] if is_held else [clip])
            elif not is_held:
                marks.append(false_mark(alert, snapshot)), false_clips.add(clip)
        counts.update(marks=len(marks), clips=len(true), lost=len(true - seen))
    print(f"  {counts['marks']} marks; true clips lost: {counts['lost']} of {counts['clips']}")
    for kind in ("false, in a marked clip", "false", "true"):
        print(f"  later alerts held, {kind}: {counts[kind, 'held']} of {counts[kind, 'all']}")


def mark_a_few_blindly(judged, snapshot) -> None:
    """True alerts are marked too, as a careless user might."""
    random, left = np.random.default_rng(0), []
    for alerts in ([row[0] for row in rows] for rows in judged if len(rows) >= BUSY_ALERTS):
        for _ in range(DRAWS):
            order = [alerts[at] for at in random.permutation(len(alerts))]
            marks = [false_mark(alert, snapshot) for alert in order[:FEW_MARKS]]
            left.append(np.mean([not mark_like(a, marks, snapshot) for a in order[FEW_MARKS:]]))
    print(
        f"  after {FEW_MARKS} random marks on each of {len(left) // DRAWS} busy queries, "
        f"{np.mean(left):.0%} of the other alerts are still sent, and at worst {min(left):.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds moving/")
    parser.add_argument("--index", type=Path, help="an index of msra.mp4, to save making one")
    arguments = parser.parse_args()
    moving = arguments.data / "moving"
    labels = json.loads((moving / "msra.subjects.json").read_text())
    starts = [clip["start"] for clip in json.loads((moving / "msra.json").read_text())]
    with tempfile.TemporaryDirectory() as scratch:
        index = arguments.index or indexed_moving(arguments.data, Path(scratch))
        for least in (0.5, 0.3):
            copy = Path(shutil.copytree(index, Path(scratch, str(least))))
            with open_query_service(Settings(data=copy), dict) as service:
                save_from_the_start(service, labels, least)
                judged = {subject: [] for subject in labels}
                for alert in (alerts := raise_all(service, None)):
                    middle = (alert.hit.start_seconds + alert.hit.end_seconds) / 2
                    clip, truth = bisect_right(starts, middle) - 1, labels[alert.name]
                    if clip not in truth["unsure"]:
                        judged[alert.name].append((alert, clip, clip in truth["yes"]))
                stories = len({alert.story_id for alert in alerts})
                print(f"from confidence {least}: {len(alerts)} alerts in {stories} stories")
                mark_each_false_one(judged.values(), service.index.snapshot())
                mark_a_few_blindly(judged.values(), service.index.snapshot())


if __name__ == "__main__":
    main()

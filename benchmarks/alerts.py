"""Measures alerts' precision and recall by clip, with a standing query for each labelled subject.

The product's alerter runs over a copy of the index, as if every shot had just come, and waits for
every look. A shot belongs to the clip that holds its middle. A subject's unsure clips are left out.
"""

import argparse
import json
import shutil
import tempfile
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, nullcontext
from itertools import compress
from pathlib import Path
from unittest import mock

import numpy as np
from common import indexed_moving
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from shotsift.alerts.alerter import Alerter
from shotsift.api.service import QueryService
from shotsift.app.querying import open_query_service
from shotsift.config.settings import Settings
from shotsift.core.limits import GOOD_MATCH
from shotsift.query.look.queue import LookQueue
from shotsift.query.standing import StandingQueries
from shotsift.v1 import query_pb2 as pb

# A subject, and the number of a clip.
Pair = tuple[str, int]


class RecordingQueue(LookQueue):
    """Keeps the looks of the shots that were refused too."""

    def __init__(self, service: QueryService) -> None:
        super().__init__(service.engine.looks, wait_seconds=86_400)
        self.verdicts = {}

    def verdict(self, name, case, least):
        if found := super().verdict(name, case, least):
            self.verdicts[name, case.views[0].shot] = found
        return found


def save_from_the_start(
    service: QueryService, subjects: Iterable[str], least: float = GOOD_MATCH
) -> None:
    for subject in subjects:
        search = pb.SearchRequest(query=subject, min_confidence=least)
        service.SaveQuery(pb.SavedQuery(name=subject, search=search))
    with service.index.edit() as edit:
        for key, saved in edit.before.queries.items():
            query = pb.SavedQuery.FromString(saved.SerializeToString())
            query.since_micros = 0
            edit.put("query", key, query.SerializeToString())


def raise_all(service: QueryService, looks: LookQueue | None) -> list[pb.Alert]:
    log = service.alerts
    alerter = Alerter(service.index, log, StandingQueries(service.engine.planner, looks))
    while True:
        before = log.progress()
        alerter.step()
        if held := sum(shot.for_look for shot in log.progress().waiting):
            print(f"{held:,} shots wait for a look ", end="\r", flush=True)
            time.sleep(5)
        elif log.progress() == before:
            return list(log.latest())


def report(label: str, found: set[Pair], labels: dict[str, dict[str, list[int]]]) -> None:
    found = {(subject, clip) for subject, clip in found if clip not in labels[subject]["unsure"]}
    true = {(subject, clip) for subject, clips in labels.items() for clip in clips["yes"]}
    right = len(found & true)
    precision, recall = (right / max(len(some), 1) for some in (found, true))
    print(
        f"{label}: precision {precision:.3f}, recall {recall:.3f}, "
        f"F1 {2 * right / max(len(found) + len(true), 1):.3f} "
        f"({right} right of {len(found)} alerted, and {len(true)} true)"
    )


def cross_validated(rows: list[dict]) -> set[Pair]:
    """Gives the alerts of each subject by a rule that was fitted to the others' looks."""
    rows = [row for row in rows if row["label"] != "unsure"]
    scores = np.array([(logit(min(r["first"], 1 - 1e-9)), r["answers"][0][2]) for r in rows])
    right, subjects = [r["label"] == "yes" for r in rows], [r["subject"] for r in rows]
    # A false alert counts as 1.65 missed ones, as in the product's bias.
    model = LogisticRegression(C=10, class_weight={False: 1.65})
    alerts = cross_val_predict(model, scores, right, groups=subjects, cv=LeaveOneGroupOut())
    return {(row["subject"], row["clip"]) for row in compress(rows, alerts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds moving/")
    parser.add_argument("--work", type=Path, help="keep the index here between runs")
    parser.add_argument("--no-look", action="store_true", help="measure unchecked alerts only")
    parser.add_argument(
        "--thumbnails", action="store_true", help="look at thumbnails, as for an unrecorded feed"
    )
    parser.add_argument("--looks", type=Path, help="write every look here, as an object a line")
    arguments = parser.parse_args()
    moving = arguments.data / "moving"
    labels = json.loads((moving / "msra.subjects.json").read_text())
    starts = [clip["start"] for clip in json.loads((moving / "msra.json").read_text())]
    no_file = mock.patch("shotsift.footage.play.stills.intact_path", return_value=None)

    def clip_of(shot) -> int:
        return bisect_right(starts, (shot.start_seconds + shot.end_seconds) / 2) - 1

    with tempfile.TemporaryDirectory() as scratch:
        index = indexed_moving(arguments.data, arguments.work or Path(scratch))
        copy = Path(shutil.copytree(index, Path(scratch, "copy")))
        with (
            open_query_service(Settings(data=copy), dict) as service,
            closing(RecordingQueue(service)) as looks,
            no_file if arguments.thumbnails else nullcontext(),
        ):
            save_from_the_start(service, labels)
            started = time.monotonic()
            alerts = raise_all(service, None if arguments.no_look else looks)
            seconds, snapshot, rows = time.monotonic() - started, service.index.snapshot(), []
            for (subject, key), (confidence, look) in looks.verdicts.items():
                segment, row = snapshot.locate(key)
                clip = clip_of(segment.table.shot(row))
                truth = next((k for k, clips in labels[subject].items() if clip in clips), "no")
                answers = [[a.text, a.first_confidence, a.log_odds] for a in look.answers]
                facts = {"subject": subject, "clip": clip, "shot": key[1], "label": truth}
                sure = {"first": look.first_confidence, "confidence": confidence}
                rows.append(facts | sure | {"answers": answers})

    outcomes = Counter(pb.LookOutcome.Name(alert.hit.second_look.outcome) for alert in alerts)
    print(f"{len(rows):,} looks and {len(alerts):,} alerts in {seconds:.0f} s: {dict(outcomes)}")
    if rows:
        first = {(row["subject"], row["clip"]) for row in rows if row["first"] >= GOOD_MATCH}
        report("before the look", first, labels)
        report("cross-validated by subject", cross_validated(rows), labels)
    report("alerts", {(alert.name, clip_of(alert.hit)) for alert in alerts}, labels)
    if arguments.looks:
        arguments.looks.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    main()

"""Measures the CPU time of a page of stories, as the alert log fills with made-up alerts."""

import random
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from shotsift.alerts.directory import Directory
from shotsift.alerts.listing import list_stories
from shotsift.alerts.log import AlertLog
from shotsift.alerts.triage import Triage
from shotsift.storage.sqlite_catalog import SqliteCatalog
from shotsift.v1 import query_pb2 as pb

START = datetime(2026, 3, 4, tzinfo=UTC)
QUERIES = Directory({str(n): pb.SavedQuery(name=str(n)) for n in range(20)})
REQUESTS = {
    "newest": {},
    "one query": {"names": ["7"]},
    "a query on a channel": {"names": ["7"], "channels": ["3"]},
    "the first hour": {"until": START + timedelta(hours=1)},
    "false": {"is_false": True},
}


def add_stories(log: AlertLog, numbers: range) -> None:
    """One every 30 s, each of one alert."""
    alerts = [
        pb.Alert(
            name=str(random.randrange(20)),
            marked_false=number < 30,
            hit=pb.Hit(channel=str(number % 10), aired_at=START + timedelta(seconds=30 * number)),
        )
        for number in numbers
    ]
    log.append(log.progress(), log.progress(), alerts, lambda a: setattr(a, "story_id", a.alert_id))


def cpu_milliseconds(work, *arguments, times: int = 1) -> float:
    started = time.process_time()
    for _ in range(times):
        work(*arguments)
    return 1000 * (time.process_time() - started) / times


def main() -> None:
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        for count in (10_000, 100_000):
            path = Path(folder, str(count))
            with closing(AlertLog(SqliteCatalog(path))) as log:
                add_stories(log, range(count))
            with closing(AlertLog(SqliteCatalog(path))) as log:
                print(f"{count:,} stories: read in {cpu_milliseconds(log.latest):.0f} ms")
                first = cpu_milliseconds(list_stories, log, QUERIES, pb.ListStoriesRequest())
                print(f"  the first page, which indexes them: {first:.0f} ms")
                print(f"  the alerter catches up: {cpu_milliseconds(Triage(log).catch_up):.0f} ms")
                for name, fields in REQUESTS.items():
                    request = pb.ListStoriesRequest(**fields)
                    cost = cpu_milliseconds(list_stories, log, QUERIES, request, times=50)
                    print(f"  {name}: {cost:.2f} ms")


if __name__ == "__main__":
    main()

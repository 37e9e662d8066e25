"""What routine work costs at 1,000 sources and at 1,000,000, which lie in 50 segments or in 14,000.

Only the archive grows. Each row does the same work at each size: it finds the same number of
shots, or adds or removes the same files. growth_archive.py says what the archives hold. Figures are
CPU time, so other work on the machine matters little.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, redirect_stderr
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import common
import growth_archive as archive
import redis
from growth_archive import HOUR, LIVE_CHANNELS, Arrivals

sys.path.append(str(Path(__file__).parents[1] / "deploy" / "local"))
from clips import clip, index_files
from commands import main as command
from servers import Redis

from shotsift.app.querying import make_engine
from shotsift.app.status import read_status
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.index.store import Index
from shotsift.indexer.sealing import seal_tail
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.query.browse.concepts import ConceptTable
from shotsift.query.browse.listing import list_sources
from shotsift.query.browse.timeline import read_timeline
from shotsift.v1 import query_pb2 as pb

BAR = 3
NEW_FILES, REMOVED_PATHS, SEALS, REPEATS = 99, 20, 9, 21
# These do more work in a larger archive, and are shown for comparison.
UNBOUNDED = "(grows) "
# These parts need no copy of an archive.
ONLY_READ = "cold", "reading", "status"
# A row's name, which ends in its unit, and its figure.
Rows = Iterator[tuple[str, float]]


def cpu_ms(work: Callable[[], object]) -> float:
    """Counts every thread, and any process that ended meanwhile."""

    def now() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    started = now()
    work()
    return 1000 * (now() - started)


def usual_ms(work: Callable[[], object], repeats: int = REPEATS) -> float:
    work()
    return median(cpu_ms(work) for _ in range(repeats))


def searches() -> dict[str, pb.SearchRequest]:
    day = {"since": archive.END - 24 * HOUR, "until": archive.END}
    filters = {
        "--channel": {"channels": archive.RARE_CHANNEL},
        "--channel --since": {"channels": "channel 3", **day},
        "--since": day,
        "--folder": {"folders": archive.folder_of(0)},
        "--title": {"titles": archive.TITLE},
    }
    return {name: search_request("red", **options) for name, options in filters.items()}


def reading(settings: Settings) -> Rows:
    with open_index(settings) as index:
        engine = make_engine(settings, index, long_running=True)
        for name, request in searches().items():
            shots = engine.search(request).shots_searched
            yield f"Search {name} ({shots:,} shots), ms", usual_ms(partial(engine.search, request))
        for name, channels in ("no filter", ()), ("a channel's whole past", "channel 3"):
            search = partial(engine.search, search_request("red", channels=channels))
            yield f"{UNBOUNDED}Search, {name}, ms", usual_ms(search, 5)
        shots = iter(archive.some_shot_ids(index.snapshot(), 201))

        def find() -> object:
            return index.read(lambda snapshot: snapshot.find(pb.ShotRef(shot_id=next(shots))))

        yield "Finding a shot by its id, ms", usual_ms(find, 200)
        yield "The page's status, ms", usual_ms(partial(status, settings, index))
        yield from browsing(index)


def whole_status(settings: Settings) -> Rows:
    for name, options in ("shotsift status", ()), ("shotsift status --json", ("--json",)):
        run = partial(common.shotsift, "status", "--data", settings.data, *options)
        yield f"{UNBOUNDED * bool(options)}{name}, ms", cpu_ms(run)


def browsing(index: Index) -> Rows:
    snapshot, day = index.snapshot(), searches()["--since"]
    table = ConceptTable(snapshot, index.checked_path)
    for name, asked in {
        "a channel's day": {"channel": "channel 3", "since": day.since, "until": day.until},
        "a channel's latest shots": {"channel": "channel 3", "latest": True},
        "a folder": {"path": os.fsencode(archive.folder_of(0))},
        "the top folder": {"path": os.fsencode(archive.ROOT)},
    }.items():
        read = partial(read_timeline, pb.GetTimelineRequest(limit=50, **asked), snapshot, table)
        yield f"Timeline of {name}, ms", usual_ms(read, 5)
    for name, listing in ("files", pb.LISTING_FILES), ("channels", pb.LISTING_CHANNELS):
        read = partial(list_sources, pb.ListSourcesRequest(listing=listing), snapshot)
        yield f"Listing {name}, ms", usual_ms(read, 5)


def status(settings: Settings, index: Index) -> object:
    return read_status(settings, index, dict, brief=True)


def cold_search(settings: Settings) -> Rows:
    """A child's peak counts its parent's memory, so a small process starts the search."""
    launcher = (
        "import json, os, subprocess, sys;"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(json.dumps(os.wait4(child.pid, 0)[1:]))"
    )
    search = ["-m", "shotsift", "search", "red", "--channel", archive.RARE_CHANNEL]
    arguments = [sys.executable, "-c", launcher, sys.executable, *search, "--data", settings.data]
    failure, (user, system, kilobytes, *_) = json.loads(subprocess.check_output(arguments))
    assert not failure
    yield "A cold search's memory, MB", kilobytes / 1024
    yield "A cold search, ms", 1000 * (user + system)


def arriving(settings: Settings) -> Rows:
    """Every live channel gets shots before each call, and a new hour before each seal."""
    times: dict[str, list[float]] = {}
    with open_index(settings) as written, open_index(settings) as read:
        feeds, engine = Arrivals(written), make_engine(settings, read, long_running=True)
        calls = {
            "The page's status": partial(status, settings, read),
            "Search --channel --since": partial(engine.search, searches()["--channel --since"]),
        }
        for _ in range(SEALS):
            for when, change in ("as shots arrive", feeds.add_shots), ("after a seal", feeds.seal):
                for name, call in calls.items():
                    call()
                    change()
                    times.setdefault(f"{name} {when}, ms", []).append(cpu_ms(call))
    yield from ((name, median(some)) for name, some in times.items())


def sealing(settings: Settings) -> Rows:
    def seal() -> None:
        with index.edit() as edit:
            seal_tail(edit)

    times, blocks, server = [], [], redis.Redis.from_url(settings.redis)
    server.config_set("slowlog-log-slower-than", 0)
    server.config_set("slowlog-max-len", 100_000)
    with open_index(settings) as index:
        feeds = Arrivals(index)
        for _ in range(3 * SEALS):
            feeds.start_hour()
            feeds.add_shots(1000 // LIVE_CHANNELS)
            server.slowlog_reset()
            times.append(cpu_ms(seal))
            blocks.append(max(entry["duration"] for entry in server.slowlog_get(-1)) / 1000)
    yield "A seal of 1,000 shots, mean ms", sum(times) / len(times)
    yield "Redis's longest command in a seal, ms", median(blocks)


def housekeeping(settings: Settings) -> Rows:
    """Retention is on, and has nothing to remove."""
    with open_index(settings) as index:
        feeds = Arrivals(index)
        rounds = Housekeeping(replace(settings, keep_days=36_500), index, set)
        changes = {"": (feeds.add_shots, REPEATS), " after a seal": (feeds.seal, SEALS)}
        for when, (change, repeats) in changes.items():
            times = []
            for _ in range(repeats):
                change()
                rounds._round_at = 0
                started = time.thread_time()  # Its merges and scrubbing have threads of their own.
                rounds()
                times.append(1000 * (time.thread_time() - started))
            yield f"Housekeeping{when}, ms", median(times)
        for thread in rounds._threads.values():
            thread.join()


def indexing(settings: Settings, clips: list[Path]) -> Rows:
    def index() -> None:
        log = index_files(settings, *clips)
        assert not log.errors and log.frames_scored >= len(clips)

    yield f"Indexing {len(clips)} small files, ms", cpu_ms(index)


def removing(settings: Settings) -> Rows:
    def in_this_process() -> None:
        with redirect_stderr(io.StringIO()):
            assert not command([*remove, *paths[1::2]])

    with open_index(settings) as index:
        paths = archive.some_paths(len(index.snapshot().sources), 2 * REMOVED_PATHS)
    remove, name = (
        ["remove", "--yes", "--data", str(settings.data)],
        f"Removing {REMOVED_PATHS} paths",
    )
    yield f"{name}, ms", cpu_ms(partial(common.shotsift, *remove, *paths[::2], quiet=True))
    yield f"{name}, without Python's start, ms", cpu_ms(in_this_process)


def in_copy(part: Callable[[Settings], Rows], built: Path, *, in_redis: bool = False) -> Rows:
    with ExitStack() as stack:
        folder, url = Path(stack.enter_context(TemporaryDirectory(dir=built.parent))), ""
        if in_redis:
            url = stack.enter_context(Redis(folder / "redis")).url
        yield from part(archive.copied(built, folder / "data", url))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the archives are kept here between runs")
    parser.add_argument("parts", nargs="*", help="only these, such as reading or sealing")
    parser.add_argument("--sources", type=int, default=1_000_000, help="in the larger archive")
    parser.add_argument("--segments", type=int, default=14_000, help="as full hours would fill")
    arguments = parser.parse_intermixed_args()
    work, many = arguments.work.absolute(), arguments.sources
    sizes = {
        work / "1000": (1000, 0),
        work / f"{many}": (many, 0),
        work / f"{many}-{arguments.segments}": (many, arguments.segments),
    }
    for folder, size in sizes.items():
        archive.build(folder, *size)
    clips = [work / "clips" / f"{number}.mp4" for number in range(NEW_FILES)]
    for number, path in enumerate(clips):
        if not path.exists():
            clip(path, "red green", seed=number)
    parts = {
        "indexing": partial(indexing, clips=clips),
        "sealing": sealing,
        "housekeeping": housekeeping,
        "removing": removing,
        "cold": cold_search,
        "reading": reading,
        "arriving": arriving,
        "status": whole_status,
    }
    # Or the smaller archive would pay for the imports.
    rehearsals = {"indexing": partial(indexing, clips=clips[:2]), "removing": removing}
    print(f"| | 1,000 sources | {many:,} | Ratio | In {arguments.segments:,} segments | Ratio |")
    print("|---" * 6 + "|")
    for part in arguments.parts or parts:
        if part in rehearsals:
            list(in_copy(rehearsals[part], work / "1000"))
        if part in ONLY_READ:
            small, *large = (dict(parts[part](Settings(data=folder))) for folder in sizes)
        else:
            small, *large = (
                dict(in_copy(parts[part], folder, in_redis=part == "sealing")) for folder in sizes
            )
        for name, least in small.items():
            cells = [name, f"{least:,.2f}"]
            for figure in (each[name] for each in large):
                is_miss = figure > BAR * least and not name.startswith(UNBOUNDED)
                cells += f"{figure:,.2f}", f"{figure / least:.1f}" + ", a miss" * is_miss
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

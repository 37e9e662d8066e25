"""What the fault test does to either way of running shotsift, and what it checks afterwards."""

import itertools
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from clips import RATE, pictures_of
from deployment import eventually
from feeds import broadcast
from scores import records_of
from small_disk import fill
from talking import soundtrack, talk

from shotsift.app.storage import open_index
from shotsift.client import Client
from shotsift.core.records import aired_until_micros
from shotsift.index.records import EMBEDDINGS
from shotsift.runtime.supervisor import SHUTDOWN_SECONDS
from shotsift.storage.file_store import MissingFileError

# More than a segment, so that every video makes the indexer write files.
SHOTS_A_VIDEO = 18
LEASE_SECONDS = 3
_PART_SHOTS = 5
_PART_FRAMES = _PART_SHOTS * 2 * RATE
_MAX_HITS = 10_000


def endless_programme():
    """Gives a route whose every connection joins the programme wherever it has got to."""
    started = time.monotonic()

    @lru_cache(4)
    def part(number):
        return broadcast(_PART_SHOTS, clock=100 + number * _PART_FRAMES / RATE, seed=number + 1)

    def connect():
        for frame in itertools.count(round((time.monotonic() - started) * RATE)):
            time.sleep(max(0, started + frame / RATE - time.monotonic()))
            yield part(frame // _PART_FRAMES)[frame % _PART_FRAMES]

    return connect


def flip_a_byte(path):
    with path.open("r+b") as file:
        file.seek(at := path.stat().st_size // 2)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 0x40]))


def cut_short(path):
    """As an interrupted copy leaves it."""
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])


def delete(path):
    path.unlink()


def _has_every_layer(snapshot, source):
    wanted = {EMBEDDINGS, "text/speech", "text/screen"}
    shots = snapshot.shots_of(source.source_id) if snapshot.is_complete(source) else []
    return shots and all(wanted <= layers for _, layers in shots)


class Rig:
    """A fault is a method and its arguments. Subclasses say how to start and feed the services."""

    def __init__(self, folder, deployment, disk, chance):
        self.folder, self.deployment, self.disk, self.chance = folder, deployment, disk, chance
        deployment.environment |= {
            "SHOTSIFT_DATA": str(disk / "data"),
            "SHOTSIFT_HTTP_PORT": "0",
            "SHOTSIFT_LEASE_SECONDS": str(LEASE_SECONDS),
            "SHOTSIFT_SPEECH": "auto",
            "SHOTSIFT_SCREEN_TEXT": "on",
            "SECONDS_A_FRAME": "0.03",
        }
        self.replicas = {}
        self.videos = []
        self.events = Counter()
        self.slowest_stop_seconds = 0.0
        self._chosen = set()

    @staticmethod
    def victim_of(fault):
        """Gives the one service that a fault concerns, or None if it must come alone."""

    def begin(self, names):
        """Starts the services, and waits until there is a segment to search and to damage."""
        self.recover(names)
        self.feed()
        eventually(lambda: self.snapshot().files)

    def inflict(self, faults):
        """Inflicts them side by side. They meet a video on its way in."""
        self.feed()
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda fault: getattr(self, fault[0])(*fault[1:]), faults))
        for service in self.services():
            assert service.process.poll() is None, service.entries()[-3:]
        # Otherwise the next fault comes in the middle of the recovery.
        if self.chance.random() < 1 / 2:
            self.expect_to_catch_up()

    def sometimes(self, *case):
        """Is true the first time for each case, so that a short run has them all."""
        is_first = case not in self._chosen
        self._chosen.add(case)
        return self.chance.random() < 1 / 4 or is_first

    def new_video(self):
        colours = " ".join(["red green blue"] * (SHOTS_A_VIDEO // 3))
        sound = soundtrack(SHOTS_A_VIDEO, dict.fromkeys([0.5, 6, 12.5], "The vote was very close."))
        pictures = pictures_of(colours, seed=len(self.videos))
        return talk(self.folder / f"{len(self.videos)}.mp4", pictures, sound)

    def services(self, *names):
        return [service for name in names or self.replicas for service in self.replicas[name]]

    def snapshot(self):
        with open_index(self.deployment.settings) as index:
            return index.snapshot()

    def search(self, **options):
        with Client(self.searcher().address("grpc")) as client:
            return client.search("dog", **options)

    def pause(self):
        time.sleep(self.chance.uniform(0.05, 1.5))

    def add(self, name):
        self.replicas.setdefault(name, []).append(self.start(name))

    def kill(self, name):
        self.pause()
        assert self._take(name).stop(signal.SIGKILL) == -signal.SIGKILL
        self.add(name)

    def kill_models(self, name):
        """As the kernel does when memory runs out."""
        tasks = Path(f"/proc/{self.chance.choice(self.replicas[name]).process.pid}/task")

        def children():
            with suppress(FileNotFoundError, ProcessLookupError):  # A thread has ended.
                return " ".join(file.read_text() for file in tasks.glob("*/children")).split()

        self.pause()
        for child in children() or ():
            os.kill(int(child), signal.SIGKILL)
            self.events["models killed"] += 1

    def terminate(self, name):
        self.pause()
        self.expect_to_stop([self._take(name)])
        if not self.replicas[name]:
            self.add(name)

    def freeze(self, name):
        self.pause()
        self.freeze_process(self.chance.choice(self.replicas[name]).process, name)

    def freeze_process(self, process, name):
        is_long = self.sometimes("freeze", name) or self.chance.random() < 1 / 3
        self.events["freezes past the lease"] += is_long
        process.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 1 if is_long else self.chance.uniform(0.2, 1.5))
        process.send_signal(signal.SIGCONT)

    def fill_the_disk(self):
        self.expect_ready()
        fillers = []

        def is_noticed():
            # A merge that ends gives some room back.
            fillers.append(fill(self.disk))
            return any(writer.get("/readyz")[0] == 503 for writer in self.services(self.WRITER))

        is_noticed(), self.feed()
        eventually(is_noticed, 60)
        self.events["outages seen by the probes"] += 1
        self.expect_in_log("make room")
        assert self.search().hits
        stopped = self.stop_in_outage("disk", self.WRITER)
        for filler in fillers:
            filler.unlink()
        self.recover(stopped)

    def damage(self, case):
        self.expect_ready()
        backup, has_backup = self.folder / "backup", case == "with a backup"
        if has_backup:
            self.deployment.run("backup", backup)
        while not self._damage_a_file():
            pass
        eventually(lambda: "damaged" in " ".join(self.search().notes), 10)
        self.deployment.run(
            "verify", "--repair", *(["--backup", backup] if has_backup else ["--no-backup"])
        )
        # A backup lacks what was sealed after it.
        self.feed_again()
        assert "damaged" not in " ".join(self.search().notes)

    def expect_unready(self, *names):
        """A service that waits out an outage is unready, and is no reason for a restart."""
        for service in self.services(*names):
            eventually(lambda service=service: service.get("/readyz")[0] == 503, 60)
            assert service.get("/healthz")[0] == 200
        self.events["outages seen by the probes"] += 1

    def expect_in_log(self, cause):
        writers = self.services(self.WRITER)
        eventually(lambda: cause in str([writer.entries()[-10:] for writer in writers]), 10)

    def expect_ready(self):
        for service in self.services():
            assert service.wait_until_ready().get("/healthz")[0] == 200

    def expect_to_catch_up(self):
        """Services that say they are ready must be at work. A later restart would hide a hang."""
        now = time.time()

        def is_live_again():
            stretches = self.snapshot().live_sources.get("live", ())
            return any(aired_until_micros(stretch) > now * 1e6 for stretch in stretches)

        self.expect_ready()
        self.wait_for_videos()
        eventually(is_live_again)
        self.events["times caught up"] += 1

    def expect_to_stop(self, services, statuses=(0,)):
        for service in services:
            service.address("http")
            service.process.terminate()
        started = time.monotonic()
        for service in services:
            status = service.process.wait(started + SHUTDOWN_SECONDS - time.monotonic())
            assert status in statuses, service.entries()[-3:]
        self.slowest_stop_seconds = max(self.slowest_stop_seconds, time.monotonic() - started)
        self.events["SIGTERMs obeyed"] += len(services)

    def stop_in_outage(self, outage, *names):
        """Sometimes stops those services, or all. Gives the names of those that it stopped."""
        if not self.sometimes("stop", outage):
            return []
        names = names or [*self.replicas]
        self.events["SIGTERMs obeyed in an outage"] += len(self.services(*names))
        self.expect_to_stop([service for name in names for service in self.replicas.pop(name)])
        return names

    def recover(self, stopped=()):
        for name in stopped:
            self.add(name)
        self.expect_ready()

    def finish(self):
        """Checks the index against one that was made without a fault."""
        self.expect_to_catch_up()
        hits = self.search(limit=_MAX_HITS, channels="files").hits
        shots = len(self.videos) * SHOTS_A_VIDEO
        assert len({hit.shot_id for hit in hits}) == len(hits) == min(shots, _MAX_HITS)
        self.expect_to_stop(self.services())
        self.deployment.run("verify")
        spans = self._live_spans()
        assert all(one[1] < following[0] + 0.01 for one, following in itertools.pairwise(spans))
        self._compare_with_a_clean_run()
        return f"{shots} shots of files, none lost or doubled; {len(spans)} live, none doubled"

    def wait_for_videos(self):
        def lacking():
            snapshot = self.snapshot()
            whole = (s for s in snapshot.sources.values() if _has_every_layer(snapshot, s))
            paths = {place.path.decode() for source in whole for place in source.locations}
            return {*map(str, self.videos)} - paths

        try:
            eventually(lambda: not lacking(), 180)
        except AssertionError:
            raise AssertionError(f"these lack shots: {sorted(lacking())}") from None

    def _take(self, name):
        return self.replicas[name].pop(self.chance.randrange(len(self.replicas[name])))

    def _damage_a_file(self):
        """Gives False if a merge has replaced the file before any harm was done."""
        with open_index(self.deployment.settings) as index:
            names = sorted(index.snapshot().files)
            name = names[int(self.chance.random() * len(names))]
            harm = self.chance.choice([flip_a_byte, cut_short, delete])
            try:
                harm(index.files.local_path(name))
            except (FileNotFoundError, MissingFileError):
                return False
            verified = self.deployment.run("verify", status=None)
            is_in_use = name in index.snapshot().files
        assert not is_in_use or (verified.returncode == 1 and name in verified.stdout), verified
        return is_in_use

    def _live_spans(self):
        """Gives each live shot's start and end on air, in order."""

        def read(snapshot):
            for segment in snapshot.segments:
                for shot in map(segment.table.shot, range(segment.table.size)):
                    if (source := snapshot.sources[shot.source_id]).address:
                        began = source.aired_at.ToMicroseconds() / 1e6
                        yield began + shot.start_seconds, began + shot.end_seconds

        with open_index(self.deployment.settings) as index:
            return index.read(lambda snapshot: sorted(read(snapshot)))

    def _compare_with_a_clean_run(self):
        clean = self.folder / "clean"
        alone = {"SHOTSIFT_REDIS": "", "SHOTSIFT_DATA": str(clean), "SECONDS_A_FRAME": "0"}
        alone["SHOTSIFT_SEGMENT_SHOTS"] = "1024"
        arguments = "index", *self.videos, "--channel", "files"
        self.deployment.run(*arguments, seconds=180 + 3 * len(self.videos), **alone)
        settings = self.deployment.settings
        with (
            open_index(settings) as one,
            open_index(replace(settings, redis="", data=clean)) as two,
        ):
            ours, expected = one.snapshot(), records_of(two.snapshot())
            every = records_of(ours)
        assert len({record.key for record in every}) == len(every) == ours.shots
        of_files = [record for record in every if not ours.sources[record.key[0]].address]
        for record, wanted in zip(of_files, expected, strict=True):
            record.shot.ClearField("stored_micros"), wanted.shot.ClearField("stored_micros")
            assert (record.shot, record.thumbnail) == (wanted.shot, wanted.thumbnail)
            assert record.layers.keys() == wanted.layers.keys()
            for name, values in record.layers.items():
                # Each seal, merge and repair rounds a score by up to half a step.
                assert np.abs(values - wanted.layers[name]).max(initial=0) <= 3 / 255
        for bank, running in ours.ranges.items():
            scores = np.array([record.layers[bank] for record in every if bank in record.layers])
            assert running.shots == len(scores)
            # A shot that counted twice would add half a point to the average concept.
            assert abs(np.mean(running.total - scores.sum(axis=0, dtype=float))) < 0.1

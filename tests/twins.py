"""The same shots in a single index and in a spread one, each with its service."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from scores import bank, engine, registration, scored
from texts import caption

from shotsift.api.shards.routing import LocalRouting
from shotsift.api.shards.service import ShardedService
from shotsift.app.querying import make_service
from shotsift.app.spreading import spread
from shotsift.app.storage import open_index, open_shards
from shotsift.concepts.idf import IdfTable
from shotsift.core.errors import ShardUnavailableError
from shotsift.core.sharding import shard_of_source
from shotsift.indexer.service import Indexer
from shotsift.query.engine import SearchEngine
from shotsift.query.shards.routes import Routes, ShardGroup
from shotsift.query.standing import StandingQueries
from shotsift.v1.records_pb2 import Location

ANIMALS = bank("animals", "cat", "dog")
SIX = datetime(2026, 3, 4, 18, tzinfo=UTC)
CHANNELS = ("One", "ONE", "Two", "Three", "Four", "News", "")
LOOKS = ([9, 0, 0], [0, 9, 0], [0, 0, 9])


class Outages(LocalRouting):
    """The shards in `down` cannot be reached. `asked` has each shard that a call was sent to."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.down, self.asked = set(), []

    def groups(self, shards, count):
        (group,) = super().groups(shards, count)
        lost = tuple(shard for shard in group.shards if shard in self.down)
        groups = ShardGroup(tuple(s for s in group.shards if s not in lost)), ShardGroup(lost, self)
        return [group for group in groups if group.shards]

    def exchange(self, shards):
        raise ShardUnavailableError(shards, "its replica is down")

    def service(self, shard, count=None):
        self.asked.append(shard)
        if shard in self.down:
            raise ShardUnavailableError([shard], "its replica is down")
        return super().service(shard, count)


class Spread(ExitStack):
    """An index of so many shards. One shard is served as it is in a single process."""

    def __init__(self, settings, count):
        super().__init__()
        self.settings = replace(settings, allow_folders=(Path("/video"),), allow_removal=True)
        self.shards = self.enter_context(open_shards(self.settings, create=True))
        Indexer(self.shards.home).register(registration(ANIMALS))
        if count > 1:
            spread(settings, count)
        self.count = count
        self.api = self.replica()

    def replica(self):
        @contextmanager
        def open_shard(shard):
            with (
                open_index(self.settings, shard) as index,
                closing(make_service(self.settings, index, engine(index), dict)) as service,
            ):
                yield service

        home = self.enter_context(open_shard(0))
        if self.count == 1:
            return home
        self.routing = routing = self.enter_context(closing(Outages(home, open_shard)))
        routes, own = Routes(routing.groups, lambda n: routing.local(n).engine.served), home.engine
        whole = SearchEngine(home.index, own.planner, IdfTable(), 10**9, own.looks, routes)
        return self.enter_context(closing(ShardedService(routing, whole)))

    def store(self, shots):
        """Takes shots of one source."""
        index = self.shards[shard_of_source(shots[0].source, self.count)]
        Indexer(index, segment_shots=5).store(shots)

    def check(self, api=None, shards=None):
        """Raises the alerts of these shards, as a replica that has just been given them."""
        api, done = api or self.api, None
        for shard in range(self.count) if shards is None else shards:
            alerter = api.alerter(StandingQueries(api.engine.planner), shard)
            while done != (done := (shard, api.alerts.progress(shard))):
                alerter.step()


def airing(name, channel, minute, shots, path=None, **source):
    """Each of `shots` is (cat, dog, look). A score is high or low, so sealing keeps it exact."""
    if "address" not in source:
        place = Location(path=(path or f"/video/{name}.mp4").encode())
        source = {"fingerprint": name, "total_shots": len(shots), "locations": [place]} | source
    aired_at = None if minute is None else SIX + timedelta(minutes=minute)
    facts = {"channel": channel, "aired_at": aired_at, "duration_seconds": len(shots)}
    return [
        scored(
            number,
            (ANIMALS, [6 * cat - 3, 6 * dog - 3]),
            source=name,
            embedding=[LOOKS[look]],
            captions=[caption(number - 1, number, f"word {number}")] if dog else None,
            **{"locations": []} | facts | source,
        )
        for number, (cat, dog, look) in enumerate(shots, 1)
    ]


def random_airings(random, count, first=0):
    """Files and feeds. Some files air twice, under one path or two, and some have no air time."""
    contents = [
        [(random.random() < 0.6, random.random() < 0.5, random.randrange(3)) for _ in range(n)]
        for n in (2, 3, 4, 6)
    ]
    for number in range(first, first + count):
        name, content, channel = f"s{number}-", random.randrange(4), random.choice(CHANNELS)
        if channel and random.random() < 0.25:
            yield airing(name, channel, number, contents[content], address="udp://feed")
        else:
            path = f"/video/{random.choice('ab')}/{random.choice([content, name])}.mp4"
            minute = number if random.random() < 0.8 else None
            shots = airing(
                name, channel, minute, contents[content], path, fingerprint=f"f{content}"
            )
            for shot in shots:
                shot.source.seen_micros = number + 1
            yield shots


def five_channels(settings):
    """Each has a cat and then a dog. Of three shards, the last has Two and Three."""
    index = Spread(settings, 3)
    for at, channel in enumerate(CHANNELS[1:-1]):
        index.store(airing(channel, channel, at, [(1, 0, 0), (0, 1, 1)]))
    return index

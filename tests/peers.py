"""Searches shards as if other replicas served them. Every message goes through its bytes."""

from contextvars import Context

from shotsift.core.errors import ShardUnavailableError
from shotsift.query.engine import SearchEngine
from shotsift.query.shards.routes import Routes, ShardGroup
from shotsift.query.shards.serving import answer_steps


def copied(message):
    return type(message).FromString(message.SerializeToString())


class Replica:
    """It dies once it has given `answers` answers."""

    def __init__(self, engines, answers=10**9):
        self.engines, self.answers = engines, answers

    def exchange(self, shards, requests):
        context = Context()
        steps = answer_steps(map(copied, requests), lambda shard: self.engines[shard].served)
        try:
            while self.answers:
                self.answers -= 1
                yield copied(context.run(next, steps))
        finally:
            context.run(steps.close)
        raise ShardUnavailableError(shards, "it died")


def across(engines, peers):
    """Takes each shard's own engine, and its replica, or None if it is served here."""

    def groups(shards, count):
        shards = [*shards]
        return [
            ShardGroup(tuple(s for s in shards if peers[s] is peer), peer)
            for peer in dict.fromkeys(peers[shard] for shard in shards)
        ]

    home, routes = engines[0].served, Routes(groups, lambda shard: engines[shard].served)
    planner = engines[0].planner
    return SearchEngine(home.index, planner, home.idf, home.compile_from, home.looks, routes)


def from_afar(engine):
    return across([engine], [Replica([engine])])

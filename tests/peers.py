"""Searches shards as if other replicas served them. Every message goes through its bytes."""

from contextvars import Context
from types import SimpleNamespace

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

    def exchange(self, shards):
        context, requests = Context(), []
        steps = answer_steps(iter(requests.pop, None), lambda shard: self.engines[shard].served)

        def receive():
            if not self.answers:
                raise ShardUnavailableError(shards, "it died")
            self.answers -= 1
            return copied(context.run(next, steps))

        return SimpleNamespace(
            send=lambda request: requests.append(copied(request)),
            receive=receive,
            close=lambda: context.run(steps.close),
        )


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

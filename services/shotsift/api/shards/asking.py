"""Puts one call to several shards at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from shotsift.api.shards.routing import Routing
from shotsift.client.api import Api
from shotsift.core.errors import NotFoundError, ShardUnavailableError

T = TypeVar("T")
# A replica turns calls away when it has too many at once.
_THREADS = 8


@dataclass
class Answers(Generic[T]):
    """What each shard said, by its number."""

    given: dict[int, T] = field(default_factory=dict)
    not_found: dict[int, NotFoundError] = field(default_factory=dict)
    missing: dict[int, ShardUnavailableError] = field(default_factory=dict)


def ask_each(
    routing: Routing, count: int, shards: Iterable[int], call: Callable[[Api], T]
) -> Answers[T]:
    """Asks these shards of an index that has `count`. Any other error is raised."""

    def ask(shard: int) -> T:
        return call(routing.service(shard, count))

    with ThreadPoolExecutor(_THREADS, thread_name_prefix="shard-call") as threads:
        asked = {shard: threads.submit(copy_context().run, ask, shard) for shard in shards}
    answers = Answers[T]()
    for shard, answer in asked.items():
        try:
            answers.given[shard] = answer.result()
        except NotFoundError as error:
            answers.not_found[shard] = error
        except ShardUnavailableError as error:
            answers.missing[shard] = error
    return answers

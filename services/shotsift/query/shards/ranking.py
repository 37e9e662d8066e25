"""Merges the shards' first shots into one order, and asks each shard about its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.query.execute.top import first_in_order
from shotsift.query.shards.fan_out import FanOut
from shotsift.v1.query_pb2 import Hit, SearchResponse
from shotsift.v1.shards_pb2 import Airing, Chain, ShardAnswer, ShardStep

T = TypeVar("T")


class Ranking:
    """Its methods take positions in the merged order."""

    def __init__(self, fan_out: FanOut, shards: Sequence[int], step: ShardStep.Rank) -> None:
        self._fan_out = fan_out
        answers = fan_out.ask(ShardStep(shard=shard, rank=step) for shard in shards)
        self.coverage = [answer.coverage for answer in answers.values()]
        keys = np.frombuffer(b"".join(answer.keys for answer in answers.values())).reshape(-1, 3)
        counts = [len(answer.keys) // (3 * keys.itemsize) for answer in answers.values()]
        kept = first_in_order(keys, step.limit) if len(answers) > 1 else np.arange(len(keys))
        # As an `Ordering` gives them.
        self.keys = keys[kept]
        self.shards = np.array([*answers], np.int64).repeat(counts)[kept]
        self._own = kept - np.cumsum([0, *counts])[:-1].repeat(counts)[kept]
        # Where the last hit of the page before is now, if it is here.
        self.last: int | None = None
        for shard, answer in answers.items():
            if answer.HasField("last"):
                found = ((self.shards == shard) & (self._own == answer.last)).nonzero()[0]
                self.last = int(found[0]) if len(found) else None

    def looks_and_lengths(self, width: int) -> tuple[Floats, Doubles]:
        count = len(self.keys)
        looks, lengths = np.zeros((count, width), np.float32), np.zeros(count)
        for shard, answer in self._ask("compare", np.arange(count)).items():
            lengths[own := self.shards == shard] = np.frombuffer(answer.lengths)
            if answer.looks:  # A shard may have no embeddings at all.
                looks[own] = np.frombuffer(answer.looks, "<f4").reshape(-1, width)
        return looks, lengths

    def airings(self, positions: Sequence[int]) -> list[tuple[int, Airing]]:
        answers = self._ask("tell_apart", at := np.array(positions))
        found = self._in_turn(at, answers, lambda answer: answer.airings)
        return [*zip(self.shards[at].tolist(), found, strict=True)]

    def chains(self, positions: Rows) -> list[Chain]:
        answers = self._ask("chains", positions)
        return [*self._in_turn(positions, answers, lambda answer: answer.chains)]

    def hits(
        self, leaders: Rows, start: int, repeats: Rows
    ) -> tuple[SearchResponse, Iterator[Hit]]:
        """Gives a response with the leaders from `start` on, and apart from it the repeats."""
        earlier, later, repeated = map(
            self._own_by_shard, (leaders[:start], leaders[start:], repeats)
        )
        answers = self._fan_out.ask(
            ShardStep(
                shard=shard,
                page=ShardStep.Page(
                    leaders=earlier[shard] + later[shard],
                    skipped=len(earlier[shard]),
                    repeats=repeated[shard],
                ),
            )
            for shard in sorted({*earlier, *later, *repeated})
        )
        others = self._in_turn(repeats, answers, lambda answer: answer.repeats.hits)
        if len(answers) == 1:
            return next(iter(answers.values())).leaders, others
        hits = self._in_turn(leaders[start:], answers, lambda answer: answer.leaders.hits)
        is_good = any(answer.leaders.good_match for answer in answers.values())
        return SearchResponse(hits=hits, good_match=is_good), others

    def _ask(self, name: str, positions: Rows) -> dict[int, ShardAnswer]:
        steps = []
        for shard, own in self._own_by_shard(positions).items():
            steps.append(step := ShardStep(shard=shard))
            getattr(step, name).positions.extend(own)
        return self._fan_out.ask(steps)

    def _own_by_shard(self, positions: Rows) -> defaultdict[int, list[int]]:
        """Gives each shard's own positions for those of the shots that it has."""
        grouped = defaultdict(list)
        shards, owns = self.shards[positions].tolist(), self._own[positions].tolist()
        for shard, own in zip(shards, owns, strict=True):
            grouped[shard].append(own)
        return grouped

    def _in_turn(
        self,
        positions: Rows,
        answers: Mapping[int, ShardAnswer],
        items: Callable[[ShardAnswer], Sequence[T]],
    ) -> Iterator[T]:
        """Takes each position's item from its own shard's answer."""
        left = {shard: iter(items(answer)) for shard, answer in answers.items()}
        return (next(left[shard]) for shard in self.shards[positions].tolist())

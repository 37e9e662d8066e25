"""The shards that one request has reached, each at one moment."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from shotsift.core.errors import ShardUnavailableError
from shotsift.index.moves import hidden_by_shard
from shotsift.index.shot_refs import ref_of
from shotsift.index.snapshot import Snapshot
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.look.questions import View
from shotsift.query.plan.overview import merged
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.fan_out import FanOut
from shotsift.query.shards.missing import needed
from shotsift.v1.query_pb2 import SearchRequest
from shotsift.v1.shards_pb2 import Chain, ShardAnswer, ShardStep, ShotLook


class ShardLooks:
    """Has each shot looked at where its shard is served. It holds no snapshot."""

    def __init__(self, ask: Callable[[ShardStep], ShardAnswer]) -> None:
        self._ask = ask
        self._shards: dict[str, int] = {}

    def note(self, chains: Sequence[Chain], shards: Iterable[int]) -> None:
        """Takes the shard of each chain that is to be looked at."""
        for chain, shard in zip(chains, shards, strict=True):
            self._shards |= dict.fromkeys((shot.source_id for shot in chain.shots), shard)

    def __call__(self, view: View) -> ShotLook:
        step = ShardStep.Look(shot=ref_of(view.shot), texts=view.texts, sought=view.sought)
        try:
            return self._ask(ShardStep(shard=self._shards[view.shot[0]], look=step)).look
        except ShardUnavailableError as error:
            return ShotLook(refusal=str(error))


class OpenShards:
    def __init__(
        self, fan_out: FanOut, home: Snapshot, step: ShardStep.Open, looks: ShardLooks
    ) -> None:
        """`home` has what all shards share, such as the banks and the guide."""
        self.fan_out, self.home, self.looks = fan_out, home, looks
        self.count = step.shards or 1
        self.missing = sorted({*range(self.count)}.difference(fan_out.shards))
        answers = fan_out.ask(ShardStep(shard=shard, open=step) for shard in fan_out.shards)
        self._overviews = {shard: answer.overview for shard, answer in answers.items()}
        self.overview = merged([*self._overviews.values()])
        self.stamps = {shard: answer.moves for shard, answer in answers.items() if answer.moves}
        self._leaving = {shard: answers[shard].leaving for shard in self.stamps}

    def leave_out(self, shards: Iterable[int]) -> None:
        self.missing = sorted({*self.missing, *shards})

    def lacking(self, request: SearchRequest) -> list[int]:
        """Gives the missing shards that may have shots which pass the request's filters."""
        return needed(self.missing, request.channels, self.count)

    def filter_notes(
        self, request: SearchRequest, shot_filter: ShotFilter, bound: Mapping[int, ShardAnswer]
    ) -> list[str]:
        sources = [answer.sources for answer in bound.values()]
        # A channel whose shard is missing must not be called unknown.
        is_unsure = self.lacking(request) and not any(own.channels for own in sources)
        return [] if is_unsure else shot_filter.notes(sources)

    def newest_micros(self) -> list[int]:
        """Gives when each shard's newest shot was stored. One that is missing gets the latest."""
        known = self._overviews
        return [known.get(shard, self.overview).newest_micros for shard in range(self.count)]

    def bind(
        self, request: SearchRequest, plan: Plan | None, step: Callable[[int], ShardStep.Bind]
    ) -> dict[int, ShardAnswer]:
        search = SearchRequest()
        search.CopyFrom(request)
        del search.examples[:]
        there = [shard for shard in self.fan_out.shards if shard not in self.missing]
        steps = [ShardStep(shard=shard, bind=step(shard)) for shard in there]
        if any(self._leaving.values()):
            hidden = hidden_by_shard({shard: self._leaving.get(shard, {}) for shard in there})
            for each in steps:
                each.bind.hidden_sources.extend(hidden[each.shard])
        return self.fan_out.ask(steps, search, plan)

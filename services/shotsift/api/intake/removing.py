"""Stops requests, takes them off the list, and erases shots."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from shotsift.api.intake.adding import operators_error
from shotsift.api.intake.listing import ACTIVE, is_on
from shotsift.api.intake.targets import Target
from shotsift.core.allowance import Allowance
from shotsift.core.errors import BadInputError, BusyError, NotFoundError
from shotsift.core.records import present_locations
from shotsift.core.sharding import shard_of
from shotsift.index.shards import Shards, check_count
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.indexer.erasure import tidy_after_removal
from shotsift.indexer.service import Indexer
from shotsift.segmenter.live.resuming import source_id
from shotsift.storage.request_store import Requests, is_open
from shotsift.v1.intake_pb2 import Intake, RemoveSourceRequest, RemoveSourceResponse
from shotsift.v1.storage_pb2 import ChannelState


def requests_named(target: Target, intakes: Sequence[Intake]) -> list[Intake]:
    named = target.named(intakes)
    asked = [intake for intake in named if intake.id]
    operators = [intake for intake in named if not intake.id]
    if any(intake.state in ACTIVE for intake in asked) or (asked and not operators):
        return asked
    feeding = [intake for intake in intakes if intake.state in ACTIVE and target.is_fed_by(intake)]
    if operators or (feeding and not feeding[0].id):
        raise operators_error((operators or feeding)[0])
    if feeding:
        raise BadInputError(f"{target} is only a part of the request for {_name(feeding[0])}")
    raise NotFoundError(f"{target}: no request has asked for it")


def stop(requests: Requests, named: Sequence[Intake]) -> None:
    for request in filter(is_open, (requests[intake.id] for intake in named)):
        request.intake.state, request.address = Intake.STOPPED, ""


def check_ended(intakes: Sequence[Intake]) -> None:
    """Shots that were still coming would bring back what is erased."""
    for intake in intakes:
        if not intake.id:
            raise operators_error(intake)
        if intake.state in (Intake.WAITING, Intake.RUNNING):
            raise BadInputError(f"{_name(intake)} is still being read; stop it first")
    for intake in intakes:
        if intake.state == Intake.STOPPING:
            raise BusyError(f"{_name(intake)} is still stopping; try again in a moment")


def plan_erasure(
    request: RemoveSourceRequest,
    target: Target,
    allowance: Allowance,
    snapshot: IndexView,
    erased_shots: int = 0,
) -> tuple[set[str], RemoveSourceResponse]:
    """Returns the sources that would go, or raises if any may not.

    `erased_shots` are those that the request has erased from other shards.
    """
    chosen = target.sources(snapshot)
    sources = [snapshot.sources[i] for i in chosen]
    paths = [os.fsdecode(at.path) for source in sources for at in present_locations(source)]
    paths += [str(target.path)] if target.path else []
    addresses = {source.address for source in sources if source.address}
    if not (
        all(map(allowance.folders.holds, paths)) and all(map(allowance.hosts.holds, addresses))
    ):
        raise BadInputError(
            f"{target} has shots from folders or hosts that are not allowed, "
            "so only the operator can remove it"
        )
    answer = RemoveSourceResponse(
        sources=len(chosen),
        shots=sum(snapshot.shots_by_source[i] for i in chosen),
        sources_before=len(snapshot.sources),
        sources_with_copies=target.count_copies(snapshot, chosen),
    )
    if request.HasField("max_shots") and (shots := erased_shots + answer.shots) > request.max_shots:
        outcome = f"only {erased_shots:,} were removed" if erased_shots else "nothing was removed"
        raise BadInputError(
            f"{target} now has {shots:,} shots, not {request.max_shots:,}; {outcome}"
        )
    return chosen, answer


def erase(
    shards: Shards, request: RemoveSourceRequest, target: Target, allowance: Allowance
) -> RemoveSourceResponse:
    """Erases shard by shard. After a failure, the same request erases the rest."""
    answers = dict[Index, RemoveSourceResponse]()

    def choose(index: Index, snapshot: Snapshot) -> set[str]:
        """The last call is under the writers' lock, so the checks hold for what is removed."""
        check_count(snapshot, len(every))
        erased = sum(answer.shots for other, answer in answers.items() if other is not index)
        chosen, answers[index] = plan_erasure(request, target, allowance, snapshot, erased)
        return chosen

    for index in (every := [*shards]):
        Indexer(index).remove(partial(choose, index))
        if target.path and answers[index].sources_with_copies:
            Indexer(index).forget_files([os.fsencode(target.path)])
        tidy_after_removal(index)
    counts = "sources", "shots", "sources_before", "sources_with_copies"
    sums: dict[str, Any] = {
        name: sum(getattr(a, name) for a in answers.values()) for name in counts
    }
    return RemoveSourceResponse(**sums)


def bar_late_shots(shards: Shards, feed: Intake, states: Mapping[str, ChannelState]) -> None:
    """A feed's last source may still be in the queues, where no removal finds it."""
    for name in (name for name in states if is_on(name, feed)):
        last = source_id(name, states[name].progress.connection)
        with shards[shard_of(name, "", shards.count())].edit() as edit:
            if not (last in edit.before.sources or last in edit.before.removed):
                edit.put("removed", last, str(time.time_ns() // 1000).encode())


def _name(intake: Intake) -> str:
    return intake.channel if intake.kind == Intake.FEED else intake.source

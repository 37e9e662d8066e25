"""Leads a count of airtime through the shards."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shotsift.core.errors import BadInputError
from shotsift.core.zones import zone_named
from shotsift.query.collect.airtime_rows import add_rows
from shotsift.query.execute.filters import ShotFilter
from shotsift.query.execute.matcher import least_confidence
from shotsift.query.look.model import NoLookError
from shotsift.query.look.questions import Questions
from shotsift.query.look.sample import check_sample, moments_in
from shotsift.query.parse.language import Then, keywords
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.coverage import coverage_notes
from shotsift.query.shards.opened import OpenShards
from shotsift.v1.query_pb2 import AirtimeCheck, GetAirtimeRequest, GetAirtimeResponse, SearchRequest
from shotsift.v1.shards_pb2 import AirtimeCells, ShardStep


def airtime(request: GetAirtimeRequest, plan: Plan, shards: OpenShards) -> GetAirtimeResponse:
    search, shot_filter = request.search, ShotFilter(request.search, shards.home)
    zone_named(request.time_zone)  # So that it is refused even if no shard has shots.
    if isinstance(plan.root, Then):
        raise BadInputError("a sequence has no airtime; ask for each of its steps")
    response = GetAirtimeResponse(
        interpretation=plan.response.interpretation, notes=plan.response.notes
    )
    counted = None
    if plan.asked:
        # Examples that only refine a query change its order, and not what matches.
        terms = {keyword: plan.terms[keyword] for keyword, _ in keywords(plan.asked)}
        counted = replace(plan, root=plan.asked, terms=terms)
    bound = shards.bind(search, counted, lambda _: ShardStep.Bind(is_airtime=True))
    response.notes.extend(shards.filter_notes(search, shot_filter, bound))

    step = ShardStep.Tally(by_day=request.by_day, time_zone=request.time_zone)
    tallies = shards.fan_out.ask(ShardStep(shard=s, tally=step) for s in bound if bound[s].shots)
    cells = {shard: answer.cells for shard, answer in tallies.items()}
    if counted:
        coverage = [answer.coverage for answer in tallies.values()]
        shots = sum(answer.shots for answer in bound.values())
        response.notes.extend(coverage_notes(counted, coverage, shots, shards.overview))
    if counted and search.second_look:
        try:
            response.check.CopyFrom(_check(search, counted, cells, shards))
        except NoLookError as error:
            response.notes.append(f"the figures are unchecked: {error}")
    add_rows(response, [*cells.values()] or [AirtimeCells()])
    return response


def _check(
    search: SearchRequest, plan: Plan, cells: Mapping[int, AirtimeCells], shards: OpenShards
) -> AirtimeCheck:
    """Draws one sample from all the shards' matching seconds, end to end."""
    matching = {shard: own for shard, own in cells.items() if own.matched_shots}
    steps = [ShardStep(shard=shard, sample=ShardStep.Sample()) for shard in matching]
    if not (is_all := sum(own.matched_shots for own in cells.values()) <= search.second_look):
        starts = np.cumsum([0, *(own.matched_seconds for own in matching.values())])
        for moment in moments_in(starts[-1], search.second_look):
            at = starts[:-1].searchsorted(moment, "right") - 1
            steps[at].sample.moments.append(moment - starts[at])
        steps = [step for step in steps if step.sample.moments]
    answers = shards.fan_out.ask(steps)
    chains = [chain for answer in answers.values() for chain in answer.chains]
    shards.looks.note(chains, [shard for shard in answers for _ in answers[shard].chains])
    least = least_confidence(search, needs_matches=True)
    return check_sample(chains, Questions(plan, shards.home), least, shards.looks, is_all=is_all)

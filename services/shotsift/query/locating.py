"""Says where in a shot's frames each of a search's terms matched best."""

import math

import numpy as np

from shotsift.concepts.vectors import Locate
from shotsift.core.arrays import Bools, Floats
from shotsift.core.deadline import check_time
from shotsift.core.memory import memory_scope
from shotsift.core.patch_codes import PATCHES
from shotsift.index.joined import part_with
from shotsift.index.masks import masks_of
from shotsift.index.patches import PatchQueries
from shotsift.index.segment import Segment
from shotsift.index.view import IndexView
from shotsift.query.execute.matcher import Matcher
from shotsift.query.plan.extents import scored_on
from shotsift.query.plan.planner import Planner
from shotsift.query.terms.protocol import Shard
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Box

_SIDE = math.isqrt(PATCHES)
_HOT = 0.5


@memory_scope()
def locate_terms(
    request: pb.LocateTermsRequest, snapshot: IndexView, planner: Planner, locate: Locate
) -> pb.LocateTermsResponse:
    segment, row = place = snapshot.find(request.shot)
    plan, response = planner.plan(request.search, snapshot), pb.LocateTermsResponse()
    if plan.root is None:
        return response
    snapshot = part_with(segment.table.facts(row)[1], snapshot)
    matcher = Matcher(plan, Shard(snapshot, masks_of([place])), 0)
    rows = np.array([row])
    # `Matcher.read` would fill in unknown words with whatever counts against the shot.
    raw = {keyword: reader.read(segment, rows, {}) for keyword, reader in matcher.readers.items()}
    confidences = plan.confidences(raw, segment.frame_counts[rows])
    for (keyword, term), described in zip(plan.terms.items(), plan.response.terms, strict=True):
        check_time()
        if isinstance(found := scored_on(term, snapshot, place, locate), PatchQueries):
            location = _region(found, segment, row)
        else:
            location = pb.TermLocation(extent=found)
        location.term.CopyFrom(described)
        if not math.isnan(confidence := confidences[keyword].item()):
            location.confidence = confidence
        response.terms.append(location)
    return response


def _region(queries: PatchQueries, segment: Segment, row: int) -> pb.TermLocation:
    frames = queries.frame_scores(segment, np.array([row]))[0, 0]
    if np.isnan(frames).all():
        return pb.TermLocation(extent=pb.EXTENT_UNKNOWN)
    frame = int(np.nanargmax(frames))
    heat = heat_of(queries.patch_scores(segment, row, frame)[0])
    return pb.TermLocation(
        extent=pb.EXTENT_REGION, frame=frame, heat=heat.ravel().tolist(), box=box_of(heat)
    )


def heat_of(scores: Floats) -> Floats:
    """Scales a frame's patch scores from their median to their best, as (rows, columns).

    It smooths them, because the model keeps notes on the whole frame in stray, blank patches.
    """
    blur = np.eye(_SIDE) + (np.eye(_SIDE, k=1) + np.eye(_SIDE, k=-1)) / 2
    smooth = blur @ (scores - np.median(scores)).reshape(_SIDE, _SIDE) @ blur
    above = smooth.clip(min=0) + 1e-12
    heat: Floats = (above / above.max()).astype(np.float32)
    return heat


def box_of(heat: Floats) -> Box:
    """Bounds the hottest patch, and the hot ones that are joined to it."""
    region = heat == heat.max()
    while (grown := _with_neighbours(region) & (heat >= _HOT)).sum() > region.sum():
        region = grown
    rows, columns = region.nonzero()
    left, top, right, bottom = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    return Box(left=left / _SIDE, top=top / _SIDE, right=right / _SIDE, bottom=bottom / _SIDE)


def _with_neighbours(region: Bools) -> Bools:
    wide = np.pad(region, 1)
    return region | wide[2:, 1:-1] | wide[:-2, 1:-1] | wide[1:-1, 2:] | wide[1:-1, :-2]

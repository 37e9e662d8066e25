"""Tells planning what it must know of the shots, in one shard or in all."""

from collections.abc import Sequence

import numpy as np

from shotsift.core.errors import NotFoundError
from shotsift.index.joined import parts_of
from shotsift.index.masks import count_chosen, in_all
from shotsift.index.patches import PATCH_CODES
from shotsift.index.snapshot import Snapshot
from shotsift.index.view import IndexView
from shotsift.query.terms.coverage import has_text
from shotsift.v1.query_pb2 import PICTURE_AS_WHOLE, Example, ShotRef
from shotsift.v1.shards_pb2 import Overview, ShardStep

_COUNTS = "shots", "shots_set_aside", "shots_with_codes"


def may_be_crop(example: Example) -> bool:
    return (
        example.HasField("picture") and not example.wrong and example.picture_as != PICTURE_AS_WHOLE
    )


def questions_about(examples: Sequence[Example]) -> ShardStep.Open:
    return ShardStep.Open(
        examples=[example.shot for example in examples if not example.HasField("picture")],
        counts_codes=any(map(may_be_crop, examples)),
    )


def overview_of(snapshot: IndexView, asked: ShardStep.Open | None = None) -> Overview:
    """Do not change what it gives, as the snapshot may keep it."""
    if len(parts := parts_of(snapshot)) > 1:
        return merged([overview_of(part, asked) for part in parts])
    if overview_of not in snapshot.derived:
        snapshot.derived[overview_of] = _of_all_shots(parts[0])
    known: Overview = snapshot.derived[overview_of]
    if not (asked and (asked.examples or asked.counts_codes)):
        return known
    overview = Overview()
    overview.CopyFrom(known)
    for position, shot in enumerate(asked.examples):
        try:
            segment, row = snapshot.find(shot)
        except NotFoundError:
            continue  # Another shard may have it.
        shot_id, source_id, number, *_ = segment.table.facts(row)
        overview.examples.add(
            position=position,
            shot=ShotRef(source_id=source_id, shot_number=number, shot_id=shot_id.decode()),
            vector=segment.pooled_embeddings(np.array([row]), snapshot.embedding_width).tobytes(),
        )
    if asked.counts_codes:
        overview.shots_with_codes = count_chosen(
            {
                segment: in_all([mask, segment.mask_of(segment.messages.get(PATCH_CODES, ()))])
                for segment, mask in snapshot.every_shot.items()
            }
        )
    return overview


def merged(overviews: Sequence[Overview]) -> Overview:
    if len(overviews) == 1:
        return overviews[0]
    whole = Overview()
    for overview in overviews:
        whole.MergeFrom(overview)  # A flag holds if any shard has it.
    for name in _COUNTS:
        setattr(whole, name, sum(getattr(overview, name) for overview in overviews))
    for bank in [*whole.shots_by_bank]:
        whole.shots_by_bank[bank] = sum(o.shots_by_bank.get(bank, 0) for o in overviews)
    whole.newest_micros = max(overview.newest_micros for overview in overviews)
    return whole


def _of_all_shots(snapshot: Snapshot) -> Overview:
    return Overview(
        model=snapshot.model,
        embedding_width=snapshot.embedding_width,
        shots=snapshot.shots,
        shots_by_bank=snapshot.shots_by_bank,
        shots_set_aside=snapshot.sealed.shots_set_aside,
        newest_micros=snapshot.newest_micros,
        has_segments=bool(snapshot.segments),
        has_codes=PATCH_CODES in snapshot.layers,
        has_text=has_text(snapshot),
        is_unmigrated=bool(snapshot.sealed.unmigrated),
        is_damaged=bool(snapshot.damaged),
        is_salvaged=bool(snapshot.salvaged),
    )

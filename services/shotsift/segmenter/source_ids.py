"""Gives a file's airing its source id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import xxhash

from shotsift.core.airings import Airing, id_suffix, shared_id
from shotsift.segmenter.spans import ShotList
from shotsift.v1.records_pb2 import Source


@dataclass(frozen=True)
class Recipe:
    """All that decides a file's shots, beside its content."""

    programme: int
    shot_list: ShotList | None
    max_shot_seconds: float


def choose_source_id(
    update: Source,
    recipe: Recipe,
    airing: Airing,
    home: Source | None,
    same: Sequence[Source],
    is_whole: Callable[[Source], bool],
) -> str:
    """Returns an id that depends on the recipe and the airing, so that no two runs mix their shots.

    `home` is the airing's source. A whole one keeps its id, unless a shot list or new subtitles
    call for another.
    """

    def serves(source: Source) -> bool:
        has_subtitles = update.subtitles in ("", source.subtitles)
        return not recipe.shot_list and has_subtitles and is_whole(source)

    cutting = recipe.shot_list or float(recipe.max_shot_seconds)
    parts = repr((recipe.programme, cutting, update.subtitles))
    shared = f"{update.fingerprint}-{xxhash.xxh32_hexdigest(parts.encode())}"
    if home and (serves(home) or shared_id(home.source_id) == shared):
        return home.source_id
    shared = next((shared_id(source.source_id) for source in same if serves(source)), shared)
    taken = {source.source_id: Airing.of(source).key for source in same}
    for source_id, key in taken.items():
        if (shared_id(source_id), key) == (shared, airing.key):
            return source_id
    source_id = shared if airing == Airing() else shared + id_suffix(repr(airing.key))
    while source_id in taken:  # By an airing that has since been corrected.
        source_id = shared + id_suffix(source_id)
    return source_id

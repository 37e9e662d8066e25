"""Checks all that a saved HLS playlist names, before any of it is indexed.

Indexing reads only some of it. A clip, or the scoring of a new bank, may later read the rest,
such as a separate sound track, and is not confined.
"""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from shotsift.core.confinement import check_path
from shotsift.core.errors import BadInputError
from shotsift.media.fetching import Fetcher, file_chunks, local_path
from shotsift.media.hls_parts import PartFetcher
from shotsift.media.hls_playlist import is_playlist

# The deepest that is read: a playlist, its sound's playlist, and a variant of that.
_LEVELS = 3


def check_playlist(path: Path) -> None:
    """Does nothing for a file of any other kind."""
    with closing(file_chunks(path)) as chunks:
        if not is_playlist(next(chunks, b"")):
            return
    root = path.absolute().as_uri()
    _check_below(PartFetcher(Fetcher(str(path), root)), root, {}, _LEVELS)


def _check_below(
    fetcher: PartFetcher, address: str, variables: Mapping[str, str], levels: int
) -> None:
    try:
        playlist = fetcher.playlist(address, variables)
    except BadInputError:
        return  # Nothing else can read it either.
    for part in {part for segment in playlist.segments for part in segment.addresses}:
        _check(part)
    tracks = {track.address for v in playlist.variants for track in (*v.sounds, *v.subtitles)}
    for named in tracks | {variant.address for variant in playlist.variants}:
        _check(named)
        if levels > 1:
            _check_below(fetcher, named, playlist.variables, levels - 1)


def _check(address: str) -> None:
    """A saved playlist is never followed to any other kind of address."""
    if address.partition(":")[0].lower() == "file":
        check_path(local_path(address))

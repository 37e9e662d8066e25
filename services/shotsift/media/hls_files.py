"""Lists the files of a saved HLS playlist."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shotsift.core.confinement import check_path
from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text
from shotsift.media.fetching import local_path
from shotsift.media.hls_playlist import Playlist, parse_playlist


def video_files(path: Path) -> list[Path]:
    """Returns its variants' playlists and segments. A source's id depends on their order."""
    root = _read(path, {})
    variants = [_file(path, variant.address) for variant in root.variants]
    playlists = [
        root,
        *(_read(variant, root.variables) for variant in dict.fromkeys(variants[::-1])),
    ]
    segments = (s for playlist in playlists for s in playlist.segments if not s.is_missing)
    return [*variants, *(_file(path, segment.address) for segment in segments)]


def all_files(path: Path) -> list[Path]:
    """Returns all that it names, with sound, subtitles, keys and initialization sections."""
    root = _read(path, {})
    addresses = {*(variant.address for variant in root.variants), *root.other_playlists}
    playlists = [root]
    for address in addresses:
        with suppress(BadInputError):  # Reading the video will say if it matters.
            playlists.append(_read(_file(path, address), root.variables))
    for segment in (segment for playlist in playlists for segment in playlist.segments):
        addresses.update(segment.addresses)
    return [local_path(address) for address in addresses if address.startswith("file:")]


def _read(path: Path, imports: Mapping[str, str]) -> Playlist:
    return parse_playlist(str(path), read_text(path), path.absolute().as_uri(), imports)


def _file(playlist: Path, address: str) -> Path:
    if not address.startswith("file:"):
        raise BadInputError(f"{playlist}: a saved HLS playlist may name only files")
    check_path(path := local_path(address))
    return path

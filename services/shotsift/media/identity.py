"""Identifies a file by its content."""

import ctypes
import os
from pathlib import Path

import xxhash

from shotsift.core.confinement import check_path
from shotsift.core.errors import BadInputError
from shotsift.media.captions.sidecars import sidecars
from shotsift.media.discovery import member_files

_LIBC = ctypes.CDLL(None)
# From statx(2).
_AT_FDCWD, _STATX_BTIME, _STATX_BYTES, _BTIME_BYTES = -100, 0x800, 256, slice(80, 92)


def stamp(path: Path) -> str:
    """Returns a cheap hash that changes whenever the content may, even if its date is set back."""
    try:
        states = [member.stat() for member in (*member_files(path), *sidecars(path))]
    except OSError as error:
        raise _unreadable(path, error) from error
    facts = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
    return xxhash.xxh3_64_hexdigest(repr(facts).encode())


def inode(path: Path) -> str:
    """Returns a hash that survives a rename and that no copy has, or "" if there is no file."""
    try:
        state = path.stat()
    except OSError:
        return ""
    # A deleted file's number is soon used again, and `cp -p` gives the new file its date too.
    facts = state.st_dev, state.st_ino, state.st_mtime_ns, _birth(path)
    return xxhash.xxh3_64_hexdigest(repr(facts).encode())


def _birth(path: Path) -> bytes:
    """Gives when the file was made, or zeros if its disk does not say. Python's stat lacks it."""
    state = ctypes.create_string_buffer(_STATX_BYTES)
    _LIBC.statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, state)
    return state.raw[_BTIME_BYTES]


def fingerprint(path: Path) -> str:
    """Returns a hash of every byte, since an edit can be anywhere."""
    return _hash(path, member_files(path))


def subtitles_hash(path: Path) -> str:
    return _hash(path, found) if (found := sidecars(path)) else ""


def _hash(path: Path, members: list[Path]) -> str:
    digest = xxhash.xxh3_64()
    try:
        for member in members:
            check_path(member)
            with member.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
    except OSError as error:
        raise _unreadable(path, error) from error
    return digest.hexdigest()


def _unreadable(path: Path, error: OSError) -> BadInputError:
    member = Path(error.filename or path).name
    where = "" if member == path.name else f"{member}: "
    return BadInputError(f"{path}: {where}{error.strerror}")

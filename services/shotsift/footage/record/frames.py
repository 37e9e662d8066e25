"""The frames that each shot was scored on, kept so that they can be scored again or shown."""

from collections.abc import Sequence

from google.protobuf.message import DecodeError

from shotsift.core.airings import shared_id
from shotsift.core.errors import BadInputError
from shotsift.storage.checksums import DamagedFileError, with_checksum
from shotsift.storage.file_store import FileStore, MissingFileError
from shotsift.storage.layout import FRAMES_FOLDER, source_folder
from shotsift.v1.pipeline_pb2 import ShotFrames

_SHOTS_A_FOLDER = 1000


class KeptFrames:
    """Stores a file for each shot. Reading one leaves no copy in a bucket's cache."""

    def __init__(self, files: FileStore) -> None:
        self._files = files

    def put(self, source_id: str, shot_number: int, jpegs: Sequence[bytes]) -> None:
        content = with_checksum(ShotFrames(jpegs=jpegs).SerializeToString())
        self._files.put(_name(source_id, shot_number), content)

    def get(self, source_id: str, shot_number: int) -> list[bytes]:
        """Returns a shot's JPEG frames in time order, or none if they were not kept."""
        try:
            return read_frames(self._files, _name(source_id, shot_number))
        except MissingFileError:
            return []


def read_frames(files: FileStore, name: str) -> list[bytes]:
    """Reads a file of frames. Raises MissingFileError, or BadInputError if it is damaged."""
    try:
        return list(ShotFrames.FromString(files.read(name)).jpegs)
    except MissingFileError:
        raise
    except (DamagedFileError, DecodeError):
        raise BadInputError(f"{name}: the kept frames are damaged") from None


def _name(source_id: str, shot_number: int) -> str:
    folder = source_folder(FRAMES_FOLDER, shared_id(source_id))  # One set serves every airing.
    return f"{folder}/{shot_number // _SHOTS_A_FOLDER}/{shot_number}"

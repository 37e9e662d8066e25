"""The names of the files that shotsift stores. A store lists and deletes no other file."""

import re

from shotsift.core.errors import BadInputError

SEGMENTS_FOLDER, CHECKPOINTS_FOLDER, JOURNAL_FOLDER = "segments", "checkpoints", "journal"
FRAMES_FOLDER, RECORDINGS_FOLDER = "frames", "recordings"
FOLDERS = SEGMENTS_FOLDER, CHECKPOINTS_FOLDER, JOURNAL_FOLDER, FRAMES_FOLDER, RECORDINGS_FOLDER
RESERVE_FILE = "shotsift.reserve"
# Ends the name of a file until it is whole.
PARTIAL = ".partial"

# The id of a file, or of an unbroken run of a live channel.
SOURCE_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}|[0-9a-f]{19,20}")
_NAMES = (
    rf"{SEGMENTS_FOLDER}/[0-9a-f]{{32}}(-[0-9a-f]{{16}})?\.safetensors",
    rf"{CHECKPOINTS_FOLDER}/(00[0-9]{{10}}|id-[0-9a-f]{{32}}|base-[0-9]{{12}}-[0-9a-f]{{8}})",
    rf"{JOURNAL_FOLDER}/[0-9]{{20}}-[0-9a-f]{{8}}",
    rf"{FRAMES_FOLDER}/({SOURCE_ID.pattern})/[0-9]+/[0-9]+",
    rf"{RECORDINGS_FOLDER}/({SOURCE_ID.pattern})/[0-9]+/[0-9]+_-?[0-9]+_-?[0-9]+_[0-9]+",
)
_OURS = re.compile(rf"({'|'.join(_NAMES)})(\.[0-9a-f]{{8}}\{PARTIAL})?")


def is_ours(name: str) -> bool:
    return bool(_OURS.fullmatch(name))


def identity_file(index_id: str) -> str:
    """Returns the name of the file that marks a store as belonging to this index."""
    return f"{CHECKPOINTS_FOLDER}/id-{index_id}"


def source_folder(kind: str, source_id: str) -> str:
    """Returns a source's folder. It checks the id, which may come from a request."""
    if not re.fullmatch(r"[\w-]{1,128}", source_id, re.ASCII):
        raise BadInputError(f"{source_id[:128]!r} is not a source's id")
    return f"{kind}/{source_id}"

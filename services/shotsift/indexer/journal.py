"""A copy of each write to Redis that did not come through Kafka, kept until a checkpoint has it.

The catalog names each copy in the write itself. So a copy that it does not name is a lost write.
"""

import logging
import os
import time
from collections.abc import Iterator, Sequence

from google.protobuf.message import DecodeError

from shotsift.index.store import Edit, Index
from shotsift.storage.checksums import DamagedFileError, with_checksum
from shotsift.storage.file_store import MissingFileError
from shotsift.storage.layout import JOURNAL_FOLDER, PARTIAL
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.storage_pb2 import TailBatch


def write_journal(edit: Edit, messages: Sequence[ShotScores]) -> str:
    name = f"{JOURNAL_FOLDER}/{time.time_ns():020}-{os.urandom(4).hex()}"
    edit.new_files.append(name)
    edit.files.put(name, with_checksum(TailBatch(shots=messages).SerializeToString()))
    return name


def lost_writes(index: Index) -> Iterator[tuple[str, Sequence[ShotScores]]]:
    """Yields each journal file that the catalog lacks, with its messages, oldest first."""
    names = index.files.listing(JOURNAL_FOLDER).keys()
    for name in sorted(names - index.snapshot().journal.keys()):
        try:
            if not name.endswith(PARTIAL):
                yield name, TailBatch.FromString(index.files.read(name)).shots
        except MissingFileError:
            continue  # A checkpoint has it by now.
        except (DamagedFileError, DecodeError):
            logging.getLogger(__name__).error("%s is damaged, so its shots stay lost", name)
            yield name, ()

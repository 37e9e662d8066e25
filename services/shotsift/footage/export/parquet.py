"""Writes Parquet as a stream, a row group for each batch."""

import io
import math
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_REQUEST_MEMORY_BYTES
from shotsift.footage.export.columns import Columns

# Measured: what the writer holds for the footer, for each column of each row group.
_CHUNK_BYTES = 1000
_BUFFER_BYTES = 2**18


class _Outbox(io.RawIOBase):
    """Collects what is written until it is taken."""

    def __init__(self) -> None:
        self._content = io.BytesIO()

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        return self._content.write(data)

    def take(self) -> bytes:
        content, self._content = self._content, io.BytesIO()
        return content.getvalue()


def parquet_memory(columns: Columns, shots: int) -> int:
    """Estimates the memory for so many shots. Raises BadInputError past a request's limit."""
    batch = 2 * min(shots, columns.batch_shots) * columns.shot_bytes
    group = len(columns.schema) * _CHUNK_BYTES
    most = (MAX_REQUEST_MEMORY_BYTES - batch) // group * columns.batch_shots
    if shots > most:
        raise BadInputError(
            f"a file with these {len(columns.schema):,} columns holds at most {most:,} shots, not "
            f"{shots:,}; choose fewer banks or parts, or a shorter time"
        )
    return batch + group * math.ceil(shots / columns.batch_shots)


def parquet_pieces(schema: pa.Schema, batches: Iterable[pa.Table]) -> Iterator[bytes]:
    outbox = _Outbox()
    # A dictionary suits sealed scores, which have 256 levels, but not vectors.
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    facts = [name for name in flat if "/" not in name]
    # The writer makes four small writes for each column, which would each be a call of Python.
    sink = pa.BufferedOutputStream(pa.PythonFile(outbox, "w"), _BUFFER_BYTES)
    with sink:
        options = {"use_dictionary": flat, "write_statistics": facts, "write_batch_size": 2**14}
        with ParquetWriter(sink, schema, compression="zstd", **options) as writer:
            for batch in batches:
                writer.write_table(batch)
                del batch
                sink.flush()
                yield outbox.take()
    yield outbox.take()

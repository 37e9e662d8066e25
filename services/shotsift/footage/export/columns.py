"""The schema of a bulk export, and its rows. What is unknown is null."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DATA_PARTS, MAX_FRAMES_PER_SHOT
from shotsift.core.records import KIND_NAMES, all_text, said_text, screen_text
from shotsift.footage.export.scores import choose_scores, score_columns
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.view import IndexView
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Caption

_BATCH_BYTES = 128 * 2**20
_MOST_BATCH_SHOTS, _ROWS_AT_ONCE = 16_384, 256
# For a shot's facts and text, in the forms that they pass through.
_SHOT_BYTES = 4096

_TIMES = {"start": pa.float64(), "end": pa.float64()}
_SHOT = {
    "shot_id": pa.string(),
    "source_id": pa.string(),
    "shot_number": pa.int64(),
    "source": pa.string(),
    "channel": pa.string(),
    "title": pa.string(),
    **_TIMES,
    "aired_at": pa.timestamp("us", "UTC"),
    "frames": pa.int32(),
}
_WORD = {**_TIMES, "text": pa.string()}
_BOX = dict.fromkeys(("left", "top", "right", "bottom"), pa.float64())
_LINE = _WORD | {"track": pa.string(), "words": pa.list_(pa.struct(_WORD)), "box": pa.struct(_BOX)}
_TEXT = {
    "said": pa.string(),
    "screen_text": pa.string(),
    **dict.fromkeys(KIND_NAMES.values(), pa.list_(pa.struct(_LINE))),
}
_EMBEDDINGS = pa.list_(pa.list_(pa.float32()))


class Columns:
    def __init__(
        self,
        snapshot: IndexView,
        parts: Sequence[str],
        banks: Sequence[str],
        concepts: Sequence[str],
    ) -> None:
        """No `parts` means all. Raises BadInputError, or NotFoundError for a bank or a concept."""
        if unknown := set(parts) - set(DATA_PARTS):
            raise BadInputError(
                f"there is no part {min(unknown)[:200]!r}; choose {', '.join(DATA_PARTS)}"
            )
        self._parts = parts = parts or DATA_PARTS
        if (banks or concepts) and "scores" not in parts:
            raise BadInputError("banks and concepts choose among scores, which are left out")
        self._banks = choose_scores(snapshot, banks, concepts) if "scores" in parts else []
        self._plain = pa.schema(_SHOT | (_TEXT if "text" in parts else {}))
        scores = [(name, pa.float32()) for bank in self._banks for name in bank.names.values()]
        vectors = [("embeddings", _EMBEDDINGS)] if "embeddings" in parts else []
        self.schema = pa.schema([*self._plain, *vectors, *scores], {"model": snapshot.model})
        floats = len(scores) + len(vectors) * MAX_FRAMES_PER_SHOT * snapshot.embedding_width
        self.shot_bytes = _SHOT_BYTES + 4 * floats
        self.batch_shots = min(_MOST_BATCH_SHOTS, _BATCH_BYTES // self.shot_bytes)

    def table(self, hits: Sequence[Hit], places: Sequence[Place]) -> pa.Table:
        rows = [*map(self._row, hits, places)]
        arrays = pa.Table.from_pylist(rows, self._plain).columns
        if "embeddings" in self._parts:
            arrays.append(pa.chunked_array(_embeddings(places), _EMBEDDINGS))
        arrays += [column for bank in self._banks for column in score_columns(bank, places)]
        return pa.Table.from_arrays(arrays, schema=self.schema)

    def _row(self, hit: Hit, place: Place) -> dict[str, Any]:
        segment, at = place
        row = {
            "shot_id": hit.shot_id,
            "source_id": hit.source_id,
            "shot_number": hit.shot_number,
            "source": hit.source,
            "channel": hit.channel or None,
            "title": hit.title or None,
            "start": hit.start_seconds,
            "end": hit.end_seconds,
            "aired_at": hit.aired_at.ToMicroseconds() if hit.HasField("aired_at") else None,
            "frames": int(segment.frame_counts[at]) or None,
        }
        if "text" in self._parts:
            for kind, name in KIND_NAMES.items():
                if segment.message(TEXT_LAYERS[kind], at) is not None:
                    row[name] = [_line(line) for line in all_text(hit) if line.kind == kind]
                    is_seen = kind == TEXT_KIND_SCREEN
                    row |= (
                        {"screen_text": screen_text(hit)} if is_seen else {"said": said_text(hit)}
                    )
        return row


def _line(line: Caption) -> tuple[object, ...]:
    words = [(word.start_seconds, word.end_seconds, word.text) for word in line.words]
    box = tuple(getattr(line.place, side) for side in _BOX) if line.HasField("place") else None
    return line.start_seconds, line.end_seconds, line.text, line.track, words or None, box


def _embeddings(places: Sequence[Place]) -> Iterator[pa.Array]:
    """Gives each shot's unit vectors, one for each frame."""
    for at in range(0, len(places), _ROWS_AT_ONCE):
        some = places[at : at + _ROWS_AT_ONCE]
        shots: list[Floats | None] = [None] * len(some)
        for segment, positions, rows in by_segment(some):
            for layer in segment.embeddings:
                among, found = segment.find(layer, rows)
                frames, starts = layer.frames(found)
                for position, own in zip(
                    np.array(positions)[among], np.split(frames, starts[1:]), strict=False
                ):
                    shots[position] = own
        known = [shot for shot in shots if shot is not None] or [np.zeros((0, 1), np.float32)]
        frames = np.concatenate(known)
        edges = np.arange(len(frames) + 1, dtype=np.int32) * frames.shape[1]
        counts = [0, *(0 if shot is None else len(shot) for shot in shots)]
        yield pa.ListArray.from_arrays(
            np.cumsum(counts, dtype=np.int32),
            pa.ListArray.from_arrays(edges, pa.array(frames.ravel(), pa.float32())),
            mask=pa.array([shot is None for shot in shots]),
        )

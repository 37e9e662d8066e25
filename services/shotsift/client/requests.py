"""Builds a search request from plain Python values."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_RESULTS, FUSIONS, MAX_RESULTS, WEIGHTS
from shotsift.v1.query_pb2 import Fusion, SearchRequest, Selection, Weights

Folder = str | os.PathLike[str]


def search_request(
    query: str,
    *,
    fusion: str = FUSIONS[0],
    weights: str = WEIGHTS[0],
    limit: int = DEFAULT_RESULTS,
    channels: str | Sequence[str] = (),
    folders: Folder | Sequence[Folder] = (),
    since: datetime | None = None,
    until: datetime | None = None,
    banks: str | Sequence[str] = (),
    drop_unmatched: bool = False,
    min_similarity: float | None = None,
) -> SearchRequest:
    """A time without a zone is local, and a relative folder is under the working directory."""
    if fusion not in FUSIONS:
        raise BadInputError(f"there is no fusion {fusion!r}; choose from {', '.join(FUSIONS)}")
    if weights not in WEIGHTS:
        raise BadInputError(f"there are no weights {weights!r}; choose from {', '.join(WEIGHTS)}")
    if not 1 <= limit <= MAX_RESULTS:
        raise BadInputError(f"the limit must be from 1 to {MAX_RESULTS:,}, not {limit}")
    paths = [folders] if isinstance(folders, str | os.PathLike) else folders
    try:
        return SearchRequest(
            query=query,
            fusion=Fusion.Value(f"FUSION_{fusion.upper().replace('-', '_')}"),
            weights=Weights.Value(f"WEIGHTS_{weights.upper()}"),
            limit=limit,
            channels=[channels] if isinstance(channels, str) else channels,
            folders=[os.fsencode(os.path.realpath(path)) for path in paths],
            since=_timestamp(since),
            until=_timestamp(until),
            selection=Selection(
                banks=[banks] if isinstance(banks, str) else banks,
                drop_unmatched=drop_unmatched,
                min_similarity=min_similarity,
            ),
        )
    except UnicodeEncodeError as error:
        raise BadInputError("the query or a channel is not valid UTF-8 text") from error


def _timestamp(moment: datetime | None) -> Timestamp | None:
    if moment is None:
        return None
    timestamp = Timestamp()
    timestamp.FromDatetime(moment.astimezone(UTC))
    return timestamp

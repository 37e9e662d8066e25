"""Builds requests from plain Python values."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.client.results import Hit
from shotsift.core.errors import BadInputError
from shotsift.core.limits import (
    DEFAULT_RESULTS,
    FUSIONS,
    MAX_RESULTS,
    MAX_SECOND_LOOKS,
    ORDERS,
    PICTURE_AS,
    WEIGHTS,
)
from shotsift.core.records import KIND_NAMES
from shotsift.core.times import Time, read_time
from shotsift.v1.query_pb2 import (
    ORDER_UNSPECIFIED,
    Example,
    GetTranscriptRequest,
    PictureAs,
    SearchRequest,
    Selection,
    ShotRef,
)

Folder = str | os.PathLike[str]
# A hit, a shot's id, or a picture: its file's Path or its bytes.
Sample = Hit | str | os.PathLike[str] | bytes


class SearchOptions(TypedDict, total=False):
    """A search's options. A naive time is local, and a relative folder is under the working one."""

    fusion: str
    weights: str
    limit: int
    offset: int
    cursor: str
    order: str
    channels: str | Sequence[str]
    titles: str | Sequence[str]
    folders: Folder | Sequence[Folder]
    since: Time | None
    until: Time | None
    banks: str | Sequence[str]
    drop_unmatched: bool
    min_similarity: float | None
    min_confidence: float | None
    group_repeats: bool
    within_seconds: float
    second_look: int
    like: Sequence[Sample]
    unlike: Sequence[Sample]
    picture_as: str


class TranscriptOptions(TypedDict, total=False):
    """`start` and `end` are seconds of a source. A channel goes by `since` and `until` only."""

    channel: str
    since: Time | None
    until: Time | None
    start: float | None
    end: float | None
    programme: int
    kinds: str | Sequence[str]
    tracks: str | Sequence[str]


def search_request(query: str, **options: Unpack[SearchOptions]) -> SearchRequest:
    if unknown := options.keys() - SearchOptions.__optional_keys__:
        raise TypeError(f"a search has no option {min(unknown)!r}")
    limit, offset = options.get("limit", DEFAULT_RESULTS), options.get("offset", 0)
    if not 1 <= limit <= MAX_RESULTS:
        raise BadInputError(f"the limit must be from 1 to {MAX_RESULTS:,}, not {limit}")
    if not 0 <= offset < MAX_RESULTS:
        raise BadInputError(f"the offset must be from 0 to {MAX_RESULTS - 1:,}, not {offset}")
    if not 0 <= (looks := options.get("second_look", 0)) <= MAX_SECOND_LOOKS:
        raise BadInputError(f"a second look takes from 0 to {MAX_SECOND_LOOKS} shots, not {looks}")
    order = choice(options, "order", ORDERS)
    picture_as = choice(options, "picture_as", PICTURE_AS)
    with utf8_required("the query or a name"):
        return SearchRequest(
            query=query,
            fusion=choice(options, "fusion", FUSIONS),
            weights=choice(options, "weights", WEIGHTS),
            order=ORDER_UNSPECIFIED if order == "ORDER_SCORE" else order,
            limit=limit,
            offset=offset,
            cursor=options.get("cursor", ""),
            channels=listed(options.get("channels", ())),
            titles=listed(options.get("titles", ())),
            folders=[os.fsencode(os.path.realpath(p)) for p in listed(options.get("folders", ()))],
            since=timestamp(options.get("since")),
            until=timestamp(options.get("until")),
            selection=Selection(
                banks=listed(options.get("banks", ())),
                drop_unmatched=options.get("drop_unmatched", False),
                min_similarity=options.get("min_similarity"),
            ),
            min_confidence=options.get("min_confidence"),
            group_repeats=options.get("group_repeats", False),
            within_seconds=options.get("within_seconds", 0),
            second_look=looks,
            examples=[
                *(example(sample, False, picture_as) for sample in listed(options.get("like", ()))),
                *(
                    example(sample, True, picture_as)
                    for sample in listed(options.get("unlike", ()))
                ),
            ],
        )


def transcript_request(
    source: Hit | Folder | None, **options: Unpack[TranscriptOptions]
) -> GetTranscriptRequest:
    """Takes a hit for its source, a file's path, or None with a `channel`."""
    if unknown := options.keys() - TranscriptOptions.__optional_keys__:
        raise TypeError(f"a transcript has no option {min(unknown)!r}")
    if not 0 <= (programme := options.get("programme", 0)) < 2**16:
        raise BadInputError(f"a programme's number cannot be {programme}")
    kinds, names = listed(options.get("kinds", ())), [*KIND_NAMES.values()]
    with utf8_required():
        request = GetTranscriptRequest(
            channel=options.get("channel", ""),
            since=timestamp(options.get("since")),
            until=timestamp(options.get("until")),
            from_seconds=options.get("start"),
            to_seconds=options.get("end"),
            programme=programme,
            kinds=["TEXT_" + choice({"kind": kind}, "kind", names) for kind in kinds],
            tracks=listed(options.get("tracks", ())),
        )
    if isinstance(source, Hit):
        request.source_id = source.source_id
    elif source is not None:
        request.path = file_path(source)
    return request


@contextmanager
def utf8_required(what: str = "a name") -> Iterator[None]:
    """Explains protobuf's refusal of text with a lone surrogate, as a mangled argument has."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise BadInputError(f"{what} is not valid UTF-8 text") from error


def shot_ref(shot: Hit | str) -> ShotRef:
    if isinstance(shot, str):
        return ShotRef(shot_id=shot)
    return ShotRef(source_id=shot.source_id, shot_number=shot.shot_number)


def example(sample: Sample, wrong: bool, picture_as: PictureAs.ValueType) -> Example:
    if isinstance(sample, os.PathLike):
        sample = Path(sample).read_bytes()
    if isinstance(sample, bytes):
        return Example(picture=sample, wrong=wrong, picture_as=picture_as)
    return Example(shot=shot_ref(sample), wrong=wrong)


def choice(options: Mapping[str, Any], name: str, choices: Sequence[str]) -> Any:
    """Checks an option against its choices, and returns its value's name in query.proto."""
    if (chosen := options.get(name, choices[0])) not in choices:
        raise BadInputError(f"there is no {name} {chosen!r}; choose from {', '.join(choices)}")
    return f"{name}_{chosen}".upper().replace("-", "_")


def listed(value: Any) -> Sequence[Any]:
    return [value] if isinstance(value, str | bytes | os.PathLike | Hit) else value


def timestamp(moment: Time | None) -> Timestamp | None:
    if moment is None:
        return None
    message = Timestamp()
    message.FromDatetime(read_time(moment))
    return message


def file_path(path: Folder) -> bytes:
    """Makes it absolute. As in the index, a link to a file keeps its own name."""
    return os.fsencode(Path(path).parent.resolve() / Path(path).name)

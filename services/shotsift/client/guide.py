"""Builds the requests about the programme guide."""

import gzip
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from shotsift.client.requests import listed, timestamp, utf8_required
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_GUIDE_BYTES, MAX_REQUEST_BYTES
from shotsift.core.times import Time
from shotsift.v1 import query_pb2 as pb

# An XMLTV file's path, or its bytes.
GuideFile = str | os.PathLike[str] | bytes
# From a guide's channel to the index's.
Mappings = Mapping[str, str] | Iterable[tuple[str, str]]

_PIECE_BYTES = 2**20


def import_request(
    file: GuideFile | None,
    mappings: Mappings,
    channels: str | Sequence[str],
    language: str,
    time_zone: str,
) -> pb.ImportGuideRequest:
    pairs = mappings.items() if isinstance(mappings, Mapping) else mappings
    with utf8_required():
        return pb.ImportGuideRequest(
            content=b"" if file is None else _gzipped(file),
            mappings=[pb.ChannelMapping(guide_channel=a, channel=b) for a, b in pairs],
            channels=listed(channels),
            language=language,
            time_zone=time_zone,
        )


def sendable(request: pb.ImportGuideRequest) -> pb.ImportGuideRequest:
    if request.ByteSize() > MAX_REQUEST_BYTES:
        raise BadInputError(
            f"a server takes a guide of up to {MAX_REQUEST_BYTES >> 20} MiB, gzipped; "
            "split it, or run shotsift guide on the index itself"
        )
    return request


def remove_request(
    channels: str | Sequence[str], all_channels: bool, since: Time | None, until: Time | None
) -> pb.RemoveGuideRequest:
    with utf8_required():
        return pb.RemoveGuideRequest(
            channels=listed(channels),
            all_channels=all_channels,
            since=timestamp(since),
            until=timestamp(until),
        )


def _gzipped(file: GuideFile) -> bytes:
    packed, size = io.BytesIO(), 0
    try:
        with io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as given:
            piece = given.read(_PIECE_BYTES)
            is_packed = piece.startswith(b"\x1f\x8b")
            target = packed if is_packed else gzip.GzipFile(None, "wb", 3, packed)
            while piece:
                if (size := size + len(piece)) > MAX_GUIDE_BYTES:
                    raise BadInputError(
                        f"the guide is over the limit of {MAX_GUIDE_BYTES >> 20:,} MiB"
                    )
                target.write(piece)
                piece = given.read(_PIECE_BYTES)
            if not is_packed:
                target.close()
    except OSError as error:
        raise BadInputError(f"{os.fsdecode(file)}: {error.strerror}") from error
    if not size:
        raise BadInputError("the guide is empty")
    return packed.getvalue()

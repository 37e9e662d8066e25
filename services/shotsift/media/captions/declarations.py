"""Reads what a transport stream's programme table says of its subtitles."""

from collections.abc import Iterator

from shotsift.media.transport import Listed

# EN 300 468, 6.2.43 and 6.2.48: each entry is a language, a type and a page.
_TELETEXT_TAGS, _ENTRY_BYTES = (0x46, 0x56), 5
_SUBTITLE_PAGE_TYPES = (2, 5)
_DVB_SUBTITLES_TAG = 0x59
_DVB_TTML = (0x7F, b"\x20")
_ARIB_CAPTIONS = ((0xFD, b"\x00\x08"), (0xFD, b"\x00\x12"))
_SCTE_27_TYPE = 0x82


def teletext_languages(stream: Listed) -> dict[int, str]:
    """Returns the languages of the subtitle pages, by numbers such as 0x888."""
    return {
        (entry[3] & 7 or 8) << 8 | entry[4]: _language(entry[:3])
        for entry in _teletext_entries(stream)
        if entry[3] >> 3 in _SUBTITLE_PAGE_TYPES
    }


def is_teletext(stream: Listed) -> bool:
    return any(tag in _TELETEXT_TAGS for tag, _ in stream.descriptors)


def has_subtitles(stream: Listed) -> bool:
    """Returns whether a stream has teletext or DVB subtitles."""
    return bool(teletext_languages(stream)) or _has(stream, _DVB_SUBTITLES_TAG, b"")


def unread_format(stream: Listed) -> str:
    """Returns the name of the stream's format if it is subtitles that are not read."""
    if any(_has(stream, *mark) for mark in _ARIB_CAPTIONS):
        return "ARIB"
    if _has(stream, *_DVB_TTML):
        return "DVB TTML"
    return "SCTE 27" if stream.stream_type == _SCTE_27_TYPE else ""


def _has(stream: Listed, tag: int, start: bytes) -> bool:
    return any(own == tag and body.startswith(start) for own, body in stream.descriptors)


def _teletext_entries(stream: Listed) -> Iterator[bytes]:
    for tag, body in stream.descriptors:
        for at in range(0, len(body) - 4 if tag in _TELETEXT_TAGS else 0, _ENTRY_BYTES):
            yield body[at : at + _ENTRY_BYTES]


def _language(code: bytes) -> str:
    return code.decode().lower() if code.isalpha() else "und"

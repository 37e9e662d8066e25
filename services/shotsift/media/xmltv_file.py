"""Streams an XMLTV file's channels and programmes, in memory that does not grow with it."""

import codecs
import gzip
import html
import io
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_GUIDE_BYTES, MAX_NAME_CHARACTERS

_PIECE = 2**18
# Expat reads an unfinished tag again with each piece.
_MOST_TAG_BYTES = 2**21
_MOST_DEPTH = _MOST_NAMES = 32
# XMLTV's own DTD, which some guides carry, declares far fewer.
_MOST_ATTRIBUTES = 256
_NAME_TAGS = {"channel": "display-name", "programme": "title"}
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]{1,40})["']""")


@dataclass
class Entry:
    """A channel with its display names, or a programme with its titles."""

    tag: str
    line: int
    attributes: dict[str, str]
    # Each with its language.
    names: list[tuple[str, str]] = field(default_factory=list)


def read_entries(content: bytes, take: Callable[[Entry], None]) -> None:
    """Takes XML, or gzip of it. Raises BadInputError."""
    reader, size = _Reader(take), 0
    try:
        for piece in _text_of(content):
            check_time()
            if (size := size + len(piece)) > MAX_GUIDE_BYTES:
                raise BadInputError(f"the guide is over the limit of {MAX_GUIDE_BYTES >> 20:,} MiB")
            reader.parser.Parse(piece, False)
            if size - reader.parser.CurrentByteIndex > _MOST_TAG_BYTES:
                reader.refuse(f"a tag or comment is over {_MOST_TAG_BYTES >> 20} MiB long")
        reader.parser.Parse(b"", True)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadInputError("the guide is not a whole gzip file") from None
    except expat.ExpatError as error:
        raise BadInputError(f"the guide is not whole, well-formed XML: {error}") from None


def _text_of(content: bytes) -> Iterator[bytes]:
    """Yields it as UTF-8, since expat lacks encodings such as GBK and Shift JIS."""
    file = io.BytesIO(content)
    stream = gzip.GzipFile(fileobj=file) if content.startswith(b"\x1f\x8b") else file
    declared, encoding = _DECLARED.match(head := stream.read(256)), "utf-8-sig"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif declared:
        encoding = declared[1].decode()
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding)
        piece = text.read(_PIECE).lstrip()
        while piece:
            yield piece.encode()
            piece = text.read(_PIECE)
    except LookupError:
        raise BadInputError(f"the guide's encoding {encoding!r} is not known") from None
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise BadInputError(
            f"the guide is not {name} text; give its true encoding in <?xml encoding=...?>"
        ) from None


class _Reader:
    def __init__(self, take: Callable[[Entry], None]) -> None:
        self._take = take
        self._depth = self._attributes = 0
        self._entry: Entry | None = None
        # Those of the name that is being read.
        self._language: str | None = None
        self._text = ""
        # It opens no DTD or other file, as it has no handler for those.
        self.parser = parser = expat.ParserCreate("utf-8", intern=None)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = lambda *_: self.refuse("it declares an entity")
        parser.AttlistDeclHandler = self._count_attribute
        parser.SkippedEntityHandler = lambda name, _: self._add(html.unescape(f"&{name};"))

    def refuse(self, cause: str) -> None:
        raise BadInputError(
            f"the guide is not XMLTV: line {self.parser.CurrentLineNumber}: {cause}"
        )

    def _count_attribute(self, *_: object) -> None:
        self._attributes += 1
        if self._attributes > _MOST_ATTRIBUTES:
            self.refuse("it declares too many attributes")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth = depth = self._depth + 1
        if depth == 3:
            if (entry := self._entry) and tag == _NAME_TAGS[entry.tag]:
                self._language, self._text = attributes.get("lang", ""), ""
                self.parser.CharacterDataHandler = self._add
        elif depth == 2 and tag in _NAME_TAGS:
            self._entry = Entry(tag, self.parser.CurrentLineNumber, attributes)
        elif depth == 1 and tag != "tv":
            self.refuse(f"it starts with <{tag[:40]}>, not <tv>")
        elif depth > _MOST_DEPTH:
            self.refuse("its elements are nested too deeply")

    def _add(self, text: str) -> None:
        if len(self._text) < 8 * MAX_NAME_CHARACTERS:
            self._text += text

    def _end(self, _: str) -> None:
        self._depth = depth = self._depth - 1
        if depth == 2 and self._language is not None and self._entry:
            name = " ".join(self._text.split())[:MAX_NAME_CHARACTERS]
            if name and len(self._entry.names) < _MOST_NAMES:
                self._entry.names.append((self._language, name))
            self._language = self.parser.CharacterDataHandler = None
        elif depth == 1 and self._entry:
            self._take(self._entry)
            self._entry = None

"""Turns a subtitle file's bytes into text."""

import re
from collections.abc import Sequence

from shotsift.media.captions.languages import CODE_PAGES

_USUAL = """cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257
    cp874 cp932 cp949 cp950 gb18030""".split()
# What the same languages were saved as outside Windows.
_KIN = {"cp1250": "iso8859_2", "cp1251": "koi8_r", "cp1253": "iso8859_7"}
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# Only UTF-16 and UTF-32 put zeros between the digits of a time.
_WIDE_DIGITS = re.compile(rb"\d\0{1,3}[\d:.]\0")
_LETTER = re.compile(rb"[A-Za-z\x80-\xff]")
# Older encodings seldom make a letter of UTF-8 by chance.
_LETTERS_A_STRAY_BYTE = 3


def decode(data: bytes, tags: Sequence[str]) -> tuple[str, str]:
    """Returns the text, and its encoding if that is a guess. A language in `tags` settles it."""
    if _WIDE_DIGITS.search(data):
        return data.decode(_detect(data, _WIDE), errors="replace"), ""
    data = data.replace(b"\0", b"")
    text = data.decode(errors="replace")
    strays = len(text) - len(valid := data.decode(errors="ignore"))
    if len(valid) - len(valid.encode("ascii", "ignore")) >= _LETTERS_A_STRAY_BYTE * strays:
        return text, ""
    pages = next((CODE_PAGES[tag] for tag in tags if tag in CODE_PAGES), _USUAL)
    # The lines that tell encodings apart come first, and plain words then show the language.
    lines = filter(_LETTER.search, re.split(rb"[\x01-\x1f]", data))
    sample = b" ".join(sorted(lines, key=bytes.isascii))
    encoding = _detect(sample, [*pages, *(_KIN[page] for page in pages if page in _KIN)])
    return data.decode(encoding, errors="replace"), encoding if len(pages) > 1 else ""


def _detect(data: bytes, choices: Sequence[str]) -> str:
    import chardet

    found = chardet.detect(
        data, include_encodings=choices, no_match_encoding=None, compat_names=False
    )
    if found["encoding"] is None:
        raise ValueError("its encoding is not known; save it as UTF-8")
    return found["encoding"]

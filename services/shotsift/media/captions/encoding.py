"""Turns a subtitle file's bytes into text."""

from collections.abc import Sequence

from shotsift.media.captions.languages import CODE_PAGES

# The commonest come first, since a few lines often read equally well in several.
_USUAL = "cp1252 cp1250 cp1251 cp1254 cp1253 cp1255 cp1256 gb18030 cp950 cp932 cp949 cp874".split()


def decode(data: bytes, tags: Sequence[str]) -> tuple[str, str]:
    """Returns the text, and its encoding if that is a guess. A language in `tags` settles it."""
    from charset_normalizer import from_bytes

    pages = next((CODE_PAGES[tag] for tag in tags if tag in CODE_PAGES), _USUAL)
    if b"\0" in data:
        order, sample = ["utf_32", "utf_16", "utf_16_le", "utf_16_be", "utf_8"], data
    else:
        # Times and numbers would drown out the lines that tell encodings apart.
        sample = b" ".join(line for line in data.splitlines() if not line.isascii())
        order = ["utf_8", *pages]
    readings = from_bytes(sample, cp_isolation=order, threshold=1, preemptive_behaviour=False)
    by_name = {name: reading for reading in readings for name in reading.could_be_from_charset}
    if not (fitting := [name for name in order if name in by_name]):
        raise ValueError("its encoding is not known; save it as UTF-8")
    # Other text is hardly ever valid UTF-8 by chance.
    encoding = "utf_8" if fitting[0] == "utf_8" else min(fitting, key=by_name.__getitem__)
    is_guess = encoding in pages and len(pages) > 1
    return data.decode(encoding, errors="replace"), encoding if is_guess else ""

"""Decodes the text of DVB's tables, by ETSI EN 300 468, annex A."""

import re
import unicodedata

# By the text's first byte. Big5 is given as a part of ISO 10646, so it is coded like that.
_CODECS = {n: f"iso8859-{n + 4}" for n in range(0x01, 0x0C) if n != 0x08} | {
    0x11: "utf-16-be",
    0x12: "euc-kr",
    0x13: "gb2312",
    0x14: "utf-16-be",
    0x15: "utf-8",
}
_ISO_8859_PARTS = {bytes([0x10, 0, n]): f"iso8859-{n}" for n in range(1, 16) if n != 12}
# The default table is ISO 6937 with a euro sign. Here it is from 0xA0, with a row for each 16.
_DEFAULT_TABLE = dict(
    enumerate(
        " ¡¢£€¥\0§¤‘“«←↑→↓"  # noqa: RUF001
        "°±²³×µ¶·÷’”»¼½¾¿"  # noqa: RUF001
        "\0\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\0\u030a\u0327\0\u030b\u0328\u030c"
        "―¹®©™♪¬¦\0\0\0\0⅛⅜⅝⅞"
        "ΩÆĐªĦ\0ĲĿŁØŒºÞŦŊŉ"
        "ĸæđðħıĳŀłøœßþŧŋ\0",
        0xA0,
    )
)
_ACCENT_AND_LETTER = re.compile("([\u0300-\u036f])(.)")
_LINE_BREAKS = str.maketrans("\x8a\ue08a", "  ")


def decode_text(coded: bytes) -> str:
    """Gives one line, without control codes. Text in an unknown table gives nothing."""
    if not coded or coded[0] >= 0x20:
        # An accent comes before its letter.
        text = _ACCENT_AND_LETTER.sub(r"\2\1", coded.decode("latin-1").translate(_DEFAULT_TABLE))
    elif codec := _ISO_8859_PARTS.get(coded[:3]):
        text = coded[3:].decode(codec, "replace")
    elif codec := _CODECS.get(coded[0]):
        text = coded[1:].decode(codec, "replace")
    else:
        return ""
    words = unicodedata.normalize("NFC", text.translate(_LINE_BREAKS)).split()
    return "".join(filter(str.isprintable, " ".join(words))).strip()

"""Names the documents that are often given in place of a video."""

import re

# Enough to get past an XML declaration and a comment or two.
SNIFF_BYTES = 1024
_DASH = re.compile(rb"<(\w+:)?MPD[\s>]")
_HTML = re.compile(rb"<(!doctype html|html)[\s>]", re.IGNORECASE)


def markup_cause(head: bytes) -> str:
    """Returns why a source that starts so is no video, or "" if it may be one."""
    if not head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return ""
    if _DASH.search(head):
        return "it is a DASH manifest, which is not read; give an HLS playlist, or use ffmpeg"
    return "it is a web page; give the address of the stream itself" if _HTML.search(head) else ""

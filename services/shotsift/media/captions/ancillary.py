"""Finds captions in the ancillary data of an MXF file: SMPTE ST 436."""

import re
from collections.abc import Callable
from typing import Any

import av

from shotsift.media.captions.cues import Decoder

CODEC = "smpte_436m_anc"
# Each starts with a packet's two identifiers, its length, and the mark of its content.
_CAPTIONS = re.compile(rb"\x61\x01.\x96\x69.{5}(?:\x71.{4})?\x72(.)", re.DOTALL)
_TELETEXT = re.compile(rb"\x43\x02.\x51\x15", re.DOTALL)


class Ancillary(Decoder):
    """Gives `read` the `cc_data` of each caption distribution packet: SMPTE ST 334-2."""

    def __init__(
        self, read: Callable[[bytes, float], None], unread: Callable[[str, str], None]
    ) -> None:
        self._read, self._unread = read, unread

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        data = bytes(packet)
        if found := _CAPTIONS.search(data):
            self._read(data[found.end() : found.end() + 3 * (found[1][0] & 0x1F)], seconds)
        if _TELETEXT.search(data):
            self._unread("OP-47", "there is no decoder for teletext in MXF")

"""Notices which CEA-708 caption services carry text. It does not decode them."""

from collections.abc import Iterator

_START, _MORE = 0b111, 0b110
_EXTENDED_SERVICE = 7
# How many bytes follow each command from 0x80 to 0x9F.
_PARAMETERS = [0] * 8 + [1] * 6 + [0, 0, 2, 3, 2, 0, 0, 0, 0, 4] + [6] * 8
_WIDE_CHARACTER = 0x18


class Dtvcc:
    def __init__(self) -> None:
        # When each service first had text.
        self.services: dict[int, float] = {}
        self._packet = b""

    def read(self, triples: bytes, seconds: float) -> None:
        for at in range(0, len(triples) - 2, 3):
            kind = triples[at] & 0b111
            if kind == _START:
                self._packet = triples[at + 1 : at + 3]
            elif kind == _MORE and self._packet:
                self._packet += triples[at + 1 : at + 3]
            if self._packet and len(self._packet) == 2 * (self._packet[0] & 0x3F or 64):
                for service, block in _blocks(self._packet[1:]):
                    if service not in self.services and _has_text(block):
                        self.services[service] = seconds
                self._packet = b""


def _blocks(data: bytes) -> Iterator[tuple[int, bytes]]:
    while len(data) > 1 and data[0] >> 5:
        service, size, start = data[0] >> 5, data[0] & 0x1F, 1
        if service == _EXTENDED_SERVICE:
            service, start = data[1] & 0x3F, 2
        yield service, data[start : start + size]
        data = data[start + size :]


def _has_text(block: bytes) -> bool:
    at = 0
    while at < len(block):
        code = block[at]
        if 0x80 <= code < 0xA0:
            at += _PARAMETERS[code - 0x80]
        elif code > 0x20 or code == _WIDE_CHARACTER:
            return True
        elif 0x10 <= code < 0x20:
            at += 1 if code < 0x18 else 2
        at += 1
    return False

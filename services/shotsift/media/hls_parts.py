"""Fetches what an HLS playlist names, and decrypts it."""

from collections.abc import Mapping

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES
from shotsift.media.fetching import Fetcher
from shotsift.media.hls_playlist import Key, MediaSegment, Playlist, is_playlist, parse_playlist

_MAX_SEGMENT_BYTES = 512 * 2**20
# Each subtitle track may have a key of its own.
_KEYS_KEPT = 32


class UnreadableError(BadInputError):
    """What was fetched is in a form that is not read, so fetching it again will not help."""


class PartFetcher:
    """Raises BadInputError for any part that cannot be read."""

    def __init__(self, fetcher: Fetcher, limit: int = _MAX_SEGMENT_BYTES) -> None:
        self.fetcher, self._name, self._limit = fetcher, fetcher.name, limit
        self._keys: dict[str, bytes] = {}

    def playlist(
        self, address: str, imports: Mapping[str, str], content: bytes | None = None
    ) -> Playlist:
        """Takes the `content` if the fetcher has just fetched it."""
        content = content or self.fetcher.content(address, MAX_TEXT_FILE_BYTES)
        if not is_playlist(content):
            raise BadInputError(f"{self._name}: not an HLS playlist")
        text = content.decode("utf-8-sig", errors="replace")
        playlist = parse_playlist(self._name, text, self.fetcher.address, imports)
        for segment in playlist.segments:
            if segment.key and segment.key.method != "AES-128":
                raise UnreadableError(f"{self._name}: it is protected with {segment.key.method}")
        return playlist

    def header(self, segment: MediaSegment) -> bytes:
        """Returns the initialization section that a demuxer must read before this segment."""
        if not segment.header:
            return b""
        address, span, key = segment.header
        content = self.fetcher.content(address, self._limit, span)
        # Some packagers put the key's tag first, and still leave this section in the clear.
        is_clear = content[4:8] == b"ftyp"
        return content if is_clear else self._decrypted(content, key, segment.sequence)

    def content(self, segment: MediaSegment) -> bytes:
        content = self.fetcher.content(segment.address, self._limit, segment.span)
        return self._decrypted(content, segment.key, segment.sequence)

    def _decrypted(self, content: bytes, key: Key | None, sequence: int) -> bytes:
        if not key:
            return content
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        if key.address not in self._keys:
            self._keys = dict([*self._keys.items()][-_KEYS_KEPT:])
            self._keys[key.address] = self._key(key.address)
        try:
            mode = modes.CBC((int(key.iv, 16) if key.iv else sequence).to_bytes(16))
            decryptor = Cipher(algorithms.AES128(self._keys[key.address]), mode).decryptor()
            padded = decryptor.update(content) + decryptor.finalize()
            return padded[: -padded[-1]]
        except (ValueError, OverflowError, IndexError):
            raise UnreadableError(f"{self._name}: a segment cannot be decrypted") from None

    def _key(self, address: str) -> bytes:
        try:
            return self.fetcher.content(address, 2**20)
        except BadInputError as error:
            cause = str(error).removeprefix(f"{self._name}: ")
            raise BadInputError(f"{self._name}: its key cannot be fetched: {cause}") from None

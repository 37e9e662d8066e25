"""Says which shard of an index a source belongs in."""

import xxhash

from shotsift.v1.records_pb2 import Source

HOME_SHARD = 0
MOST_SHARDS = 128
# Inside the home shard's store or backup, it has a folder for each other shard.
SHARDS_FOLDER = "shards"


def shard_of(channel: str, fingerprint: str, shards: int) -> int:
    """Hashes the channel in any case, or the fingerprint if there is no channel.

    This is the jump consistent hash of Lamping and Veach. When shards are added, a source stays
    where it is or moves to a new shard, and never to another old one. Stored indexes depend on it.
    """
    name = channel.casefold() or fingerprint
    state = xxhash.xxh3_64_intdigest(name.encode(errors="replace"))
    shard, jump = 0, 0
    while jump < shards:
        shard = jump
        state = (state * 2862933555777941757 + 1) % 2**64
        jump = ((shard + 1) << 31) // ((state >> 33) + 1)
    return shard


def shard_of_source(source: Source, shards: int) -> int:
    return shard_of(source.channel, source.fingerprint, shards)

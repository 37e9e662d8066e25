"""How one query replica is reached by the others."""

import secrets
from dataclasses import dataclass, field
from typing import Self

# The service that replicas offer each other, beside the public one.
PEER_SERVICE = "shotsift.v1.ShardService"
EXCHANGE, PING = "Exchange", "Ping"
# The metadata of a call, and of an error that the replica itself reports.
KEY, SHARD, COUNT, ERROR = (f"shotsift-{name}" for name in ("key", "shard", "count", "error"))
PING_MILLISECONDS = 1_000


def new_key() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True)
class ReplicaName:
    """What a replica tells its consumer group.

    It answers only callers who know its key. So the token alone reaches no single shard, and
    whatever takes over the address of a dead replica is not mistaken for it.
    """

    address: str
    key: str = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        address, _, key = text.partition("/")
        return cls(address, key)

    def text(self) -> str:
        return f"{self.address}/{self.key}"

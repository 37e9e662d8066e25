"""The catalog: the index's small, changing part, as a key-value store with revisions."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

# None deletes the key.
Changes = dict[str, bytes | None]


@dataclass(frozen=True)
class Update:
    revision: str
    changes: Changes
    # Whether `changes` is the whole catalog, in place of whatever the reader held.
    is_whole: bool


@dataclass
class Transaction:
    changes: Changes = field(default_factory=dict)
    # Set by the commit, if anything changed.
    revision: str = ""


class Catalog(Protocol):
    """One object serves one thread at a time. Any number of processes may share the store."""

    def changes_since(self, revision: str) -> Update:
        """Returns what changed after `revision`, as of one moment. It never waits for a writer.

        Gives the whole catalog for "", and for a revision that the store has lost or forgotten.
        """

    def get(self, key: str) -> bytes | None:
        """Returns one value, for a reader that has no use for the rest."""

    def transaction(self) -> AbstractContextManager[Transaction]:
        """Waits until no one else writes, then yields a transaction for the caller to fill.

        All of it is stored or none of it. After a RetryError, it may be either.
        """

    def close(self) -> None: ...

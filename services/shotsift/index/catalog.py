"""The catalog: the index's small, changing part, as a key-value store with revisions."""

from contextlib import AbstractContextManager
from typing import Protocol

# None deletes the key.
Changes = dict[str, bytes | None]


class Catalog(Protocol):
    """One object serves one thread at a time. Any number of processes may share the store."""

    def changes_since(self, revision: int) -> tuple[int, Changes]:
        """The newest revision and what changed after `revision`, as of one moment.

        Revision 0 is the empty catalog. Never waits for a writer.
        """

    def transaction(self) -> AbstractContextManager[Changes]:
        """Waits until no one else writes, then yields a dict for the caller to fill.

        On a clean exit all of it is durable. On an error or a crash none of it is stored.
        """

    def close(self) -> None: ...

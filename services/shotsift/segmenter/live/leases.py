"""Shares channels between segmenters, so that exactly one reads each."""

import math
import time
import uuid
from collections.abc import Callable, Mapping, Set

import xxhash

from shotsift.storage.lease_store import LeaseStore

# A lease is renewed this many times in its length.
_ROUNDS = 10


class Leases:
    """Holds leases. A member is dead once its heartbeat stands still, so clocks need not agree."""

    def __init__(
        self,
        lease_store: LeaseStore,
        lease_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.member = uuid.uuid4().hex
        self.round_seconds = lease_seconds / _ROUNDS
        self._lease_store = lease_store
        self._lease_seconds = lease_seconds
        self._clock = clock
        self._last_round = clock()
        self._beats = 0
        self._has_resigned = False
        # For each other member, its last heartbeat and for how long that has stood still.
        self._silence: dict[str, tuple[bytes, float]] = {}

    def holds(self, entries: Mapping[str, bytes], channel: str) -> bool:
        return entries.get(f"lease/{channel}") == self.member.encode()

    def round(self, wanted: Set[str], busy: Set[str]) -> set[str]:
        """Renews the leases, and returns this member's fair share of the `wanted` channels.

        The `busy` channels are still being read, so their leases are kept until that ends.
        """
        group = xxhash.xxh32_hexdigest(repr(sorted(wanted)).encode())
        with self._lease_store.edit() as (entries, changes):
            if self._has_resigned:
                return set()
            self._beats += 1
            changes[f"member/{self.member}"] = f"{group} {self._beats}".encode()
            others = self._living(entries)
            changes |= {f"member/{dead}": None for dead in self._silence.keys() - others.keys()}
            peers = 1 + sum(beat.startswith(group.encode()) for beat in others.values())

            mine = sorted(name for name in wanted if self.holds(entries, name))
            free = sorted(
                name
                for name in wanted - set(mine)
                if entries.get(f"lease/{name}", b"").decode() not in others
            )
            # Channels that are being read come first, which matters after the catalog is wiped.
            available = sorted([*mine, *free], key=lambda name: name not in busy)
            chosen = set(available[: math.ceil(len(wanted) / peers)])
            changes |= {f"lease/{name}": self.member.encode() for name in chosen.difference(mine)}
            for key, holder in entries.items():
                name = key.removeprefix("lease/")
                if holder == self.member.encode() and name not in chosen | busy:
                    changes[key] = None
        return chosen

    def resign(self) -> None:
        """Lets others take over at once. No later round takes a lease again."""
        self._has_resigned = True
        with self._lease_store.edit() as (entries, changes):
            changes[f"member/{self.member}"] = None
            changes |= {
                key: None for key, holder in entries.items() if holder == self.member.encode()
            }

    def _living(self, entries: Mapping[str, bytes]) -> dict[str, bytes]:
        # An outage silences everyone, so it does not count.
        now = self._clock()
        passed, self._last_round = min(now - self._last_round, 2 * self.round_seconds), now
        beats = {
            key.removeprefix("member/"): beat
            for key, beat in entries.items()
            if key.startswith("member/") and key != f"member/{self.member}"
        }
        before, self._silence = self._silence, {}
        for member, beat in beats.items():
            last_beat, silent = before.get(member, (None, 0.0))
            self._silence[member] = beat, silent + passed if beat == last_beat else 0.0
        return {
            m: beat for m, (beat, silent) in self._silence.items() if silent < self._lease_seconds
        }

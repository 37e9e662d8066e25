"""The programme guide. It is one file beside the segments, which the key meta/guide names."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from shotsift.core.arrays import Bools, Rows
from shotsift.core.folding import fold, without_accents
from shotsift.index.files import ArrayDict
from shotsift.index.intervals import intersection, union
from shotsift.storage.checksums import checked
from shotsift.storage.file_store import FileStore, read_error

_NEVER = 2**62
_REMEMBERED_TEXTS = 1024
_SEPARATORS = re.compile(r"[\s._-]+")


def channel_key(name: str) -> str:
    """Gives the form in which "BBC One" and "bbc_one" are the same, but "ITV+1" is not "ITV1"."""
    return _SEPARATORS.sub("", without_accents(name))


class Listings(NamedTuple):
    """A channel's programmes, in order and apart. Times are whole seconds since 1970."""

    starts: Rows = np.zeros(0, np.int64)
    ends: Rows = np.zeros(0, np.int64)
    # Positions in the guide's titles.
    titles: Rows = np.zeros(0, np.int64)

    def at(self, chosen: Rows | Bools | slice) -> "Listings":
        return Listings(*(column[chosen] for column in self))

    def outside(self, starts: Rows, ends: Rows) -> "Listings":
        """Gives what is left once these times are cut out."""
        starts, ends = union(starts, ends)
        gaps = np.append(-_NEVER, ends), np.append(starts, _NEVER)
        own, starts, ends = intersection((self.starts, self.ends), gaps)
        return Listings(starts, ends, self.titles[own])

    def under(self, later: "Listings") -> "Listings":
        """Gives the later listings, and these where those leave room."""
        rest = self.outside(later.starts, later.ends)
        both = Listings(*map(np.concatenate, zip(rest, later, strict=True)))
        return both.at(both.starts.argsort(kind="stable"))


@dataclass(frozen=True)
class GuideChannel:
    # Its display names.
    names: Sequence[str] = ()
    # The keys of its id, and of the names that no other channel of its guide had.
    keys: Sequence[str] = ()
    # The channels of the index that were mapped to it.
    mapped: Sequence[str] = ()
    listings: Listings = Listings()


@dataclass(frozen=True, eq=False)
class Guide:
    # By id, with the latest import last.
    channels: Mapping[str, GuideChannel] = field(default_factory=dict)
    # Each has the title to show, and then a line for each other form of it.
    titles: Sequence[str] = ()
    _combined: dict[tuple[str, ...], Listings] = field(default_factory=dict)

    def ids_for(self, channel: str) -> Sequence[str]:
        """Gives the guide's channels that were mapped to one of the index, or else are named so."""
        mapped, named = self._ids
        return mapped.get(channel.casefold()) or named.get(channel_key(channel), ())

    def listings_of(self, channel: str) -> Listings:
        """Takes a channel of the index."""
        if (ids := tuple(self.ids_for(channel))) not in self._combined:
            own = [self.channels[name].listings for name in ids]
            self._combined[ids] = reduce(Listings.under, own or [Listings()])
        return self._combined[ids]

    @property
    def size(self) -> int:
        return sum(len(channel.listings.starts) for channel in self.channels.values())

    @cached_property
    def ids_by_name(self) -> Mapping[str, set[str]]:
        """By the key of an id or of any display name, even one that several channels have."""
        ids = defaultdict(set)
        for guide_id, channel in self.channels.items():
            for name in guide_id, *channel.names:
                ids[channel_key(name)].add(guide_id)
        return ids

    def shown(self, title: int) -> str:
        return self.titles[title].partition("\n")[0]

    @cached_property
    def titles_with(self) -> Callable[[str], Rows]:
        """Finds the titles that have some text, once they are folded to "| one | other form |"."""
        forms = (map(fold, title.split("\n")) for title in self.titles)
        folded = [f"| {' | '.join(some)} |" for some in forms]

        @lru_cache(_REMEMBERED_TEXTS)  # Standing queries ask again in every round.
        def find(text: str) -> Rows:
            return np.array([at for at, title in enumerate(folded) if text in title], np.int64)

        return find

    @cached_property
    def _ids(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        mapped, named = defaultdict(list), defaultdict(list)
        for guide_id, channel in self.channels.items():
            for name in channel.mapped:
                mapped[name.casefold()].append(guide_id)
            for key in channel.keys:
                named[key].append(guide_id)
        return mapped, named

    def to_arrays(self) -> ArrayDict:
        """Leaves out the titles that no listing has any more."""
        every = [Listings(), *(channel.listings for channel in self.channels.values())]
        starts, ends, titles = map(np.concatenate, zip(*every, strict=True))
        used, titles = np.unique(titles, return_inverse=True)
        # Each import brings the same titles again.
        numbers: dict[str, int] = {}
        merged = [numbers.setdefault(self.titles[at], len(numbers)) for at in used.tolist()]
        titles = np.array(merged, np.int32)[titles]
        channels = [
            [guide_id, c.names, c.keys, c.mapped, len(c.listings.starts)]
            for guide_id, c in self.channels.items()
        ]
        names = {"channels": channels, "titles": [*numbers]}
        text = np.frombuffer(json.dumps(names, ensure_ascii=False).encode(), np.uint8)
        return {"starts": starts, "ends": ends, "titles": titles, "names": text}

    @classmethod
    def from_arrays(cls, arrays: ArrayDict) -> "Guide":
        names, channels, first = json.loads(arrays["names"].tobytes()), {}, 0
        every = Listings(arrays["starts"], arrays["ends"], arrays["titles"])
        for guide_id, shown, keys, mapped, count in names["channels"]:
            own = every.at(slice(first, first := first + count))
            channels[guide_id] = GuideChannel(shown, keys, mapped, own)
        return cls(channels, names["titles"])


@dataclass(frozen=True)
class GuideFile:
    """Snapshots share it until the guide changes. It is read when a title is first needed."""

    name: str = ""
    files: FileStore | None = None

    def after(self, meta: Mapping[str, str], files: FileStore) -> "GuideFile":
        name = meta.get("guide", "")
        return self if name == self.name else GuideFile(name, files)

    @property
    def names(self) -> Iterable[str]:
        return (self.name,) if self.name else ()

    @cached_property
    def content(self) -> Guide:
        """Raises DamagedFileError."""
        if not (self.name and self.files):
            return Guide()
        path = self.files.local_path(self.name)
        try:
            return Guide.from_arrays(load(checked(self.name, path.read_bytes())))
        except OSError as error:
            raise read_error(self.name, path, error) from error

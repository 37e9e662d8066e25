"""What all kinds of captions share: the cue, the names of tracks, and the decoder's interface."""

import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import av

# How long after a live shot's end its subtitles are waited for.
LATE_SECONDS = 60


@dataclass
class Cue:
    start_seconds: float
    end_seconds: float
    # Plain text, with a newline between its lines.
    text: str
    track: str

    def moved(self, seconds: float) -> "Cue":
        return Cue(self.start_seconds + seconds, self.end_seconds + seconds, self.text, self.track)


class Decoder(ABC):
    """Turns one stream's packets into cues. Times count from the video's first frame."""

    @abstractmethod
    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        """Takes a packet that is due at `seconds`. It may come before or after its frame."""

    def advance(self, seconds: float) -> None:  # noqa: B027 (most need not know)
        """Is told each frame's time, and infinity after the last."""


def is_forced(track: str) -> bool:
    """Returns whether a track has only foreign dialogue and signs, and not all that is said."""
    return bool(re.search(r"(?<!non)(?<!non[-_. ])(?<!not[-_. ])(?<!un)forced", track, re.I))


def track_name(name: str, taken: Container[str], *, forced: bool = False) -> str:
    """Returns a name such as `eng`, `eng.2` or `eng.forced` that no other track has."""
    name += ".forced" if forced and not is_forced(name) else ""
    numbered = (f"{name}.{number}" for number in itertools.count(2))
    return next(free for free in itertools.chain([name], numbered) if free not in taken)

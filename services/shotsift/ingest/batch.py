"""A batch of files, with what the user says of their channel and air time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from shotsift.config.groups import SegmenterSettings
from shotsift.core.airings import Airing
from shotsift.core.errors import BadInputError
from shotsift.core.name_patterns import CHANNEL, OFF, checked_pattern, checked_zone
from shotsift.ingest.names import Names, Reading
from shotsift.media.discovery import absolute
from shotsift.segmenter.airings import Claim
from shotsift.segmenter.spans import ShotList


@dataclass(frozen=True)
class Batch:
    """Its channel and air time win over what the files' names say."""

    paths: Sequence[Path]
    channel: str = ""
    aired_at: datetime | None = None
    shot_lists: Mapping[Path, ShotList] = field(default_factory=dict)
    programme: str = ""
    # Whether the files come from a watched folder, which offers them again at each start.
    is_watched: bool = False
    # If these are empty, the settings have them.
    name_pattern: str = ""
    name_zone: str = ""

    def __post_init__(self) -> None:
        _check("the name pattern", checked_pattern, self.name_pattern)
        _check("the zone of names", checked_zone, self.name_zone)
        if self.aired_at and len(self.paths) > 1:
            raise BadInputError(
                f"--aired-at is for one file, and there are {len(self.paths)}; "
                "--name-pattern reads each one's time from its name"
            )

    def names(self, settings: SegmenterSettings) -> Names:
        pattern = checked_pattern(self.name_pattern) or settings.name_pattern
        pattern = pattern or (OFF if self.aired_at else "")
        return Names(pattern, checked_zone(self.name_zone) or settings.name_zone)

    def airing(self, reading: Reading) -> Airing:
        """Gives the airing of a file whose name reads so."""
        # Every folder in a channel list has a name, so its own pattern must be able to win.
        channel = reading.channel if self.is_watched and CHANNEL in self.name_pattern else ""
        return Airing(channel or self.channel or reading.channel, self.aired_at or reading.aired_at)

    def claim(self, names: Names, reading: Reading) -> Claim:
        airing = self.airing(reading)
        # A name corrects a time that was given by hand only if the user has just asked for that.
        is_asked = self.aired_at or ((names.pattern or names.zone) and not self.is_watched)
        return Claim(
            airing,
            None if is_asked or not airing.aired_at else lambda path: names.read(path).aired_at,
            lambda path: path in self._absolute and self.airing(names.read(path)) == airing,
        )

    @cached_property
    def _absolute(self) -> set[Path]:
        return set(map(absolute, self.paths))


def _check(what: str, convert: Callable[[str], str], text: str) -> None:
    try:
        convert(text)
    except ValueError as error:
        raise BadInputError(f"{what} is {text[:200]!r}; it must be {error}") from None

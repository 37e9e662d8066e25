"""Works out which requests and sources a request to remove something is about."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shotsift.api.intake.checks import allowed_path, checked_name
from shotsift.api.intake.listing import is_on
from shotsift.core.allowed_folders import AllowedFolders, shown_path
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.index.view import IndexView
from shotsift.indexer.sources import sources_under
from shotsift.storage.request_store import Requests
from shotsift.v1.intake_pb2 import Intake, RemoveSourceRequest


@dataclass(frozen=True)
class Target:
    """A path, a channel, or what a path has on one channel."""

    path: Path | None
    # Only its channel and its programmes count.
    on: Intake
    id: str = ""

    def __str__(self) -> str:
        return shown_path(self.path) if self.path else self.on.channel

    def covers(self, intake: Intake) -> bool:
        """Says whether all that the intake reads is in this target."""
        is_under = not self.path or Path(intake.source).is_relative_to(str(self))
        return is_under and (not self.on.channel or is_on(intake.channel, self.on))

    def is_fed_by(self, intake: Intake) -> bool:
        """Says whether the intake may bring shots to this target."""
        if not self.path:
            return self.covers(intake) or is_on(self.on.channel, intake)
        is_apart = self.on.channel and intake.channel and not is_on(intake.channel, self.on)
        is_above = intake.kind != Intake.FEED and Path(str(self)).is_relative_to(intake.source)
        return not is_apart and (is_above or Path(intake.source).is_relative_to(str(self)))

    def named(self, intakes: Sequence[Intake]) -> list[Intake]:
        return [each for each in intakes if (each.id == self.id if self.id else self.covers(each))]

    def sources(self, snapshot: IndexView) -> set[str]:
        """Returns the ids of those that an erasure takes out."""
        sources = snapshot.sources
        if not self.path:
            names = {name for name in sources.channels if is_on(name, self.on)}
            return {source_id for name in names for source_id in sources.ids_on_channel(name)}
        chosen = sources_under(snapshot, [os.fsencode(self.path)])
        if not self.on.channel:
            return chosen
        names = {name for name in {sources[i].channel for i in chosen} if is_on(name, self.on)}
        return {source_id for source_id in chosen if sources[source_id].channel in names}

    def count_copies(self, snapshot: IndexView, erased: set[str]) -> int:
        """Counts the sources that only lose the path, as they have a copy elsewhere."""
        if not self.path or self.on.channel:
            return 0
        ids = {source_id for _, source_id in snapshot.sources.paths_under(os.fsencode(self.path))}
        return len(ids - erased)


def target_of(request: RemoveSourceRequest, requests: Requests, folders: AllowedFolders) -> Target:
    if request.id:
        if (stored := requests.get(request.id)) is None:
            raise NotFoundError("no request has that id; it may have been taken off the list")
        path = Path(os.fsdecode(stored.path)) if stored.path else None
        return Target(path, stored.intake, request.id)
    if request.path:
        return Target(allowed_path(request.path, folders), Intake())
    if name := checked_name(request.channel, "a channel's name"):
        feeds = (each.intake for each in requests.values() if each.intake.kind == Intake.FEED)
        same = (feed for feed in feeds if feed.channel.casefold() == name.casefold())
        return Target(None, next(same, Intake(channel=name)))
    raise BadInputError("give a path, a channel or a request's id")

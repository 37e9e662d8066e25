"""Adds and removes files and channels."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from shotsift.client.calls.base import Calls
from shotsift.client.requests import Folder, timestamp
from shotsift.core.channels import is_feed
from shotsift.core.errors import BadInputError
from shotsift.core.times import Time
from shotsift.v1 import intake_pb2 as pb


@dataclass(frozen=True)
class Intake:
    """Something that was asked for. intake.proto describes the fields."""

    # Empty for a channel of the operator's own.
    id: str
    # "files", "watched folder" or "feed".
    kind: str
    source: str
    channel: str
    aired_at: datetime | None
    name_pattern: str
    name_zone: str
    programme: str
    asked_at: datetime | None
    # "waiting", "running", "done", "failed", "stopping" or "stopped".
    state: str
    activity: str
    progress: float
    files: int
    failures: int
    shots: int
    problems: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def has_ended(self) -> bool:
        return self.state in ("done", "failed", "stopped")

    @classmethod
    def of(cls, message: pb.Intake) -> Self:
        fields = {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
        for name in ("aired_at", "asked_at"):
            fields[name] = fields[name].ToDatetime(UTC) if message.HasField(name) else None
        fields["kind"] = pb.Intake.Kind.Name(message.kind).lower().replace("_", " ")
        fields["state"] = pb.Intake.State.Name(message.state).lower()
        fields["problems"], fields["notes"] = tuple(message.problems), tuple(message.notes)
        return cls(**fields)


@dataclass(frozen=True)
class IntakeList:
    intakes: tuple[Intake, ...]
    allowed_folders: tuple[str, ...]
    allowed_hosts: tuple[str, ...]
    allows_removal: bool


@dataclass(frozen=True)
class Removal:
    sources: int
    shots: int
    # How many sources the index had.
    sources_before: int
    # These lost the path but stay, as they have a copy elsewhere.
    sources_with_copies: int


class IntakeCalls(Calls):
    def add_source(
        self,
        source: Folder,
        *,
        channel: str = "",
        aired_at: Time | None = None,
        watch: bool = False,
        name_pattern: str = "",
        name_zone: str = "",
        programme: str = "",
    ) -> Intake:
        """Asks for a feed's address, or a file or folder on the server. It does not wait."""
        request = pb.AddSourceRequest(
            channel=channel,
            aired_at=timestamp(aired_at),
            watch=watch,
            name_pattern=name_pattern,
            name_zone=name_zone,
            programme=programme,
        )
        if isinstance(source, str) and is_feed(source):
            request.address = source
        else:
            request.path = _server_path(source)
        return Intake.of(self.api.AddSource(request).intake)

    def intake(self) -> IntakeList:
        """Lists what was asked for, newest first, and what is allowed."""
        found = self.api.ListIntake(pb.ListIntakeRequest())
        return IntakeList(
            tuple(map(Intake.of, found.intakes)),
            tuple(found.allowed_folders),
            tuple(found.allowed_hosts),
            found.allows_removal,
        )

    def stop_source(
        self, path: Folder | None = None, *, channel: str = "", id: str = ""
    ) -> list[Intake]:
        """Stops the requests for a path or a channel, or the one with an id. Their shots stay."""
        request = _removal(pb.RemoveSourceRequest.STOP, path, channel, id)
        return [*map(Intake.of, self.api.RemoveSource(request).intakes)]

    def forget_source(
        self, path: Folder | None = None, *, channel: str = "", id: str = ""
    ) -> list[Intake]:
        """Takes requests that have ended off the list. Their shots stay."""
        request = _removal(pb.RemoveSourceRequest.FORGET, path, channel, id)
        return [*map(Intake.of, self.api.RemoveSource(request).intakes)]

    def remove_source(
        self,
        path: Folder | None = None,
        *,
        channel: str = "",
        id: str = "",
        dry_run: bool = False,
        max_shots: int | None = None,
    ) -> Removal:
        """Erases the shots of a path, a channel or a request. A `dry_run` only counts them."""
        request = _removal(pb.RemoveSourceRequest.ERASE, path, channel, id)
        request.dry_run = dry_run
        if max_shots is not None:
            if not 0 <= max_shots < 2**64:
                raise BadInputError("max_shots must be a count")
            request.max_shots = max_shots
        gone = self.api.RemoveSource(request)
        return Removal(gone.sources, gone.shots, gone.sources_before, gone.sources_with_copies)


def _removal(
    action: "pb.RemoveSourceRequest.Action.ValueType", path: Folder | None, channel: str, id: str
) -> pb.RemoveSourceRequest:
    if [path is not None, bool(channel), bool(id)].count(True) != 1:
        raise BadInputError("give either a path, a channel or an id")
    if path is not None:
        return pb.RemoveSourceRequest(action=action, path=_server_path(path))
    if channel:
        return pb.RemoveSourceRequest(action=action, channel=channel)
    return pb.RemoveSourceRequest(action=action, id=id)


def _server_path(path: Folder) -> bytes:
    """This machine's links say nothing of the server's, so they are left as they are."""
    if not os.fspath(path).strip():
        raise BadInputError("a path is empty; is a variable unset?")
    if isinstance(path, str) and is_feed(path):
        raise BadInputError("a feed goes by its channel's name, not its address")
    return os.fsencode(os.path.abspath(path))  # noqa: PTH100

"""Checks a request to add a source, and turns it into what is stored."""

import os
from collections.abc import Callable
from pathlib import Path

import xxhash

from shotsift.core.allowance import Allowance
from shotsift.core.allowed_folders import AllowedFolders, shown_path
from shotsift.core.channels import default_name, shown_address
from shotsift.core.errors import BadInputError
from shotsift.core.headers import split_headers
from shotsift.core.limits import AIR_SECONDS, MAX_NAME_CHARACTERS
from shotsift.core.name_patterns import checked_pattern, checked_zone
from shotsift.core.secrets import without_secrets
from shotsift.v1.intake_pb2 import AddSourceRequest, Intake, StoredIntake

_MAX_PATH_BYTES, _MAX_ADDRESS_CHARACTERS = 4096, 8192


def checked_request(request: AddSourceRequest, allowance: Allowance) -> StoredIntake:
    """The same request always gets the same id. A feed's goes by its channel alone."""
    intake = Intake(
        channel=checked_name(request.channel, "a channel's name"),
        programme=checked_name(request.programme, "a list of programmes"),
        name_pattern=_converted(checked_pattern, request.name_pattern, "the name pattern"),
        name_zone=_converted(checked_zone, request.name_zone, "the zone"),
    )
    if request.HasField("aired_at"):
        if request.aired_at.seconds not in AIR_SECONDS or not 0 <= request.aired_at.nanos < 10**9:
            raise BadInputError("the air time is out of range")
        intake.aired_at.CopyFrom(request.aired_at)
    stored = StoredIntake(intake=intake)
    if request.address:
        _set_feed(stored, request, allowance)
        key = stored.intake.channel.casefold().encode()
    elif request.path:
        _set_path(stored, request, allowance.folders)
        key = stored.SerializeToString(deterministic=True)
    else:
        raise BadInputError("give a path, or a feed's address")
    stored.intake.id = xxhash.xxh3_64_hexdigest(key)
    return stored


def allowed_path(given: bytes, folders: AllowedFolders) -> Path:
    """Spells the path as the index does: without links, but for a last one that is to a file."""
    if not given.startswith(b"/") or len(given) > _MAX_PATH_BYTES:
        # It may be an address, with a password.
        raise BadInputError(f"a path must be absolute, and at most {_MAX_PATH_BYTES:,} bytes long")
    real = folders.check(path := Path(os.fsdecode(given)))
    is_file = os.path.isfile(real)  # noqa: PTH113 (Path raises where access is denied)
    return Path(os.path.realpath(path.parent), path.name) if is_file else real


def checked_name(text: str, what: str) -> str:
    name = " ".join(text.split())
    if len(name) > MAX_NAME_CHARACTERS or not name.isprintable():
        raise BadInputError(f"{what} must be at most {MAX_NAME_CHARACTERS} printable characters")
    return name


def _set_feed(stored: StoredIntake, request: AddSourceRequest, allowance: Allowance) -> None:
    intake, source = stored.intake, request.address.strip()
    if len(source) > _MAX_ADDRESS_CHARACTERS:
        raise BadInputError(f"an address must be at most {_MAX_ADDRESS_CHARACTERS:,} characters")
    allowance.hosts.check(address := split_headers(source)[0])
    if request.watch or intake.HasField("aired_at") or intake.name_pattern or intake.name_zone:
        raise BadInputError("a feed takes a channel and programmes, and no other option")
    stored.address, intake.kind, intake.source = source, Intake.FEED, shown_address(address)
    intake.channel = intake.channel or default_name(without_secrets(address))


def _set_path(stored: StoredIntake, request: AddSourceRequest, folders: AllowedFolders) -> None:
    path, intake = allowed_path(request.path, folders), stored.intake
    stored.path, intake.source = os.fsencode(path), shown_path(path)
    intake.kind = Intake.WATCHED_FOLDER if request.watch else Intake.FILES
    is_folder, is_file = os.path.isdir(path), os.path.isfile(path)  # noqa: PTH112, PTH113
    if intake.HasField("aired_at") and (request.watch or is_folder):
        raise BadInputError("an air time is for one file; for a folder, give a name pattern")
    if request.watch and is_file:
        raise BadInputError(f"{intake.source}: only a folder can be watched")
    # A query service need not have the folder mounted. If it has not, the segmenter will tell.
    if not (is_folder or is_file) and folders.is_mounted(path):
        raise BadInputError(f"{intake.source}: there is no such file or folder on the server")


def _converted(convert: Callable[[str], str], text: str, what: str) -> str:
    try:
        return convert(checked_name(text, what) and text)
    except ValueError as error:
        raise BadInputError(f"{what} must be {error}") from None

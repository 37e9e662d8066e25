"""Puts a request on the list, unless it is under way or clashes with another."""

import time
from collections.abc import Sequence

from shotsift.api.intake.listing import ACTIVE, is_on
from shotsift.core.errors import BadInputError, BusyError, ExistsError
from shotsift.storage.request_store import Requests, is_open
from shotsift.v1.intake_pb2 import Intake, StoredIntake

# Each segmenter reads the whole list every second.
MAX_WAITING, MAX_ENDED = 1000, 500
# Each has a thread.
MAX_LIVE = 200


def add_request(requests: Requests, new: StoredIntake, intakes: Sequence[Intake]) -> bool:
    """Returns whether it was under way already. `intakes` describe the list as it is."""
    asked, old = new.intake, requests.get(new.intake.id)
    if old and is_open(old):
        if (old.address, old.intake.programme) != (new.address, asked.programme):
            raise ExistsError(
                f"the channel {old.intake.channel} is read from another address, or with other "
                "programmes; stop it first, or choose another name"
            )
        return True
    for other in (intake for intake in intakes if intake.state in ACTIVE):
        _check_clash(asked, other)
    is_live = asked.kind != Intake.FILES
    like = [r for r in requests.values() if is_open(r) and is_live == bool(r.intake.kind)]
    if is_live and len(like) >= MAX_LIVE:
        raise BadInputError(f"at most {MAX_LIVE} feeds and watched folders can be asked for")
    if len(like) >= MAX_WAITING:
        raise BusyError(f"{MAX_WAITING:,} requests are waiting; try later, or add a whole folder")
    # Later than any other, even one from a machine whose clock is ahead.
    latest = max((r.intake.asked_at.ToMicroseconds() for r in requests.values()), default=0)
    asked.asked_at.FromMicroseconds(max(time.time_ns() // 1000, latest + 1))
    ended = [intake.id for intake in intakes if intake.state not in ACTIVE]
    for oldest in ended[MAX_ENDED:]:
        del requests[oldest]
    requests[asked.id] = new
    return False


def operators_error(intake: Intake) -> BadInputError:
    return BadInputError(
        f"{intake.channel or intake.source} comes from the operator's own channel list or command "
        "line, and can be changed only there"
    )


def _check_clash(asked: Intake, other: Intake) -> None:
    """Two feeds cannot share a channel. Files can join any."""
    if asked.kind != Intake.FEED or other.id == asked.id:
        return
    if is_on(other.channel, asked) or is_on(asked.channel, other):
        if not other.id:
            raise operators_error(other)
        if other.kind == Intake.FEED:
            raise ExistsError(f"its channel clashes with {other.channel}; choose another name")

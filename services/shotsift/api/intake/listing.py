"""Describes the requests, and the operator's own channels, as they are now."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from shotsift.core.allowance import Allowance
from shotsift.core.channels import is_feed
from shotsift.core.errors import BadInputError
from shotsift.core.headers import split_headers
from shotsift.index.joined import part_on, parts_of
from shotsift.index.view import IndexView
from shotsift.storage.request_store import Requests, is_open
from shotsift.v1.intake_pb2 import Intake, StoredIntake
from shotsift.v1.storage_pb2 import ChannelState

ACTIVE = (Intake.WAITING, Intake.RUNNING, Intake.STOPPING)
_HEALTHY = ("on air", "watching", "connecting")


def multiplex_of(channel: str) -> str:
    """Returns "mux" for a programme's channel such as "mux/3", and any other name as it is."""
    return re.sub(r"/\d+$", "", channel)


def is_on(channel: str, intake: Intake) -> bool:
    """Says whether a channel is the request's, or one of the programmes that it asked for."""
    names = (channel, multiplex_of(channel)) if intake.programme else (channel,)
    return intake.channel.casefold() in (name.casefold() for name in names)


def list_intakes(
    requests: Requests,
    states: Mapping[str, ChannelState],
    snapshot: IndexView,
    allowance: Allowance,
) -> list[Intake]:
    held = {name: state for name, state in states.items() if state.held_until > time.time()}
    live = defaultdict(set)
    for name in {name for part in parts_of(snapshot) for name in part.live_sources} | {*held}:
        live[name.casefold()].add(name)
        live[multiplex_of(name).casefold()].add(name)
    intakes = []
    for request in requests.values():
        intakes.append(intake := Intake())
        intake.CopyFrom(request.intake)
        is_held = request.held_until > time.time()
        if intake.kind == Intake.FEED and intake.state != Intake.FAILED:
            names = sorted(name for name in live[intake.channel.casefold()] if is_on(name, intake))
            own = [held.pop(name) for name in names if name in held]
            is_held, intake.shots = bool(own), sum(_live_shots(snapshot, name) for name in names)
            if own and is_open(request):
                _show(intake, min(own, key=lambda state: state.state != "on air"))
        if is_open(request):
            intake.state = Intake.RUNNING if is_held else Intake.WAITING
        elif is_held:
            intake.state = Intake.STOPPING
        if intake.state != Intake.RUNNING:
            intake.activity = ""
        if intake.state == Intake.WAITING:
            intake.problems.extend(_refusals(request, allowance))
    intakes.sort(key=lambda intake: intake.asked_at.ToMicroseconds(), reverse=True)
    return intakes + [_operators(name, held[name], snapshot) for name in sorted(held)]


def _operators(name: str, state: ChannelState, snapshot: IndexView) -> Intake:
    is_folder = state.address.startswith("/") and not is_feed(state.address)
    intake = Intake(
        kind=Intake.WATCHED_FOLDER if is_folder else Intake.FEED,
        source=state.address,
        # A folder that has no channel of its own goes by its path.
        channel="" if name == state.address else name,
        state=Intake.RUNNING,
        shots=_live_shots(snapshot, name),
    )
    _show(intake, state)
    return intake


def _show(intake: Intake, state: ChannelState) -> None:
    intake.activity = state.state if state.state in _HEALTHY else "trying again"
    if state.state not in _HEALTHY:
        intake.problems.append(state.state)


def _live_shots(snapshot: IndexView, channel: str) -> int:
    return part_on(channel, snapshot).live_shots_by_channel[channel]


def _refusals(request: StoredIntake, allowance: Allowance) -> list[str]:
    """The operator may have narrowed the allowance since the request was made."""
    try:
        if request.address:
            allowance.hosts.check(split_headers(request.address)[0])
        else:
            allowance.folders.check(Path(os.fsdecode(request.path)))
    except BadInputError as error:
        return [str(error)]
    return []

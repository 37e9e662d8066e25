"""Joins the feeds that were asked for to a segmenter's own channels."""

from collections.abc import Callable, Sequence

from shotsift.core.allowed_hosts import AllowedHosts
from shotsift.core.channels import Channel
from shotsift.storage.lease_store import LeaseStore
from shotsift.storage.request_store import editing_requests, is_open, read_requests
from shotsift.v1.intake_pb2 import Intake


def with_requested_feeds(
    own: Callable[[], Sequence[Channel]], store: LeaseStore, hosts: AllowedHosts
) -> list[Channel]:
    """A request whose channel has the name of one of the operator's fails."""
    channels = [*own()]
    taken = {channel.name.casefold() for channel in channels}
    for request in read_requests(store).values():
        asked = request.intake
        if asked.kind != Intake.FEED or asked.state == Intake.FAILED:
            continue
        if asked.channel.casefold() in taken:
            _fail(store, asked.id)
        elif is_open(request):
            channels.append(
                Channel(asked.channel, request.address, asked.programme, check_address=hosts.check)
            )
    return channels


def _fail(store: LeaseStore, request_id: str) -> None:
    with editing_requests(store) as requests:
        if request := requests.get(request_id):
            request.intake.state, request.address = Intake.FAILED, ""
            request.intake.problems[:] = ["the operator's own list has a channel of this name"]

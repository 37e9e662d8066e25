"""Keeps what was asked for through the API, beside the leases by which segmenters share it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from shotsift.storage.lease_store import LeaseStore
from shotsift.v1.intake_pb2 import Intake, StoredIntake

_PREFIX = "request/"
Requests = dict[str, StoredIntake]


def is_open(request: StoredIntake) -> bool:
    """Says whether a segmenter should be working on it."""
    return request.intake.state in (Intake.WAITING, Intake.RUNNING)


def read_requests(store: LeaseStore) -> Requests:
    """Returns them by id."""
    return _parse(store.read())


@contextmanager
def editing_requests(store: LeaseStore) -> Iterator[Requests]:
    """Stores whatever the block does to the requests, in one transaction."""
    with store.edit() as (entries, changes):
        requests = _parse(entries)
        before = set(requests)
        yield requests
        changes |= {_PREFIX + gone: None for gone in before - requests.keys()}
        packed = {_PREFIX + id_: request.SerializeToString() for id_, request in requests.items()}
        changes |= {key: value for key, value in packed.items() if value != entries.get(key)}


def _parse(entries: Mapping[str, bytes]) -> Requests:
    return {
        key.removeprefix(_PREFIX): StoredIntake.FromString(value)
        for key, value in entries.items()
        if key.startswith(_PREFIX)
    }

"""Gathers the status of an index, its channels and its queues."""

from collections.abc import Callable

from shotsift.api.status import describe
from shotsift.app.lag import Lags
from shotsift.app.storage import open_lease_store
from shotsift.config.groups import StoreSettings
from shotsift.index.store import Index
from shotsift.v1.query_pb2 import GetStatusResponse


def read_status(
    settings: StoreSettings, index: Index, measure: Callable[[], Lags], *, brief: bool = False
) -> GetStatusResponse:
    # The lag first, so that no lag means that the index below is complete.
    lags = measure()
    with open_lease_store(settings) as lease_store:
        states = lease_store.states()
    return index.read(lambda snapshot: describe(snapshot, lags, states, brief=brief))

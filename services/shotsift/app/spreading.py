"""Opens an index for `shotsift spread`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from shotsift.alerts.log import AlertLog
from shotsift.alerts.progress import carry_over
from shotsift.app.storage import open_catalog, open_files, open_shards
from shotsift.config.groups import StoreSettings
from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import BadInputError, BusyError, ShotsiftError
from shotsift.core.sharding import HOME_SHARD, MOST_SHARDS
from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.maintenance.spreading.steps import Spreader, is_switching


def spread(
    settings: StoreSettings,
    count: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    if not 1 <= count <= MOST_SHARDS:
        raise BadInputError(f"an index has 1 to {MOST_SHARDS} shards, not {count}")
    if not settings.redis:
        raise BadInputError(
            "shards need Redis: back the index up, restore it with SHOTSIFT_REDIS set, and spread "
            "it there"
        )
    with (
        _alone(settings),
        _unfenced(settings) as shards,
        closing(open_catalog(settings, "alerts")) as alerts,
    ):
        Spreader(shards, partial(carry_over, AlertLog(alerts)), progress).spread(count)


@contextmanager
def open_for_repair(settings: StoreSettings) -> Iterator[Shards]:
    """Lets a repair write to the shards of a spread that stopped after it had begun to switch.

    Such a spread cannot be undone, and damage may keep it from finishing. Its copies are complete,
    so nothing that a repair changes is still to be copied.
    """
    with ExitStack() as stack:
        shards = stack.enter_context(open_shards(settings))
        if is_switching(shards.home.snapshot()):
            stack.enter_context(_alone(settings))
            # Asked again, as the spread may have ended while it waited for the lock.
            if is_switching(shards.home.snapshot()):
                shards = stack.enter_context(_unfenced(settings))
        yield shards


@contextmanager
def _unfenced(settings: StoreSettings) -> Iterator[Shards]:
    def index(shard: int) -> Index:
        return Index(open_catalog(settings, shard=shard), open_files(settings, shard))

    with closing(index(HOME_SHARD)) as home, closing(Shards(home, index)) as shards:
        yield shards


@contextmanager
def _alone(settings: StoreSettings) -> Iterator[None]:
    """Holds the write lock of an empty catalog. It waits out the lease of a run that was killed."""
    with closing(open_catalog(settings, "spread")) as lock, ExitStack() as stack:
        try:
            with lock_timeout(settings.lease_seconds + 1):
                stack.enter_context(lock.transaction())
        except BusyError:
            raise ShotsiftError("another shotsift spread is running") from None
        yield

"""Opens the index and the Kafka cluster that the settings name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from shotsift.config.groups import KafkaSettings, StoreSettings
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.secrets import without_secrets
from shotsift.index.store import Index
from shotsift.storage.catalog import Catalog
from shotsift.storage.data_folder import CACHE_FOLDER, CLUSTER_FOLDER, claim_data_folder
from shotsift.storage.file_store import FileStore, FolderStore
from shotsift.storage.lease_store import LeaseStore
from shotsift.storage.sqlite_catalog import SqliteCatalog

if TYPE_CHECKING:
    from shotsift.bus.kafka_cluster import KafkaCluster


@contextmanager
def open_index(settings: StoreSettings, *, create: bool = False) -> Iterator[Index]:
    """Opens the index. Without `create`, a missing one reads as empty, and nothing is written."""
    with closing(Index(open_catalog(settings, create=create), open_files(settings))) as index:
        yield index


def open_lease_store(settings: StoreSettings, *, create: bool = False) -> closing[LeaseStore]:
    return closing(LeaseStore(open_catalog(settings, "roster", create=create)))


def live_channels(settings: StoreSettings) -> set[str]:
    with open_lease_store(settings) as lease_store:
        return set(lease_store.states())


def index_place(settings: StoreSettings) -> str:
    return without_secrets(settings.redis) or str(settings.data)


@contextmanager
def open_kafka(settings: KafkaSettings) -> Iterator["KafkaCluster"]:
    from shotsift.bus.kafka_cluster import KafkaAccess, KafkaCluster

    if not settings.kafka:
        raise BadInputError("this command needs Kafka: set SHOTSIFT_KAFKA to its host:port")
    access = KafkaAccess(
        settings.kafka,
        tls=settings.kafka_tls or bool(settings.kafka_ca),
        ca_file=settings.kafka_ca,
        mechanism=settings.kafka_sasl,
        user=settings.kafka_user,
        password=settings.kafka_password,
    )
    with closing(KafkaCluster(access, settings.namespace)) as cluster:
        yield cluster


def open_catalog(
    settings: StoreSettings, name: str = "catalog", *, create: bool = False
) -> Catalog:
    if settings.redis:
        from shotsift.storage.redis_catalog import RedisCatalog

        return RedisCatalog(
            settings.redis, f"{settings.namespace}:{name}", lease_seconds=settings.lease_seconds
        )
    path = settings.data.absolute() / f"{name}.sqlite"
    if create:
        claim_data_folder(settings.data)
    try:
        if not (create or path.exists()):
            path = Path(":memory:")
    except OSError as error:
        raise ShotsiftError(f"cannot read {settings.data}: {error.strerror}") from error
    return SqliteCatalog(path)


def open_files(settings: StoreSettings) -> FileStore:
    if settings.bucket and not settings.redis:
        # A second catalog over the cluster's files would delete those that it does not know.
        raise BadInputError("a bucket needs Redis too: set SHOTSIFT_REDIS")
    claim = partial(claim_data_folder, settings.data)
    if settings.bucket:
        from shotsift.storage.bucket_store import BucketStore

        url = f"{settings.bucket.rstrip('/')}/{settings.namespace}"
        cache = settings.data / CACHE_FOLDER / xxhash.xxh32_hexdigest(url.encode())
        return BucketStore(url, FolderStore(cache, claim))
    # A cluster's files get a subfolder, as the data folder may hold a one-process index too.
    shared = settings.data / CLUSTER_FOLDER / settings.namespace
    return FolderStore(shared if settings.redis else settings.data, claim)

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
from shotsift.core.sharding import HOME_SHARD, SHARDS_FOLDER
from shotsift.index.fence import FencedIndex
from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.storage.catalog import Catalog
from shotsift.storage.data_folder import CACHE_FOLDER, CLUSTER_FOLDER, claim_data_folder
from shotsift.storage.file_store import FileStore, FolderStore
from shotsift.storage.lease_store import LeaseStore
from shotsift.storage.sqlite_catalog import SqliteCatalog

if TYPE_CHECKING:
    from shotsift.bus.kafka_cluster import KafkaCluster


@contextmanager
def open_index(
    settings: StoreSettings, shard: int = HOME_SHARD, *, create: bool = False
) -> Iterator[Index]:
    """Opens one shard. Without `create`, a missing one reads as empty, and nothing is written."""
    with closing(_index(settings, shard, create=create)) as index:
        yield index


@contextmanager
def open_shards(settings: StoreSettings, *, create: bool = False) -> Iterator[Shards]:
    """Opens the whole index. Each shard but the home shard is opened when it is first needed."""
    with open_index(settings, create=create) as home, closing(shards_of(settings, home)) as shards:
        yield shards


def shards_of(settings: StoreSettings, home: Index) -> Shards:
    return Shards(home, partial(_index, settings) if settings.redis else None)


def refuse_if_spread(settings: StoreSettings, command: str) -> None:
    """Stops a command that runs in one process, and so would write every source to one shard."""
    if not settings.redis:
        return
    with open_shards(settings) as shards:
        count = shards.count()
    if count > 1:
        raise BadInputError(
            f"shotsift {command} works on an index of one shard, and this one has {count}; use "
            "shotsift segmenter, extractor, indexer and query"
        )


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
    settings: StoreSettings, name: str = "catalog", *, create: bool = False, shard: int = HOME_SHARD
) -> Catalog:
    if settings.redis:
        from shotsift.storage.redis_catalog import RedisCatalog

        key = f"{settings.namespace}:{name}" + (f":{shard}" if shard else "")
        return RedisCatalog(settings.redis, key, lease_seconds=settings.lease_seconds)
    if shard:
        raise BadInputError("an index of several shards needs Redis: set SHOTSIFT_REDIS")
    path = settings.data.absolute() / f"{name}.sqlite"
    if create:
        claim_data_folder(settings.data)
    try:
        if not (create or path.exists()):
            path = Path(":memory:")
    except OSError as error:
        raise ShotsiftError(f"cannot read {settings.data}: {error.strerror}") from error
    return SqliteCatalog(path)


def open_files(settings: StoreSettings, shard: int = HOME_SHARD) -> FileStore:
    if settings.bucket and not settings.redis:
        # A second catalog over the cluster's files would delete those that it does not know.
        raise BadInputError("a bucket needs Redis too: set SHOTSIFT_REDIS")
    claim = partial(claim_data_folder, settings.data)
    place = settings.namespace + (f"/{SHARDS_FOLDER}/{shard}" if shard else "")
    if settings.bucket:
        from shotsift.storage.bucket_store import BucketStore
        from shotsift.storage.cache import CacheLimit

        url = f"{settings.bucket.rstrip('/')}/{place}"
        cache = settings.data / CACHE_FOLDER / xxhash.xxh32_hexdigest(url.encode())
        limit = CacheLimit(settings.data / CACHE_FOLDER, round(settings.cache_gb * 1e9))
        return BucketStore(url, FolderStore(cache, claim), limit)
    # A cluster's files get a subfolder, as the data folder may hold a one-process index too.
    shared = settings.data / CLUSTER_FOLDER / place
    return FolderStore(shared if settings.redis else settings.data, claim)


def _index(settings: StoreSettings, shard: int, *, create: bool = False) -> Index:
    catalog = open_catalog(settings, create=create, shard=shard)
    return FencedIndex(catalog, open_files(settings, shard), shard)

"""What every catalog must do, and what only Redis can get wrong."""

import signal
import socket
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import redis
from deployment import eventually
from failover import ReplicatedRedis
from servers import Redis, free_port

from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import BusyError, OutageError, RetryError
from shotsift.index.store import Index
from shotsift.storage import redis_link
from shotsift.storage.file_store import FolderStore
from shotsift.storage.redis_catalog import RedisCatalog
from shotsift.storage.sqlite_catalog import SqliteCatalog


@pytest.fixture(scope="module")
def redis_cluster(tmp_path_factory):
    """Three masters that share the slots."""
    with ExitStack() as stack:
        nodes = []
        for first, last in [(0, 5000), (5001, 11000), (11001, 16383)]:
            bus = free_port()
            options = "--cluster-enabled", "yes", "--cluster-port", bus
            node = stack.enter_context(Redis(tmp_path_factory.mktemp("node"), *options))
            client = redis.Redis.from_url(node.url)
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, last)
            for other in nodes:
                other.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            nodes.append(client)
        eventually(
            lambda: all("state:ok" in str(n.execute_command("CLUSTER", "INFO")) for n in nodes)
        )
        yield node


@pytest.fixture(params=["sqlite", "redis_server", "redis_cluster"])
def connect(request, tmp_path):
    namespace = uuid.uuid4().hex
    url = "" if request.param == "sqlite" else request.getfixturevalue(request.param).url
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            closing(
                RedisCatalog(url, namespace, lease_seconds=3)
                if url
                else SqliteCatalog(tmp_path / "catalog")
            )
        )


def write(catalog, **changes):
    with catalog.transaction() as transaction:
        transaction.changes.update(changes)
    return transaction.revision


def test_a_reader_gets_only_what_changed(connect):
    writer, reader = connect(), connect()
    assert reader.changes_since("").changes == {}
    first = write(writer, a=b"\x00\xff", b=b"2", c=b"")
    write(writer, b=None)
    last = write(writer, d=b"4")

    update = reader.changes_since(first)
    assert (update.revision, update.changes, update.is_whole) == (
        last,
        {"b": None, "d": b"4"},
        False,
    )
    whole = reader.changes_since("")
    assert (whole.changes, whole.is_whole) == ({"a": b"\x00\xff", "c": b"", "d": b"4"}, True)
    assert reader.changes_since(last).changes == {}
    assert reader.changes_since("unheard of").is_whole


def test_a_failed_or_empty_transaction_changes_nothing(connect):
    catalog = connect()
    revision = write(catalog, a=b"1")
    with pytest.raises(KeyError), catalog.transaction() as transaction:
        transaction.changes["a"] = b"2"
        assert connect().changes_since("").changes == {"a": b"1"}
        raise KeyError
    assert write(catalog) == ""
    assert catalog.changes_since("").revision == revision


def test_a_large_transaction(connect):
    changes = {str(number): b"x" for number in range(20_000)} | {"big": bytes(30 * 2**20)}
    write(connect(), **changes)
    assert connect().changes_since("").changes == changes


def test_writers_take_turns(connect):
    def count(catalog):
        for _ in range(25):
            with catalog.transaction() as transaction:
                seen = catalog.changes_since("").changes.get("n", b"0")
                transaction.changes["n"] = b"%d" % (int(seen) + 1)

    threads = [threading.Thread(target=count, args=(connect(),)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert connect().changes_since("").changes == {"n": b"100"}


def test_the_wait_for_another_writer_ends_with_the_callers_timeout(connect):
    holder, waiter = connect(), connect()
    started = time.monotonic()
    with holder.transaction(), lock_timeout(0.1), pytest.raises(BusyError, match="suspended"):
        write(waiter, a=b"1")
    assert time.monotonic() - started < 10


@pytest.fixture
def in_redis(redis_server):
    namespace = uuid.uuid4().hex
    catalog = RedisCatalog(redis_server.url, namespace, lease_seconds=3)
    return catalog, redis.Redis.from_url(redis_server.url), namespace


def test_a_writer_whose_lease_ran_out_is_fenced_off(in_redis):
    catalog, client, key = in_redis
    with pytest.raises(RetryError, match="lock was lost"), catalog.transaction() as slow:
        slow.changes["a"] = b"slow"
        client.hset(key, "lock_until", 0)
        write(catalog, a=b"next")
    assert catalog.changes_since("").changes == {"a": b"next"}


def test_a_rollback_is_noticed_even_after_new_writes(in_redis):
    catalog, client, key = in_redis
    write(catalog, a=b"1")
    saved = client.dump(key)
    lost = write(catalog, b=b"2")
    client.restore(key, 0, saved, replace=True)
    write(catalog, c=b"3"), write(catalog, d=b"4")
    update = catalog.changes_since(lost)
    assert (update.is_whole, set(update.changes)) == (True, {"a", "c", "d"})


def test_the_history_is_bounded(in_redis):
    catalog, client, key = in_redis
    revisions = [write(catalog, a=b"%d" % number) for number in range(2100)]
    assert client.hlen(key) < 2010
    assert catalog.changes_since(revisions[0]).is_whole
    assert not catalog.changes_since(revisions[200]).is_whole


def test_callers_that_queue_for_a_frozen_redis_share_one_wait(tmp_path):
    with Redis(tmp_path / "redis") as server, ThreadPoolExecutor(20) as callers:
        catalog = RedisCatalog(server.url, "key", lease_seconds=3)
        write(catalog, a=b"1")
        index = Index(catalog, FolderStore(tmp_path))
        server.send_signal(signal.SIGSTOP)
        try:
            started = time.monotonic()
            for call in [callers.submit(index.snapshot) for _ in range(20)]:
                with pytest.raises(OutageError, match="it does not answer"):
                    call.result(timeout=10)
            assert time.monotonic() - started < 10
        finally:
            server.send_signal(signal.SIGCONT)
        assert eventually(lambda: catalog.get("a"), 10) == b"1"


def test_a_writer_follows_a_failover(tmp_path):
    with ReplicatedRedis(tmp_path) as pair:
        catalog = RedisCatalog(pair.url, "key", lease_seconds=3)
        write(catalog, a=b"1")
        pair.fail_over()
        with pytest.raises(OutageError, match="read only"):
            write(catalog, b=b"2")
        write(catalog, b=b"2")
        assert catalog.changes_since("").changes == {"a": b"1", "b": b"2"}


def test_a_reader_leaves_a_primary_that_was_never_told_of_the_failover(tmp_path, monkeypatch):
    monkeypatch.setattr(redis_link, "_CONNECTION_SECONDS", 0.5)
    with ReplicatedRedis(tmp_path) as pair:
        reader = RedisCatalog(pair.url, "key", lease_seconds=3)
        assert reader.get("a") is None
        pair.promote()
        write(RedisCatalog(pair.url, "key", lease_seconds=3), a=b"1")
        assert eventually(lambda: reader.get("a"), 10) == b"1"


@pytest.mark.parametrize(
    ("cause", "trouble", "cure"),
    [
        ("is full", "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("NOREPLICAS", "CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("MASTER is down", "REPLICAOF 127.0.0.1 {stopped}", "REPLICAOF NO ONE"),
    ],
)
def test_a_refusal_that_will_pass_is_an_outage(tmp_path, cause, trouble, cure):
    with Redis(tmp_path, "--replica-serve-stale-data", "no") as server:
        catalog = RedisCatalog(server.url, "key", lease_seconds=3)
        write(catalog, a=b"1")
        operator = redis.Redis.from_url(server.url)
        with socket.socket() as stopped:
            stopped.bind(("127.0.0.1", 0))
            operator.execute_command(*trouble.format(stopped=stopped.getsockname()[1]).split())
            with pytest.raises(OutageError, match=cause):
                write(catalog, a=b"2")
            operator.execute_command(*cure.split())
        assert write(catalog, a=b"2")


def test_a_redis_that_is_loading_its_log_is_not_said_to_keep_none(tmp_path, caplog):
    with Redis(tmp_path, "--key-load-delay", 500) as server:
        with redis.Redis.from_url(server.url) as operator:
            pipeline = operator.pipeline(transaction=False)
            for number in range(20_000):
                pipeline.set(number, number)
            pipeline.execute()
        server.stop(), server.start()
        with pytest.raises(OutageError, match="loading"):
            RedisCatalog(server.url, "key", lease_seconds=3).get("a")
    assert "appendonly" not in caplog.text

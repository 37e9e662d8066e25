"""What every catalog must do, and what only Redis can get wrong."""

import threading
import uuid
from contextlib import ExitStack, closing

import pytest
import redis
from deployment import eventually
from servers import Redis, free_port

from shotsift.core.errors import RetryError
from shotsift.index.redis_catalog import RedisCatalog
from shotsift.index.sqlite_catalog import SqliteCatalog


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

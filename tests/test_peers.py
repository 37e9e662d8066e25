"""Query replicas in one process, which call each other over gRPC."""

import gc
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from deployment import eventually
from failover import Proxy
from fault_rig_replicas import CHANNELS, DOGS, SHARDS
from scores import registration, scored, seal

from shotsift.api import grpc_peers, grpc_server
from shotsift.api.shards import addresses, assigned
from shotsift.api.shards.addresses import ReplicaName
from shotsift.api.shards.channels import open_channel
from shotsift.api.shards.event_loop import submit
from shotsift.api.shards.peers import RemotePeer
from shotsift.app import spreading
from shotsift.app.querying import open_query_service
from shotsift.app.replica import Replica
from shotsift.app.storage import open_files, open_index
from shotsift.cli.service import listening
from shotsift.client import Client
from shotsift.client.requests import search_request
from shotsift.core import errors
from shotsift.core.deadline import cancellable, check_time
from shotsift.index.shards import SpreadingError
from shotsift.index.store import Index
from shotsift.indexer.service import Indexer
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.shards_pb2 import ShardRequest

TOKEN = "a-token-of-enough-length"


@pytest.fixture
def spread(in_redis):
    spreading.spread(in_redis, SHARDS)
    for shard, channel in enumerate(CHANNELS):
        with open_index(in_redis, shard, create=True) as index:
            Indexer(index).register(registration(DOGS))
            Indexer(index).store([scored(1, (DOGS, [shard]), source=f"s{shard}", channel=channel)])
            seal(index)
    # The tests assign the shards themselves, so Kafka is never called.
    return replace(in_redis, kafka="unused", token=TOKEN)


@contextmanager
def started(settings):
    where, lifecycle = listening(settings), Lifecycle()
    replica = Replica(settings, where, lifecycle)
    with (
        open_query_service(settings, dict, replica.route) as service,
        grpc_server.serving(service, where, 0, lifecycle, replica.calls()) as address,
    ):
        name = ReplicaName(address, service.routing.key)
        yield SimpleNamespace(service=service, routing=service.routing, name=name)


@contextmanager
def pair_of(settings, other=None):
    """The first has the even shards, and the second the odd ones."""
    with started(settings) as one, started(other or settings) as two:
        for replica in (one, two):
            replica.routing.assign({n: (one, two)[n % 2].name for n in range(SHARDS)})
        yield one, two


@pytest.fixture
def pair(spread):
    with pair_of(spread) as both:
        yield both


def search(replica):
    answer = replica.service.Search(search_request("dog"))
    return sorted(hit.source_id for hit in answer.hits), list(answer.missing_shards)


WHOLE = [f"s{shard}" for shard in range(SHARDS)], []
HALF = ["s0", "s2", "s4"], [1, 3, 5]


def mapped_shards(settings):
    gc.collect()
    maps = Path("/proc/self/maps").read_text()
    folders = {}
    for shard in range(SHARDS):
        files = open_files(settings, shard)
        folders[shard] = files.local_path(next(iter(files.listing("segments")))).parent
    return [shard for shard, folder in folders.items() if f"{folder}/" in maps]


def test_a_replica_maps_only_its_shards_and_lets_go_of_those_it_loses(spread, monkeypatch):
    monkeypatch.setattr(assigned, "IDLE_SECONDS", 0)
    with started(spread) as one:
        one.routing.assign(dict.fromkeys([0, 2, 4], one.name))
        assert search(one) == HALF and one.routing.unreachable() == HALF[1]
        assert mapped_shards(spread) == one.routing.mine() == [0, 2, 4]
        one.routing.service(0).ListSources(pb.ListSourcesRequest())
        one.routing.assign({4: one.name})
        one.routing.release_idle()
        assert mapped_shards(spread) == [4]
        one.routing.assign(dict.fromkeys(range(SHARDS), one.name))
        assert search(one) == WHOLE


def test_a_shards_errors_cross_the_wire_unchanged(pair, monkeypatch):
    one, two = pair
    assert search(one) == search(two) == WHOLE

    def fail(error, request):
        raise error

    kinds = errors.NotFoundError, errors.ExistsError, errors.BadInputError, errors.BusyError
    for kind in (*kinds, errors.ShotsiftError):
        monkeypatch.setattr(two.routing.local(1), "GetShot", partial(fail, kind("no café")))
        with pytest.raises(kind, match=r"^no café$") as raised:
            one.routing.service(1).GetShot(pb.ShotRef())
        assert raised.type is kind
    outage = errors.OutageError("redis", "it is down")
    monkeypatch.setattr(two.routing.local(1), "GetShot", partial(fail, outage))
    with pytest.raises(errors.ShardUnavailableError, match="shard 1 is unavailable: redis: it is"):
        one.routing.service(1).GetShot(pb.ShotRef())
    for shard in (0, 1):
        with pytest.raises(SpreadingError):
            one.routing.service(shard, SHARDS - 1).ListSources(pb.ListSourcesRequest())


def test_a_call_ends_at_the_other_replica_once_its_caller_stops_waiting(pair, monkeypatch):
    (one, two), began, ended = pair, threading.Event(), threading.Event()

    def endless(request):
        began.set()
        with ExitStack() as stack:
            stack.callback(ended.set)
            while not time.sleep(0.01):
                check_time()

    monkeypatch.setattr(two.routing.local(1), "GetShot", endless)
    with cancellable(lambda: not began.is_set()), pytest.raises(errors.DeadlineError):
        one.routing.service(1).GetShot(pb.ShotRef())
    assert ended.wait(30)


def test_a_call_that_is_still_connecting_ends_when_it_or_its_peer_is_closed():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        name = ReplicaName(f"127.0.0.1:{silent.getsockname()[1]}", "key")
        peer = RemotePeer(name, open_channel(name.address, ListenOptions(), None), TOKEN)
        one, two = peer.exchange([0]), peer.exchange([1])
        until = time.monotonic() + 10
        with cancellable(lambda: time.monotonic() < until):
            for stream, closed in (one, one), (two, peer):
                stream.send(ShardRequest())
                closed.close()
                with pytest.raises(errors.ShardUnavailableError):
                    stream.receive()


def test_a_closed_stream_is_freed_without_a_collection(pair, request):
    gc.disable()
    request.addfinalizer(gc.enable)
    (group,) = pair[0].routing.groups([1], SHARDS)
    with closing(group.peer.exchange([1])) as stream:
        stream.send(ShardRequest(steps=[{"shard": 1, "open": {}}]))
        assert stream.receive().answers
    call = weakref.ref(stream._call)
    del stream
    eventually(lambda: call() is None, 5)


def test_a_leader_that_freezes_loses_its_slot(spread, monkeypatch):
    class Freezing(Proxy):
        def _copy(self, source, sink):
            with suppress(OSError):
                while data := source.recv(2**16):
                    if not frozen.is_set():
                        sink.sendall(data)

    async def through(port):
        """It sends no pings, so only the replica can end the call."""
        return grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])

    frozen = threading.Event()
    monkeypatch.setattr(grpc_peers, "MAX_PEER_CALLS", 1)
    monkeypatch.setattr(grpc_server, "_KEEPALIVE_MILLISECONDS", 200)
    monkeypatch.setattr(grpc_server, "_SILENCE_MILLISECONDS", 1000)
    with pair_of(spread) as (one, two), ExitStack() as stack:
        proxy = stack.enter_context(closing(Freezing(int(two.name.address.rpartition(":")[2]))))
        channel = submit(through(proxy.port)).result()
        leader = stack.enter_context(closing(RemotePeer(two.name, channel, TOKEN)))
        stream = stack.enter_context(closing(leader.exchange([0])))
        stream.send(ShardRequest(steps=[{"open": {}}]))
        assert stream.receive().answers
        assert one.routing.unreachable() == HALF[1]
        frozen.set()
        eventually(lambda: not one.routing.unreachable(), 20)


def test_replicas_that_are_full_of_calls_to_each_other_still_answer(spread, monkeypatch):
    monkeypatch.setattr(grpc_server, "_MAX_CALLS", 3)
    monkeypatch.setattr(grpc_server, "_THREADS", 3)
    everyone = threading.Barrier(6, timeout=30)

    def together(search, request):
        everyone.wait()
        return search(request)

    def ask(replica):
        with Client(replica.name.address, token=TOKEN) as client:
            return len(client.search("dog").hits)

    with pair_of(spread) as pair, ThreadPoolExecutor(6) as pool:
        for replica in pair:
            replica.service.Search = partial(together, replica.service.Search)
        assert list(pool.map(ask, pair * 3)) == [SHARDS] * 6


def test_neither_the_token_nor_the_key_alone_reaches_a_shard(pair):
    one, two = pair
    token, key = ("authorization", f"Bearer {TOKEN}"), (addresses.KEY, two.name.key)
    with grpc.insecure_channel(two.name.address, [("grpc.enable_http_proxy", 0)]) as channel:
        for name in (addresses.EXCHANGE, "SaveQuery"):
            call = channel.stream_stream(f"/{addresses.PEER_SERVICE}/{name}")
            for metadata, code in ([token], "PERMISSION_DENIED"), ([key], "UNAUTHENTICATED"):
                assert call(iter([b""]), metadata=metadata).code().name == code

    # As when a new replica has the address of one that died.
    dead = replace(two.name, key="old")
    one.routing.assign({n: (one.name, dead)[n % 2] for n in range(SHARDS)})
    assert search(one) == HALF and one.routing.unreachable() == HALF[1]
    with pytest.raises(errors.ShardUnavailableError) as raised:
        one.routing.service(1).GetShot(pb.ShotRef())
    assert two.name.address not in str(raised.value)


def test_replicas_call_each_other_with_tls_if_they_listen_with_it(spread, certificate):
    secure = replace(spread, tls_cert=certificate[0], tls_key=certificate[1])
    with pair_of(secure, replace(secure, tls_ca=certificate[0])) as (one, two):
        assert search(one) == search(two) == WHOLE
    with pair_of(secure, spread) as (one, _):
        assert search(one) == HALF


def test_an_index_of_one_shard_needs_no_group(in_redis):
    with started(replace(in_redis, kafka="unused")) as one:
        assert one.routing.mine() == [0] and not one.routing.unreachable()


def test_a_search_reads_each_shards_catalog_once(pair, monkeypatch):
    one, _ = pair
    search(one)
    read, original = [], Index.snapshot
    monkeypatch.setattr(Index, "snapshot", lambda index: read.append(index) or original(index))
    assert search(one) == WHOLE
    assert len(read) == len({*read}) == SHARDS

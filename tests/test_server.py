import threading
from contextlib import contextmanager

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from scores import bank, encode_axis, engine, registration, scored, scratch_index, search

from shotsift.api.grpc_server import serving
from shotsift.app.querying import make_service
from shotsift.client import BadInputError, Client, DeadlineError, RetryError, ShotsiftError
from shotsift.config.settings import Settings
from shotsift.core.deadline import cancellable
from shotsift.indexer.service import Indexer
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.v1 import query_pb2, query_pb2_grpc

BANK = bank("animals", "cat", "dog")


@pytest.fixture(scope="module")
def index():
    with scratch_index() as index:
        indexer = Indexer(index)
        indexer.register(registration(BANK))
        shots = [
            scored(n, (BANK, [n, n % 7]), embedding=[[n % 99, 1, 1]]) for n in range(1, 10_002)
        ]
        indexer.store(shots[:-5])
        indexer.store(shots[-5:])
        yield index


def server(index, encode=encode_axis, port=0, listening=None):
    lifecycle = Lifecycle()
    lifecycle.working()
    return serving(
        make_service(Settings(), index, engine(index, encode), lambda: {"a": 1, "b": 2}),
        listening or ListenOptions(),
        port,
        lifecycle,
    )


@pytest.fixture(scope="module")
def address(index):
    with server(index) as address:
        yield address


@contextmanager
def fails_with(code):
    with pytest.raises(grpc.RpcError) as raised:
        yield
    assert raised.value.code() == code


def test_the_client_gets_what_a_direct_search_does(index, address):
    query = 'cat and not (dog or "axis 1")'
    with Client(address) as client:
        results = client.search(query, fusion="sum", limit=10_000)
        assert results == search(index, query, fusion="sum")
        assert len(results.hits) == 10_000
        for hit in results.hits[0], client.search("cat").hits[0]:
            assert client.thumbnail(hit) == f"picture of {hit.shot_id}".encode()
        assert (client.status().shots, client.status().lag) == (10_001, 3)


def test_an_answer_past_four_megabytes_arrives(address):
    with Client(address) as client:
        assert len(client.search(" or ".join(["cat"] * 64), limit=10_000).hits) == 10_000


def test_status_codes(address):
    with grpc.insecure_channel(address) as channel:
        stub = query_pb2_grpc.QueryServiceStub(channel)
        for fields in ({"query": "cat and"}, {}, {"query": "cat", "limit": 10_001}):
            with fails_with(grpc.StatusCode.INVALID_ARGUMENT):
                stub.Search(query_pb2.SearchRequest(**fields))
        with fails_with(grpc.StatusCode.INVALID_ARGUMENT):
            stub.Search(query_pb2.SearchRequest(query="cat", fusion=9))
        with fails_with(grpc.StatusCode.NOT_FOUND):
            stub.GetThumbnail(query_pb2.ShotRef(source_id="a", shot_number=0))
        assert len(stub.Search(query_pb2.SearchRequest(query="cat")).hits) == 20
    with Client(address) as client, pytest.raises(BadInputError, match="at character 8"):
        client.search("cat and")


def test_health_and_reflection(address):
    with grpc.insecure_channel(address) as channel:
        for service in ("", "shotsift.v1.QueryService"):
            request = health_pb2.HealthCheckRequest(service=service)
            answer = health_pb2_grpc.HealthStub(channel).Check(request)
            assert answer.status == health_pb2.HealthCheckResponse.SERVING
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert "shotsift.v1.QueryService" in reflected.get_services()
        assert reflected.FindFileContainingSymbol("shotsift.v1.Hit").name.endswith("search.proto")


def test_a_deadline_reaches_the_client(index):
    given_up = threading.Event()

    def slow(model, phrase):
        given_up.wait()
        return encode_axis(model, phrase)

    with server(index, slow) as address, Client(address, timeout_seconds=0.2) as client:
        with pytest.raises(DeadlineError):
            client.search("axis 1")
        given_up.set()


def test_the_engine_stops_when_time_is_up(index):
    with pytest.raises(DeadlineError), cancellable(lambda: False):
        engine(index).search(query_pb2.SearchRequest(query="cat"))


def test_a_port_in_use_is_refused(index, address):
    with pytest.raises(ShotsiftError, match="cannot listen"), server(index, port=address[10:]):
        pass


def test_a_stopped_server_is_worth_a_retry(index):
    with server(index) as address:
        assert address.startswith("127.0.0.1:")
    with Client(address) as client, pytest.raises(RetryError, match=address):
        client.status()

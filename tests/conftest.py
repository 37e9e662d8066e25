import gc
import os
import subprocess
import uuid
from contextlib import closing
from dataclasses import replace
from urllib.request import Request, urlopen

import pytest
from deployment import Deployment
from feeds import Web
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from moto.server import ThreadedMotoServer
from servers import Kafka, Redis, free_port

from shotsift.config.settings import Settings

pytest_plugins = ["sharing", "newsroom"]
pytest.register_assert_rewrite(
    "fault_rig", "fault_rig_cluster", "fault_rig_replicas", "fault_rig_serve"
)
hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")
# Or any standing query or video would load a model. Here, so that fixtures of any scope have it.
MODELS_OFF = dict.fromkeys(
    ("SHOTSIFT_CHECK_ALERTS", "SHOTSIFT_SPEECH", "SHOTSIFT_SCREEN_TEXT"), "off"
)
os.environ |= MODELS_OFF


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's own settings or index."""
    for name in list(os.environ):
        if name.startswith("SHOTSIFT_") and name not in MODELS_OFF:
            monkeypatch.delenv(name)
    monkeypatch.setenv("SHOTSIFT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def settings(tmp_path):
    return Settings(data=tmp_path / "data", speech="off", screen_text=False)


@pytest.fixture
def in_redis(settings, redis_server):
    return replace(settings, redis=redis_server.url, namespace=uuid.uuid4().hex)


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=0, help="how many; at least one of each kind")
    parser.addoption("--fault-seed", type=int, default=1)


def pytest_sessionstart():
    gc.disable()  # The imports make much that lasts, and little garbage.


def pytest_collection_finish():
    """Walking all that the tests import stops every thread for half a second, as if feeds stall."""
    gc.collect()
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost "
        "-addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem", folder / "key.pem"


@pytest.fixture(scope="session")
def kafka(tmp_path_factory, certificate):
    """It also listens with SASL over TLS at `secure_address`, for the user "desk"."""
    folder, secure = tmp_path_factory.mktemp("kafka"), f"127.0.0.1:{free_port()}"
    (folder / "store.pem").write_text(certificate[1].read_text() + certificate[0].read_text())
    properties = [
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config="
        "org.apache.kafka.common.security.plain.PlainLoginModule "
        'required user_desk="kafka-secret";',
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={folder / 'store.pem'}",
    ]
    with Kafka(folder, properties, [f"SASL_SSL://{secure}"]) as server:
        server.secure_address = secure
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def s3_endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    name = uuid.uuid4().hex
    urlopen(Request(f"{s3_endpoint}/{name}", method="PUT")).close()
    variables = {
        "ENDPOINT_URL": s3_endpoint,
        "ALLOW_HTTP": "true",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "REGION": "us-east-1",
    }
    for variable, value in variables.items():
        monkeypatch.setenv(f"AWS_{variable}", value)
    return f"s3://{name}/index"


@pytest.fixture
def deployment(tmp_path, kafka, redis_server):
    with closing(Deployment(tmp_path, kafka, redis_server)) as deployment:
        yield deployment


@pytest.fixture
def web():
    with Web() as server:
        yield server

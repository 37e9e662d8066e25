"""The four services as processes over Kafka and Redis."""

import re
import ssl
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import redis
from clips import clip
from deployment import REAL, assert_same_index, eventually
from feeds import broadcast, paced
from kafka import KafkaAdminClient
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion
from scores import bank, registration, scored
from servers import Redis, free_port

from shotsift.app.storage import open_index, open_kafka
from shotsift.bus.kafka_cluster import FRAMES, SCORES
from shotsift.bus.kafka_producer import KafkaProducer
from shotsift.client import BadInputError, Client, RetryError, ShotsiftError
from shotsift.media.demo_video import write_sample
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.v1.pipeline_pb2 import ShotScores

ALONE = {"SHOTSIFT_REDIS": "", "SHOTSIFT_KAFKA": "", "SHOTSIFT_BUCKET": ""}
TOKEN = "a-token-of-enough-length"


@pytest.fixture
def video(tmp_path):
    return clip(tmp_path / "a.mp4", " ".join(["red green blue"] * 14))


def alone(deployment, *videos):
    """The settings of an index that one process has made of the videos."""
    deployment.run("index", *videos, **ALONE)
    return replace(deployment.settings, redis="", kafka="", bucket="")


def publish(deployment, topic, *values):
    lifecycle = Lifecycle()
    with open_kafka(deployment.settings) as cluster:
        lifecycle.retry(lambda: cluster.create_topics(4))
        with closing(KafkaProducer(cluster, topic, lifecycle.retry)) as producer:
            for value in values:
                producer.send(
                    "one", value if isinstance(value, bytes) else value.SerializeToString()
                )
            producer.flush()


def test_both_modes_rank_the_same_shots_with_real_weights(deployment, tmp_path, web):
    write_sample(sample := tmp_path / "sample.mp4")
    services = [deployment.start(name, command=REAL) for name in ("extractor", "indexer", "query")]
    assert deployment.start("segmenter", sample, command=REAL).process.wait(120) == 0
    assert deployment.start("index", sample, command=REAL, **ALONE).process.wait(300) == 0
    deployment.wait_for_shots(8)

    query = '(man or woman) and flag and not "a silver coin"'
    hits = deployment.objects("search", query, "--server", services[-1].address("grpc"))
    assert hits[0]["start"] == 0
    for other in (
        deployment.objects("search", query),
        deployment.objects("search", query, **ALONE),
    ):
        assert [hit["shot_id"] for hit in other] == [hit["shot_id"] for hit in hits]
        assert [hit["score"] for hit in other] == pytest.approx(
            [h["score"] for h in hits], abs=1e-3
        )

    # A feed too, while the model is loaded.
    address = web.connections("/a", paced(broadcast(3), speed=4))
    deployment.start("segmenter", address, "--channel", "news", command=REAL)
    deployment.wait_for_shots(8 + 3)
    best = deployment.objects("search", "green", "--channel", "news")[0]
    assert (best["start"], best["source"]) == (pytest.approx(2), web.url)
    assert deployment.objects("status")[0]["channels"][0]["seconds"] == pytest.approx(6)
    assert [service.stop() for service in services] == [0, 0, 0]


def test_replicas_share_the_work_and_the_metrics_count_it(deployment, video):
    extractors = [deployment.start("extractor") for _ in range(2)]
    indexers = [deployment.start("indexer") for _ in range(2)]
    query = deployment.start("query")
    with closing(KafkaAdminClient(bootstrap_servers=deployment.settings.kafka)) as admin:
        group = f"{deployment.settings.namespace}.extractor"

        def both_have_joined():
            described = admin.describe_groups([group])[group]
            return described["group_state"] == "Stable" and len(described["members"]) == 2

        for extractor in extractors:
            extractor.wait_until_ready()
        eventually(both_have_joined)
    aired = datetime.now(UTC).replace(year=2020, day=1).isoformat()
    airing = "--channel", 'One "1"', "--aired-at", aired
    deployment.run("segmenter", video, *airing)
    deployment.wait_for_shots(42)
    assert_same_index(deployment.settings, alone(deployment, video, *airing))

    def total(services, name, **labels):
        return sum(service.metric(name, **labels) for service in services)

    assert all(extractor.metric("shots_total") > 0 for extractor in extractors)
    assert total(extractors, "shots_total") == total(extractors, "frames_total") == 42
    assert total(extractors, "batch_messages_sum") == 43
    assert total(extractors, "inference_seconds_count") > 1
    assert (
        total(indexers, "shots_total") == total(indexers, "air_to_searchable_seconds_count") == 42
    )
    assert total(indexers, "video_seconds_total", channel='One "1"') == pytest.approx(42)
    assert total(extractors + indexers, "dead_letters_total") == 0

    with Client(query.address("grpc")) as client:
        assert len(client.search("dog", limit=100).hits) == 42
        with pytest.raises(BadInputError):
            client.search("dog and")
    counts = [query.metric("query_seconds_count", code=c) for c in ("OK", "INVALID_ARGUMENT")]
    assert counts == [1, 1]
    assert {service.get("/healthz")[0] for service in deployment.services} == {200}
    assert {service.stop() for service in deployment.services} == {0}


def test_kinds_of_extractor_score_the_same_shots_at_their_own_pace(deployment, video, bucket):
    deployment.environment["SHOTSIFT_BUCKET"] = bucket
    indexer = deployment.start("indexer")
    deployment.run("segmenter", video)
    (status,) = deployment.objects("status")
    assert (status["shots"], status["lag"]) == (0, 43)
    eventually(lambda: indexer.metric("consumer_lag", group="extractor") == 43)

    deployment.start("extractor", "--banks", "objects,people")
    deployment.wait_for_shots(42)
    deployment.start("extractor", "--banks", "scenes,actions,attributes,broadcast")
    with open_index(deployment.settings) as index:
        eventually(lambda: [r.shots for r in index.snapshot().ranges.values()] == [42] * 6)
    deployment.wait_for_shots(42)
    assert_same_index(deployment.settings, alone(deployment, video))


def test_a_segmenter_waits_for_a_backlog_and_resumes_after_a_stop(deployment, video):
    segmenter = deployment.start("segmenter", video, "--max-backlog", 10)
    eventually(lambda: segmenter.metric("shots_total") == 10)
    assert (segmenter.metric("frames_total"), segmenter.metric("video_seconds_total")) == (10, 10)
    assert segmenter.stop() == 75
    sent = deployment.objects("status")[0]["lag"]
    assert sent in (10, 11)  # It may have had one in hand.

    extractor, _ = deployment.start("extractor"), deployment.start("indexer")
    deployment.wait_for_shots(sent)
    deployment.run("segmenter", video)
    deployment.wait_for_shots(42)
    assert extractor.metric("shots_total") == 42


def test_dead_letters_are_listed_and_replayed(deployment):
    known, late = bank("known", "cat"), bank("late", "dog")
    indexer, extractor = deployment.start("indexer"), deployment.start("extractor")
    publish(deployment, FRAMES, b"\xff not a message")
    messages = [scored(1, (late, [1])), scored(2, (known, [1]))]
    publish(deployment, SCORES, ShotScores(registration=registration(known)), *messages)
    deployment.wait_for_shots(1)
    letters = {letter["topic"]: letter["reason"] for letter in deployment.objects("dead-letters")}
    assert "parsing" in letters[FRAMES] and "does not know the bank late" in letters[SCORES]
    assert [service.metric("dead_letters_total") for service in (indexer, extractor)] == [1, 1]

    publish(deployment, SCORES, ShotScores(registration=registration(late)))
    deployment.wait_for_shots(1)
    assert "replayed: 2" in deployment.run("dead-letters", "--replay").stderr
    deployment.wait_for_shots(2)
    assert [letter["topic"] for letter in deployment.objects("dead-letters")] == [FRAMES]


def test_replayed_letters_that_fail_again_do_not_stop_the_service(deployment):
    good = ShotScores(registration=registration())
    publish(deployment, SCORES, *([b"\xff"] * 6 + [good]) * 2)
    indexer = deployment.start("indexer")
    deployment.wait_for_shots(0)
    deployment.run("dead-letters", "--replay")
    eventually(lambda: indexer.metric("dead_letters_total") == 24)
    assert [letter["bytes"] for letter in deployment.objects("dead-letters")] == [1] * 12
    assert "discarded: 12" in deployment.run("dead-letters", "--discard").stderr


def test_a_run_of_dead_letters_stops_the_service(deployment):
    publish(deployment, SCORES, *[b"\xff"] * 30)
    indexer = deployment.start("indexer")
    assert indexer.process.wait(120) == 1
    assert "11 messages in a row" in indexer.entries()[-1]["message"]
    assert deployment.objects("status")[0]["lag"] == 30
    assert deployment.objects("dead-letters") == []


def test_a_redis_that_keeps_nothing_loses_no_shot_silently(deployment, video, tmp_path):
    other = clip(tmp_path / "b.mp4", "red green blue", seed=1)
    with Redis(tmp_path / "forgetful", "--appendonly", "no") as forgetful:
        deployment.environment["SHOTSIFT_REDIS"] = forgetful.url
        deployment.start("extractor")
        indexer, query = deployment.start("indexer"), deployment.start("query")
        gone = clip(tmp_path / "gone.mp4", "red green", seed=2)
        deployment.run("segmenter", gone, video)
        deployment.wait_for_shots(44)
        deployment.run("remove", gone)
        deployment.run("segmenter", other)
        deployment.wait_for_shots(45)
        assert any("appendonly yes" in entry["message"] for entry in indexer.entries())

        forgetful.stop(), forgetful.start()
        assert "run shotsift rebuild" in deployment.run("search", "dog", status=1).stderr
        eventually(lambda: indexer.get("/readyz")[0] == query.get("/readyz")[0] == 503)
        assert indexer.get("/healthz")[0] == 200
        with Client(query.address("grpc")) as client:
            with pytest.raises(RetryError, match="rebuild"):
                client.search("dog")
            assert indexer.stop() == 0
            assert "45 shots" in deployment.run("rebuild").stderr
            assert len(client.search("dog", limit=100).hits) == 45
        query.wait_until_ready()


def test_shots_that_redis_loses_after_a_checkpoint_come_back_unasked(deployment, tmp_path):
    videos = [clip(tmp_path / f"{n}.mp4", "red green blue", seed=n) for n in (1, 2)]
    deployment.start("extractor"), deployment.start("indexer")
    client = redis.Redis.from_url(deployment.settings.redis)
    key = f"{deployment.settings.namespace}:catalog"
    deployment.run("segmenter", videos[0])
    deployment.wait_for_shots(3)
    earlier = client.dump(key)
    deployment.run("segmenter", videos[1])
    deployment.wait_for_shots(6)
    client.restore(key, 0, earlier, replace=True)
    deployment.wait_for_shots(6)
    assert_same_index(deployment.settings, alone(deployment, *videos))


def test_passwords_tls_and_tokens(deployment, kafka, certificate, video, tmp_path):
    pem, key = certificate
    with closing(KafkaAdminClient(bootstrap_servers=kafka.address)) as admin:
        user = UserScramCredentialUpsertion("desk", ScramMechanism.SCRAM_SHA_512, "kafka-secret")
        admin.alter_user_scram_credentials([user])
    port = free_port()
    options = f"--requirepass redis-secret --tls-port {port} --tls-auth-clients no".split()
    with Redis(tmp_path / "guarded", *options, "--tls-cert-file", pem, "--tls-key-file", key):
        deployment.environment |= {
            "SHOTSIFT_REDIS": f"rediss://:redis-secret@127.0.0.1:{port}?ssl_ca_certs={pem}",
            "SHOTSIFT_KAFKA": kafka.secure_address,
            "SHOTSIFT_KAFKA_CA": str(pem),
            "SHOTSIFT_KAFKA_USER": "desk",
            "SHOTSIFT_KAFKA_PASSWORD": "kafka-secret",
        }
        deployment.start("extractor", "--kafka-sasl=plain"), deployment.start("indexer")
        query = deployment.start("query", "--tls-cert", pem, "--tls-key", key, SHOTSIFT_TOKEN=TOKEN)
        said = [
            deployment.run("segmenter", video, "srt://u:url-secret@127.0.0.1/a?t=secret", status=1)
        ]
        deployment.wait_for_shots(42)

        address, trusting = query.address("grpc"), ssl.create_default_context(cafile=pem)
        remote = "--server", address, "--tls-ca", pem, "--token", TOKEN
        assert len(deployment.objects("search", "dog", *remote)) == 20
        with (
            Client(address, ca_file=pem, token="wrong") as c,
            pytest.raises(ShotsiftError, match="token"),
        ):
            c.status()
        with Client(address, token=TOKEN) as plain, pytest.raises(RetryError):
            plain.status()
        answers = [("/metrics", TOKEN), ("/metrics", "wrong"), ("/readyz", "")]
        assert [query.get(*asked, trusting)[0] for asked in answers] == [200, 401, 200]

        wrong_url = deployment.settings.redis.replace("redis-secret", "wrong-secret")
        said += [
            deployment.run("status"),
            deployment.run("indexer", status=1, SHOTSIFT_REDIS=wrong_url),
            deployment.run("indexer", status=1, SHOTSIFT_KAFKA_PASSWORD="wrong-secret"),
            deployment.run("indexer", status=1, SHOTSIFT_KAFKA_CA="", SHOTSIFT_KAFKA_TLS="yes"),
        ]
        causes = ["invalid username-password", "Authentication failed", "CERTIFICATE_VERIFY_FAILED"]
        assert all(cause in done.stderr for cause, done in zip(causes, said[-3:], strict=True))
    shown = [done.stdout + done.stderr for done in said]
    shown += [str(service.entries()) for service in deployment.services]
    assert not re.search(f"secret|{TOKEN}", "".join(shown))


@pytest.mark.parametrize("command", ["serve", "query", "indexer"])
def test_listening_beyond_loopback_needs_a_token(deployment, command):
    assert "needs a token" in deployment.run(command, "--host", "0.0.0.0", status=1).stderr

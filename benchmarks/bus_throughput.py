"""Score vectors a second through Kafka and a `shotsift indexer` process, with the model taken out.

The producer, the broker, the indexer and Redis all run at once, on this machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import redis

from shotsift.app.status import INDEXER_GROUP
from shotsift.app.storage import open_index, open_kafka
from shotsift.bus.kafka_cluster import SCORES
from shotsift.bus.kafka_producer import KafkaProducer
from shotsift.config.settings import Settings, load_settings
from shotsift.core.records import bank_key
from shotsift.extractor.scoring import registration_for
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.v1.pipeline_pb2 import Registration, ShotScores

sys.path.append(str(Path(__file__).parents[1] / "deploy" / "local"))
from servers import Kafka, Redis

FRAMES_A_SHOT, THUMBNAIL_BYTES, WARM_UP_SHOTS = 3, 6000, 2000


def template(registration: Registration, random: np.random.Generator) -> ShotScores:
    return ShotScores(
        model=registration.model,
        scores={
            bank_key(bank): random.random(len(bank.concepts), np.float32).tobytes()
            for bank in registration.banks
        },
        embeddings=[random.bytes(2 * registration.embedding_width) for _ in range(FRAMES_A_SHOT)],
        thumbnail=random.bytes(THUMBNAIL_BYTES),
    )


def measure(settings: Settings, shots: int, channels: int) -> None:
    registration, lifecycle = registration_for((), ()), Lifecycle()
    templates = [template(registration, np.random.default_rng(seed)) for seed in range(101)]
    with (
        open_kafka(settings) as cluster,
        closing(KafkaProducer(cluster, SCORES, lifecycle.retry)) as output,
    ):
        lifecycle.retry(lambda: cluster.create_topics(settings.partitions))
        output.broadcast(ShotScores(registration=registration).SerializeToString())

        def seconds_to_carry(numbers: range) -> float:
            started = time.perf_counter()
            for number in numbers:
                message, (order, channel) = templates[number % 101], divmod(number, channels)
                message.source.source_id = message.shot.source_id = f"{channel:016x}"
                message.source.channel, message.shot.shot_id = f"channel {channel}", str(number)
                message.shot.number, message.shot.end_seconds = order + 1, 4
                output.send(message.source.source_id, message.SerializeToString())
            output.flush()
            while lifecycle.retry(lambda: cluster.lag(SCORES, INDEXER_GROUP)):
                time.sleep(0.2)
            return time.perf_counter() - started

        seconds_to_carry(range(WARM_UP_SHOTS))
        seconds = seconds_to_carry(range(WARM_UP_SHOTS, WARM_UP_SHOTS + shots))
    with open_index(settings) as index:
        stored = index.snapshot().shots
    assert stored == WARM_UP_SHOTS + shots
    concepts = sum(len(bank.concepts) for bank in registration.banks)
    print(f"{shots:,} messages of {templates[0].ByteSize():,} bytes, {concepts:,} concepts each")
    print(f"from {channels:,} channels: {shots / seconds:,.0f} a second")
    peak = redis.Redis.from_url(settings.redis).info()["used_memory_peak"]
    with open_index(settings) as index:  # A merge that is under way has files of its own.
        disk = index.read(
            lambda now: sum(index.files.local_path(f).stat().st_size for f in now.files)
        )
    print(f"Redis's peak: {peak / 2**20:.0f} MiB; segments: {disk / stored:,.0f} bytes a shot")


def main(folder: Path, shots: int, channels: int) -> None:
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis_server:
        variables = {
            "SHOTSIFT_DATA": str(folder / "data"),
            "SHOTSIFT_KAFKA": kafka.address,
            "SHOTSIFT_REDIS": redis_server.url,
        }
        command = [sys.executable, "-m", "shotsift", "indexer"]
        with subprocess.Popen(command, env=os.environ | variables) as indexer:
            try:
                measure(load_settings({}, variables), shots, channels)
            finally:
                indexer.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shots", type=int, default=40_000)
    parser.add_argument("--channels", type=int, default=4_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), arguments.shots, arguments.channels)

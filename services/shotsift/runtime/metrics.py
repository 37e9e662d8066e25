"""Every Prometheus metric. docs/monitoring.md says how to read them."""

import time

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from shotsift.core.records import TEXT_EXTRACTORS
from shotsift.v1.records_pb2 import Shot, Source

disable_created_metrics()

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

FRAMES = Counter("shotsift_frames", "Frames sent by a segmenter or scored", ["service"])
SHOTS = Counter("shotsift_shots", "Shots cut, scored or newly stored", ["service"])
VIDEO_SECONDS = Counter(
    "shotsift_video_seconds", "Video cut or newly stored", ["service", "channel"]
)
LAST_SHOT = Gauge(
    "shotsift_last_shot_timestamp_seconds", "When a channel's newest shot was stored", ["channel"]
)
AIR_TO_SEARCHABLE = Histogram(
    "shotsift_air_to_searchable_seconds",
    "From a shot's end on air until it is stored",
    buckets=(0.5, 1, 2, 3, 5, 10, 30, 60, 300, 1800, 7200),
)
CONSUMER_LAG = Gauge("shotsift_consumer_lag", "Messages that a group has yet to commit", ["group"])
BATCH_MESSAGES = Histogram(
    "shotsift_batch_messages", "Messages in a batch", ["service"], buckets=[2**n for n in range(9)]
)
INFERENCE = Histogram("shotsift_inference_seconds", "Time to score a batch", buckets=_SECONDS)
QUERIES = Histogram("shotsift_query_seconds", "Time to answer a search", ["code"], buckets=_SECONDS)
LOOKS = Counter("shotsift_looks", "Shots that were due a second look", ["purpose", "outcome"])
LOOK_SECONDS = Histogram("shotsift_look_seconds", "Time for a second look", buckets=_SECONDS)
RECONNECTS = Counter("shotsift_reconnects", "Tries that met an outage", ["server"])
FEED_RECONNECTS = Counter(
    "shotsift_feed_reconnects", "Connections to a feed that ended", ["channel"]
)
SHED_SHOTS = Counter("shotsift_shed_shots", "Live shots dropped for want of room", ["channel"])
TEXT_SECONDS = Counter("shotsift_text_seconds", "Video that was heard or read", ["service"])
TEXT_BUSY = Counter("shotsift_text_busy_seconds", "Time spent hearing or reading", ["service"])
TEXT_LEFT_OUT = Counter(
    "shotsift_text_left_out_shots", "Shots that went without text", ["service", "cause"]
)
DEAD_LETTERS = Counter("shotsift_dead_letters", "Messages set aside", ["service"])
READY = Gauge("shotsift_ready", "1 while the service works", ["service"])
EXPIRED = Counter("shotsift_expired_messages", "Messages that Kafka deleted unread")
CLOCK_MOVES = Counter("shotsift_clock_moves", "Times that a feed's dates went back", ["channel"])
DAMAGED_FILES = Gauge("shotsift_damaged_files", "Files of the index that are known to be damaged")
RETENTION_HELD = Gauge("shotsift_retention_held", "1 while retention waits for the operator")
SHARDS_HELD = Gauge("shotsift_shards_held", "Shards that this query replica serves")
SHARDS_MISSING = Gauge("shotsift_shards_missing", "Shards that this query replica cannot reach")
PARTIAL_ANSWERS = Counter("shotsift_partial_answers", "Answers that lacked some shard")

# A series that starts at its first event would hide that event from increase().
for _server in ("kafka", "redis", "bucket", "disk", "webhook"):
    RECONNECTS.labels(_server)
for _service in ("extractor", "indexer", *TEXT_EXTRACTORS.values()):
    DEAD_LETTERS.labels(_service)
for _service in TEXT_EXTRACTORS.values():
    TEXT_SECONDS.labels(_service)
    TEXT_BUSY.labels(_service)
    for _cause in ("shed", "unavailable", "language"):
        TEXT_LEFT_OUT.labels(_service, _cause)
for _outcome in ("confirmed", "rescued", "refused", "late", "unavailable"):
    LOOKS.labels("alert", _outcome)


def count_shot(service: str, source: Source, shot: Shot) -> None:
    SHOTS.labels(service).inc()
    VIDEO_SECONDS.labels(service, source.channel).inc(shot.end_seconds - shot.start_seconds)


def count_stored(source: Source, shot: Shot) -> None:
    now = time.time()
    count_shot("indexer", source, shot)
    LAST_SHOT.labels(source.channel).set(now)
    if source.HasField("aired_at"):
        ended = source.aired_at.ToMilliseconds() / 1000 + shot.end_seconds
        AIR_TO_SEARCHABLE.observe(max(0.0, now - ended))


def show_lags(lags: dict[str, int]) -> None:
    CONSUMER_LAG.clear()
    for group, lag in lags.items():
        CONSUMER_LAG.labels(group).set(lag)

"""The settings, in groups by who uses them. A function takes the narrowest group that it can.

Only `Settings`, which joins them all, is ever built. So the groups go without generated methods,
which would slow the start of every command.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import platformdirs

from shotsift.config.converters import (
    by_channel,
    choice,
    days,
    hosts,
    language_code,
    matching,
    names,
    number,
    on_or_off,
    path,
    path_or_address,
    paths,
    reachable_address,
    redis_url,
    some_of,
    speech_mode,
    switch,
)
from shotsift.core.allowance import Allowance
from shotsift.core.allowed_folders import AllowedFolders
from shotsift.core.allowed_hosts import AllowedHosts
from shotsift.core.limits import (
    DEFAULT_PORT,
    DEFAULT_RESULTS,
    DEFAULT_SEGMENT_SHOTS,
    FUSIONS,
    MAX_RESULTS,
    RUN_DEPTH,
    WEIGHTS,
)
from shotsift.core.name_patterns import checked_pattern, checked_zone

T = TypeVar("T")


def setting(default: T, convert: Callable[[str], T], metavar: str, text: str) -> T:
    return field(default=default, metadata={"convert": convert, "metavar": metavar, "help": text})


@dataclass(frozen=True, init=False, repr=False, eq=False)
class StoreSettings:
    """Says where the index is kept: in a folder, or in Redis and perhaps a bucket."""

    data: Path = setting(
        platformdirs.user_data_path("shotsift"), path, "FOLDER", "the folder of the index"
    )
    redis: str = setting("", redis_url, "URL", "keep the catalog in this Redis")
    bucket: str = setting(
        "",
        matching(r"s3://[^\s@?]+", "an address like s3://bucket/folder"),
        "URL",
        "keep the segments in this S3-compatible bucket",
    )
    cache_gb: float = setting(
        0.0,
        number(float, 0, 10**6),
        "GB",
        "the most that local copies of a bucket's files may take; 0 is half the room there is",
    )
    namespace: str = setting(
        "shotsift",
        matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", "letters, digits, - and _"),
        "NAME",
        "sets this index apart from others on the same servers",
    )
    lease_seconds: float = setting(
        10.0,
        number(float, 1, 1800),
        "SECONDS",
        "how soon others take over from a replica that died",
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class KafkaSettings(StoreSettings):
    """Says how the services of a cluster reach Kafka and share its topics."""

    kafka: str = setting(
        "",
        matching(r"([\w.:\[\]-]+(, *|$))+", "like host:9092, with commas between brokers"),
        "HOST:PORT",
        "Kafka's brokers",
    )
    kafka_tls: bool = setting(False, switch, "", "reach Kafka with TLS")
    kafka_ca: Path | None = setting(
        None, path, "FILE", "reach Kafka with TLS, trusting this PEM file"
    )
    kafka_user: str = setting("", str, "NAME", "log in to Kafka with SASL")
    kafka_password: str = setting("", str, "TEXT", "that user's password")
    kafka_sasl: str = setting(
        "scram-sha-512",
        choice("plain", "scram-sha-256", "scram-sha-512"),
        "NAME",
        "plain, scram-sha-256 or scram-sha-512",
    )
    partitions: int = setting(
        24, number(int, 1, 4096), "N", "partitions for a new topic, which cap its replicas"
    )
    max_backlog: int = setting(
        10_000, number(int, 1, 10**9), "N", "wait while this many shots are queued for extraction"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class RetentionSettings:
    keep_days: float = setting(
        0.0, days, "DAYS", "remove sources older than this; 0 keeps them all"
    )
    keep_channel_days: tuple[tuple[str, float], ...] = setting(
        (), by_channel(days, "news=30,sport=7"), "PAIRS", "days by channel, such as news=30,sport=7"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class IndexerSettings(RetentionSettings, StoreSettings):
    """Says how the index is written and looked after."""

    segment_shots: int = setting(
        DEFAULT_SEGMENT_SHOTS, number(int, 2, 16_384), "N", "seal a segment at this many shots"
    )
    backup_days: int = setting(
        30, number(int, 0, 100_000), "DAYS", "keep a backup for each of this many days"
    )
    max_dead_letters: int = setting(
        10, number(int, 0, 100_000), "N", "stop after more bad messages than this in a row"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class TextSettings:
    """Says which text is heard and read."""

    speech: str = setting(
        "auto", speech_mode, "WHEN", "transcribe: on, off, or auto for sound that has no captions"
    )
    screen_text: bool = setting(True, on_or_off, "on|off", "read the text in the picture")
    language: str = setting(
        "", language_code, "CODE", "what is spoken, if it is not European: zh, ar, ... or any"
    )
    channel_languages: tuple[tuple[str, str], ...] = setting(
        (),
        by_channel(language_code, "cctv=zh,world=any, with codes that Whisper knows"),
        "PAIRS",
        "languages by channel, such as cctv=zh,world=any",
    )

    def language_of(self, channel: str) -> str:
        """A multiplex's programme, such as "mux/1", has the language of "mux" by default."""
        languages, name = dict(self.channel_languages), channel.casefold()
        return languages.get(name, languages.get(name.rpartition("/")[0], self.language))


@dataclass(frozen=True, init=False, repr=False, eq=False)
class SegmenterSettings(TextSettings, RetentionSettings):
    """Says how video is decoded and sampled. It includes retention, to skip expired files."""

    hardware_decoding: str = setting(
        "", str, "DEVICE", "decode video on a device, such as cuda, cuda:1 or videotoolbox"
    )
    all_frames: bool = setting(
        False, switch, "", "score all 10 frames of a shot, even those that look alike"
    )
    max_shot_seconds: float = setting(
        30.0, number(float, 1, 86_400), "SECONDS", "split a longer shot"
    )
    keep_frames: bool = setting(
        False, switch, "", "keep the scored frames, so that a new bank needs no source"
    )
    name_pattern: str = setting(
        "",
        checked_pattern,
        "PATTERN",
        "read channel and air time from a path, as in {channel}_%Y%m%d_%H%M%S; off reads none",
    )
    name_zone: str = setting(
        "",
        checked_zone,
        "ZONE",
        "the time zone of times in names, such as UTC or Europe/Berlin; local by default",
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class AllowanceSettings:
    """Says what a request through the API may add and remove. By default, that is nothing."""

    allow_folders: tuple[Path, ...] = setting(
        (), paths, "FOLDERS", "the folders that a request may name, with commas between"
    )
    allow_hosts: tuple[str, ...] = setting(
        (), hosts, "HOSTS", "the hosts that a request may name, such as *.example.org,10.0.0.5:80"
    )
    allow_removal: bool = setting(
        False, switch, "", "let a request erase the shots of allowed folders and hosts"
    )

    def allowance(self) -> Allowance:
        folders, hosts = AllowedFolders(self.allow_folders), AllowedHosts(self.allow_hosts)
        return Allowance(folders, hosts, self.allow_removal)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class LiveSettings(SegmenterSettings, AllowanceSettings, StoreSettings):
    """Says how feeds and watched folders are followed. Replicas share them through the store."""

    channel_list: Path | str | None = setting(
        None, path_or_address, "FILE|URL", "a TOML or IPTV M3U file of live channels"
    )
    stall_seconds: float = setting(
        5.0, number(float, 0.2, 3600), "SECONDS", "connect again after this long without a picture"
    )
    settle_seconds: float = setting(
        10.0,
        number(float, 0.1, 86_400),
        "SECONDS",
        "a watched file is complete once unchanged for this long",
    )
    live_queue: int = setting(
        1000, number(int, 1, 10**6), "N", "shed live shots while this many wait to be sent"
    )
    record_hours: float = setting(
        0.0, number(float, 0, 1_000_000), "HOURS", "keep this much of each live channel as it came"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ModelSettings:
    """Says which banks are used, and where the models run."""

    banks: tuple[str, ...] = setting(
        (), names, "NAMES", "use only these banks, such as objects,people"
    )
    threads: int = setting(0, number(int, 0, 4096), "N", "the most cores to use; 0 means all")
    model_dir: Path | None = setting(
        None, path, "FOLDER", "a copy of the model, to use in place of the download"
    )
    look_model_dir: Path | None = setting(
        None, path, "FOLDER", "a copy of the second look's model, in place of its download"
    )
    speech_model_dir: Path | None = setting(
        None, path, "FOLDER", "a copy of the speech model, in place of its download"
    )
    whisper_model_dir: Path | None = setting(
        None, path, "FOLDER", "a copy of a Whisper model, in place of whisper-small's download"
    )
    extract: tuple[str, ...] = setting(
        (),
        some_of("pictures", "speech", "screen-text"),
        "KINDS",
        "some of pictures,speech,screen-text; by default all that are on, or pictures with --banks",
    )
    device: str = setting(
        "auto", choice("auto", "cpu", "cuda"), "NAME", "auto, cpu or cuda: where the models run"
    )
    precision: str = setting(
        "auto",
        choice("auto", "fp32", "fp16", "bf16", "int8"),
        "NAME",
        "auto, fp32, fp16, bf16 or int8",
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class SearchSettings(ModelSettings):
    fusion: str = setting(
        FUSIONS[0], choice(*FUSIONS), "NAME", f"what `and` computes: {', '.join(FUSIONS)}"
    )
    weights: str = setting(
        WEIGHTS[0], choice(*WEIGHTS), "NAME", "index or coco: where a keyword's rarity is counted"
    )
    idf_table: Path | None = setting(
        None, path, "FILE", "a table from shotsift idf, for --weights coco to use"
    )
    word_vectors: Path | None = setting(
        None, path, "FILE", "a word2vec file, binary or text, by which the nearest concept is found"
    )
    min_similarity: float | None = setting(
        None, number(float, -1, 1), "COSINE", "how near a concept must be to stand in for a keyword"
    )
    drop_unmatched: bool = setting(
        False, switch, "", "drop a keyword that no concept is near, as in the paper"
    )
    limit: int | None = setting(
        None,
        number(int, 1, MAX_RESULTS),
        "N",
        f"how many shots, up to {MAX_RESULTS:,}; {DEFAULT_RESULTS}, or {RUN_DEPTH:,} in a run",
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class _TokenSetting:
    token: str = setting(
        "", matching(r"[!-~]+", "ASCII without spaces"), "TEXT", "what callers must present"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ClientSettings(_TokenSetting):
    """Says how a command reaches a server."""

    server: str = setting("", str, "HOST:PORT", "ask this server instead of reading the index")
    timeout: float = setting(
        60.0, number(float, 0.001, 86_400), "SECONDS", "how long to wait for the server"
    )
    tls: bool = setting(False, switch, "", "reach the server with TLS")
    tls_ca: Path | None = setting(
        None, path, "FILE", "reach the server with TLS, trusting this PEM file"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class AlertSettings:
    """Says whether alerts get a second look, and how long they may wait for it."""

    check_alerts: bool = setting(
        True, switch, "", "have the vision-language model check each alert; on by default"
    )
    look_wait_seconds: float = setting(
        10.0, number(float, 0.1, 86_400), "SECONDS", "an alert goes out unchecked after this long"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ServerSettings(AlertSettings, _TokenSetting):
    """Says where a service listens, and where it posts alerts."""

    host: str = setting(
        "127.0.0.1", str, "ADDRESS", "where to listen; beyond loopback needs a token"
    )
    host_names: tuple[str, ...] = setting(
        (), names, "NAMES", "further names by which the page is reached"
    )
    grpc_port: int = setting(
        DEFAULT_PORT, number(int, 0, 65_535), "PORT", "the port to listen on; 0 takes a free one"
    )
    http_port: int | None = setting(
        None,
        number(int, 0, 65_535),
        "PORT",
        "the port for the page, metrics and probes; 0 takes a free one",
    )
    advertise: str = setting(
        "",
        reachable_address,
        "HOST[:PORT]",
        "where other query replicas reach this one; found by itself by default",
    )
    tls_cert: Path | None = setting(
        None, path, "FILE", "listen with TLS, with this PEM certificate"
    )
    tls_key: Path | None = setting(None, path, "FILE", "the certificate's key")
    webhook: str = setting(
        "", matching(r"https?://\S+", "an http or https address"), "URL", "post each alert here"
    )


@dataclass(frozen=True, init=False, repr=False, eq=False)
class PipelineSettings(LiveSettings, ModelSettings, IndexerSettings):
    """Joins what the segmenter, the extractor and the indexer need when they run together."""

"""Every setting, each a flag, a SHOTSIFT_* variable and a key of a TOML file, in that order."""

import difflib
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from shotsift.config.converters import (
    choice,
    days,
    days_by_channel,
    matching,
    names,
    number,
    path,
    redis_url,
    switch,
)
from shotsift.core.errors import BadInputError
from shotsift.core.limits import (
    DEFAULT_PORT,
    DEFAULT_RESULTS,
    DEFAULT_SEGMENT_SHOTS,
    FUSIONS,
    MAX_RESULTS,
    RUN_DEPTH,
    WEIGHTS,
)
from shotsift.core.textfile import read_text

T = TypeVar("T")

# Each gives other defaults, which any setting still overrides.
PRESETS: dict[str, dict[str, Any]] = {
    "waseda2016": {
        "all_frames": True,
        "banks": ("classifiers", "trained"),
        "drop_unmatched": True,
        "weights": "coco",
    }
}


def _setting(default: T, convert: Callable[[str], T], metavar: str, text: str) -> T:
    return field(default=default, metadata={"convert": convert, "metavar": metavar, "help": text})


@dataclass(frozen=True)
class Settings:
    data: Path = _setting(
        platformdirs.user_data_path("shotsift"), path, "FOLDER", "the folder of the index"
    )
    preset: str = _setting("", choice(*PRESETS), "NAME", "waseda2016: the paper's way throughout")
    threads: int = _setting(0, number(int, 0, 4096), "N", "the most cores to use; 0 means all")
    model_dir: Path | None = _setting(
        None, path, "FOLDER", "a copy of the model, to use in place of the download"
    )
    device: str = _setting(
        "auto", choice("auto", "cpu", "cuda"), "NAME", "auto, cpu or cuda: where frames are scored"
    )
    precision: str = _setting(
        "auto",
        choice("auto", "fp32", "fp16", "bf16", "int8"),
        "NAME",
        "auto, fp32, fp16, bf16 or int8",
    )
    hardware_decoding: str = _setting(
        "", str, "DEVICE", "decode video on a device, such as cuda, cuda:1 or videotoolbox"
    )
    all_frames: bool = _setting(
        False, switch, "", "score all 10 frames of a shot, even those that look alike"
    )
    max_shot_seconds: float = _setting(
        30.0, number(float, 1, 86_400), "SECONDS", "split a longer shot"
    )
    fusion: str = _setting(
        FUSIONS[0], choice(*FUSIONS), "NAME", f"what `and` computes: {', '.join(FUSIONS)}"
    )
    weights: str = _setting(
        WEIGHTS[0], choice(*WEIGHTS), "NAME", "index or coco: where a keyword's rarity is counted"
    )
    idf_table: Path | None = _setting(
        None, path, "FILE", "a table from shotsift idf, for --weights coco to use"
    )
    word_vectors: Path | None = _setting(
        None, path, "FILE", "a word2vec file, binary or text, by which the nearest concept is found"
    )
    min_similarity: float | None = _setting(
        None, number(float, -1, 1), "COSINE", "how near a concept must be to stand in for a keyword"
    )
    drop_unmatched: bool = _setting(
        False, switch, "", "drop a keyword that no concept is near, as in the paper"
    )
    limit: int | None = _setting(
        None,
        number(int, 1, MAX_RESULTS),
        "N",
        f"how many shots, up to {MAX_RESULTS:,}; {DEFAULT_RESULTS}, or {RUN_DEPTH:,} in a run",
    )
    server: str = _setting("", str, "HOST:PORT", "ask this server instead of reading the index")
    timeout: float = _setting(
        60.0, number(float, 0.001, 86_400), "SECONDS", "how long to wait for the server"
    )
    grpc_port: int = _setting(
        DEFAULT_PORT, number(int, 0, 65_535), "PORT", "the port to listen on; 0 takes a free one"
    )
    http_port: int | None = _setting(
        None,
        number(int, 0, 65_535),
        "PORT",
        "the port for the page, metrics and probes; 0 takes a free one",
    )
    host_names: tuple[str, ...] = _setting(
        (), names, "NAMES", "further names by which the page is reached"
    )
    webhook: str = _setting(
        "", matching(r"https?://\S+", "an http or https address"), "URL", "post each alert here"
    )
    host: str = _setting(
        "127.0.0.1", str, "ADDRESS", "where to listen; beyond loopback needs a token"
    )
    token: str = _setting(
        "", matching(r"[!-~]+", "ASCII without spaces"), "TEXT", "what callers must present"
    )
    tls_cert: Path | None = _setting(
        None, path, "FILE", "listen with TLS, with this PEM certificate"
    )
    tls_key: Path | None = _setting(None, path, "FILE", "the certificate's key")
    tls: bool = _setting(False, switch, "", "reach the server with TLS")
    tls_ca: Path | None = _setting(
        None, path, "FILE", "reach the server with TLS, trusting this PEM file"
    )

    channel_list: Path | None = _setting(
        None, path, "FILE", "a TOML or IPTV M3U file of live channels"
    )
    stall_seconds: float = _setting(
        5.0, number(float, 0.2, 3600), "SECONDS", "connect again after this long without a picture"
    )
    settle_seconds: float = _setting(
        10.0,
        number(float, 0.1, 86_400),
        "SECONDS",
        "a watched file is complete once unchanged for this long",
    )
    live_queue: int = _setting(
        1000, number(int, 1, 10**6), "N", "shed live shots while this many wait to be sent"
    )

    record_hours: float = _setting(
        0.0, number(float, 0, 1_000_000), "HOURS", "keep this much of each live channel as it came"
    )
    keep_frames: bool = _setting(
        False, switch, "", "keep the scored frames, so that a new bank needs no source"
    )

    banks: tuple[str, ...] = _setting(
        (), names, "NAMES", "use only these banks, such as objects,people"
    )
    segment_shots: int = _setting(
        DEFAULT_SEGMENT_SHOTS, number(int, 2, 16_384), "N", "seal a segment at this many shots"
    )
    keep_days: float = _setting(
        0.0, days, "DAYS", "remove sources older than this; 0 keeps them all"
    )
    keep_channel_days: tuple[tuple[str, float], ...] = _setting(
        (), days_by_channel, "PAIRS", "the same by channel, such as news=30,sport=7"
    )
    backup_days: int = _setting(
        30, number(int, 0, 100_000), "DAYS", "keep a backup for each of this many days"
    )
    max_dead_letters: int = _setting(
        10, number(int, 0, 100_000), "N", "stop after more unfit messages than this in a row"
    )

    redis: str = _setting(
        "",
        redis_url,
        "URL",
        "keep the catalog in this Redis",
    )
    bucket: str = _setting(
        "",
        matching(r"s3://[^\s@?]+", "an address like s3://bucket/folder"),
        "URL",
        "keep the segments in this S3-compatible bucket",
    )
    namespace: str = _setting(
        "shotsift",
        matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", "letters, digits, - and _"),
        "NAME",
        "sets this index apart from others on the same servers",
    )
    lease_seconds: float = _setting(
        10.0,
        number(float, 1, 1800),
        "SECONDS",
        "how soon others take over from a replica that died",
    )
    kafka: str = _setting(
        "",
        matching(r"([\w.:\[\]-]+(, *|$))+", "like host:9092, with commas between brokers"),
        "HOST:PORT",
        "Kafka's brokers",
    )
    kafka_tls: bool = _setting(False, switch, "", "reach Kafka with TLS")
    kafka_ca: Path | None = _setting(
        None, path, "FILE", "reach Kafka with TLS, trusting this PEM file"
    )
    kafka_user: str = _setting("", str, "NAME", "log in to Kafka with SASL")
    kafka_password: str = _setting("", str, "TEXT", "that user's password")
    kafka_sasl: str = _setting(
        "scram-sha-512",
        choice("plain", "scram-sha-256", "scram-sha-512"),
        "NAME",
        "plain, scram-sha-256 or scram-sha-512",
    )
    partitions: int = _setting(
        24, number(int, 1, 4096), "N", "of new topics: the most replicas that can share the work"
    )
    max_backlog: int = _setting(
        10_000, number(int, 1, 10**9), "N", "wait while this many shots are queued for extraction"
    )


CHANNELS_KEY = "channels"
_SECRET = {"token", "webhook", "redis", "bucket", "kafka"}
FIELDS = {setting.name: setting for setting in fields(Settings)}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def config_file(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Path | None:
    if named := flags.get("config") or environment.get("SHOTSIFT_CONFIG"):
        return Path(os.path.expanduser(named))  # noqa: PTH111 (which raises for an unknown user)
    usual = platformdirs.user_config_path("shotsift") / "shotsift.toml"
    return usual if usual.is_file() else None


def load_settings(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """`flags` may name the TOML file as "config". Its keys that are not settings are ignored."""
    file = config_file(flags, environment)
    values = _from_file(file) if file else {}
    for name in FIELDS:
        variable = f"SHOTSIFT_{name.upper()}"
        if name in flags:
            values[name] = _convert(name, flags[name], flag(name))
        elif environment.get(variable):
            values[name] = _convert(name, environment[variable], variable)
    return Settings(**PRESETS.get(values.get("preset", ""), {}) | values)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{file}: {error}") from error


def _from_file(file: Path) -> dict[str, Any]:
    values, table = {}, read_toml(file)
    table.pop(CHANNELS_KEY, None)
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in FIELDS:
            likely = difflib.get_close_matches(name, FIELDS, 1)
            hint = f"did you mean {likely[0]}?" if likely else f"there are {', '.join(FIELDS)}"
            raise BadInputError(f"{file}: there is no setting {key!r}; {hint}")
        if name in ("banks", "host_names") and isinstance(value, list):
            value = ",".join(map(str, value))
        elif name == "keep_channel_days" and isinstance(value, dict):
            value = ",".join(f"{channel}={kept}" for channel, kept in value.items())
        elif isinstance(value, list | dict):
            raise BadInputError(f"{file}: {key} takes one value")
        converted = _convert(name, value, f"{file}: {key}")
        values[name] = file.parent / converted if isinstance(converted, Path) else converted
    return values


def _convert(name: str, value: object, origin: str) -> object:
    try:
        return FIELDS[name].metadata["convert"](str(value).strip())
    except ValueError as error:
        shown = "" if name in _SECRET else f", not {value!r}"
        raise BadInputError(f"{origin} must be {error}{shown}") from None

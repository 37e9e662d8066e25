"""Adds the options that several commands share."""

import argparse
from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime
from pathlib import Path

from shotsift.config.converters import switch
from shotsift.config.groups import KafkaSettings
from shotsift.config.settings import FIELDS, flag
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_SECOND_LOOKS, PICTURE_AS
from shotsift.core.times import read_time

# Sets of settings, for `add_settings`.
SELECTION = ("preset", "banks", "drop_unmatched", "min_similarity")
WORDS = ("word_vectors", "idf_table")
SAMPLING = ("preset", "all_frames", "max_shot_seconds", "keep_frames", "hardware_decoding")
SCORING = ("device", "precision", "model_dir")
TEXT = ("speech", "screen_text", "language", "channel_languages")
SPEECH_MODELS = ("speech_model_dir", "whisper_model_dir")
EXTRACTION = ("threads", *SCORING, *SAMPLING)
LIVE = ("channel_list", "stall_seconds", "settle_seconds", "live_queue", "record_hours")
INDEX = ("redis", "bucket", "cache_gb", "namespace", "lease_seconds")
WRITING = ("segment_shots", "max_dead_letters")
RETENTION = ("keep_days", "keep_channel_days")
KAFKA = ("kafka", "kafka_tls", "kafka_ca", "kafka_user", "kafka_password", "kafka_sasl")
SERVER = ("server", "timeout", "token", "tls", "tls_ca")
LISTENING = ("http_port", "host", "host_names", "token", "tls_cert", "tls_key")
LOOKING = ("device", "look_model_dir")
ALERTS = ("check_alerts", "look_wait_seconds")
QUERYING = ("threads", "model_dir", *SERVER, *INDEX)
SERVICE = (*INDEX, *KAFKA, *LISTENING)
_CLUSTER = {field.name for field in fields(KafkaSettings)} - {"data"}


def named_path(text: str) -> Path:
    """Makes a path, but refuses the empty text of an unset variable, which would mean `.`."""
    if not text.strip():
        raise BadInputError("a path is empty; is a variable unset?")
    return Path(text)


def add_query(parser: argparse.ArgumentParser, count: str) -> None:
    parser.add_argument(
        "query", nargs=count, metavar="QUERY", help="such as: podium and flag and not crowd"
    )
    add_filters(parser)
    parser.add_argument(
        "--min-confidence", type=float, metavar="P", help="from 0 to 1; a match has 0.5 or more"
    )


def add_filters(parser: argparse.ArgumentParser) -> None:
    add_repeatable(parser, "--channel", "NAME", "only shots on this channel")
    add_repeatable(parser, "--title", "WORDS", "only programmes with these words in their title")
    add_repeatable(parser, "--folder", "PATH", "only files at or under this path")


def add_picture_as(parser: argparse.ArgumentParser) -> None:
    text = "a crop is sought in every part of the frame; auto goes by the picture's look"
    parser.add_argument("--picture-as", choices=PICTURE_AS, default=PICTURE_AS[0], help=text)


def read_pictures(arguments: argparse.Namespace) -> Iterator[bytes]:
    for path in arguments.picture:
        from shotsift.media.pictures import picture_bytes  # Pillow is slow to import.

        yield picture_bytes(path)


def add_second_look(parser: argparse.ArgumentParser, text: str) -> None:
    text = f"have the vision-language model check {text}, up to {MAX_SECOND_LOOKS}"
    parser.add_argument("--second-look", type=int, default=0, metavar="N", help=text)


def add_period(parser: argparse.ArgumentParser) -> None:
    add_time(parser, "--since", "only shots on air from this time")
    add_time(parser, "--until", "only shots on air before this time")


def add_repeatable(
    parser: argparse.ArgumentParser, name: str, metavar: str, text: str, kind: type = str
) -> None:
    text = f"{text}; may be repeated"
    parser.add_argument(name, action="append", default=[], type=kind, metavar=metavar, help=text)


def add_file(parser: argparse._ActionsContainer, name: str, text: str) -> None:
    parser.add_argument(name, type=Path, metavar="FILE", help=text)


def add_live_sources(parser: argparse.ArgumentParser) -> None:
    text = "a file, folder or playlist, a feed's address, or - for standard input"
    add_sources(parser, "*", text)
    parser.add_argument("--watch", action="store_true", help="take new files from the folders too")


def add_programme(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument(
        "--programme", default="", metavar="N", help=f"what to read from a multiplex: {text}"
    )


def add_sources(parser: argparse.ArgumentParser, count: str, text: str) -> None:
    parser.add_argument("sources", nargs=count, metavar="SOURCE", help=text)
    parser.add_argument("--channel", default="", metavar="NAME", help="the sources' channel")
    add_programme(parser, "numbers or names with commas between, or all")
    add_time(parser, "--aired-at", "when the first frame was on air")
    shots = "a TRECVID master shot reference to use in place of detection, or a folder of them"
    add_file(parser, "--shots", shots)


def add_json(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--json", dest="format", action="store_const", const="json", help=text)


def add_time(parser: argparse.ArgumentParser, name: str, text: str) -> None:
    def moment(value: str) -> datetime:
        try:
            return read_time(value)
        except BadInputError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    forms = "such as 2026-03-04T18:30, yesterday or 2h; local if no zone"
    parser.add_argument(name, type=moment, metavar="TIME", help=f"{text}: {forms}")


def add_settings(parser: argparse.ArgumentParser, *names: str) -> None:
    """Adds a flag for each named setting, and --data and --config."""
    everyday = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    cluster = parser.add_argument_group(
        "settings for a cluster", argument_default=argparse.SUPPRESS
    )
    for name in (*names, "data"):
        group = cluster if name in _CLUSTER else everyday
        about, default = FIELDS[name].metadata, FIELDS[name].default
        if about["convert"] is switch:
            group.add_argument(
                flag(name), action=argparse.BooleanOptionalAction, help=about["help"]
            )
        else:
            shown = "on" if default is True else default
            text = about["help"] + (f" (default: {shown})" if default else "")
            group.add_argument(flag(name), metavar=about["metavar"], help=text.replace("%", "%%"))
    everyday.add_argument("--config", metavar="FILE", help="a TOML file of settings")

"""The commands and their options. Nothing heavy is imported here, so --help is quick."""

import argparse
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from shotsift.app.converters import switch
from shotsift.app.settings import FIELDS, flag
from shotsift.core.limits import AIR_SECONDS

_SELECTION = ("preset", "banks", "drop_unmatched", "min_similarity")
_WORDS = ("word_vectors", "idf_table")
_SAMPLING = ("preset", "all_frames", "max_shot_seconds", "keep_frames")
_SCORING = ("device", "precision", "model_dir")
_EXTRACTION = ("threads", *_SCORING, *_SAMPLING)
_LIVE = ("channel_list", "stall_seconds", "settle_seconds", "live_queue", "record_hours")
_INDEX = ("redis", "bucket", "namespace", "lease_seconds")
_WRITING = ("segment_shots", "max_dead_letters")
_RETENTION = ("keep_days", "keep_channel_days")
_KAFKA = ("kafka", "kafka_tls", "kafka_ca", "kafka_user", "kafka_password", "kafka_sasl")
_SERVER = ("server", "timeout", "token", "tls", "tls_ca")
_LISTENING = ("http_port", "host", "token", "tls_cert", "tls_key")
_ASKING = ("threads", "model_dir", *_SERVER, *_INDEX)
_SERVICE = (*_KAFKA, *_LISTENING)
_BACKFILL = ("threads", *_SCORING, "preset", "all_frames", *_WRITING, *_INDEX)

Command = Callable[[str, str], argparse.ArgumentParser]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shotsift",
        description="Index video, and find shots from a description.",
        epilog="A setting such as --data is also the variable SHOTSIFT_DATA, and the key data of "
        "a TOML file.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    _add_settings(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    _add_settings(command("demo", "index a short sample and show a few searches"), *_EXTRACTION)

    index = command("index", "index files, folders or playlists, then exit")
    _add_sources(index, "+", "a video file, a folder, an M3U playlist, or - for standard input")
    _add_settings(index, *_EXTRACTION, "banks", *_WRITING, *_INDEX)

    search = command("search", "find shots")
    search.add_argument(
        "query", nargs="*", metavar="QUERY", help="such as: podium and flag and not crowd"
    )
    search.add_argument("--topics", type=Path, metavar="FILE", help="run each `NUMBER text` line")
    _add_json(search, "print an object a line")
    search.add_argument(
        "--format", choices=["table", "json", "trec", "xml"], help="how to print hits"
    )
    search.add_argument("--run-name", default="shotsift", metavar="NAME", help="a run's tag or pid")
    for name, metavar, text in [
        ("--channel", "NAME", "only shots on this channel; may be repeated"),
        ("--folder", "PATH", "only files at or under this path; may be repeated"),
    ]:
        search.add_argument(name, action="append", default=[], metavar=metavar, help=text)
    _add_time(search, "--since", "only shots on air from this time")
    _add_time(search, "--until", "only shots on air before this time")
    _add_settings(search, "fusion", "weights", "limit", *_SELECTION, *_WORDS, *_ASKING)

    concepts = command("concepts", "show what the banks have for a word")
    concepts.add_argument("word", nargs="+", metavar="WORD")
    _add_json(concepts, "print an object a line")
    _add_settings(concepts, *_SELECTION, "word_vectors", *_ASKING)
    _add_bank_commands(command)
    _add_research_commands(command)

    shots = command("shots", "list a file's shots, without indexing it")
    shots.add_argument("source", type=Path, metavar="SOURCE")
    _add_programme(shots, "a number or a name")
    _add_json(shots, "print an object a line")
    _add_settings(shots, "threads")

    status = command("status", "show what the index holds")
    _add_json(status, "print one object")
    status.add_argument("--watch", action="store_true", help="keep it up to date until stopped")
    _add_settings(status, *_SERVER, *_INDEX, *_KAFKA)

    remove = command("remove", "take files or a channel out of the index")
    remove.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a file or a folder")
    remove.add_argument("--channel", default="", metavar="NAME", help="or all of this channel")
    _add_settings(remove, "segment_shots", *_INDEX)

    serve = command("serve", "answer searches over gRPC, and index any sources meanwhile")
    _add_live_sources(serve)
    _add_settings(
        serve,
        "grpc_port",
        *_WORDS,
        *_LIVE,
        *_LISTENING,
        *_EXTRACTION,
        "banks",
        *_WRITING,
        *_RETENTION,
        *_INDEX,
    )

    segmenter = command("segmenter", "cut feeds and files into shots for the extractors")
    _add_live_sources(segmenter)
    _add_settings(
        segmenter,
        "threads",
        *_SAMPLING,
        "banks",
        "max_backlog",
        *_LIVE,
        "partitions",
        *_INDEX,
        *_SERVICE,
    )
    extractor = command("extractor", "score the shots that come through Kafka")
    _add_settings(
        extractor,
        "threads",
        *_SCORING,
        "preset",
        "banks",
        "max_dead_letters",
        "partitions",
        *_INDEX,
        *_SERVICE,
    )
    indexer = command("indexer", "store the scores that come through Kafka")
    _add_settings(indexer, *_WRITING, *_RETENTION, "partitions", *_INDEX, *_SERVICE)
    query = command("query", "answer searches over gRPC")
    _add_settings(query, "grpc_port", *_WORDS, "threads", "model_dir", *_INDEX, *_SERVICE)

    letters = command("dead-letters", "list the messages that were set aside")
    letters.add_argument("--replay", action="store_true", help="send them through again")
    letters.add_argument("--discard", action="store_true", help="delete them")
    _add_json(letters, "print an object a line")
    _add_settings(letters, "namespace", *_KAFKA)
    rebuild = command("rebuild", "bring back a lost catalog from the segments and Kafka")
    _add_settings(rebuild, "segment_shots", *_INDEX, *_KAFKA)
    for name, summary in [("backup", "copy the index to a folder"), ("restore", "read a backup")]:
        copier = command(name, summary)
        copier.add_argument("folder", type=Path, metavar="FOLDER")
        _add_settings(copier, *_INDEX, *(_KAFKA if name == "restore" else ()))
    return parser


def _add_bank_commands(command: Command) -> None:
    banks = command("banks", "list, add or remove concept banks")
    _add_settings(banks, *_INDEX)
    actions = banks.add_subparsers(dest="action", metavar="ACTION")
    add = actions.add_parser("add", help="add a bank from a category list or a classifier")
    add.add_argument("name", metavar="NAME", help="the bank's name, or imagenet1000 alone")
    add.add_argument("list", nargs="?", type=Path, metavar="LIST", help="a concept a line")
    add.add_argument(
        "--kind", choices=["objects", "actions", "scenes"], help="what the list holds, if not clear"
    )
    add.add_argument(
        "--with-imagenet", action="store_true", help="and ImageNet's objects, as Hybrid1183 has"
    )
    add.add_argument("--network", metavar="NAME", help="such as timm/resnet50.a1_in1k")
    _add_file(add, "--weights-file", "the network's weights, in place of a download")
    _add_file(add, "--labels", "the network's labels, in the order of its outputs")
    add.add_argument(
        "--separate", action="store_true", help="leave it to extractors that name it in --banks"
    )
    _add_settings(add, *_BACKFILL)
    for action, summary, settings in [
        ("apply", "score the shots that lack a bank", _BACKFILL),
        ("remove", "take a bank and its scores out of the index", _INDEX),
    ]:
        parser = actions.add_parser(action, help=summary)
        parser.add_argument("name", metavar="NAME")
        _add_settings(parser, *settings)

    train = command("train", "learn concepts from labelled shots or pictures")
    examples = train.add_mutually_exclusive_group(required=True)
    _add_file(examples, "--labels", "labelled shots: a table, TRECVID annotations or qrels")
    examples.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="with a folder for each concept"
    )
    examples.add_argument("--forget", metavar="NAME", help="remove a trained concept")
    train.add_argument("--concept", default="", metavar="NAME", help="learn only this concept")
    _add_file(train, "--topics", "the topics whose texts name the concepts of qrels")
    _add_json(train, "print an object a line")
    _add_settings(train, "threads", "model_dir", *_INDEX)


def _add_research_commands(command: Command) -> None:
    evaluate = command("eval", "measure runs against judgements: mAP and xinfAP")
    evaluate.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="TREC lines or XML")
    evaluate.add_argument("qrels", type=Path, metavar="QRELS")
    _add_file(evaluate, "--plot", "compare the runs in a .png, .svg or .pdf file")
    _add_json(evaluate, "print an object for each run")
    _add_settings(evaluate)

    idf = command("idf", "print a table of word weights, computed from captions")
    idf.add_argument("captions", type=Path, metavar="FILE", help="COCO's JSON, or a caption a line")
    _add_settings(idf)


def _add_file(parser: argparse._ActionsContainer, name: str, text: str) -> None:
    parser.add_argument(name, type=Path, metavar="FILE", help=text)


def _add_live_sources(parser: argparse.ArgumentParser) -> None:
    text = "a file, folder or playlist, a feed's address, or - for standard input"
    _add_sources(parser, "*", text)
    parser.add_argument("--watch", action="store_true", help="take new files from the folders too")


def _add_programme(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--programme", default="", metavar="N", help=f"of a multiplex: {text}")


def _add_sources(parser: argparse.ArgumentParser, count: str, text: str) -> None:
    parser.add_argument("sources", nargs=count, metavar="SOURCE", help=text)
    parser.add_argument("--channel", default="", metavar="NAME", help="the sources' channel")
    _add_programme(parser, "numbers or names with commas between, or all")
    _add_time(parser, "--aired-at", "when the first frame was on air")
    parser.add_argument(
        "--shots",
        type=Path,
        metavar="FILE",
        help="a TRECVID master shot reference to use in place of detection, or a folder of them",
    )


def _add_json(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--json", dest="format", action="store_const", const="json", help=text)


def _add_time(parser: argparse.ArgumentParser, name: str, text: str) -> None:
    def moment(value: str) -> datetime:
        try:
            when = datetime.fromisoformat(value.strip().upper()).astimezone(UTC)
            if int(when.timestamp()) not in AIR_SECONDS:
                raise OverflowError
            return when
        except (ValueError, OverflowError) as error:
            raise argparse.ArgumentTypeError(
                f"{value!r} is not a time like 2026-03-04, 2026-03-04T18:30 or 2026-03-04T18:30Z"
            ) from error

    parser.add_argument(
        name, type=moment, metavar="TIME", help=f"{text}: ISO 8601, local if no zone"
    )


def _add_settings(parser: argparse.ArgumentParser, *names: str) -> None:
    group = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    for name in (*names, "data"):
        about, default = FIELDS[name].metadata, FIELDS[name].default
        if about["convert"] is switch:
            group.add_argument(
                flag(name), action=argparse.BooleanOptionalAction, help=about["help"]
            )
        else:
            text = about["help"] + (f" (default: {default})" if default else "")
            group.add_argument(flag(name), metavar=about["metavar"], help=text.replace("%", "%%"))
    group.add_argument("--config", metavar="FILE", help="a TOML file of settings")

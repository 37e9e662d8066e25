"""The commands and their options. Nothing heavy is imported here, so --help is quick."""

import argparse
from collections.abc import Callable
from pathlib import Path

from shotsift.cli.options import (
    add_file,
    add_json,
    add_live_sources,
    add_period,
    add_programme,
    add_query,
    add_repeatable,
    add_settings,
    add_sources,
    alert_id,
)
from shotsift.core.limits import ORDERS

_SELECTION = ("preset", "banks", "drop_unmatched", "min_similarity")
_WORDS = ("word_vectors", "idf_table")
_SAMPLING = ("preset", "all_frames", "max_shot_seconds", "keep_frames", "hardware_decoding")
_SCORING = ("device", "precision", "model_dir")
_EXTRACTION = ("threads", *_SCORING, *_SAMPLING)
_LIVE = ("channel_list", "stall_seconds", "settle_seconds", "live_queue", "record_hours")
_INDEX = ("redis", "bucket", "namespace", "lease_seconds")
_WRITING = ("segment_shots", "max_dead_letters")
_RETENTION = ("keep_days", "keep_channel_days")
_KAFKA = ("kafka", "kafka_tls", "kafka_ca", "kafka_user", "kafka_password", "kafka_sasl")
_SERVER = ("server", "timeout", "token", "tls", "tls_ca")
_LISTENING = ("http_port", "host", "host_names", "token", "tls_cert", "tls_key")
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
    add_settings(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    add_settings(command("demo", "index a short sample and show a few searches"), *_EXTRACTION)

    index = command("index", "index files, folders or playlists, then exit")
    add_sources(index, "+", "a video file, a folder, an M3U playlist, or - for standard input")
    add_settings(index, *_EXTRACTION, "banks", *_WRITING, *_INDEX)

    _add_search(command("search", "find shots"))
    _add_newsroom_commands(command)

    concepts = command("concepts", "show what the banks have for a word")
    concepts.add_argument("word", nargs="+", metavar="WORD")
    add_json(concepts, "print an object a line")
    add_settings(concepts, *_SELECTION, "word_vectors", *_ASKING)
    _add_bank_commands(command)
    _add_research_commands(command)

    shots = command("shots", "list a file's shots, without indexing it")
    shots.add_argument("source", type=Path, metavar="SOURCE")
    add_programme(shots, "a number or a name")
    add_json(shots, "print an object a line")
    add_settings(shots, "threads", "hardware_decoding")

    status = command("status", "show what the index holds")
    add_json(status, "print one object")
    status.add_argument("--watch", action="store_true", help="keep it up to date until stopped")
    add_settings(status, *_SERVER, *_INDEX, *_KAFKA)

    remove = command("remove", "take files or a channel out of the index")
    remove.add_argument("paths", nargs="*", metavar="PATH", help="a file or a folder")
    remove.add_argument("--channel", default="", metavar="NAME", help="or all of this channel")
    remove.add_argument("--expired", action="store_true", help="or all that is past its retention")
    remove.add_argument("--yes", "-y", action="store_true", help="do not ask before removing many")
    add_settings(remove, "segment_shots", *_RETENTION, *_INDEX)

    serve = command("serve", "serve the page and gRPC, and index any sources meanwhile")
    add_live_sources(serve)
    add_settings(
        serve,
        "grpc_port",
        "webhook",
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
    add_live_sources(segmenter)
    add_settings(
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
    add_settings(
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
    add_settings(indexer, *_WRITING, *_RETENTION, "partitions", *_INDEX, *_SERVICE)
    query = command("query", "serve the page and gRPC, and raise alerts")
    add_settings(query, "grpc_port", "webhook", *_WORDS, "threads", "model_dir", *_INDEX, *_SERVICE)

    letters = command("dead-letters", "list the messages that were set aside")
    letters.add_argument("--replay", action="store_true", help="send them through again")
    letters.add_argument("--discard", action="store_true", help="delete them")
    add_json(letters, "print an object a line")
    add_settings(letters, "namespace", *_KAFKA)
    rebuild = command("rebuild", "bring back a lost catalog from the segments and Kafka")
    add_settings(rebuild, "segment_shots", *_INDEX, *_KAFKA)
    _add_safety_commands(command)
    return parser


def _add_safety_commands(command: Command) -> None:
    backup = command("backup", "copy the index to a folder, beside its earlier generations")
    backup.add_argument("folder", metavar="FOLDER")
    backup.add_argument("--list", action="store_true", help="only list the generations")
    backup.add_argument("--check", action="store_true", help="also check the files it already has")
    add_settings(backup, "backup_days", *_INDEX)

    restore = command("restore", "read a backup into an empty index")
    restore.add_argument("folder", metavar="FOLDER")
    restore.add_argument("--generation", type=int, metavar="N", help="in place of the newest")
    add_settings(restore, *_INDEX, *_KAFKA)

    verify = command("verify", "check every stored file")
    verify.add_argument(
        "--repair", action="store_true", help="restore what is damaged, or let index score it again"
    )
    backups = verify.add_mutually_exclusive_group()
    backups.add_argument(
        "--backup", type=Path, metavar="FOLDER", help="repair from this one, not the last one made"
    )
    backups.add_argument("--no-backup", action="store_true", help="repair without any backup")
    add_settings(verify, "segment_shots", *_INDEX, *_KAFKA)


def _add_search(search: argparse.ArgumentParser) -> None:
    add_query(search, "*")
    add_file(search, "--topics", "run each `NUMBER text` line")
    add_json(search, "print an object a line")
    search.add_argument("--format", choices=["table", "json", "trec", "xml"], help="of the hits")
    search.add_argument("--run-name", default="shotsift", metavar="NAME", help="a run's tag or pid")
    add_file(search, "--export", "write the hits as .csv, .jpg (a contact sheet), .otio or .edl")
    add_period(search)
    search.add_argument("--sort", choices=ORDERS, default=ORDERS[0], help="by time, only matches")
    search.add_argument("--offset", type=int, default=0, metavar="N", help="skip this many hits")
    search.add_argument(
        "--cursor", default="", metavar="TEXT", help="start, or what the page before printed"
    )
    search.add_argument("--group-repeats", action="store_true", help="list airings under one hit")
    search.add_argument(
        "--within", type=float, default=0, metavar="SECONDS", help="for `A then B`; 30 by default"
    )
    add_repeatable(search, "--like", "SHOT", "a shot's id, as a right example")
    add_repeatable(search, "--unlike", "SHOT", "a shot's id, as a wrong example")
    add_repeatable(search, "--picture", "FILE", "a picture, as a right example", Path)
    search.add_argument("--save-concept", metavar="NAME", help="train a concept from the examples")
    add_settings(search, "fusion", "weights", "limit", *_SELECTION, *_WORDS, *_ASKING)


def _add_newsroom_commands(command: Command) -> None:
    watch = command("watch", "save a standing query, and print alerts as they come")
    add_query(watch, "*")
    watch.add_argument("--name", default="", help="of the query to save, or to follow")
    watch.add_argument("--after", type=alert_id, metavar="ID", help="go on after this alert")
    actions = watch.add_mutually_exclusive_group()
    actions.add_argument("--save", action="store_true", help="only save the query")
    actions.add_argument("--list", action="store_true", help="list the standing queries")
    actions.add_argument("--remove", metavar="NAME", help="delete a standing query")
    add_json(watch, "print an object a line")
    add_settings(watch, *_SELECTION, "word_vectors", *_ASKING)

    airtime = command("airtime", "count the seconds that match, by channel and hour or day")
    add_query(airtime, "+")
    add_period(airtime)
    airtime.add_argument("--by", choices=["hour", "day"], default="hour")
    airtime.add_argument("--time-zone", default="", metavar="NAME", help="such as Europe/Paris")
    airtime.add_argument(
        "--csv", dest="format", action="store_const", const="csv", help="print CSV"
    )
    add_json(airtime, "print an object a line")
    add_settings(airtime, *_SELECTION, "word_vectors", *_ASKING)

    show = command("show", "show a shot with its neighbours and captions")
    show.add_argument("shot", metavar="SHOT", help="a shot's id")
    add_json(show, "print an object a line")
    add_settings(show, *_SERVER, *_INDEX)

    clip = command("clip", "export a shot as an MP4 file")
    clip.add_argument("shot", metavar="SHOT", help="a shot's id")
    clip.add_argument("output", type=Path, metavar="FILE")
    clip.add_argument("--margin", type=float, default=0, metavar="SECONDS", help="on each side")
    add_settings(clip, *_SERVER, *_INDEX)


def _add_bank_commands(command: Command) -> None:
    banks = command("banks", "list, add or remove concept banks")
    add_settings(banks, *_INDEX)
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
    add_file(add, "--weights-file", "the network's weights, in place of a download")
    add_file(add, "--labels", "the network's labels, in the order of its outputs")
    add.add_argument(
        "--separate", action="store_true", help="leave it to extractors that name it in --banks"
    )
    add_settings(add, *_BACKFILL)
    for action, summary, settings in [
        ("apply", "score the shots that lack a bank", _BACKFILL),
        ("remove", "take a bank and its scores out of the index", _INDEX),
    ]:
        parser = actions.add_parser(action, help=summary)
        parser.add_argument("name", metavar="NAME")
        add_settings(parser, *settings)

    train = command("train", "learn concepts from labelled shots or pictures")
    examples = train.add_mutually_exclusive_group(required=True)
    add_file(examples, "--labels", "labelled shots: a table, TRECVID annotations or qrels")
    examples.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="with a folder for each concept"
    )
    examples.add_argument("--forget", metavar="NAME", help="remove a trained concept")
    train.add_argument("--concept", default="", metavar="NAME", help="learn only this concept")
    add_file(train, "--topics", "the topics whose texts name the concepts of qrels")
    add_json(train, "print an object a line")
    add_settings(train, "threads", "model_dir", "preset", *_INDEX)


def _add_research_commands(command: Command) -> None:
    evaluate = command("eval", "measure runs against judgements: mAP and xinfAP")
    evaluate.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="TREC lines or XML")
    evaluate.add_argument("qrels", type=Path, metavar="QRELS")
    add_file(evaluate, "--plot", "compare the runs in a .png, .svg or .pdf file")
    add_json(evaluate, "print an object for each run")
    add_settings(evaluate)

    idf = command("idf", "print a table of word weights, computed from captions")
    idf.add_argument("captions", type=Path, metavar="FILE", help="COCO's JSON, or a caption a line")
    add_settings(idf)

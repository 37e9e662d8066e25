"""Trains concepts from labelled shots or from folders of pictures."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.app.storage import open_shards
from shotsift.banks import training
from shotsift.banks.training import Examples
from shotsift.cli.banks import apply
from shotsift.cli.options import INDEX, add_file, add_json, add_settings
from shotsift.cli.reporter import progress_bar
from shotsift.cli.text import print_table, say
from shotsift.concepts.svm import TrainedSvm
from shotsift.config.groups import ModelSettings, PipelineSettings
from shotsift.core.errors import BadInputError
from shotsift.core.folding import concept_name, fold
from shotsift.evaluation.labels import read_labels
from shotsift.evaluation.topics import read_topics
from shotsift.index.joined import joined
from shotsift.index.view import IndexView
from shotsift.indexer.following import follow_all
from shotsift.media.pictures import picture_bytes, pictures_in
from shotsift.models.spec import MODEL
from shotsift.query.encoders import PictureVectors

_ADVICE = "index their files with --banks default"
# A folder of this name holds only wrong examples.
_WRONG_FOLDERS = ("negative", "negatives", "other", "wrong")

EXAMPLES = """
shotsift train --labels shots.csv
shotsift train --pictures examples/
shotsift train --forget 'studio b'
"""


def add_arguments(parser: ArgumentParser) -> None:
    examples = parser.add_mutually_exclusive_group(required=True)
    add_file(examples, "--labels", "labelled shots: a table, TRECVID annotations or qrels")
    examples.add_argument(
        "--pictures", type=Path, metavar="FOLDER", help="with a folder for each concept"
    )
    examples.add_argument("--forget", metavar="NAME", help="remove a trained concept")
    parser.add_argument("--concept", default="", metavar="NAME", help="learn only this concept")
    parser.add_argument(
        "--replace", action="store_true", help="take the place of concepts of the same names"
    )
    add_file(parser, "--topics", "the topics whose texts name the concepts of qrels")
    add_json(parser, "print an object a line")
    add_settings(parser, "threads", "model_dir", "preset", *INDEX)


def run(arguments: Namespace, settings: PipelineSettings) -> int:
    with open_shards(settings, create=bool(arguments.pictures)) as shards:
        index, snapshot = shards.home, joined(shards.snapshots())
        changes: dict[str, TrainedSvm | None] = {}
        if arguments.forget:
            changes[arguments.forget] = None
        else:
            changes |= _train(arguments, settings, snapshot)
        replace = arguments.replace or bool(arguments.forget)
        if bank := training.save(index, snapshot.model or MODEL, changes, replace=replace):
            return apply(bank, index, settings)
        follow_all(shards)
    return 0


def _train(
    arguments: Namespace, settings: ModelSettings, snapshot: IndexView
) -> dict[str, TrainedSvm]:
    only = concept_name(arguments.concept)
    if arguments.pictures:
        examples = _from_pictures(arguments.pictures, only, settings, snapshot)
    else:
        examples = _from_labels(arguments, snapshot)
    if only:
        examples = {name: some for name, some in examples.items() if fold(name) == fold(only)}
        if not examples:
            raise BadInputError(f"there are no examples of {only!r}")
    if not arguments.replace:
        training.check_names(examples, snapshot)
    trained, rows = {}, []
    with progress_bar("concepts") as show:
        for done, (name, some) in enumerate(examples.items()):
            show(done, len(examples))
            fill_up = bool(arguments.pictures) or not some.wrong
            try:
                result = trained[name] = training.fit(name, some, snapshot, fill_up=fill_up)
            except BadInputError as error:
                say(f"warning: {error}")
                continue
            counts = len(some.right), len(some.wrong)
            rows.append((name, *counts, result.accuracy, result.average_precision))
    if not trained:
        raise BadInputError("no concept could be trained")
    if arguments.format == "json":
        for row in rows:
            keys = ("concept", "right", "wrong", "accuracy", "average_precision")
            print(json.dumps(dict(zip(keys, row, strict=True))))
    else:
        print_table(
            ["concept", "right", "wrong", "cross-validated accuracy", "average precision"],
            [[n, f"{r:,}", f"{w:,}", f"{a:.3f}", f"{p:.3f}"] for n, r, w, a, p in rows],
        )
    return trained


def _from_labels(arguments: Namespace, snapshot: IndexView) -> dict[str, Examples]:
    topics = read_topics(arguments.topics) if arguments.topics else None
    labels = read_labels(arguments.labels, arguments.concept, topics)
    width = snapshot.embedding_width
    wanted = {shot for shots in labels.values() for shot in shots}
    places = training.find_shots(snapshot, wanted)
    examples, missing = {name: Examples() for name in labels}, wanted - places.keys()
    for name, shots in labels.items():
        for shot, shows in sorted(shots.items()):
            if shot in places and not examples[name].add_shot(places[shot], shows, width):
                missing.add(shot)
    if missing:
        problem = f"not in the index, or without frame embeddings, such as {min(missing)[:80]!r}"
        if missing == wanted:
            raise BadInputError(f"{arguments.labels}: all of its shots are {problem}; {_ADVICE}")
        say(f"warning: {len(missing):,} labelled shots are {problem}; {_ADVICE}")
    return examples


def _from_pictures(
    folder: Path, only: str, settings: ModelSettings, snapshot: IndexView
) -> dict[str, Examples]:
    named = {}
    for path in pictures_in(folder):
        first, *rest = path.relative_to(folder).parts
        name = first if rest else only or folder.resolve().name
        named[path] = concept_name(name)
    encoder, vectors = PictureVectors(settings), {}
    with progress_bar("pictures") as show:
        for done, path in enumerate(named):
            show(done, len(named))
            try:
                vectors[path] = encoder.encode(snapshot.model or MODEL, picture_bytes(path))
            except BadInputError as error:
                say(f"warning: {path}: {error}")
    examples = {name: Examples() for name in named.values() if name not in _WRONG_FOLDERS}
    for name, some in examples.items():
        for path, vector in vectors.items():
            (some.right if named[path] == name else some.wrong).append(vector)
    return examples

"""Measures TRECVID runs against relevance judgements."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.cli.options import add_file, add_json, add_settings
from shotsift.cli.text import print_table, say
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.evaluation.measures import Evaluation, evaluate
from shotsift.evaluation.runs import read_qrels, read_run

EXAMPLES = """
shotsift eval run.txt qrels.txt
shotsift eval one.txt other.xml qrels.txt --plot runs.png
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="TREC lines or XML")
    parser.add_argument("qrels", type=Path, metavar="QRELS")
    add_file(parser, "--plot", "compare the runs in a .png, .svg or .pdf file")
    add_json(parser, "print an object for each run")
    add_settings(parser)


def run(arguments: Namespace, settings: Settings) -> int:
    rankings = {str(path): read_run(path) for path in arguments.runs}
    qrels, runs = read_qrels(arguments.qrels), {}
    judged = {shot for topic in qrels.values() for shot in topic}
    for name, ranking in rankings.items():
        try:
            runs[name] = evaluate(ranking, qrels)
        except BadInputError as error:
            raise BadInputError(f"{name}: {error}") from None
        if unjudged := runs[name].unjudged_topics:
            say(f"note: {name}: topics that the qrels lack are left out: {' '.join(unjudged[:20])}")
        if unanswered := len(qrels) - len(runs[name].topics):
            say(f"note: {name}: the mean leaves out {unanswered} topics that only the qrels have")
        if all(judged.isdisjoint(shots) for shots in ranking.values()):
            say(f"warning: {name}: the qrels know none of its shots; was it indexed with --shots?")
    if arguments.plot:
        from shotsift.evaluation.plot import plot_runs

        plot_runs(runs, arguments.plot)
    if arguments.format == "json":
        for name, result in runs.items():
            means = {"run": name, "map": result.map, "xinfap": result.xinfap}
            print(json.dumps(means | {"topics": result.topics}, default=vars))
    else:
        _print_table(runs)
    return 0


def _print_table(runs: dict[str, Evaluation]) -> None:
    def cells(result: Evaluation, topic: str) -> list[str]:
        scores = result.topics.get(topic)
        return [f"{scores.ap:.4f}", f"{scores.xinfap:.4f}"] if scores else ["", ""]

    names = [f" {name}" if len(runs) > 1 else "" for name in runs]
    topics = dict.fromkeys(topic for result in runs.values() for topic in result.topics)
    rows = [[topic, *(c for run in runs.values() for c in cells(run, topic))] for topic in topics]
    means = (f"{mean:.4f}" for run in runs.values() for mean in (run.map, run.xinfap))
    header = [f"{measure}{name}" for name in names for measure in ("AP", "xinfAP")]
    print_table(["topic", *header], [*rows, ["all", *means]])

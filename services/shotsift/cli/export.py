"""Writes scores, embeddings and text as Parquet, or chosen shots as a list."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.connection import open_api
from shotsift.cli.lists import export_hits, report
from shotsift.cli.options import (
    INDEX,
    SERVER,
    add_filters,
    add_period,
    add_repeatable,
    add_settings,
    named_path,
)
from shotsift.cli.text import printable
from shotsift.client.exports import save
from shotsift.client.requests import search_request, shot_ref
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DATA_PARTS
from shotsift.v1.query_pb2 import ExportDataRequest

EXAMPLES = """
shotsift export all.parquet
shotsift export march.parquet --channel news --since 2026-03-01 --only scores --concept podium
shotsift export picks.edl --shot SHOT_ID --shot SHOT_ID
"""


def add_arguments(parser: ArgumentParser) -> None:
    text = "a .parquet file, or with --shot any form that search --export writes"
    parser.add_argument("output", metavar="FILE", help=text)
    add_filters(parser)
    add_period(parser)
    add_repeatable(parser, "--shot", "SHOT", "a shot's id, in place of the filters")
    text = "leave the other parts out; may be repeated"
    parser.add_argument("--only", action="append", default=[], choices=DATA_PARTS, help=text)
    add_repeatable(parser, "--bank", "NAME", "only this bank's scores")
    add_repeatable(parser, "--concept", "NAME", "only this concept's scores")
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    output, shots = named_path(arguments.output), [shot_ref(printable(s)) for s in arguments.shot]
    filters = {
        "channels": arguments.channel,
        "folders": arguments.folder,
        "titles": arguments.title,
        "since": arguments.since,
        "until": arguments.until,
    }
    if shots and any(filters.values()):
        raise BadInputError("give --shot or filters, and not both")
    is_data = output.suffix.lower() == ".parquet"
    if not is_data and (not shots or arguments.only or arguments.bank or arguments.concept):
        raise BadInputError(f"{output}: the name must end in .parquet; a list takes only --shot")
    with open_api(settings) as api:
        if not is_data:
            export_hits(api, shots, output)
            return 0
        request = ExportDataRequest(
            search=None if shots else search_request("", **filters),
            shots=shots,
            parts=arguments.only,
            banks=map(printable, arguments.bank),
            concepts=map(printable, arguments.concept),
        )
        report(save(api.ExportData(request), output), output)
    return 0

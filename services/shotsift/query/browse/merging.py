"""Makes one page of files or channels of the pages that several shards gave for a request."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby
from operator import itemgetter

from shotsift.query.browse.listing import Row, page_of, read_key
from shotsift.v1.query_pb2 import ListSourcesRequest, ListSourcesResponse


def merged_listing(
    request: ListSourcesRequest, pages: Sequence[ListSourcesResponse]
) -> ListSourcesResponse:
    rows = merge(*map(_rows, pages), key=itemgetter(0))
    # A file is in two shards while it moves to its corrected channel.
    return page_of((next(same) for _, same in groupby(rows, itemgetter(0))), request.limit)


def _rows(page: ListSourcesResponse) -> Iterator[Row]:
    for file in page.files:
        yield read_key(file.cursor), ListSourcesResponse(files=[file])
    for channel in page.channels:
        yield channel.name.casefold().encode(), ListSourcesResponse(channels=[channel])
    # A whole page lies before this key, so it can only become the next cursor.
    if page.next_cursor:
        yield read_key(page.next_cursor), ListSourcesResponse()

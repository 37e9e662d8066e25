"""Answers ListStories."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from shotsift.alerts.directory import Directory
from shotsift.alerts.log import AlertLog
from shotsift.alerts.matches import seconds_of
from shotsift.alerts.story_index import Story, StoryIndex
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.limits import MAX_STORIES_A_PAGE
from shotsift.core.times import check_period
from shotsift.v1 import query_pb2 as pb

_DEFAULT_LIMIT = 24
_SHOWN_ALERTS = 5


def list_stories(
    log: AlertLog, queries: Directory, request: pb.ListStoriesRequest
) -> pb.ListStoriesResponse:
    if (limit := request.limit or _DEFAULT_LIMIT) > MAX_STORIES_A_PAGE:
        raise BadInputError(f"the limit must be from 1 to {MAX_STORIES_A_PAGE}, not {limit:,}")
    with log.stories() as index:
        if request.story_id:
            return _one_story(index, queries, request, limit)
        found = [*islice(_passing(index, queries, request), limit + 1)]
        return pb.ListStoriesResponse(
            stories=[_told(s, queries, s.alerts[-_SHOWN_ALERTS:]) for s in found[:limit]],
            next_cursor=found[limit - 1].posted_id if len(found) > limit else 0,
        )


def _one_story(
    index: StoryIndex, queries: Directory, request: pb.ListStoriesRequest, limit: int
) -> pb.ListStoriesResponse:
    if not (story := index.by_id.get(request.story_id)):
        raise NotFoundError(f"there is no story {request.story_id}")
    end = bisect_left(story.alerts, request.cursor or math.inf, key=attrgetter("alert_id"))
    page = story.alerts[max(end - limit, 0) : end]
    return pb.ListStoriesResponse(
        stories=[_told(story, queries, page)], next_cursor=page[0].alert_id if end > limit else 0
    )


def _passing(
    index: StoryIndex, queries: Directory, request: pb.ListStoriesRequest
) -> Iterator[Story]:
    query_ids = {_id_named(queries, name) for name in request.names}
    channels = {channel.casefold() for channel in request.channels}
    are_false = [request.is_false] if request.HasField("is_false") else [False, True]
    since = request.since.ToMicroseconds() / 1e6 if request.HasField("since") else -math.inf
    until = request.until.ToMicroseconds() / 1e6 if request.HasField("until") else math.inf
    check_period(since, until)
    filters = [index.judged(*are_false)]
    if query_ids:
        filters.append(index.of_queries(query_ids))
    if channels:
        filters.append(index.on_channels(channels))
    if request.HasField("since") or request.HasField("until"):
        filters.append(index.between(since, until))

    def fits(alert: pb.Alert) -> bool:
        is_on_channel = not channels or alert.hit.channel.casefold() in channels
        return is_on_channel and since <= seconds_of(alert) < until

    for story in index.newest_first(filters, request.cursor):
        if story.posted_id <= request.sent_after:
            return
        if (
            story.is_false in are_false
            and (not query_ids or story.query_id in query_ids)
            and (not request.sent_after or story.last_sent_id > request.sent_after)
            and any(map(fits, reversed(story.alerts)))
        ):
            yield story


def _id_named(queries: Directory, name: str) -> str:
    if (query_id := queries.id_named(name)) is None:
        raise NotFoundError(f"there is no standing query {name[:200]!r}")
    return query_id


def _told(story: Story, queries: Directory, alerts: list[pb.Alert]) -> pb.Story:
    query = queries.by_id.get(story.query_id)
    return pb.Story(
        story_id=story.strongest.story_id,
        name=(query or story.alerts[-1]).name,
        query_deleted=query is None,
        is_false=story.is_false,
        lead=story.marked[0] if story.marked else story.strongest,
        alerts=reversed(alerts),
        size=len(story.alerts),
        held_quiet=story.held_quiet,
        held_like_false=story.held_like_false,
        last_sent_id=story.last_sent_id,
    )

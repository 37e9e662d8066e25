"""Keeps standing queries, and follows their alerts."""

from collections.abc import Iterator, Sequence
from typing import Unpack

from shotsift.client.alert_results import MarkEffect, StandingQuery, Story, StoryAlert, StoryPage
from shotsift.client.calls.base import Calls
from shotsift.client.query_requests import edit_request, saved_query
from shotsift.client.requests import SearchOptions, listed, timestamp
from shotsift.client.results import Alert
from shotsift.client.streams import follow_alerts
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.limits import MAX_STORIES_A_PAGE
from shotsift.core.times import Time
from shotsift.v1 import query_pb2 as pb


class AlertCalls(Calls):
    def save_query(
        self,
        name: str,
        query: str,
        *,
        min_seconds: float = 0,
        quiet_seconds: float = 0,
        replace: bool = False,
        **options: Unpack[SearchOptions],
    ) -> str:
        """Saves a standing query, and returns how it was read.

        Raises ExistsError if a different query has the name, unless `replace` is set.
        """
        request = saved_query(name, query, min_seconds, quiet_seconds, options)
        request.replace = replace
        return StandingQuery.just_saved(self.api.SaveQuery(request), request).interpretation

    def queries(self) -> list[StandingQuery]:
        return [*map(StandingQuery.of, self.api.ListQueries(pb.ListQueriesRequest()).queries)]

    def edit_query(
        self,
        old: StandingQuery | str,
        *,
        name: str | None = None,
        query: str | None = None,
        min_seconds: float | None = None,
        quiet_seconds: float | None = None,
        **options: Unpack[SearchOptions],
    ) -> StandingQuery:
        """Changes only what is given. `old` is a query's name, or one of `queries()`.

        Raises ExistsError if someone has edited that one since, or if the new name is taken.
        """
        request = edit_request(self.api.ListQueries(pb.ListQueriesRequest()), old, query, options)
        changes = {"name": name, "min_seconds": min_seconds, "quiet_seconds": quiet_seconds}
        for field, value in changes.items():
            if value is not None:
                setattr(request.query, field, value)
        return StandingQuery.just_saved(self.api.EditQuery(request), request.query)

    def delete_query(self, name: str) -> None:
        self.api.DeleteQuery(pb.DeleteQueryRequest(name=name))

    def restore_query(self, name: str) -> None:
        """Brings back the last deleted query of this name, with its stories and false marks."""
        self.api.RestoreQuery(pb.RestoreQueryRequest(name=name))

    def watch(self, names: Sequence[str] = (), *, after: int | None = None) -> Iterator[Alert]:
        """Yields the alerts from the first `next` on, or those after `after`, through outages."""
        for response in follow_alerts(self.api, pb.WatchRequest(names=listed(names), after=after)):
            yield from map(Alert.from_message, response.alerts)

    def stories(
        self,
        names: str | Sequence[str] = (),
        *,
        channels: str | Sequence[str] = (),
        since: Time | None = None,
        until: Time | None = None,
        is_false: bool | None = None,
        limit: int = 24,
        cursor: int | None = None,
    ) -> StoryPage:
        """Gives a page of stories, latest first. For the next, pass its `next_cursor`."""
        if not 1 <= limit <= MAX_STORIES_A_PAGE:
            raise BadInputError(f"the limit must be from 1 to {MAX_STORIES_A_PAGE}, not {limit:,}")
        request = pb.ListStoriesRequest(
            names=listed(names),
            channels=listed(channels),
            since=timestamp(since),
            until=timestamp(until),
            is_false=is_false,
            limit=limit,
            cursor=cursor or 0,
        )
        page = self.api.ListStories(request)
        return StoryPage([*map(Story.of, page.stories)], page.next_cursor or None)

    def story_alerts(self, story: Story | int) -> Iterator[StoryAlert]:
        """Yields all of a story's alerts, newest first, with those that were held back."""
        story_id = story if isinstance(story, int) else story.story_id
        if not story_id:
            raise NotFoundError("there is no story 0")
        request = pb.ListStoriesRequest(story_id=story_id, limit=MAX_STORIES_A_PAGE)
        while True:
            page = self.api.ListStories(request)
            yield from map(StoryAlert.of, page.stories[0].alerts)
            if not page.next_cursor:
                return
            request.cursor = page.next_cursor

    def mark_false(self, alert: Alert | int, *, undo: bool = False) -> MarkEffect:
        """Marks an alert as false, so that its query holds back matches like it."""
        alert_id = alert if isinstance(alert, int) else alert.alert_id
        done = self.api.MarkAlert(pb.MarkAlertRequest(alert_id=alert_id, undo=undo))
        return MarkEffect(done.effect, done.recent_alerts, done.alike_alerts)

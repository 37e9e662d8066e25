"""What is sent and what is held back, and the stories that it all goes into."""

import random
import threading
from datetime import timedelta

import pytest
from commands import main
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from scores import scored
from test_alerts import CATS, NOON, found, room  # noqa: F401 (a fixture)

from shotsift.alerts import listing, webhook
from shotsift.alerts.alerter import Alerter
from shotsift.alerts.log import AlertLog
from shotsift.alerts.matches import Span
from shotsift.alerts.runs import Runs
from shotsift.app.storage import open_catalog
from shotsift.cli.parser import build_parser
from shotsift.client import BadInputError, NotFoundError
from shotsift.client.calls.alerts import AlertCalls
from shotsift.core.errors import ExistsError, RetryError
from shotsift.query.standing import StandingQueries
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Caption

SUNSET, DUSK, BLAZE = [100, 0, 0], [100, 40, 0], [0, 0, 100]


class Desk:
    """Each check is by a new alerter, so every rule is tried across restarts."""

    def __init__(self, room):  # noqa: F811
        self.room, self.api, self.client = room, room.query_service, AlertCalls(room.query_service)
        self.sources = 0

    def air(self, seconds, confidence=0.7, look=None, channel="One", **fields):
        """Airs a shot of one second in a source of its own, so long after noon."""
        self.sources += 1
        look = look or random.Random(self.sources).choices(range(-99, 99), k=3)
        fields |= {"channel": channel, "aired_at": NOON + timedelta(seconds=seconds)}
        self.room.air(1, logit(confidence), look=look, source=f"s{self.sources}-", **fields)
        self.room.check()
        return self.api.alerts.latest()[-1] if self.api.alerts.latest() else None

    def sent(self, **request):
        """Gives when each aired, with a minus for a repeat."""
        return [
            (a.hit.aired_at.seconds - NOON.timestamp()) * (1 if a.story_id == a.alert_id else -1)
            for a in self.room.alerts(**request)
        ]

    def sizes(self, *names, **filters):
        return [story.size for story in self.client.stories(names, **filters).stories]


@pytest.fixture
def desk(room):  # noqa: F811
    return Desk(room)


def test_a_stronger_match_is_news_and_so_is_one_that_creeps_up(desk):
    desk.client.save_query("fires", "cat")
    for seconds, confidence in [(1, 0.55), (5, 0.6), (9, 0.65), (13, 0.75), (17, 0.99), (21, 0.6)]:
        assert desk.air(seconds, confidence).hit.confidence == pytest.approx(confidence, abs=0.02)
    assert desk.sent() == [1, -5, -9, 13, 17, -21]


def test_a_story_closes_however_steadily_matches_come(desk):
    desk.client.save_query("fires", "cat")
    for seconds in range(1, 720, 55):
        desk.air(seconds, look=BLAZE if seconds > 600 else SUNSET)
    assert [seconds for seconds in desk.sent() if seconds > 0] == [1, 606]


def test_a_later_match_of_a_fixed_camera_is_no_repeat(desk):
    desk.client.save_query("people", "cat")
    for number, cat in enumerate([1, -9, 1], 1):
        part = scored(number, (CATS, [cat]), embedding=[SUNSET], channel="One", aired_at=NOON)
        part.shot.start_seconds, part.shot.end_seconds = 900 * number, 900 * (number + 1)
        desk.room.indexer.store([part])
    assert desk.sent() == [900, 2700]


def test_a_rerun_joins_its_story_for_some_hours_but_what_follows_it_does_not(desk):
    desk.client.save_query("fires", "cat")
    for seconds, look in [(1, SUNSET), (3600, SUNSET), (3605, BLAZE), (86_400, SUNSET)]:
        desk.air(seconds, look=look)
    assert desk.sent() == [1, -3600, 3605, 86_400]


def said(text):
    return {"captions": [Caption(start_seconds=0, end_seconds=1, text=text)]}


def test_other_words_in_the_same_studio_are_neither_a_repeat_nor_like_a_false_alert(desk):
    desk.client.save_query("strikes", "said:strike")
    advert = desk.air(1, look=SUNSET, **said("Strike a bargain today."))
    desk.air(900, look=SUNSET, **said("The rail strike is over."))
    desk.client.mark_false(advert.alert_id)
    desk.air(1800, look=SUNSET, **said("Strike a bargain today."))
    desk.air(2700, look=SUNSET, **said("Nurses vote to strike."))
    assert desk.sent() == [1, 900, 2700]


def test_a_least_duration_runs_across_shots_and_recordings_in_any_order(desk):
    desk.client.save_query("fires", "cat", min_seconds=3)
    for seconds, confidence in [(1, 0.7), (2, 0.7), (3, 0.1), (4, 0.7), (6, 0.7)]:
        desk.air(seconds, confidence)
    desk.air(5, channel="Two"), desk.air(6)
    assert desk.sent() == desk.sizes() == []
    desk.air(5), desk.air(7)
    assert desk.sent() == [5, -7]


@given(st.lists(st.integers(0, 30), min_size=1, max_size=30))
def test_a_run_is_all_the_adjoining_shots(starts):
    runs = Runs()
    for count, start in enumerate(starts, 1):
        low, high = start, start
        while low - 1 in starts[:count]:
            low -= 1
        while high + 1 in starts[:count]:
            high += 1
        assert runs.add("q", Span("", "one", start, start + 1)) == high + 1 - low


def test_a_backlog_does_not_end_the_run_that_is_on_air():
    runs = Runs()
    for start in (1000, *range(0, 200, 2)):
        assert runs.add("q", Span("", "one", start, start + 1)) == 1
    assert runs.add("q", Span("", "one", 1001, 1002)) == 2


def test_quiet_time_holds_back_all_but_stronger_matches_and_loses_none(desk, monkeypatch):
    posted = []
    monkeypatch.setattr(webhook.Webhook, "_post", lambda _, body: posted.append(body))
    hook = webhook.Webhook("http://127.0.0.1/unused", desk.api.alerts)
    hook.claim()
    desk.client.save_query("fires", "cat", quiet_seconds=300)
    desk.air(1, look=SUNSET), desk.air(5), desk.air(290, look=BLAZE, channel="Two")
    # Nobody was told of the story on Two, so this is no repeat.
    desk.air(302, look=BLAZE, channel="Two")
    desk.air(310, 0.95), desk.air(320, 0.96)
    assert desk.sent() == [1, 302, 310]
    assert desk.sent(after=None, latest=2) == [302, 310]
    stories = desk.client.stories().stories
    assert [(story.size, story.held_quiet) for story in stories] == [(2, 1), (1, 0), (1, 1), (2, 1)]
    assert [alert.held for alert in desk.client.story_alerts(stories[0])] == ["quiet_time", None]
    for _ in range(4):
        hook.step(threading.Event())
    assert (len(posted), hook.claim()) == (3, desk.api.alerts.latest()[-1].alert_id)


def test_a_false_mark_holds_back_only_like_matches_and_can_be_undone(desk):
    desk.client.save_query("fires", "cat")
    desk.client.save_query("others", "cat")
    desk.air(1, 0.6, DUSK), desk.air(1000, 0.6, SUNSET)
    false = desk.client.stories("fires").stories[0].lead
    done = desk.client.mark_false(false)
    assert (done.recent_alerts, done.alike_alerts) == (1, 1) and "reaches 0.73" in done.effect
    assert desk.client.mark_false(false) == done
    desk.air(1010, 0.55, BLAZE), desk.air(2000, 0.6, DUSK), desk.air(3000, 0.9, SUNSET)
    assert desk.sent(names=["fires"]) == [1, 1000, 1010, 3000]
    assert len(desk.sent(names=["others"])) == 5
    (story,) = desk.client.stories(is_false=True).stories
    assert (story.lead.alert_id, story.held_like_false) == (false.alert_id, 1)
    assert [mark.held_back for mark in desk.client.queries()[0].false_marks] == [1]

    desk.client.mark_false(false, undo=True)
    assert desk.sizes(is_false=True) == [] and sum(desk.sizes("fires", is_false=False)) == 5
    assert not desk.air(90_000, 0.6, DUSK).held and desk.sent(names=["fires"])[-1] == 90_000
    with pytest.raises(NotFoundError):
        desk.client.mark_false(5)


def test_a_false_alert_keeps_nothing_quiet_and_its_mark_goes_with_the_words(desk):
    desk.client.save_query("fires", "cat", quiet_seconds=600)
    desk.client.mark_false(desk.air(1, look=SUNSET).alert_id)
    desk.air(10, look=BLAZE)
    assert not desk.client.edit_query("fires", query="cat or cat").false_marks[0].in_use
    desk.air(20, look=SUNSET)
    assert desk.client.edit_query("fires", query="cat").false_marks[0].in_use
    desk.air(9000, look=SUNSET)
    assert desk.sent() == [1, 10, 20]


def test_an_edit_keeps_the_stories_and_skips_no_shot_and_repeats_none(desk):
    desk.client.save_query("fires", "cat", channels="One", min_confidence=0.6)
    desk.air(1)
    stream = desk.api.Watch(pb.WatchRequest(names=["fires"]))
    next(stream)
    desk.room.air(1, 0.8, source="b", channel="One", aired_at=NOON + timedelta(seconds=9))
    edited = desk.client.edit_query("FIRES", name="Blazes", channels=())
    assert (edited.name, edited.channels, edited.min_confidence) == ("Blazes", [], 0.6)
    assert desk.sent(names=["blazes"]) == [1, -9]
    assert found(next(stream).alerts) == [("Blazes", "b1")]
    assert [(s.name, s.size) for s in desk.client.stories("Blazes").stories] == [("Blazes", 2)]


def test_the_lists_fit_a_terminal_and_make_no_index(desk, capsys, monkeypatch):
    desk.client.save_query("fires", "cat")
    alert, data = desk.air(1), desk.room.settings.data
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    desk.client.save_query("long", " or ".join(["cat"] * 40))
    assert main(["stories", f"--data={data}"]) == main(["watch", "--list", f"--data={data}"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80 and "".join(lines).count(str(alert.alert_id)) == 2
    assert main(["stories", f"--data={data / 'typo'}"]) == 0 and not (data / "typo").exists()


def test_a_bad_length_of_time_is_named(capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args(["watch", "cat", "--quiet-time=soon"])
    assert "'soon' is not a length of time" in capsys.readouterr().err


def test_a_query_keeps_its_titles(desk):
    desk.client.save_query("fires", "cat", titles="News")
    assert desk.client.edit_query("fires", quiet_seconds=1).titles == ["News"]
    assert desk.air(1) is None
    desk.client.edit_query("fires", titles=())
    assert desk.air(2)


def test_an_edit_of_a_stale_copy_or_to_a_taken_name_is_refused(desk):
    desk.client.save_query("fires", "cat"), desk.client.save_query("dogs", "dog")
    copy = desk.client.queries()[1]
    desk.client.edit_query(copy, quiet_seconds=60)
    with pytest.raises(ExistsError, match="someone has changed 'fires'"):
        desk.client.edit_query(copy, query="dog")
    with pytest.raises(ExistsError, match="already a standing query 'dogs'"):
        desk.client.edit_query("fires", name="Dogs")
    for bad in ({"min_seconds": -1}, {"quiet_seconds": float("nan")}, {"query": ""}, {"name": " "}):
        with pytest.raises(BadInputError):
            desk.client.edit_query("fires", **bad)
    assert [(q.query, q.quiet_seconds) for q in desk.client.queries()] == [("dog", 0), ("cat", 60)]
    desk.client.delete_query("fires"), desk.client.save_query("fires", "cat")
    with pytest.raises(ExistsError):
        desk.client.edit_query(copy, query="dog")


@pytest.mark.parametrize("name", ["Top story", "Top  story", "top story "])
def test_a_taken_name_is_refused_unless_the_query_is_the_same_or_replaces_it(desk, name):
    desk.client.save_query("Top story", "cat")
    before = desk.client.queries()
    assert desk.client.save_query(name, "cat") == "cat"
    for other in ({"query": "dog"}, {"query": "cat", "min_seconds": 1}):
        with pytest.raises(ExistsError, match="'Top story', for 'cat'"):
            desk.client.save_query(name, **other)
    assert desk.client.queries() == before
    desk.client.save_query(name, "dog", replace=True)
    assert [query.query for query in desk.client.queries()] == ["dog"]


def test_a_namesake_inherits_nothing_and_a_restored_query_has_it_all(desk):
    desk.client.save_query("fires", "cat", quiet_seconds=600)
    desk.client.mark_false(desk.air(1, look=SUNSET).alert_id)
    desk.air(3, look=BLAZE)
    desk.client.delete_query("fires")
    desk.client.save_query("Fires", "cat")
    assert desk.sizes("fires") == []
    desk.air(5, look=BLAZE)
    assert desk.sent(names=["fires"]) == [5]
    assert [story.query_deleted for story in desk.client.stories().stories] == [False, True, True]
    with pytest.raises(ExistsError):
        desk.client.restore_query("fires")
    desk.client.edit_query("Fires", name="new")
    desk.client.restore_query("fires"), desk.client.restore_query("fires")
    assert desk.sizes("fires") == [1, 1] and len(desk.client.queries()[0].false_marks) == 1


def test_a_query_from_format_2_keeps_its_stories_through_a_rename(desk):
    with desk.api.index.edit() as edit:
        old = pb.SavedQuery(name="Old", search=pb.SearchRequest(query="cat"))
        edit.put("query", "old", old.SerializeToString())
    fill(desk.api.alerts, [(pb.Alert(name="Old"), None)])
    desk.client.edit_query(desk.client.queries()[0], name="New")
    assert desk.sizes("New") == [1]


def test_a_round_that_was_never_stored_keeps_nothing_quiet(desk, monkeypatch):
    desk.client.save_query("fires", "cat", quiet_seconds=600)
    desk.room.air(1, 2)
    alerter = Alerter(desk.api.index, desk.api.alerts, StandingQueries(desk.api.engine.planner))
    decide = alerter._triage.decide

    def fail(*arguments, **named):
        decide(*arguments, **named)
        raise RetryError("the log is out of reach")

    with monkeypatch.context() as patch, pytest.raises(RetryError):
        patch.setattr(alerter._triage, "decide", fail)
        alerter.step()
    alerter.step()
    assert [alert.held for alert in desk.api.alerts.latest()] == [0]


def fill(log, pairs):
    """Each alert comes with the earlier one whose story it joins, or None."""
    joins = iter([earlier for _, earlier in pairs])

    def decide(alert):
        alert.story_id = earlier.story_id if (earlier := next(joins)) else alert.alert_id

    log.append(log.progress(), log.progress(), [alert for alert, _ in pairs], decide)


def alert_of(query, channel, seconds):
    hit = pb.Hit(channel=channel, aired_at=NOON + timedelta(seconds=seconds))
    return pb.Alert(name=query, hit=hit)


def directory(*names):
    return listing.Directory({name: pb.SavedQuery(name=name) for name in names})


@pytest.mark.parametrize("place", ["settings", "in_redis"])
def test_pages_agree_with_a_plain_filter_as_replicas_add_mark_and_drop_alerts(place, request):
    where, rng, every = request.getfixturevalue(place), random.Random(1), []
    logs = [AlertLog(open_catalog(where, "alerts", create=True), kept=40) for _ in "12"]
    for _ in range(60):
        earlier = rng.choice([None, *every[-3:]])
        name = earlier.name if earlier else rng.choice("pq")
        every.append(alert_of(name, rng.choice("AB"), rng.randrange(0, 20_000, 600)))
        fill(rng.choice(logs), [(every[-1], earlier)])
        marked = rng.choice(every)
        marked.marked_false = rng.random() < 0.3
        rng.choice(logs).mark(marked.alert_id, is_false=marked.marked_false)

        kept, log, start = every[-40:], rng.choice(logs), rng.randrange(0, 12_000, 600)
        asked = pb.ListStoriesRequest(
            names=rng.sample("pq", rng.randrange(3)),
            channels=rng.sample("ab", rng.randrange(3)),
            since=NOON + timedelta(seconds=start),
            until=NOON + timedelta(seconds=start + rng.choice([600, 9000])),
            is_false=rng.choice([None, False, True]),
            limit=2,
        )
        false = {alert.story_id for alert in kept if alert.marked_false}
        fitting = {
            alert.story_id
            for alert in kept
            if alert.name in (asked.names or "pq")
            and alert.hit.channel.lower() in (asked.channels or "ab")
            and asked.since.seconds <= alert.hit.aired_at.seconds < asked.until.seconds
            and (not asked.HasField("is_false") or asked.is_false == (alert.story_id in false))
        }
        listed = []
        while not listed or asked.cursor:
            page = listing.list_stories(log, directory(*"pq"), asked)
            listed.append([story.story_id for story in page.stories])
            asked.cursor = page.next_cursor
        in_order = dict.fromkeys(alert.story_id for alert in reversed(kept))
        assert [s for page in listed for s in page] == [s for s in in_order if s in fitting]
    for log in logs:
        log.close()


def test_an_old_story_is_found_without_reading_the_others(desk, monkeypatch):
    log, read = desk.api.alerts, []
    others = [(alert_of("p", "A", 7200 + n), None) for n in range(1000)]
    fill(log, [(first := alert_of("q", "B", 0), None), *others])
    log.mark(first.alert_id, is_false=True)
    with log.stories() as index:
        newest_first = index.newest_first
    monkeypatch.setattr(
        index, "newest_first", lambda *a: (read.append(s) or s for s in newest_first(*a))
    )
    hour = NOON + timedelta(hours=1)
    for asked in ({"names": "q"}, {"channels": "b"}, {"is_false": True}, {"until": hour}):
        page = listing.list_stories(log, directory(*"pq"), pb.ListStoriesRequest(**asked))
        assert [story.story_id for story in page.stories] == [first.alert_id]
    assert len(read) == 4


def test_saving_a_query_says_when_the_index_has_no_shots(tmp_path, capsys):
    assert main(["watch", "said:fire", "--name=fires", "--save", f"--data={tmp_path}"]) == 0
    assert f"the index in {tmp_path} has no shots yet" in capsys.readouterr().err
    assert main(["watch", "--list", f"--data={tmp_path}"]) == 0
    assert "fires" in capsys.readouterr().out

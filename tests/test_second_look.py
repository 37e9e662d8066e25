"""The second look at alerts, hits and airtime, with a stand-in for the model."""

import json
import math
import os
import signal
import time
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pytest
from commands import main
from deployment import eventually
from looking import NO, YES, StandIn, Studio, encode_thing, jpeg, load_in_child
from prometheus_client import REGISTRY

from shotsift.alerts.alerter import Alerter
from shotsift.app.storage import open_index
from shotsift.client import Alert
from shotsift.client.plain import to_json
from shotsift.client.requests import search_request
from shotsift.core.deadline import cancellable
from shotsift.core.errors import BadInputError, DeadlineError
from shotsift.footage.record.frames import KeptFrames
from shotsift.models import spec
from shotsift.query.look import model
from shotsift.query.look.model import ModelLooker, NoLookError
from shotsift.query.look.questions import confidence_after_look
from shotsift.query.look.queue import LookQueue
from shotsift.query.look.sample import draw, moments_in, wilson_interval
from shotsift.query.look.shots import ShotLooks
from shotsift.query.standing import StandingQueries
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Caption

SOURCE = "0123456789abcdef-01234567"


@pytest.fixture(autouse=True)
def plain_rule(monkeypatch):
    """The log-odds add up, so that these tests hold whatever is fitted."""
    for name, value in {"LOOK_FIRST_WEIGHT": 1, "LOOK_WEIGHT": 1, "LOOK_BIAS": 0}.items():
        monkeypatch.setattr(spec, name, value)
    for module in ("standing", "look.cases"):
        monkeypatch.setattr(f"shotsift.query.{module}.LOOK_FROM_CONFIDENCE", 0.3)


@pytest.fixture
def studio(settings):
    with open_index(settings, create=True) as index:
        studio = Studio(settings, index)
        studio.air = partial(studio.air, source=SOURCE)
        with closing(studio.service):
            yield studio


@pytest.fixture
def replica(studio):
    """Starts an alerter with its own looks, as another process would have."""

    def start(looker=studio.looker, wait_seconds=30):
        looks = ShotLooks(studio.index, encode_thing, looker)
        queue = stack.enter_context(closing(LookQueue(looks, wait_seconds)))
        queries = StandingQueries(studio.service.engine.planner, queue)
        return Alerter(studio.index, studio.service.alerts, queries)

    with ExitStack() as stack:
        yield start


def watch(studio, query, name="q", **options):
    if not studio.index.snapshot().shots:
        studio.air(1)
    studio.service.SaveQuery(pb.SavedQuery(name=name, search=search_request(query, **options)))


def alerts_of(studio):
    alerts = map(Alert.from_message, studio.service.alerts.latest())
    return sorted((alert.hit.shot_number, alert.look) for alert in alerts)


def settled(studio, *alerters):
    def is_done():
        for alerter in alerters:
            alerter.step()
        progress = studio.service.alerts.progress()
        snapshot = studio.index.snapshot()
        is_current = progress.checked_micros >= max(snapshot.newest_micros, snapshot.text_micros)
        return is_current and not any(shot.for_look for shot in progress.waiting)

    deadline = time.monotonic() + 20
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return alerts_of(studio)


def counted(outcome):
    labels = {"purpose": "alert", "outcome": outcome}
    return REGISTRY.get_sample_value("shotsift_looks_total", labels)


def said(number, text):
    return [Caption(start_seconds=number - 1, end_seconds=number, text=text)]


def test_the_rule_adds_log_odds_and_survives_certainty(monkeypatch):
    for name, value in {"LOOK_FIRST_WEIGHT": 0.5, "LOOK_WEIGHT": 2, "LOOK_BIAS": -1}.items():
        monkeypatch.setattr(spec, name, value)
    assert confidence_after_look(0.9, 0.5) == pytest.approx(0.75)
    assert confidence_after_look(0, -1e6) == 0 and confidence_after_look(1, 1e6) == 1


def test_a_look_confirms_refuses_and_rescues(studio, replica):
    watch(studio, "cat")
    before = [*map(counted, outcomes := ("confirmed", "refused", "rescued"))]
    for number, (shows, cat) in enumerate([("cat", 1), ("", 2), ("cat", -0.5), ("cat", -2)], 2):
        studio.air(number, shows, cat=cat)
    assert settled(studio, replica()) == [(2, "checked"), (4, "checked")]
    assert len(studio.looker.asked) == 3
    assert [counted(o) - count for o, count in zip(outcomes, before, strict=True)] == [1, 1, 1]
    sent = json.loads(to_json(Alert.from_message(studio.service.alerts.latest()[0])))
    look = sent["hit"]["second_look"]
    assert sent["look"] == look["outcome"] == "checked"
    assert sent["hit"]["confidence"] == pytest.approx(1 / (1 + math.exp(-1 - YES)))
    assert look["first_confidence"] == pytest.approx(1 / (1 + math.exp(-1)))
    assert [(a["text"], a["origin"]) for a in look["answers"]] == [("cat", "thumbnail")]


@pytest.mark.parametrize(
    ("query", "shows", "scores", "asked", "outcome"),
    [
        ("cat and sofa", "cat sofa", {"cat": 2, "sofa": 2}, [["cat", "sofa"]], "checked"),
        ("cat and sofa", "cat", {"cat": 2, "sofa": 2}, [["cat", "sofa"]], None),
        ("cat or dog", "dog", {"dog": 2}, [["dog"]], "checked"),
        ("cat or dog", "dog", {"cat": 3, "dog": 2}, [["cat"], ["dog"]], "checked"),
        ("cat and not dog", "cat", {"cat": 2, "dog": -2}, [["cat", "dog"]], "checked"),
        ("cat and not dog", "cat dog", {"cat": 2, "dog": -2}, [["cat", "dog"]], None),
        # One frame without a dog does not clear the shot.
        ("cat and not dog", "cat", {"cat": 2, "dog": 0.5}, [["cat", "dog"]], None),
        ("said:purr", "", {}, [], "not_needed"),
        ("cat or said:purr", "", {"cat": 2}, [], "not_needed"),
        ("cat or said:bark", "", {"cat": 2}, [["cat"]], None),
        ("cat and said:purr", "cat", {"cat": 2}, [["cat"]], "checked"),
        ("zq7", "", {"zq7": 2}, [], "unchecked"),
        ("zq7 or cat", "cat", {"zq7": -0.5}, [], None),
        ("zq7 and cat", "cat", {"zq7": 2, "cat": 2}, [["cat"]], "unchecked"),
        ("zq7 and cat", "", {"zq7": 2, "cat": 2}, [["cat"]], None),
    ],
)
def test_each_kind_of_query(studio, replica, query, shows, scores, asked, outcome):
    watch(studio, query)
    studio.air(2, shows, captions=said(2, "purr"), **scores)
    assert settled(studio, replica()) == ([(2, outcome)] if outcome else [])
    assert studio.looker.asked == asked


def test_the_model_sees_the_frame_that_best_fits_the_text(studio):
    studio.air(1, cat=1, dog=1, embedding=[[0, 0, 9], [9, 0, 1], [1, 9, 0]])
    KeptFrames(studio.index.files).put(SOURCE, 1, [*map(jpeg, ("sofa", "cat", "dog"))])
    (hit,) = studio.search("cat or dog", second_look=1).hits
    seen = [(a.text, a.frame, a.origin, a.log_odds) for a in hit.second_look.answers]
    assert seen == [("cat", 1, "kept", YES), ("dog", 2, "kept", YES)]


@pytest.mark.parametrize("trouble", ["slow", "absent", "failing", "no picture"])
def test_without_a_look_a_match_goes_out_unchecked_in_time(studio, replica, trouble):
    watch(studio, "cat")
    if trouble == "slow":
        studio.looker.is_free.clear()
    studio.looker.error = {"absent": NoLookError("none"), "failing": KeyError()}.get(trouble)
    before = counted(outcome := "late" if trouble == "slow" else "unavailable")
    for number, cat in [(2, 2), (3, -0.5), (4, 2)]:
        studio.air(number, None if trouble == "no picture" else "", cat=cat)
    started = time.monotonic()
    alerter = replica(wait_seconds=0.3 if trouble == "slow" else 30)
    assert settled(studio, alerter) == [(2, "unchecked"), (4, "unchecked")]
    assert time.monotonic() - started < 5 and counted(outcome) == before + 3


def test_a_waiting_look_holds_up_no_other_alert_and_outlives_a_crash(studio, replica):
    watch(studio, "cat")
    watch(studio, "said:purr", "words")
    stuck, survivor = StandIn(), replica()
    stuck.is_free.clear()
    studio.air(2, "cat", cat=2, captions=[])
    studio.air(3, "", cat=2, captions=said(3, "purr"))
    (crashed := replica(stuck)).step()
    assert alerts_of(studio) == [(3, "not_needed")]
    assert settled(studio, survivor) == [(2, "checked"), (3, "not_needed")]
    stuck.is_free.set()
    assert settled(studio, crashed, replica()) == [(2, "checked"), (3, "not_needed")]


def test_replicas_that_race_alert_each_shot_once(studio, replica):
    watch(studio, "cat")
    alerters = [replica(), replica(StandIn()), replica(StandIn())]
    for number in range(2, 22):
        studio.air(number, "cat" * (number % 2), cat=2)
        alerters[number % 3].step()
    assert settled(studio, *alerters) == [(number, "checked") for number in range(3, 22, 2)]


def test_a_refused_shot_still_waits_for_its_late_words(studio, replica):
    watch(studio, "cat or said:purr")
    studio.air(2, "", cat=2, late_text=[0])
    assert settled(studio, replica()) == []
    studio.air(2, "", cat=2, late_text=[0], captions=said(2, "purr"))
    assert settled(studio, replica()) == [(2, "not_needed")]


@pytest.mark.parametrize("is_empty", [False, True])
def test_the_model_loads_ahead_once_a_query_needs_it(studio, replica, is_empty):
    def save(query):
        studio.service.SaveQuery(pb.SavedQuery(search=search_request(query)))

    if not is_empty:
        watch(studio, "said:purr or zq7")
    save("said:purr")
    (alerter := replica()).step()
    time.sleep(0.1)
    assert not studio.looker.loads
    save("cat")
    alerter.step()
    eventually(lambda: studio.looker.loads, 10)
    assert studio.looker.loads == 1


@pytest.fixture
def cats(studio):
    """The first stage prefers the earlier shots. Only the even ones show a cat."""
    for number in range(1, 13):
        studio.air(number, "cat" * (1 - number % 2), cat=3 - number / 5)
    return studio


def numbers(results):
    return [hit.shot_number for hit in results.hits]


def test_a_search_reranks_its_first_hits_and_keeps_their_scores(cats):
    plain, looked = cats.search("cat"), cats.search("cat", second_look=5)
    assert numbers(looked) == [2, 4, 1, 3, 5, *range(6, 13)]
    assert {h.shot_id: h.score for h in looked.hits} == {h.shot_id: h.score for h in plain.hits}
    assert [hit.confidence > 0.5 for hit in looked.hits[:5]] == [True] * 2 + [False] * 3
    assert looked.hits[2].second_look.first_confidence == pytest.approx(plain.hits[0].confidence)
    assert looked.hits[2].second_look.answers[0].log_odds == NO
    assert [bool(hit.second_look) for hit in looked.hits] == [True] * 5 + [False] * 7
    assert not cats.search("cat", second_look=1, limit=1).good_match
    assert numbers(cats.search("cat", second_look=5, order="oldest", limit=4)) == [2, 4, 6, 7]


@pytest.mark.parametrize("least", [None, 0.5])
def test_pages_of_a_reranked_search_join_up_and_repeat_no_look(cats, least):
    search = partial(cats.search, "cat", second_look=5, min_confidence=least)
    whole, pages = numbers(search()), [search(limit=2)]
    assert whole == [2, 4, *([] if least else [1, 3, 5]), *range(6, 13)]
    assert numbers(search(limit=4, offset=3)) == whole[3:7]
    cats.air(13, "cat", cat=9)
    while pages[-1].more:
        pages.append(search(limit=2, cursor=pages[-1].next_cursor))
    assert [(h.rank, h.shot_number) for p in pages for h in p.hits] == [*enumerate(whole, 1)]
    assert len(cats.looker.asked) == 5


def test_each_step_of_a_sequence_is_checked_on_its_own_shot(studio):
    studio.air(1, "cat", cat=2)
    studio.air(2, "cat", dog=2)
    hit = studio.search("cat then dog", second_look=1).hits[0]
    assert [(a.text, a.log_odds) for a in hit.second_look.answers] == [("cat", YES), ("dog", NO)]
    assert hit.confidence < 0.5 < hit.second_look.first_confidence


def test_a_search_says_when_it_is_unchecked_and_obeys_its_limits(cats):
    cats.air(13, "cat", embedding=[[1, 0, 0]])
    (note,) = (n for n in cats.search("", like=[b"0"], second_look=1).notes if "unchecked" in n)
    assert "examples" in note
    with pytest.raises(BadInputError, match="0 to 100"):
        cats.service.Search(pb.SearchRequest(query="cat", second_look=101))
    cats.looker.is_free.clear()
    late_at = time.monotonic() + 0.1
    with pytest.raises(DeadlineError), cancellable(lambda: time.monotonic() < late_at):
        cats.search("cat", second_look=3)
    cats.looker.is_free.set()
    cats.looker.go_missing()
    results = cats.search("cat", second_look=3, limit=4)
    assert numbers(results) == [1, 2, 3, 4]
    assert results.notes == ["3 of the first 3 hits are unchecked: cannot download it"]


def airtime(studio, query, looks):
    search = search_request(query, second_look=looks)
    return studio.service.GetAirtime(pb.GetAirtimeRequest(search=search))


def test_airtime_is_corrected_by_a_sample_that_is_weighted_by_length(studio):
    for n in range(40):  # The true matches are half of the shots, and 90% of the seconds.
        studio.air(2 * n + 1, "cat", cat=2, seconds=(20 * n, 20 * n + 9))
        studio.air(2 * n + 2, "", cat=2, seconds=(20 * n + 9, 20 * n + 10))
    plain, sampled, whole = (airtime(studio, "cat", looks) for looks in (0, 30, 100))
    assert not plain.HasField("check") and b"corrected" not in plain.csv
    (row,), (exact,) = sampled.rows, whole.rows
    assert row.matched_seconds == plain.rows[0].matched_seconds == 400
    assert 20 < sampled.check.shots <= 30 and 260 < row.low_seconds < 360 < row.high_seconds <= 400
    assert sampled == airtime(studio, "cat", 30)
    assert exact.low_seconds == exact.corrected_seconds == exact.high_seconds == 360
    assert whole.csv.endswith(b'"high_seconds"\r\n"","",400.0,400.0,360.0,360.0,360.0\r\n')
    assert airtime(studio, "dog", 5).rows[0].high_seconds == 0


def test_a_second_that_was_recorded_twice_is_drawn_once(studio):
    for source, things in {"a": ["cat", "", "cat", "cat"], "b": ["cat", ""]}.items():
        for number, shows in enumerate(things, 1):
            facts = {"channel": "One", "aired_at": datetime(2026, 3, 4, tzinfo=UTC)}
            studio.air(number, shows, cat=2, source=source * 16 + "-01234567", **facts)
    answer = airtime(studio, "cat", 100)
    assert (answer.check.shots, answer.rows[0].corrected_seconds) == (4, 3)


def test_airtime_without_the_model_keeps_its_figures(cats):
    cats.looker.go_missing()
    answer = airtime(cats, "cat", 5)
    assert answer.rows == airtime(cats, "cat", 0).rows and not answer.HasField("check")
    assert answer.notes == ["the figures are unchecked: cannot download it"]


def test_the_range_holds_the_true_share_nineteen_times_in_twenty():
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        lengths, is_right = random.exponential(4, 300), random.random(300) < random.random()
        share = (
            sum(w for at, w in draw(lengths, moments_in(lengths.sum(), 20)).items() if is_right[at])
            / 20
        )
        low, high = wilson_interval(share, 20)
        held += low <= lengths[is_right].sum() / lengths.sum() <= high
    assert 0.93 <= held / 400 < 1


def test_the_commands_show_the_look(cats, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(ModelLooker, "of", lambda settings: StandIn())

    def printed(*arguments):
        assert main([*arguments, "--second-look=12"]) == 0
        return capsys.readouterr()

    assert "1.00 checked" in printed("search", "cat").out
    (topics := tmp_path / "topics").write_text("1 cat\n")
    run = printed("search", f"--topics={topics}", "--format=trec").out.splitlines()
    assert (scores := [float(line.split()[4]) for line in run]) == sorted(scores, reverse=True)
    assert "confirmed 6 of 12 shots" in printed("airtime", "cat").err
    assert json.loads(printed("airtime", "cat", "--json").out)["corrected_seconds"] == 6


def test_the_models_process_may_be_missing_slow_or_crash(tmp_path, monkeypatch):
    (marker := tmp_path / "marker").write_text("missing")
    with closing(ModelLooker(partial(load_in_child, marker))) as looker:
        look = partial(looker.look, np.zeros((1, 1, 3), np.uint8), is_urgent=False)
        monkeypatch.setattr(model, "_RETRY_SECONDS", 0)
        with pytest.raises(NoLookError, match="cannot download it"):
            looker.load()
        marker.write_text("slow")
        looker.load()
        with pytest.raises(DeadlineError), cancellable(lambda: False):
            look(["given up"])
        marker.write_text("well")
        assert look(["cat"]) == [3]
        monkeypatch.setattr(model, "_RETRY_SECONDS", 60)
        for behaviour in ("crash", "well"):
            marker.write_text(behaviour)
            with pytest.raises(NoLookError, match="ended with status 3"):
                look(["cat"])


@pytest.mark.timeout(30)
@pytest.mark.parametrize("side", [1, 1024])
def test_a_frozen_model_is_replaced_though_no_caller_waits_long(monkeypatch, side):
    """A large picture does not even fit in the pipe."""
    monkeypatch.setattr(model, "_RETRY_SECONDS", 0)
    with closing(ModelLooker(partial(eval, "lambda *_: [__import__('os').getpid()]"))) as looker:
        look = partial(looker.look, np.zeros((side, side, 3), np.uint8), [], is_urgent=True)
        os.kill(frozen := look()[0], signal.SIGSTOP)
        monkeypatch.setattr(model, "_LOOK_SECONDS", 0.3)
        with pytest.raises(NoLookError, match="no answer"), cancellable(lambda: False):
            for _ in range(20):
                with suppress(DeadlineError):
                    look()
        monkeypatch.setattr(model, "_LOOK_SECONDS", 20)
        assert look() != [frozen]

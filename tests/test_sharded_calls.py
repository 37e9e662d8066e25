"""Each call gives on a spread index what it gives on a single one."""

import io
import random
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace

import av
import pyarrow.parquet as pq
import pytest
from google.protobuf.json_format import MessageToDict
from numbered import full_pass, numbered
from PIL import Image
from test_guide import guide, programme
from test_peers import pair_of
from twins import CHANNELS, SIX, Spread, airing, five_channels, random_airings

from shotsift.client.api import SERVICE
from shotsift.client.calls.browse import BrowseCalls
from shotsift.core.errors import BadInputError, NotFoundError, ShardUnavailableError
from shotsift.core.sharding import shard_of
from shotsift.footage.record.frames import KeptFrames
from shotsift.v1 import query_pb2 as pb

# These tell when something was written, or how it is stored.
UNLIKE = {"now", "segments", "shards", "since_micros", "query_id", "version"}
# Other tests have these, or the video that they need.
NOT_ANSWERED = {
    "GetFrame",
    "ExportClip",
    "Search",
    "GetAirtime",
    "Watch",
    "ListStories",
    "MarkAlert",
    "EditQuery",
    "AddSource",
}


def plain(value):
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items() if name not in UNLIKE}
    if isinstance(value, list):
        return [*map(plain, value)]
    return round(value, 4) if isinstance(value, float) else value


def outcome(api, name, request):
    try:
        answer = getattr(api, name)(request)
        answers = [*answer] if isinstance(answer, Iterator) else [answer]
    except BadInputError as error:
        return answers_of(error)
    if name == "ExportData":
        rows = pq.read_table(io.BytesIO(b"".join(piece.content for piece in answers))).to_pylist()
        return answers, (plain(sorted(rows, key=lambda row: row["shot_id"])), [*answers[0].notes])
    return answers, plain([MessageToDict(a, preserving_proto_field_name=True) for a in answers])


def answers_of(error):
    return [None], (type(error), str(error))


class Twins:
    def __init__(self, single, spread):
        self.single, self.spread, self.answered = single, spread, set()

    def store(self, airings):
        for shots in airings:
            self.single.store(shots)
            self.spread.store(shots)

    def same(self, name, request):
        """Gives the single index's first message, or None if the call was refused."""
        answers, wanted = outcome(self.single.api, name, request)
        assert outcome(self.spread.api, name, request)[1] == wanted, (name, request)
        self.answered |= {name} if answers[0] else set()
        return answers[0]

    def same_pages(self, name, request, way="next_cursor"):
        while (page := self.same(name, request)) and (cursor := getattr(page, way)):
            if way == "next_cursor" and not getattr(page, "more", True):
                return
            request.cursor = cursor


@pytest.fixture(params=[(1, 2), (3, 5)], ids=str)
def twins(request, settings, in_redis):
    seed, count = request.param
    with Spread(settings, 1) as single, Spread(in_redis, count) as spread:
        twins = Twins(single, spread)
        twins.random = random.Random(seed)
        twins.airings = [*random_airings(twins.random, 9)]
        twins.store(twins.airings)
        yield twins


def test_any_sharding_gives_the_single_indexs_answers(twins):
    same, pages, choose = twins.same, twins.same_pages, twins.random.choice
    sources = [shots[0].source for shots in twins.airings]
    shots = [
        pb.ShotRef(source_id=m.shot.source_id, shot_number=m.shot.number)
        for some in twins.airings
        for m in some
    ]
    paths = {at.path for s in sources for at in s.locations} | {b"/video", b"/video/a", b"/no"}
    named = [choose(shots) for _ in range(3)]
    by_id = [pb.ShotRef(shot_id=f"{shot.source_id}{shot.shot_number}") for shot in named[:2]]
    absent = [pb.ShotRef(source_id="none", shot_number=1), pb.ShotRef(shot_id="none")]
    absent.append(pb.ShotRef(source_id=named[0].source_id, shot_number=99))

    listings = guide(programme(0, 300, "News"), names=[("one.uk", "One")])
    same("ImportGuide", pb.ImportGuideRequest(content=listings))
    same("ListGuide", pb.ListGuideRequest())
    for brief in False, True:
        same("GetStatus", pb.GetStatusRequest(brief=brief))
    same("ListIntake", pb.ListIntakeRequest())
    for shot in *named, *by_id, *absent:
        same("GetThumbnail", shot)
        same("GetShot", shot)
        same("GetFrame", pb.GetFrameRequest(shot=shot, frame=1))
        search = pb.SearchRequest(query="cat", examples=[pb.Example(shot=choose(shots))])
        same("LocateTerms", pb.LocateTermsRequest(shot=shot, search=search))
    for listing in pb.LISTING_FILES, pb.LISTING_CHANNELS, pb.LISTING_DAYS:
        for only in {}, {"channel": "oNe"}, {"containing": "o"}, {"since": SIX.replace(minute=4)}:
            limit = choose([1, 2, 5])
            pages("ListSources", pb.ListSourcesRequest(listing=listing, limit=limit, **only))
    scopes = [{"channel": channel} for channel in (*CHANNELS, "none")]
    scopes += [{"source_id": shot.source_id} for shot in (*named, *absent)]
    scopes += [{"path": path} for path in sorted(paths)] + [{"path": b"/video", "channel": "Two"}]
    for scope in scopes:
        same("GetTranscript", pb.GetTranscriptRequest(**scope))
        pages("GetTimeline", pb.GetTimelineRequest(**scope, limit=7, summary=True))
    pages(
        "GetTimeline",
        pb.GetTimelineRequest(path=b"/video", latest=True, limit=9),
        "previous_cursor",
    )
    same("GetTimeline", pb.GetTimelineRequest(path=b"/video", titles=["news"]))

    listed = [pb.ListedShot(shot=shot) for shot in (*named, *by_id, absent[0])]
    same("ExportList", pb.ExportListRequest(form="csv", shots=listed))
    dogs = pb.SearchRequest(query="dog", order=pb.ORDER_OLDEST, since=SIX)
    same("ExportList", pb.ExportListRequest(form="edl", search=dogs))
    same("ExportData", pb.ExportDataRequest(shots=named))
    for only in {}, {"channels": ["one", "two"], "since": SIX}, {"channels": ["none"]}:
        same("ExportData", pb.ExportDataRequest(search=pb.SearchRequest(**only)))
    span = pb.ClipSpan(channel="two", since=SIX, until=SIX.replace(minute=9))
    same("ExportClip", pb.ExportClipRequest(spans=[span, pb.ClipSpan(shot=named[0])]))

    saved = pb.SavedQuery(name="pets", search=pb.SearchRequest(query='cat or said:"word"'))
    same("SaveQuery", saved)
    for api in twins.single.api, twins.spread.api:
        (query,) = api.ListQueries(pb.ListQueriesRequest()).queries
        query.min_seconds = 2
        api.EditQuery(pb.EditQueryRequest(name="pets", query=query))
    same("ListQueries", pb.ListQueriesRequest())
    same("DeleteQuery", pb.DeleteQueryRequest(name="pets"))
    same("RestoreQuery", pb.RestoreQueryRequest(name="pets"))
    same("RemoveGuide", pb.RemoveGuideRequest(all_channels=True))
    same("GetTimeline", pb.GetTimelineRequest(channel="one"))

    marks = [pb.Example(shot=shot, wrong=at > 3) for at, shot in enumerate(shots[::2])]
    for name in "our set", "our street":
        assert same("TrainConcept", pb.TrainConceptRequest(name=name, examples=marks))
    same("DeleteConcept", pb.DeleteConceptRequest(name="our set"))
    (street,) = same("FindConcepts", pb.FindConceptsRequest(trained=True)).concepts
    assert street.shots == len(shots)

    erase = {"action": pb.RemoveSourceRequest.ERASE}
    same("RemoveSource", pb.RemoveSourceRequest(path=b"/video/a", max_shots=1, **erase))
    same("RemoveSource", pb.RemoveSourceRequest(path=b"/video/a", dry_run=True, **erase))
    same("RemoveSource", pb.RemoveSourceRequest(path=b"/video/a", **erase))
    same("GetStatus", pb.GetStatusRequest())
    assert {*SERVICE.methods_by_name} - twins.answered == NOT_ANSWERED


@pytest.fixture
def spread(in_redis):
    with five_channels(in_redis) as spread:
        yield spread


def test_an_answer_says_which_shards_it_lacks(spread):
    lost = [channel for channel in CHANNELS[1:-1] if shard_of(channel, "", 3) == 2]
    spread.routing.down = {2}
    status = spread.api.GetStatus(pb.GetStatusRequest())
    files = spread.api.ListSources(pb.ListSourcesRequest())
    assert status.shots == 2 * len(files.files) == 10 - 2 * len(lost)
    for answer in status, files:
        assert answer.missing_shards == [2] and "lacks 1 of the index's 3" in answer.notes[0]
    # It is not known to be absent, so it must not be reported so.
    for shot in pb.ShotRef(source_id=lost[0], shot_number=1), pb.ShotRef(shot_id="none"):
        with pytest.raises(ShardUnavailableError):
            spread.api.GetThumbnail(shot)
    with pytest.raises(ShardUnavailableError):
        next(spread.api.ExportList(pb.ExportListRequest(form="csv", search={"query": "cat"})))
    with pytest.raises(ShardUnavailableError):
        BrowseCalls(spread.api).channels()


def test_a_channel_needs_only_its_own_shard(spread):
    def ask(channel):
        request = pb.SearchRequest(query="cat", channels=[channel], limit=1)
        return spread.api.Search(request), spread.api.GetAirtime(
            pb.GetAirtimeRequest(search=request)
        )

    _, whole = ask("news")
    spread.routing.down = {2}
    found, airtime = ask("news")
    assert airtime == whole and found.hits and not found.missing_shards
    assert [note[:42] for note in found.notes] == ["every shot of those channels was searched,"]
    for channel in "two", "":
        for answer in ask(channel):
            assert answer.missing_shards == [2] and len(answer.notes) == 1


def test_a_sources_shard_is_sought_once(spread):
    shot = pb.ShotRef(source_id="Two", shot_number=1)
    assert spread.api.GetThumbnail(shot).jpeg == b"picture of Two1"
    spread.routing.asked.clear()
    assert spread.api.GetThumbnail(shot).jpeg == b"picture of Two1"
    assert spread.routing.asked == [shard_of("Two", "", 3)]
    with pytest.raises(NotFoundError):
        spread.api.GetThumbnail(pb.ShotRef(source_id="Two", shot_number=3))


def test_a_supercut_joins_shots_of_two_shards(spread, tmp_path):
    for channel in "Two", "News":
        source, _ = full_pass(numbered(tmp_path / f"{channel}.mp4", 1))
        spread.store(airing(f"{channel}!", channel, 9, [(1, 0, 0)], locations=source.locations))
    spans = [pb.ClipSpan(shot={"shot_id": "Two!1"}), pb.ClipSpan(source_id="News!")]
    (piece,) = spread.api.ExportClip(pb.ExportClipRequest(spans=spans))
    with av.open(io.BytesIO(piece.content)) as clip:
        assert clip.streams.video[0].frames == 50 and not piece.notes


def test_kept_frames_are_in_the_home_shard_until_their_source_is_erased(spread):
    frames, ids = KeptFrames(spread.shards.home.files), {"Two": "2" * 20, "Three": "3" * 20}
    for channel, source_id in ids.items():
        spread.store(airing(source_id, channel, 9, [(1, 0, 0)]))
        frames.put(source_id, 1, [b"frame"])
    assert spread.api.GetShot(pb.ShotRef(source_id=ids["Two"], shot_number=1)).frames == [b"frame"]
    spread.api.RemoveSource(pb.RemoveSourceRequest(channel="two", action="ERASE"))
    assert [frames.get(source_id, 1) for source_id in ids.values()] == [[], [b"frame"]]


def test_a_frame_comes_from_the_shots_shard_and_the_home_shards_footage(spread):
    Image.new("RGB", (32, 32), "red").save(jpeg := io.BytesIO(), "JPEG")
    spread.store(airing(source_id := "2" * 20, "Two", 9, [(1, 0, 0)]))
    KeptFrames(spread.shards.home.files).put(source_id, 1, [jpeg.getvalue()])
    with pair_of(replace(spread.settings, kafka="unused")) as pair:
        for replica in pair:  # One has the shard, and the other asks it.
            found = replica.service.GetFrame(pb.GetFrameRequest(shot={"shot_id": f"{source_id}1"}))
            red, green, _ = Image.open(io.BytesIO(found.jpeg)).getpixel((9, 9))
            assert found.origin == pb.FRAME_ORIGIN_KEPT and red > 240 and green < 15
            with pytest.raises(NotFoundError, match="there is no frame 9"):
                replica.service.GetFrame(pb.GetFrameRequest(shot={"shot_id": "Two1"}, frame=9))


def test_a_feed_that_is_added_counts_its_shots_in_its_own_shard(in_redis):
    with Spread(replace(in_redis, allow_hosts=("127.0.0.1",)), 3) as spread:
        spread.store(airing("live", "Two", 0, [(1, 0, 0)] * 2, address="udp://feed"))
        request = pb.AddSourceRequest(address="http://127.0.0.1/unused.m3u8", channel="Two")
        added = spread.api.AddSource(request)
        assert (added.intake.shots, added.was_under_way) == (2, False)
        assert spread.replica().AddSource(request).was_under_way


def test_calls_that_go_to_another_replica_give_the_same_answers(spread):
    with pair_of(replace(spread.settings, kafka="unused")) as (one, _):
        twins = Twins(spread, SimpleNamespace(api=one.service))
        for name, request in [
            ("GetTranscript", pb.GetTranscriptRequest(source_id="News")),
            ("GetTranscript", pb.GetTranscriptRequest(channel="news")),
            ("GetTimeline", pb.GetTimelineRequest(channel="news", summary=True)),
            ("GetShot", pb.ShotRef(shot_id="News2")),
            ("ListSources", pb.ListSourcesRequest(limit=3)),
            ("GetStatus", pb.GetStatusRequest()),
        ]:
            assert twins.same(name, request)
        assert not twins.same("GetTranscript", pb.GetTranscriptRequest(source_id="none"))

"""Programme titles from XMLTV guides: reading, mapping, searching and keeping them."""

import gzip
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from xml.sax.saxutils import escape

import numpy as np
import pytest
from filling import DAY, HARMS, back_up, command, snapshot_of
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from scores import bank, engine, registration, scored, scratch_index, search
from texts import service_of, serving

from shotsift.api.guide.importing import GuideImport
from shotsift.api.guide.listing import list_guide
from shotsift.api.guide.schedules import Schedules
from shotsift.app.storage import open_index
from shotsift.client import BadInputError, Client, NotFoundError, to_json
from shotsift.client.guide import import_request
from shotsift.client.requests import search_request
from shotsift.index.guide_edits import expire_listings
from shotsift.index.titles import titles_at, titles_during
from shotsift.indexer.service import Indexer
from shotsift.maintenance.retention import Retention
from shotsift.media import xmltv_file
from shotsift.media.xmltv import Xmltv
from shotsift.query.standing import StandingQueries
from shotsift.v1.query_pb2 import GetAirtimeRequest, SavedQuery
from shotsift.v1.storage_pb2 import RetentionPolicy

SIX = datetime(2026, 3, 4, 18, tzinfo=UTC)
BANK = bank("animals", "cat")


@pytest.fixture
def index():
    with scratch_index() as index:
        yield index


def programme(start, stop, title, channel="one.uk"):
    """Its times are seconds after SIX."""
    times = (
        f'{name}="{SIX + timedelta(seconds=seconds):%Y%m%d%H%M%S} +0000"'
        for name, seconds in (("start", start), ("stop", stop))
        if seconds is not None
    )
    titles = title if title.startswith("<title") else f"<title>{escape(title)}</title>"
    return f'<programme {" ".join(times)} channel="{channel}">{titles}</programme>'


def guide(*programmes, names=(("one.uk", "BBC One"),), head="", encoding="utf-8"):
    channels = (f'<channel id="{i}"><display-name>{n}</display-name></channel>' for i, n in names)
    return "\n".join([f"{head}<tv>", *channels, *programmes, "</tv>"]).encode(encoding)


EVENING = guide(programme(0, 3, "Evening News"), programme(3, 5, "Café"), programme(6, 99, "News"))


def load(index, content, mappings=(), channels=()):
    return GuideImport(import_request(content, mappings, channels, "", "")).store(
        index, index.snapshot()
    )


def air(index, source="a", channel="bbc_one", aired_at=SIX, shots=8):
    indexer = Indexer(index, segment_shots=3)
    indexer.register(registration(BANK))
    facts = {"source": source, "channel": channel, "aired_at": aired_at, "total_shots": shots}
    for number in range(1, shots + 1):
        indexer.store([scored(number, (BANK, [number]), duration_seconds=shots, **facts)])


def titles(index, **options):
    hits = search(index, "cat", order="oldest", min_confidence=0, **options).hits
    return [hit.title for hit in hits]


def listed(content, **options):
    read = Schedules(Xmltv(content, **options)).guide
    starts, ends, numbers = read.channels["one.uk"].listings
    zero = int(SIX.timestamp())
    return [*zip(starts - zero, ends - zero, map(read.shown, numbers), strict=True)]


@pytest.mark.parametrize("is_first", [True, False])
def test_a_guide_may_come_before_or_after_the_video(index, is_first):
    steps = [lambda: load(index, EVENING), lambda: air(index)]
    for step in steps if is_first else steps[::-1]:
        step()
    assert titles(index) == [*["Evening News"] * 3, "Café", "Café", None, "News", "News"]
    load(index, guide(programme(1, 2, "Flash"), programme(4, 7, "Film"), names=()))
    assert titles(index)[:5] == ["Evening News", "Flash", "Evening News", "Café", "Film"]
    assert titles(index)[5:] == ["Film", "Film", "News"]


def test_a_title_filters_by_whole_words_and_says_what_it_took(index):
    air(index)
    air(index, "b", "Other")
    air(index, "c", aired_at=None)
    assert "there is no guide" in search(index, "cat", titles="news").notes[0]
    load(index, EVENING)
    assert titles(index, titles="NEWS") == [*["Evening News"] * 3, "News", "News"]
    assert titles(index, titles=["=news", "cafe"]) == ["Café", "Café", "News", "News"]
    assert titles(index, titles="new") == titles(index, titles="news evening") == []
    notes = " ".join(search(index, "cat", titles="news").notes)
    assert all(part in notes for part in ("for 'Other'", "'Evening News', 'News'", "no air time"))
    for bad in "", "=", "x" * 201:
        with pytest.raises(BadInputError, match="a title needs"):
            search(index, "cat", titles=[bad])
    load(index, guide(programme(0, 1, "晚间新闻联播")))
    assert titles(index, titles="新闻") == ["晚间新闻联播"]


def test_a_shot_has_the_title_of_its_middle_and_airtime_is_cut_to_the_programme(index):
    air(index, aired_at=SIX - timedelta(seconds=0.25))
    load(index, EVENING)
    assert [hit.start for hit in search(index, "cat", titles="cafe").hits] == [4, 3]
    request = GetAirtimeRequest(search=search_request("cat", titles="evening", min_confidence=0))
    (row,) = engine(index).airtime(request).rows
    assert (row.matched_seconds, row.indexed_seconds) == (3, 3)


@pytest.mark.parametrize(
    "start",
    [
        *("20260304180000", "202603041800", "2026030418 Z", "20260304190000 BST"),
        *("20260304233000 +0530", "20260304143000-03:30", "20260304190000 GMT+01"),
    ],
)
def test_times_have_many_forms(start):
    text = f'<programme start="{start}" channel="one.uk"><title>A</title></programme>'
    assert listed(guide(text, programme(60, 90, "B"))) == [(0, 60, "A"), (60, 90, "B")]


def test_missing_stops_clumps_inserts_and_faults(index):
    content = guide(
        programme(9000, None, "Last"),
        programme(0, 600, "News"),
        programme(0, 600, "Weather"),
        programme(0, 600, "News"),
        programme(600, 4000, "Show"),
        programme(900, 1000, "Flash"),
        programme(4000, None, "Film"),
        programme(50, 40, "Backwards"),
        programme(50, 60, " "),
        '<programme start="20260304180000 CST" channel="one.uk"><title>Where</title></programme>',
    )
    assert listed(content) == [
        *[(0, 600, "News / Weather"), (600, 900, "Show"), (900, 1000, "Flash")],
        *[(1000, 4000, "Show"), (4000, 9000, "Film"), (9000, 12600, "Last")],
    ]
    left_out, assumed = load(index, content).notes
    assert "left out: 3; the first is on line 10: it does not stop" in left_out
    assert "an hour" in assumed
    air(index, shots=1)
    assert titles(index, titles="=weather") == ["News / Weather"]


def test_any_language_is_found_and_one_is_shown(index):
    both = '<title lang="cy">Newyddion</title><title lang="en_GB">News</title>'
    content = guide(programme(0, 9, both))
    assert listed(content, language="EN") == [(0, 9, "News")]
    air(index, shots=1)
    load(index, content)
    assert titles(index, titles="news") == ["Newyddion"]


@pytest.mark.parametrize(
    ("encoding", "title"),
    [("ISO-8859-1", "Café"), ("GBK", "新闻"), ("UTF-16", "Вести"), ("utf-8-sig", "Café")],
)
def test_encodings(encoding, title):
    head = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>'
    content = guide(programme(0, 9, title), head=head, encoding=encoding)
    assert listed(content) == listed(gzip.compress(content)) == [(0, 9, title)]


def test_a_dtd_is_not_opened_and_html_entities_are_read(tmp_path):
    (dtd := tmp_path / "xmltv.dtd").write_text('<!ENTITY eacute "opened">')
    title = "<title> Caf&eacute;\n <![CDATA[<&>]]></title><desc>No</desc>"
    content = guide(programme(0, 9, title), head=f'\n<!DOCTYPE tv SYSTEM "{dtd}">')
    assert listed(content) == [(0, 9, "Café <&>")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (guide(head='<!DOCTYPE tv [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>'), "declares an entity"),
        (guide(head=f"<!DOCTYPE tv [{'<!ATTLIST a b CDATA #IMPLIED>' * 300}]>"), "too many"),
        (guide("<a>" * 99), "nested"),
        (guide(f'<a b="{"c" * 2**22}"/>'), "over 2 MiB"),
        (gzip.compress(guide(" " * 2**24), 1), "over the limit of 8 MiB"),
        (gzip.compress(EVENING)[:-20], "whole gzip"),
        (EVENING[:-20], "well-formed XML.*line 5"),
        (guide(programme(0, 9, "Café"), encoding="latin-1"), "not UTF-8"),
        (guide(head='<?xml version="1.0" encoding="zlib"?>'), "'zlib' is not known"),
        (b"<html></html>", "<html>, not <tv>"),
        (guide(), "no programme"),
        (guide(programme(None, 9, "A")), "line 3: '' is not a time"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_changes_nothing(index, monkeypatch, content, cause):
    monkeypatch.setattr(xmltv_file, "MAX_GUIDE_BYTES", 2**23)
    with pytest.raises(BadInputError, match=cause):
        load(index, content)
    assert not index.snapshot().files


def test_channels_are_matched_by_name_or_mapped(index):
    names = [("one.uk", "ITV1"), ("plus.uk", "ITV+1"), ("north", "Local"), ("south", "Local")]
    content = guide(*(programme(0, 9, i, i) for i, _ in names), names=names)
    for source, channel in enumerate(["itv 1", "Local", "PLUS.UK"]):
        air(index, str(source), channel, SIX + timedelta(seconds=source), 1)
    assert "no titles for 'Local'" in load(index, content).notes[0]
    assert titles(index) == ["one.uk", None, "plus.uk"]
    with pytest.raises(BadInputError, match=r"2 of the guide's .* 'north', 'south'"):
        load(index, None, {"Local": "Local"})
    load(index, None, {"south": "LOCAL", "ITV+1": "itv 1"})
    load(index, content)
    assert titles(index) == ["plus.uk", "south", "plus.uk"]
    load(index, None, [("north", "local"), ("", "ITV 1")])
    assert titles(index) == ["one.uk", "north", "plus.uk"]
    later = guide(*(programme(0, 9, "New", i) for i in ("north", "one.uk", "x")), names=names)
    assert load(index, later, channels="local").programmes == 1
    assert titles(index) == ["one.uk", "New", "plus.uk"]
    assert len(list_guide(index.snapshot()).channels) == 4


SLOTS = st.lists(
    st.tuples(st.integers(0, 20), st.integers(1, 9)), min_size=1, unique_by=lambda s: s[0]
)


@examples(max_examples=20)
@given(st.lists(SLOTS, min_size=1, max_size=3))
def test_each_second_has_the_title_that_was_painted_on_it_last(guides):
    expected = [""] * 30
    with scratch_index() as index:
        for number, slots in enumerate(guides):
            load(index, guide(*(programme(a, a + n, f"{number} {a}") for a, n in slots)))
            for start, length in sorted(slots):
                expected[start : start + length] = [f"{number} {start}"] * length
        assert titles_at(index.snapshot(), "BBC One", SIX.timestamp() + np.arange(30)) == expected
        assert len(index.files.listing("segments")) == 1


def test_the_command_and_the_client_agree(settings, tmp_path, capsys):
    (file := tmp_path / "tv.xml").write_bytes(EVENING.replace(b" +0000", b""))
    assert not command(settings, "guide", file, "--map=BBC One=First")
    printed = capsys.readouterr()
    assert printed.out.splitlines()[1].split()[:5] == ["one.uk", "BBC", "One", "First", "3"]
    assert "taken as UTC" in printed.err and "no index" not in printed.err
    with open_index(settings) as index, service_of(settings, index) as service:
        air(index, channel="First")
        with serving(service) as server, Client(server.grpc) as client:
            assert not command(settings, "guide", "--json", f"--server={server.grpc}")
            (listing,) = json.loads(to_json(client.guide()))["channels"]
            assert json.loads(capsys.readouterr().out) == listing
            assert listing["until"] == "2026-03-04T18:01:39.000Z"
            assert client.remove_guide("first", since=SIX + timedelta(seconds=4)) == 2
            assert [hit.start for hit in client.search("cat", titles="café").hits] == [3]
            with pytest.raises(NotFoundError):
                client.remove_guide("second")
            with pytest.raises(BadInputError, match="name the channels"):
                client.remove_guide()
            (moved,) = client.import_guide(file, time_zone="Europe/Paris").channels
            assert moved.since.ToDatetime(UTC) == SIX - timedelta(hours=1)
    assert command(settings, "guide", "--remove") and snapshot_of(settings).guide_file.name
    assert not command(settings, "guide", "--remove", "--all")
    assert not snapshot_of(settings).guide_file.name


def stored_titles(settings):
    with open_index(settings) as index:
        return set(titles(index))


def test_rebuild_restore_and_repair_bring_the_guide_back(settings, tmp_path_factory, capsys):
    with open_index(settings, create=True) as index:
        air(index, shots=2)
        load(index, EVENING)
    back_up(settings, folder := tmp_path_factory.mktemp("backup"))
    for path in settings.data.glob("catalog.sqlite*"):
        path.unlink()
    assert not command(settings, "rebuild") and stored_titles(settings) == {"Evening News"}
    HARMS["flipped"](settings.data / snapshot_of(settings).guide_file.name)
    assert stored_titles(settings) == {None}
    assert not command(settings, "guide") and "damaged" in capsys.readouterr().err
    command(settings, "verify", "--repair")
    assert stored_titles(settings) == {"Evening News"}
    HARMS["deleted"](settings.data / snapshot_of(settings).guide_file.name)
    (file := folder / "tv.xml").write_bytes(guide(programme(0, 9, "Again")))
    assert not command(settings, "guide", file) and stored_titles(settings) == {"Again"}
    assert not command(settings, "verify")
    copy = type(settings)(data=tmp_path_factory.mktemp("copy"))
    assert not command(copy, "restore", folder) and stored_titles(copy) == {"Evening News"}


def test_retention_drops_old_programmes_but_not_those_of_kept_video(index):
    ids = "short", "long", "kept", "unused"
    load(index, guide(*(programme(d * DAY, d * DAY + 9, "A", i) for i in ids for d in range(10))))
    air(index, channel="Kept", aired_at=SIX + timedelta(days=3), shots=1)
    policy = RetentionPolicy(days=4, days_by_channel={"short": 2, "long": 0})
    expire_listings(index, policy, SIX.timestamp() + 10 * DAY)
    snapshot = index.snapshot()
    assert [len([*titles_during(snapshot, i, 0, 2**40)]) for i in ids] == [2, 10, 7, 4]
    expire_listings(index, policy, SIX.timestamp() + 10 * DAY + 3600)
    assert index.snapshot().guide_file is snapshot.guide_file


def test_a_round_of_retention_covers_the_guide(index):
    load(index, EVENING)
    Retention(index, RetentionPolicy(days=1), set).remove(SIX.timestamp() + 3 * DAY)
    assert [channel.programmes for channel in list_guide(index.snapshot()).channels] == [0]


@pytest.mark.parametrize("is_in_bucket", [False, True])
def test_another_replica_sees_each_new_guide(in_redis, is_in_bucket, request):
    in_redis = replace(in_redis, bucket=request.getfixturevalue("bucket") if is_in_bucket else "")
    elsewhere = replace(in_redis, data=in_redis.data.with_name("b")) if is_in_bucket else in_redis
    with open_index(in_redis, create=True) as writer, open_index(elsewhere) as reader:
        air(writer, shots=1)
        for title in "First", "Second":
            load(writer, guide(programme(0, 9, title)))
            assert titles(reader) == [title]


def test_a_standing_query_finds_only_its_programme(index):
    air(index)
    load(index, EVENING)
    query = SavedQuery(name="cats", search=search_request("cat", titles="café"))
    with index.edit() as edit:
        edit.put("query", query.name, query.SerializeToString())
    snapshot, queries = index.snapshot(), StandingQueries(engine(index).planner)
    queries.prepare(snapshot, index.snapshot)
    shots = [snapshot.locate(("a", number)) for number in range(1, 9)]
    found = [place for _, place, *_ in queries.check(snapshot, shots, {})]
    assert [hit.title for hit in queries.describe(snapshot, found)] == ["Café", "Café"]

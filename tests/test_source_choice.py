"""Filters, listings and a channel's history, beside a plain look at every source."""

import os
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scores import bank, registration, scored, scratch_index

from shotsift.api.status import describe
from shotsift.client.requests import search_request
from shotsift.core.records import locations_under
from shotsift.index.source_file import SourceFile
from shotsift.indexer import settling
from shotsift.indexer.service import Indexer
from shotsift.query.browse.listing import list_sources
from shotsift.query.browse.paging import FIRST, LAST, shots_from
from shotsift.query.browse.scope import Scope
from shotsift.query.execute.filters import ShotFilter
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Location

BANK = bank("animals", "cat")
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
SHOTS = 3
FOLDERS = ["/a", "/a/b", "/a b", "/c"]
FILES = st.fixed_dictionaries(
    {
        "channel": st.sampled_from(["", "One", "ONE", "Two"]),
        "start": st.none() | st.integers(0, 12),
        "folders": st.sets(st.sampled_from(FOLDERS), min_size=1, max_size=2),
        "is_whole": st.booleans(),
    }
)
CHOICES = st.tuples(
    st.sampled_from(["", "one", "Two"]),
    st.sampled_from(["/", *FOLDERS]),
    st.none() | st.tuples(st.integers(0, 14), st.integers(1, 6)),
)


@pytest.fixture(autouse=True, scope="module")
def early_settling():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settling, "LEAST_RECORDS", 2)
        yield


def at(seconds):
    return NOON + timedelta(seconds=seconds)


def store(index, name, numbers, **fields):
    indexer = Indexer(index, segment_shots=4)
    if not index.snapshot().banks:
        indexer.register(registration(BANK))
    indexer.store([scored(number, (BANK, [0]), source=name, **fields) for number in numbers])


def store_file(index, name, channel, start, folders, is_whole):
    places = [Location(path=f"{folder}/{name}.mp4".encode()) for folder in sorted(folders)]
    fields = {"total_shots": SHOTS, "duration_seconds": SHOTS} if is_whole else {}
    fields |= {} if start is None else {"aired_at": at(start)}
    store(index, name, range(1, SHOTS + 1), channel=channel, locations=places, **fields)


def store_hour(index, number, start, seconds):
    fields = {"address": "udp://feed", "locations": [], "gap_reason": f"before {number}"}
    fields |= {"channel": "One", "aired_at": at(start), "duration_seconds": seconds}
    store(index, f"live{number}", [1], **fields)


def passing(snapshot, channel, folder, period):
    """Gives each shot's source and number, with the source's first path under the folder."""
    return sorted(
        (min(place.path for place in places), source.source_id, number)
        for source in snapshot.sources.values()
        if channel.casefold() in ("", source.channel.casefold())
        and (places := locations_under(source, [folder.encode()]))
        for number in range(1, SHOTS + 1)
        if not period
        or (
            source.HasField("aired_at")
            and period[0] < source.aired_at.seconds - NOON.timestamp() + number <= sum(period)
        )
    )


def shots_in(masks):
    rows = (
        (s.table, row)
        for s, mask in masks.items()
        for row in range(s.table.size)
        if mask is None or mask[row]
    )
    return sorted(table.facts(row)[1:3] for table, row in rows)


@settings(max_examples=15)
@given(st.lists(FILES, min_size=5, max_size=9), st.lists(CHOICES, min_size=6, max_size=6))
def test_filters_and_browsing_find_what_a_look_at_every_source_does(files, choices):
    with scratch_index() as index:
        for number, file in enumerate(files):
            store_file(index, f"s{number}", **file)
        Indexer(index).remove(lambda _: {"s1"} & {*_.sources})
        # So that a settled source comes back into the catalog.
        store_file(index, "s0", **files[0] | {"channel": "Two", "folders": {"/c"}})
        snapshot = index.snapshot()
        assert snapshot.sources.settled.size
        for channel, folder, period in choices:
            wanted = passing(snapshot, channel, folder, period)
            times = {"since": at(period[0]), "until": at(sum(period))} if period else {}
            places = {"channels": channel or (), "folders": () if folder == "/" else folder}
            chosen = ShotFilter(search_request("cat", **places, **times), snapshot)
            one_by_one = {segment: chosen.allowed(segment.table) for segment in snapshot.segments}
            keys = sorted(shot[1:] for shot in wanted)
            assert shots_in(chosen.masks(snapshot)) == shots_in(one_by_one) == keys

            listed = list_sources(pb.ListSourcesRequest(channel=channel, **times), snapshot).files
            anywhere = passing(snapshot, channel, "/", period)
            assert {file.source_id for file in listed} == {shot[1] for shot in anywhere}

            if passing(snapshot, "", folder, None):
                asked = pb.GetTimelineRequest(path=os.fsencode(folder), channel=channel, **times)
                forward = shots_from(scope := Scope(asked, snapshot), FIRST, 100)
                assert [entry.key[2:] for entry in forward] == [shot[1:] for shot in wanted]
                assert shots_from(scope, LAST, 4, backward=True) == forward[::-1][:4]


def test_notes_go_by_the_sources_of_all_shards():
    request = search_request("cat", channels="one", since=NOON)
    with scratch_index() as home, scratch_index() as other:
        store_file(home, "a", "Two", 0, {"/a"}, True)
        store_file(other, "b", "One", None, {"/a"}, True)
        filters = [ShotFilter(request, index.snapshot()) for index in (home, other)]
        assert filters[0].notes() == ["no indexed source is on that channel or in that folder"]
        assert filters[0].notes([each.sources() for each in filters]) == [
            "sources left out for having no air time (see index --aired-at): 1"
        ]


def plain_history(hours):
    """Takes each one's start and end by its number. Gives the seconds that they cover, and gaps."""
    aired = sorted(hours, key=lambda number: hours[number][0])
    gaps = []
    for count, number in enumerate(aired[1:], 1):
        before = max(aired[:count], key=lambda other: hours[other][1])
        if (seconds := hours[number][0] - hours[before][1]) > 0:
            reason = f"before {number}" if before < number else "it was not read under these dates"
            gaps.append((max(before, number), (at(hours[before][1]), seconds, reason)))
    for earlier, later in pairwise(sorted(hours)):
        if (seconds := hours[earlier][1] - hours[later][0]) > 0:
            gaps.append((later, (at(hours[later][0]), 0, f"its clock moved back by {seconds} s")))
    covered = {second for start, end in hours.values() for second in range(start, end)}
    return len(covered), [gap for _, gap in sorted(gaps, key=lambda found: found[0])]


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0, 0, 0, 0, 7, 31, -13, -47, None]), min_size=6, max_size=12))
def test_a_channels_history_follows_gaps_clocks_and_removals(jumps):
    hours, clock = {}, 0
    with scratch_index() as index:
        for number, jump in enumerate(jumps, 5):
            if jump is None and hours:
                del hours[oldest := min(hours)]
                Indexer(index).remove(lambda now, oldest=oldest: {f"live{oldest}"} & {*now.sources})
            start = clock + (jump or 0)
            # Of two that start together, neither is the earlier.
            while any(start == other for other, _ in hours.values()):
                start += 1
            for seconds in 4, 10:
                store_hour(index, number, start, seconds)
                hours[number] = start, (clock := start + seconds)
                (channel,) = describe(index.snapshot(), {}, {}, brief=True).channels
                gaps = [
                    (gap.start.ToDatetime(UTC), gap.seconds, gap.reason) for gap in channel.gaps
                ]
                assert (channel.seconds, gaps) == plain_history(hours)
                assert channel.gap_seconds == sum(gap[1] for gap in gaps)
                assert channel.shots == len(hours)


def test_the_status_and_a_filter_read_only_the_latest_sources(monkeypatch):
    read, facts = [], SourceFile.facts
    with scratch_index() as index:
        for number in range(40):
            store_hour(index, number, 10 * number, 10)
        describe(index.snapshot(), {}, {}, brief=True)
        for number in range(40, 44):
            store_hour(index, number, 10 * number, 10)
        monkeypatch.setattr(
            SourceFile, "facts", lambda file, rows: read.extend(rows) or facts(file, rows)
        )
        snapshot = index.snapshot()
        assert describe(snapshot, {}, {}, brief=True).channels[0].seconds == 440
        chosen = ShotFilter(search_request("cat", channels="one", since=at(425)), snapshot)
        assert shots_in(chosen.masks(snapshot)) == [("live43", 1)]
        assert snapshot.sources.settled.size >= 40 and 0 < len(read) <= 10

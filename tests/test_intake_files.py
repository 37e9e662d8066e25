"""Files and folders that are added and removed through the API."""

import shutil
import threading
from datetime import UTC, datetime

import pytest
from clips import ColourScorer, clip, index_files
from desk import Desk
from feeds import broadcast

from shotsift.api.intake import adding
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError, BusyError, NotFoundError
from shotsift.v1.intake_pb2 import AddSourceRequest

OUTSIDE = "it leads outside the allowed folders"


@pytest.fixture
def inbox(tmp_path):
    for name in ("inbox", "private"):
        (tmp_path / name).mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def desk(settings, inbox):
    with Desk(settings, allow_folders=(inbox,), allow_removal=True) as desk:
        yield desk


def test_by_default_nothing_is_allowed(settings, inbox):
    index_files(settings, clip(inbox / "a.mp4", "red"), channel="One")
    with Desk(settings) as desk:
        for call, flag in [
            (lambda: desk.add_source(inbox), "--allow-folders"),
            (lambda: desk.add_source("http://tv.test/"), "--allow-hosts"),
            (lambda: desk.remove_source(channel="One"), "--allow-removal"),
        ]:
            with pytest.raises(BadInputError, match=flag):
                call()
        assert (desk.intake().intakes, desk.shots) == ((), {"One": 1})


def test_requests_wait_for_a_segmenter_and_are_harmless_twice(desk, inbox):
    (folder := inbox / "day").mkdir()
    clip(folder / "Two_20260304_1800.mp4", "red green", seed=1)
    (folder / "Two_20260304_1900.mp4").write_text("no video")
    one = {"source": clip(inbox / "a.mp4", "red green blue"), "channel": "One"}
    first = desk.add_source(**one, aired_at="2026-03-04T12:00Z")
    assert desk.add_source(**one, aired_at="2026-03-04T13:00+01:00") == first
    many = desk.add_source(folder, name_pattern="{channel}_%Y%m%d_%H%M", name_zone="Europe/Berlin")
    assert [intake.state for intake in desk.intake().intakes] == ["waiting"] * 2
    with desk.working(scorer=(scorer := ColourScorer())):
        first, many = desk.until(first), desk.until(many)
        assert (first.state, first.shots, first.progress) == ("done", 3, 1)
        assert (many.state, many.shots, many.files, many.failures) == ("failed", 2, 2, 1)
        assert "1900.mp4: not a video" in many.problems[0]
        assert "1800.mp4" in many.notes[0]
        scored = scorer.frames
        again = desk.until(desk.add_source(**one, aired_at=first.aired_at))
    assert (again.id, again.state, again.shots, scorer.frames) == (first.id, "done", 3, scored)
    aired = {s.channel: s.aired_at.ToDatetime(UTC) for s in desk.index.snapshot().sources.values()}
    assert aired == {
        "One": datetime(2026, 3, 4, 12, tzinfo=UTC),
        "Two": datetime(2026, 3, 4, 17, tzinfo=UTC),
    }


def test_a_request_is_not_done_or_stopped_until_its_shots_are_stored(desk, inbox):
    gate = threading.Event()
    asked = desk.add_source(clip(inbox / "a.mp4", "red green blue"))
    with desk.working(scorer=ColourScorer(on_call=lambda _: gate.wait(60))):
        desk.until(asked, lambda intake: intake.activity == "indexing the last shots")
        with pytest.raises(BadInputError, match="stop it first"):
            desk.remove_source(inbox)
        assert desk.stop_source(id=asked.id)[0].state == "stopping"
        with pytest.raises(BusyError, match="still stopping"):
            desk.remove_source(inbox)
        gate.set()
        assert desk.until(asked).state == "stopped"
        assert desk.remove_source(inbox).shots == 3
    assert not (desk.shots or desk.intake().intakes)


def test_a_watched_folder_outlasts_a_restart(desk, inbox):
    asked = desk.add_source(inbox, watch=True, channel="Rushes")
    for count in (1, 2):
        with desk.working():
            clip(inbox / ".part.mp4", "red", seed=count).rename(inbox / f"{count}.mp4")
            desk.until(asked, lambda now: (now.shots, now.activity) == (count, "watching"))  # noqa: B023
    with pytest.raises(BadInputError, match="only a part of the request"):
        desk.stop_source(inbox / "1.mp4")
    desk.stop_source(channel="rushes")
    desk.until(asked)
    assert [intake.id for intake in desk.forget_source(inbox)] == [asked.id]
    assert (desk.intake().intakes, desk.shots) == ((), {"Rushes": 2})


def test_a_refusal_does_not_tell_what_exists_outside(desk, inbox):
    (inbox.parent / "private/real").write_text("x")
    for name in ("real", "none"):
        (inbox / name).symlink_to(inbox.parent / "private" / name)
        for path in (f"{inbox}/{name}", f"{inbox}/../private/{name}", f"{inbox}-old/{name}"):
            with pytest.raises(BadInputError) as raised:
                desk.api.AddSource(AddSourceRequest(path=path.encode()))
            assert str(raised.value) == f"{path}: {OUTSIDE}"
        with pytest.raises(BadInputError, match=OUTSIDE):
            desk.remove_source(inbox / name)


def test_no_file_leads_a_segmenter_outside(desk, inbox):
    private, film = inbox.parent / "private", b"".join(broadcast(1))
    (private / "a.ts").write_bytes(film)
    (private / "a.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nprivate words\n")

    def hls(*lines):
        return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:2", *lines, "#EXT-X-ENDLIST\n"])

    def master(kind):
        rendition = f'#EXT-X-MEDIA:TYPE={kind},GROUP-ID="g",NAME="en",URI=".r"'
        return hls(rendition, f'#EXT-X-STREAM-INF:BANDWIDTH=1,{kind}="g"', ".v")

    out = "../../private/a.ts"
    part, away = ("#EXTINF:2,", ".own"), ("#EXTINF:2,", out)
    cases = {
        "file link": {"v.ts": private / "a.ts"},
        "folder link": {"more": private},
        "subtitles": {"v.ts": film, "v.srt": private / "a.srt"},
        "subtitle folder": {"v.ts": film, "Subs": private},
        "no subtitle folder": {"v.ts": film, "Subs": private / "none"},
        "segment": {"v.m3u8": hls("#EXTINF:2,", out)},
        "spelled": {"v.m3u8": hls("#EXTINF:2,", out.replace("..", "%2e%2e"))},
        "address": {"v.m3u8": hls("#EXTINF:2,", (private / "a.ts").as_uri())},
        "map": {"v.m3u8": hls(f'#EXT-X-MAP:URI="{out}"', *part), ".own": film},
        "key": {"v.m3u8": hls(f'#EXT-X-KEY:METHOD=AES-128,URI="{out}"', *part), ".own": film},
        "sound": {"v.m3u8": master("AUDIO"), ".own": film, ".v": hls(*part), ".r": hls(*away)},
        "words": {"v.m3u8": master("SUBTITLES"), ".own": film, ".v": hls(*part), ".r": hls(*away)},
        "misnamed": {"v.ts": hls("#EXTINF:2,", out)},
        "list": {"v.m3u": f"{out}\n"},
        "concat": {"v.mp4": "ffconcat version 1.0\nfile next\n", "next": private / "a.ts"},
        "swapped": {"v.ts": film},
    }
    for case, files in cases.items():
        (inbox / case).mkdir()
        for name, content in files.items():
            if isinstance(content, str | bytes):
                (inbox / case / name).write_bytes(film if content is film else content.encode())
            else:
                (inbox / case / name).symlink_to(content)
    asked = {case: desk.add_source(inbox / case) for case in cases}
    asked["list"] = desk.add_source(inbox / "list/v.m3u")
    asked["concat"] = desk.add_source(inbox / "concat/v.mp4")
    shutil.rmtree(inbox / "swapped"), (inbox / "swapped").symlink_to(private)
    with desk.working():
        causes = {case: desk.until(intake).problems for case, intake in asked.items()}
    assert "not a video" in causes.pop("concat")[0]
    assert {case: said for case, said in causes.items() if OUTSIDE not in said[0]} == {}
    assert not desk.shots


def test_the_segmenter_has_the_last_word(desk, inbox):
    asked = desk.add_source(clip(inbox / "a.mp4", "red"))
    with Desk(desk.settings, allow_folders=()) as narrowed:
        assert "no folder is allowed" in narrowed.intake().intakes[0].problems[0]
    with desk.working(allow_folders=(inbox.parent / "private",)):
        assert desk.until(asked).problems == (f"{inbox}/a.mp4: {OUTSIDE}",)


def test_erasing(desk, inbox):
    private = inbox.parent / "private"
    kept, a = clip(private / "kept.mp4", "red", seed=1), clip(inbox / "a.mp4", "red green", seed=2)
    index_files(desk.settings, kept, a, shutil.copy(kept, inbox / "copy.mp4"), channel="Mixed")
    with desk.working():
        asked = desk.until(desk.add_source(shutil.copy(a, inbox / "b.mp4"), channel="Own"))
    assert desk.shots == {"Mixed": 3, "Own": 2}
    with pytest.raises(BadInputError, match="only the operator can remove it"):
        desk.remove_source(channel="Mixed")
    with pytest.raises(BadInputError, match="now has 2 shots, not 1; nothing was removed"):
        desk.remove_source(id=asked.id, max_shots=1)
    with pytest.raises(NotFoundError):
        desk.remove_source(inbox / "a")
    assert desk.remove_source(inbox, dry_run=True).shots == 4
    assert desk.remove_source(id=asked.id).shots == 2
    assert desk.shots == {"Mixed": 3}
    gone = desk.remove_source(inbox)
    assert (gone.sources, gone.shots, gone.sources_with_copies) == (1, 2, 1)
    assert desk.shots == {"Mixed": 1} and a.exists()


def test_a_request_cannot_have_retention_erase_for_it(settings, inbox):
    index_files(settings, kept := clip(inbox.parent / "private" / "kept.mp4", "red"))
    with Desk(settings, allow_folders=(inbox,), keep_days=30) as desk:
        long_ago = datetime(2001, 1, 1, tzinfo=UTC)
        asked = desk.add_source(shutil.copy(kept, inbox), aired_at=long_ago)
        with desk.working():
            assert "retention would remove" in desk.until(asked).problems[0]
        assert [s.HasField("aired_at") for s in desk.index.snapshot().sources.values()] == [False]


def test_the_operators_folder_is_left_alone(desk, inbox):
    with desk.working(Channel("Rushes", str(inbox))):
        desk.until_operators()
        for call in (desk.stop_source, desk.forget_source, desk.remove_source):
            for target in ({"path": inbox / "a.mp4"}, {"channel": "rushes"}):
                with pytest.raises(BadInputError, match="Rushes comes from the operator's own"):
                    call(**target)


def test_bad_requests_are_explained(desk, inbox, monkeypatch):
    (file := inbox / "caf\udce9.mp4").write_text("x")
    for source, options, cause in [
        (inbox / "none.mp4", {}, "no such file"),
        (file, {"watch": True}, r"caf\\xe9.mp4: only a folder"),
        (inbox, {"aired_at": "2026-03-04"}, "for one file"),
        (inbox, {"name_pattern": "%Q"}, "name pattern must be a pattern without %Q"),
        (inbox, {"name_zone": "Mars"}, "zone must be"),
        (inbox, {"channel": "x" * 201}, "at most 200"),
        (inbox / "a\0", {}, "null character"),
        (inbox / ("x" * 5000), {}, "at most 4,096 bytes"),
        ("", {}, "a path is empty"),
    ]:
        with pytest.raises(BadInputError, match=cause):
            desk.add_source(source, **options)
    monkeypatch.setattr(adding, "MAX_WAITING", 2), monkeypatch.setattr(adding, "MAX_ENDED", 1)
    for round_ in range(3):
        desk.add_source(file, channel=f"a{round_}"), desk.add_source(file, channel=f"b{round_}")
        with pytest.raises(BusyError, match="add a whole folder"):
            desk.add_source(file)
        desk.stop_source(file)
    assert [intake.channel for intake in desk.intake().intakes] == ["b2", "a2", "b1"]

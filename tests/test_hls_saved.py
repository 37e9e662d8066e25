"""Saved HLS playlists: their times across splices, their clips, and their files."""

import shutil
from datetime import UTC, datetime

import av
import pytest
from clips import hits, index_files
from hypothesis import given, settings, strategies
from numbered import frames_of, full_pass, number_in, numbers_of, out_of_step
from playlists import KEY, KEY_TAG, SPLICE, encrypted, master, playlist, segments
from test_clips import cut

from shotsift.core.errors import BadInputError
from shotsift.footage.play import stills
from shotsift.media import identity
from shotsift.media.bars import ActiveArea
from shotsift.media.discovery import discover, member_files
from shotsift.media.files import open_file

ADVERT = ("m.mp4", "m0.seg", SPLICE, "a.mp4", "a0.seg", SPLICE, "m.mp4", "m1.seg", "m2.seg")
WITH_ADVERT = [*range(50), *range(2000, 2050), *range(50, 150)]
GAP = "#EXT-X-GAP"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """`m` and `t` are the programme in fMP4 and TS, and `a` and `u` an advert of another size."""
    folder = tmp_path_factory.mktemp("hls")
    segments(folder, "m", 30)
    segments(folder, "a", 2, first=2000, size=(192, 128))
    segments(folder, "t", 8, kind="mpegts", clock=100)
    segments(folder, "u", 2, kind="mpegts", first=2000, clock=300)
    segments(folder, "v", 6, sound_apart=True)
    segments(folder, "w", 2, sound_apart=True, first=2000)
    return folder


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made, tmp_path / "hls")


def saved(folder, *entries, name="index.m3u8"):
    (folder / name).write_bytes(playlist(*entries))
    return folder / name


def read(path, **options):
    """Returns the frames' times, and the warnings."""
    warnings = []
    with open_file(path, warn=warnings.append, **options) as video:
        return [picture.seconds for picture in video.pictures()], warnings


def steady(numbers):
    return [(pytest.approx(at / 25, abs=1e-3), number) for at, number in enumerate(numbers)]


@pytest.mark.parametrize(
    ("entries", "numbers"),
    [
        (ADVERT, WITH_ADVERT),
        ([entry for entry in ADVERT if entry != SPLICE], WITH_ADVERT),
        (("t0.seg", SPLICE, "u0.seg", SPLICE, "t1.seg", "t2.seg"), WITH_ADVERT),
        (("m.mp4", "m0.seg", SPLICE, "m9.seg"), [*range(50), *range(450, 500)]),
        (("m.mp4", "m9.seg", SPLICE, "m0.seg"), [*range(450, 500), *range(50)]),
    ],
    ids=["own map", "no tags", "ts", "clock forward", "clock back"],
)
def test_frames_and_clips_run_on_across_a_splice(folder, entries, numbers):
    source, frames = full_pass(path := saved(folder, *entries))
    assert frames == steady(numbers)
    assert read(path)[1] == []
    clip = cut(source, 1, source.duration_seconds - 1, folder / "clip.mp4")
    assert frames_of(clip) == steady(numbers[25:-25])
    # A segment's sound starts and ends up to two frames before its pictures.
    assert {number % 50 for number in out_of_step(clip)} <= {48, 49, 0}


@pytest.mark.parametrize("at", [1, 13], ids=["before", "after"])
def test_clips_and_stills_far_in_have_their_frames_wherever_the_advert_is(folder, at):
    entries = ["m.mp4", *(f"m{number}.seg" for number in range(15))]
    entries[at + 1 : at + 1] = ADVERT[2:7]
    numbers = [*range(50 * at), *range(2000, 2050), *range(50 * at, 750)]
    source, _ = full_pass(saved(folder, *entries))
    assert frames_of(cut(source, 25, 29, folder / "clip.mp4")) == steady(numbers[625:725])
    # A still is the very frame, in the advert and on either side of it.
    for place in (50 * at - 1, 50 * at, 50 * at + 49, 50 * at + 50, 724):
        still = stills._decoded(source, None, place / 25, ActiveArea(1, 1))
        assert number_in(av.VideoFrame.from_image(still)) == numbers[place]


@settings(max_examples=8)
@given(
    strategies.lists(
        strategies.tuples(strategies.integers(-1, 5), strategies.booleans()), max_size=5
    )
)
def test_each_segment_starts_at_its_time_in_the_playlist(made, drawn):
    entries, expected, before = ["m.mp4", "m0.seg"], steady(range(50)), 0
    for place, (number, is_missing) in enumerate(drawn, 1):
        if number != before + 1 or before < 0:
            entries += [SPLICE, "a.mp4" if number < 0 else "m.mp4"]
        entries += [GAP] * is_missing + ["a0.seg" if number < 0 else f"m{number}.seg"]
        first, before = 2000 if number < 0 else 50 * number, number
        for frame in () if is_missing else range(50):
            expected.append((pytest.approx(2 * place + frame / 25, abs=1e-3), first + frame))
    path = saved(made, *entries, name="drawn.m3u8")
    frames = full_pass(path)[1]
    path.unlink()
    assert frames == expected


def test_a_gap_of_an_hour_keeps_its_length(folder):
    segments(folder, "late", 2, kind="mpegts", clock=3702)
    times, _ = read(saved(folder, "t0.seg", *[GAP, "lost.seg"] * 1800, "late0.seg"))
    assert times[49:51] == pytest.approx([1.96, 3602])


def test_an_advert_that_cannot_be_opened_keeps_its_length(folder):
    (folder / "a.mp4").write_bytes(b"damaged" * 99)
    times, (warning,) = read(saved(folder, *ADVERT))
    assert (len(times), times[50]) == (150, pytest.approx(4))
    assert "the part at 2 s is left out" in warning


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("m1.seg", slice(999)),
        ("a0.seg", slice(999)),
        ("m2.seg", slice(9, None)),
        ("m3.seg", slice(-1)),
    ],
)
def test_a_damaged_segment_costs_only_its_own_time(folder, name, kept):
    (folder / name).write_bytes((folder / name).read_bytes()[kept])
    entries = ["m.mp4", "m0.seg", "m1.seg", *ADVERT[2:7], "m2.seg", "m3.seg", "m4.seg"]
    lost = [entry for entry in entries if entry.endswith("seg")].index(name)
    times, (warning,) = read(saved(folder, *entries))
    assert times == pytest.approx([n / 25 for n in range(300) if n // 50 != lost], abs=1e-3)
    assert f"a segment is damaged, so the part at {2 * lost} s" in warning


def test_sound_and_subtitles_follow_the_splices(folder, settings):
    runs = ("v.mp4", "v0.seg", SPLICE, "w.mp4", "w0.seg", SPLICE, "v.mp4", "v1.seg", "v2.seg")
    saved(folder, *runs, name="v.m3u8")
    saved(folder, *(e if e == SPLICE else f"{e[0]}s{e[1:]}" for e in runs), name="s.m3u8")
    saved(folder, "0.vtt", SPLICE, "1.vtt", SPLICE, "2.vtt", "3.vtt", name="text.m3u8")
    for number, second in enumerate((0, 0, 2, 4)):
        cue = f"00:0{second}.500 --> 00:0{second + 1}.500\nLine {number}\n"
        (folder / f"{number}.vtt").write_text(f"WEBVTT\n\n{cue}")
    (path := folder / "all.m3u8").write_bytes(master("v.m3u8", "s.m3u8", "text.m3u8"))
    assert index_files(settings, path).warnings == []
    captions = sorted((c.start, c.text) for hit in hits(settings) for c in hit.captions)
    assert captions == [(pytest.approx(2 * n + 0.5, abs=0.1), f"Line {n}") for n in range(4)]
    clip = cut(full_pass(path)[0], 1, 7, folder / "clip.mp4")
    assert numbers_of(clip) == WITH_ADVERT[25:175]
    assert {number % 50 for number in out_of_step(clip)} <= {48, 49, 0}


def test_lost_sound_is_warned_of_and_the_rest_is_kept(folder):
    saved(folder, "v.mp4", "v0.seg", "v1.seg", "v2.seg", name="v.m3u8")
    saved(folder, "vs.mp4", "lost.seg", "vs1.seg", "vs2.seg", name="s.m3u8")
    (path := folder / "all.m3u8").write_bytes(master("v.m3u8", "s.m3u8"))
    (warning,) = read(path, with_sound=True)[1]
    assert "sound is left out" in warning and "lost.seg" in warning
    assert out_of_step(cut(full_pass(path)[0], 3, 5, folder / "clip.mp4")) == []


@pytest.mark.parametrize(
    ("head", "is_map_encrypted"),
    [((KEY_TAG, "m.mp4"), True), (("m.mp4", KEY_TAG), False), ((KEY_TAG, "m.mp4"), False)],
)
def test_a_key_covers_the_map_that_follows_it(folder, head, is_map_encrypted):
    (folder / "key").write_bytes(KEY)
    for name in ("m0.seg", *["m.mp4"] * is_map_encrypted):
        (folder / name).write_bytes(encrypted((folder / name).read_bytes()))
    assert full_pass(saved(folder, *head, "m0.seg"))[1] == steady(range(50))


def test_a_date_counts_back_to_the_start_and_a_jump_is_warned_of(folder, settings):
    date = "#EXT-X-PROGRAM-DATE-TIME:2026-03-04T12:{}Z".format
    entries = "m.mp4", "m0.seg", date("00:02"), "m1.seg", SPLICE, date("01:04"), "m2.seg"
    (warning,) = set(index_files(settings, saved(folder, *entries)).warnings)
    assert "its dates jump by +60 s at 4 s" in warning
    assert min(hit.aired_at for hit in hits(settings)) == datetime(2026, 3, 4, 12, tzinfo=UTC)


def test_a_folder_gives_only_the_playlist_and_none_of_its_parts(made, tmp_path):
    for name in ("v.mp4", "v0.seg", "vs.mp4", "vs0.seg", "a.mp4", "a0.seg"):
        shutil.copy(made / name, tmp_path)
    saved(
        tmp_path, '#EXT-X-DEFINE:IMPORT="n"', "{$n}.mp4", "{$n}0.seg", *ADVERT[2:5], name="v.m3u8"
    )
    saved(tmp_path, "vs.mp4", "vs0.seg", name="s.m3u8")
    define = '#EXT-X-DEFINE:NAME="n",VALUE="v"'
    (path := tmp_path / "all.m3u8").write_bytes(master("{$n}.m3u8", "s.m3u8", head=define))
    found = discover([str(tmp_path)])
    assert (found.videos, found.errors, found.skipped) == ([path], [], [])
    assert len(full_pass(path)[1]) == 100


def test_the_files_that_identify_a_playlist_keep_their_order(folder):
    """A stored source's id and stamp were made from them."""
    saved(folder, "m.mp4", "m0.seg", "m1.seg", name="1.m3u8")
    saved(folder, "a.mp4", "a0.seg?token=1", GAP, "never.seg", name="2.m3u8")
    (path := folder / "all.m3u8").write_bytes(
        master("1.m3u8") + b"\n#EXT-X-STREAM-INF:BANDWIDTH=2\n2.m3u8"
    )
    names = "all.m3u8 1.m3u8 2.m3u8 a0.seg m0.seg m1.seg".split()
    assert [member.name for member in member_files(path)] == names
    assert identity.fingerprint(path)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["{$nothing}.seg"], r"no value for \{\$nothing\}"),
        ([f'#EXT-X-DEFINE:NAME="a",VALUE="{"x" * 2**20}"', "{$a}" * 999], "too long"),
        (["#EXTINF:nan,\nt0.seg"], "not an HLS playlist"),
        (["#EXT-X-BYTERANGE:-5@0", "t0.seg"], "not an HLS playlist"),
        (['#EXT-X-KEY:METHOD=SAMPLE-AES,URI="key"', "t0.seg"], "protected with SAMPLE-AES"),
        ([GAP, "t0.seg"], "has no video"),
        ([], "has no video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_playlist_is_explained(tmp_path, entries, cause):
    with pytest.raises(BadInputError, match=cause):
        read(saved(tmp_path, *entries))


def test_dash_is_named_as_the_cause(tmp_path):
    (tmp_path / "a.mpd").write_text('<?xml version="1.0"?>\n<MPD type="static"></MPD>')
    with pytest.raises(BadInputError, match=r"a\.mpd: it is a DASH manifest"):
        read(tmp_path / "a.mpd")
